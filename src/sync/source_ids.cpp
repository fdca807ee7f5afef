// Lists ids on a unit's source: those of the root rows that match a condition, and those that a user's query gives.
#include "sync/sync.hpp"

#include "pg/user_sql.hpp"
#include "plan/sample.hpp"
#include "pool/readers.hpp"
#include "sync/id_sorter.hpp"
#include "sync/read_plan.hpp"

namespace lu::sync {
namespace {

// Only the root populations are planned, so no other source has to be reachable.
std::vector<unit::Duty> root_duties(const unit::Model& model) {
  std::vector<unit::Duty> duties = full_duties(model);
  std::optional<int> lowest;
  for (size_t link = 0; link < duties.size(); ++link) {
    const Population& population = *model.links[link].population;
    if (population.is_root() && population.enabled && population.adds_rows() &&
        population.order == lowest.value_or(population.order)) {
      lowest = population.order;
    } else {
      duties[link] = unit::Duty::disabled;
    }
  }
  return duties;
}

// The id's text must not depend on the session.
bool is_sampled(const rows::KeySet& ids, rows::Key id, const plan::Sample& sample, pg_tz* utc) {
  const pg::LocalValue<pg_tz*> zone(session_timezone, utc);
  const pg::LocalValue<int> bytes(bytea_output, BYTEA_OUTPUT_HEX);
  return sample.has(rows::key_text(ids.types(), id));
}

// Visits, for each population that decides which ids exist, what reads its ids.
void for_each_id_selection(unit::Model& model, const std::string& condition,
                           const std::function<void(const std::shared_ptr<const source::Source>&,
                                                    const source::Selection&, source::Access)>& visit) {
  const std::shared_ptr<const ReadPlan> plan = plan_reads(model, root_duties(model));
  for (const Step& step : plan->steps) {
    if (!step.takes_ids || !step.selection) {
      continue;
    }
    const auto source = unit::find_source(plan->sources[step.source].name);
    source::Selection selection = *step.selection;
    selection.map = source->select(selection.from, model.tables[model.root], {.only = model.id_columns()}, "").map;
    if (!condition.empty()) {
      selection.filters.push_back(condition);
    }
    source::Access access = plan->sources[step.source].access;
    access.search_path = model.unit.search_path;
    visit(source, selection, std::move(access));
  }
}

// A sample is drawn here and not on the source, so that it is the same for every kind of source.
void read_ids(unit::Model& model, const std::string& condition, int64 limit, std::optional<int64> seed,
              std::optional<double> percent, rows::KeySet& ids) {
  const plan::Sample sample{percent.value_or(0), seed.value_or(0)};
  pg_tz* const utc = pg::call(pg_tzset, "GMT");
  for_each_id_selection(
      model, condition, [&](const auto& source, const source::Selection& selection, source::Access access) {
        rows::KeyReader id_of(model.id_columns());
        const source::Statement statement =
            percent ? select_first_keys(selection, INT64_MAX, std::nullopt) : select_first_keys(selection, limit, seed);
        transform::KeyMasks masks = unit::id_masks(model);
        int64 taken = 0;
        pool::read_rows(source, std::move(access), statement, *selection.map, [&](rows::Row row) {
          const rows::Key id = id_of.read(row);
          if (id != nullptr && taken < limit &&
              (!percent || is_sampled(ids, masks.apply(transform::Direction::decrypt, id), sample, utc))) {
            ids.insert(id);
            ++taken;
          }
        });
      });
}

std::shared_ptr<const source::Source> root_source(const unit::Model& model) {
  const size_t root = model.first_root_link();
  return unit::find_source(root == unit::none ? model.unit.source
                                              : unit::source_name(model.unit, *model.links[root].population));
}

// What a query fills that gives composite ids as one column.
const TableDef& literals() {
  static const TableDef table = [] {
    TableDef made;
    made.name = made.label = "ids";
    made.width = 1;
    made.columns.push_back({.name = "id", .type = TEXTOID, .base_type = TEXTOID, .collation = C_COLLATION_OID});
    return made;
  }();
  return table;
}

// The ids are in the columns that are named like the id columns, or else in all of the query's, in their order.
source::Selection id_selection(const unit::Model& model, const source::Source& source, const std::string& query) {
  const std::string context = cat("the id_query for unit ", in_quotes(model.unit.name));
  const auto describe = [&](const std::string& sql) {
    const source::Origin origin{
        .schema = {}, .table = {}, .query = sql, .context = context, .target = &model.tables[model.root]};
    return source.describe({&origin, 1}, model.unit.search_path, false).front();
  };
  std::shared_ptr<const TableDef> from = describe(query);
  const Names& id = model.unit.id_columns;
  const bool has_literals = id.size() > 1 && from->columns.size() == 1;
  const bool is_named = std::ranges::all_of(
      id, [&](const std::string& name) { return std::ranges::count(from->columns, name, &Column::name) == 1; });
  if (!is_named && !has_literals && from->columns.size() != id.size()) {
    throw Error(sqlstate::invalid_parameter, cat(context, " returns ", from->columns.size(), " columns"))
        .with_hint(cat("Select only the ids, or name their ", id.size() == 1 ? "column " : "columns ",
                       join(id, ", ", in_quotes), "."));
  }
  const TableDef& target = has_literals ? literals() : model.tables[model.root];
  const Columns columns = has_literals ? target.all_columns() : model.id_columns();
  if (!is_named) {
    from = describe(cat(R"(WITH "lu ids" ()",
                        join(columns, ", ", [](const Column* column) { return sql_name(column->name); }), ") AS ",
                        pg::parenthesized(query), R"( SELECT * FROM "lu ids")"));
  }
  return source.select(from, target, {.only = columns}, context);
}

}  // namespace

Names source_ids(unit::Model& model, const std::string& condition, std::optional<int64> max_count,
                 std::optional<int64> seed, std::optional<double> percent) {
  const int64 limit = std::min<int64>(max_count.value_or(INT64_MAX), unit::max_ids_per_call + 1);
  rows::KeySet ids(model.id_columns());
  unit::with_retries(model, [&] {
    ids.clear();
    read_ids(model, condition, limit, seed, percent, ids);
  });
  unit::check_id_count(model, std::min<int64>(ids.size(), limit));
  return unit::masked_ids(
      model, unit::sorted_ids(unit::id_masks(model).apply(transform::Direction::decrypt, std::move(ids)), limit));
}

rows::KeySet matching_ids(unit::Model& model, const std::string& condition, const GivenSnapshot& snapshot,
                          const rows::KeySet* among) {
  rows::KeySet ids(model.id_columns());
  rows::KeyReader id_of(model.id_columns());
  const pg::LocalValue<std::shared_ptr<const ReadPlan>> keeps_plan(model.read_plan, model.read_plan);
  const auto read = [&](const auto& source, const source::Selection& selection, const source::Access& access) {
    const auto add = [&](rows::Row row) {
      ids.insert(id_of.read(row));
      unit::check_id_count(model, ids.size());
    };
    for (const source::Statement& statement : among == nullptr
                                                  ? std::vector{select_where(selection, "true")}
                                                  : source->select_by_local_keys(selection, *among, among->numbers())) {
      pool::read_rows(source, access, statement, *selection.map, add, snapshot.name_for(source->server.name));
    }
  };
  unit::with_retries(model, [&] { for_each_id_selection(model, condition, read); });
  return ids;
}

std::string checked_id_query(const unit::Model& model, Oid caller, std::string_view sql) {
  if (!pg::call(has_privs_of_role, caller, model.unit.owner)) {
    throw Error(sqlstate::insufficient_privilege,
                cat("must be owner of unit ", in_quotes(model.unit.name), " to give an id_query"))
        .with_hint("Give ids instead, or ask the unit's owner.");
  }
  std::string query = pg::checked_select(sql, "id_query");
  unit::with_retries(model, [&] { id_selection(model, *root_source(model), query); });
  return query;
}

void list_query_ids(const unit::Model& model, const std::string& checked_query,
                    const std::function<void(std::string)>& add) {
  unit::with_retries(model, [&] {
    const auto source = root_source(model);
    const source::Selection selection = id_selection(model, *source, checked_query);
    source::Access access;
    access.reads_unlocked_tables = true;
    access.search_path = model.unit.search_path;
    access.allow_row_security = model.unit.allow_row_security;
    IdSorter sorter(model.id_columns());
    transform::KeyMasks masks = unit::id_masks(model);
    const bool has_literals = selection.map->target == &literals();
    rows::KeyReader id_of(has_literals ? literals().all_columns() : model.id_columns());
    pool::read_rows(source, std::move(access), select_where(selection, "true"), *selection.map, [&](rows::Row row) {
      if (const rows::Key id = id_of.read(row); id != nullptr) {
        sorter.add(has_literals ? masks.apply(transform::Direction::encrypt,
                                              unit::parse_id(model, pg::Value(TEXTOID, id[0]).text()).data())
                                : id);
      }
    });
    sorter.list(add);
  });
}

}  // namespace lu::sync

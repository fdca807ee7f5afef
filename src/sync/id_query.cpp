// The ids that a user's query gives on the root's source, for jobs and tasks. The caller acts as the unit's owner.
#include "sync/sync.hpp"

#include "pg/user_sql.hpp"
#include "pool/readers.hpp"

namespace lu::sync {
namespace {

// Sorts the ids that a source sends, on disk when they outgrow work_mem.
class IdSorter : NonCopyable {
 public:
  explicit IdSorter(const Column& id)
      : id_(id), sort_(pg::call([&]() noexcept {
          return tuplesort_begin_datum(id.base_type, lookup_type_cache(id.base_type, TYPECACHE_LT_OPR)->lt_opr,
                                       id.collation, false, work_mem, nullptr, TUPLESORT_NONE);
        })) {}
  ~IdSorter() {
    pg::release([&]() noexcept { tuplesort_end(sort_); });
  }

  void add(rows::Row row) {
    if (!row.nulls[id_.position]) {
      pg::call([&]() noexcept {
        // Rows may arrive in a subtransaction, which the sort's file must outlive.
        ResourceOwner current = std::exchange(CurrentResourceOwner, owner_);
        tuplesort_putdatum(sort_, row.values[id_.position], false);
        CurrentResourceOwner = current;
      });
    }
  }

  void list(const std::function<void(std::string)>& add) {
    pg::call(tuplesort_performsort, sort_);
    const rows::KeyType type(id_);
    pg::Memory last_memory;
    std::optional<Datum> last;
    const pg::UseMemory use(row_memory_);
    for (Datum id = 0; pg::call(pg::compat::next_sorted_datum, sort_, &id); row_memory_.reset()) {
      pg::check_for_interrupts();
      if (!last || !type.equal(*last, id)) {
        add(type.text(id));
        last_memory.reset();
        last = type.copy(id, last_memory.get());
      }
    }
  }

 private:
  const Column& id_;

  Tuplesortstate* sort_;
  ResourceOwner owner_ = CurrentResourceOwner;
  pg::Memory row_memory_;
};

std::shared_ptr<const source::Source> root_source(const unit::Model& model) {
  const auto root = std::ranges::find_if(model.links, [](const unit::Link& link) {
    return link.population->is_root() && link.population->enabled && link.population->adds_rows();
  });
  return unit::find_source(root == model.links.end() ? model.unit.source
                                                     : unit::source_name(model.unit, *root->population));
}

// The ids are in the query's only column, or else in the one that is named like the id column.
source::Selection id_selection(const unit::Model& model, const source::Source& source, const std::string& query) {
  const std::string context = cat("the id_query for unit ", in_quotes(model.unit.name));
  const auto describe = [&](const std::string& sql) {
    const source::Origin origin{.schema = {}, .table = {}, .query = sql, .context = context};
    return source.describe({&origin, 1}, model.unit.search_path, false).front();
  };
  std::shared_ptr<const TableDef> shape = describe(query);
  const auto named = std::ranges::count(shape->columns, model.id->name, &Column::name);
  if (named != 1 && shape->columns.size() != 1) {
    throw Error(sqlstate::invalid_parameter, cat(context, " returns ", shape->columns.size(), " columns"))
        .with_hint(cat("Select only the ids, or name their column ", in_quotes(model.id->name), "."));
  }
  if (named != 1) {
    shape = describe(cat("SELECT * FROM ", pg::parenthesized(query), " AS ids(", sql_name(model.id->name), ")"));
  }
  return source.select(shape, model.tables[model.root], {.only = model.id_columns()}, context);
}

}  // namespace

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
    IdSorter sorter(*model.id);
    pool::read_rows(source, std::move(access), select_where(selection, "true"), *selection.map,
                    [&](rows::Row row) { sorter.add(row); });
    sorter.list(add);
  });
}

}  // namespace lu::sync

// Decides what a round loads: for each changed table, the rows with the changed keys, or else all of them.
//
// Both are a mirror. Any columns will do as the key, if the feed has their old and new values and both sides can be
// searched by them.
#include "follow/followed_tables.hpp"

#include "catalog/definitions.hpp"
#include "catalog/names.hpp"
#include "catalog/tables.hpp"
#include "load/job_request.hpp"
#include "load/phases.hpp"
#include "pool/source_objects.hpp"
#include "transform/exact_cast.hpp"

namespace lu::follow {
namespace {

using load::WhenNotEmpty;

// Fewer keys are read one by one, however small the table is.
constexpr double min_keys_for_mirror = 10'000;
constexpr double share_for_mirror = 0.3;
// Each round adds a note to the record of loaded rows, and a mirror replaces them all.
constexpr double min_rounds_between_mirrors = 10'000;

struct KeyColumn {
  std::string name;
  bool is_exact = false;  // a value finds the same rows on both sides
  bool is_indexed = false;
};

struct FollowedTable {
  Oid local = InvalidOid;
  Oid source = InvalidOid;
  Names unique_key{};
  std::vector<KeyColumn> searchable{};
  bool filter_reads_tables = false;
  bool names_objects = false;  // large ones, whose changes are in no feed
  Names key{};
  bool is_fed = true;
  double rounds = 0;  // since it was last mirrored
};

// How much a round takes. A broken key may mean that a table which the feed does not cover has changed too, or that
// somebody has written to a table here.
enum class Reach : std::uint8_t { changed, unfed, everything };

void refuse_rows(const load::Plan& plan) {
  try {
    load::refuse_filled_tables(plan);
  } catch (Error& error) {
    error.hint = "With when_not_empty => 'mirror', a follow makes the rows there equal to the source's.";
    throw;
  }
}

// By table: whatever decides here which values its rows get. Nothing brings an unlogged table's rows back after a
// crash.
Names local_versions(const std::vector<Oid>& tables) {
  const std::vector<SkippedColumn> skipped = catalog::read_skipped_columns(tables);
  Names versions;
  for (const Oid table : tables) {
    std::string& version = versions.emplace_back(catalog::relation_name(table));
    if (version.empty()) {
      continue;
    }
    for (AttrNumber number = 1; const char* const name = pg::call(get_attname, table, number, true); ++number) {
      version += cat(',', name, transform::is_skipped(skipped, table, name) ? 0 : pg::call(get_atttype, table, number));
    }
    for (const transform::Mask& mask : transform::masks_of(table)) {
      version += cat(';', mask.column, mask.path, static_cast<int>(mask.method), mask.value, mask.key_name);
    }
    version += cat(pg::call(get_rel_persistence, table) == RELPERSISTENCE_UNLOGGED ? MyStartTimestamp : 0);
  }
  return versions;
}

double estimated_rows(Oid table) {
  return pg::call([&]() noexcept {
    HeapTuple tuple = SearchSysCache1(RELOID, ObjectIdGetDatum(table));
    const double rows = tuple == nullptr ? 0 : reinterpret_cast<Form_pg_class>(GETSTRUCT(tuple))->reltuples;
    if (tuple != nullptr) {
      ReleaseSysCache(tuple);
    }
    return rows;
  });
}

bool is_searchable(const transform::ColumnMap::Item& item) {
  const Oid type = item.column->base_type;
  const bool keeps_equality = !item.converts || item.source_type == type ||
                              (rows::is_integer(item.source_type) && rows::is_integer(type)) ||
                              (transform::is_string(item.source_type) && transform::is_string(type));
  return keeps_equality && !item.is_amount && !item.column->generated && item.shape.kind == TypeShape::Kind::scalar &&
         pg::call(lookup_type_cache, type, TYPECACHE_BTREE_OPFAMILY)->btree_opf != InvalidOid;
}

bool compares_alike(const transform::ColumnMap::Item& item) {
  const Oid collation = item.column->collation;
  return (item.source_type == BPCHAROID) == (item.column->base_type == BPCHAROID) &&
         (collation == InvalidOid || pg::call(get_collation_isdeterministic, collation));
}

FollowedTable followed_table(const load::Plan& plan, size_t number) {
  const TableDef& table = plan.tables[number];
  const load::TablePlan& table_plan = plan.table_plans[number];
  const source::Selection& selection = table_plan.selection;
  FollowedTable followed{table.oid, selection.from->oid, names_of(table_plan.key)};
  for (const transform::ColumnMap::Item& item : selection.map->items) {
    if (is_searchable(item)) {
      followed.searchable.push_back({item.column->name,
                                     (item.mask == nullptr || item.mask->back().is_key()) && compares_alike(item),
                                     selection.source_column(item.column).indexed});
    }
  }
  followed.filter_reads_tables = strcasestr(table_plan.filter.c_str(), "select") != nullptr ||
                                 strcasestr(table_plan.filter.c_str(), "table ") != nullptr;
  followed.names_objects = !pool::copied_object_columns(plan.source->can, *selection.map).empty();
  return followed;
}

// Unless it is a masked key, a masked column will do only within a unique key, since other rows may have got the same
// value.
Names choose_key(const FollowedTable& table, const Identity& identity) {
  const auto is_known = [&](const std::string& name) {
    return identity.has(name) && std::ranges::count(table.searchable, name, &KeyColumn::name) > 0;
  };
  if (!table.unique_key.empty() && std::ranges::all_of(table.unique_key, is_known)) {
    return table.unique_key;
  }
  Names key;
  for (const KeyColumn& column : table.searchable) {
    if (column.is_exact && (identity.is_full ? column.is_indexed && key.empty() : identity.has(column.name))) {
      key.push_back(column.name);
    }
  }
  return key;
}

// There are none if the whole table is better mirrored, or has to be: no search finds a NULL.
std::optional<load::ChangedRows> changed_rows(const FollowedTable& table, const TableChanges& changes) {
  const double rows = estimated_rows(table.local);
  if (changes.is_all() || table.filter_reads_tables || table.rounds > std::max(min_rounds_between_mirrors, rows / 10)) {
    return std::nullopt;
  }
  load::ChangedRows changed{table.key, {}};
  std::unordered_set<std::string_view> seen;
  bool is_complete = true;
  changes.for_each([&](const Change& change) {
    for (const rows::Fields key : {change.old_row, change.new_row}) {
      is_complete = is_complete && std::ranges::all_of(key, [](const rows::Field& part) { return part.length >= 0; });
      if (is_complete && !key.empty() && seen.insert(bytes_of(key)).second) {
        changed.keys.insert(changed.keys.end(), key.begin(), key.end());
      }
    }
  });
  const bool is_small_part = static_cast<double>(seen.size()) < std::max(min_keys_for_mirror, rows * share_for_mirror);
  return is_complete && is_small_part ? std::optional(std::move(changed)) : std::nullopt;
}

class FollowedTables final : public Followed {
 public:
  explicit FollowedTables(jobs::JobSpec spec)
      : spec_(std::move(spec)),
        names_(spec_.arguments.get("tables", TEXTARRAYOID).texts()),
        when_not_empty_(
            static_cast<WhenNotEmpty>(spec_.arguments.choice("when_not_empty", load::when_not_empty_names))) {}

  std::vector<Watched> plan() override {
    if (spec_.arguments.flag("whole_schema")) {
      follow_schemas();
    }
    load::Request request = round_request(names_, "");
    locals_ = request.tables;
    versions_ = local_versions(locals_);
    std::vector<Watched> watched;
    load::explain(request, [&](const load::Plan& plan) {
      watched.clear();
      tables_.clear();
      for (size_t i = 0; i < plan.tables.size(); ++i) {
        const source::Selection& selection = plan.table_plans[i].selection;
        if (std::ranges::count(tables_, selection.from->oid, &FollowedTable::source) > 0) {
          throw Error(sqlstate::invalid_parameter,
                      cat("several tables would follow source table ", selection.from->label))
              .with_hint("Start a follow for each.");
        }
        watched.push_back({selection.from, selection.reads_children(), {locals_[i]}, versions_[i]});
        tables_.push_back(followed_table(plan, i));
      }
    });
    return watched;
  }

  bool is_planned(bool is_awaited) override {
    return local_versions(locals_) == versions_ &&
           !(is_awaited && spec_.arguments.flag("whole_schema") && !gained_tables().empty());
  }

  Names columns(const Watched& watched, const Identity& identity) override {
    FollowedTable& table = *std::ranges::find(tables_, watched.table->oid, &FollowedTable::source);
    table.is_fed = identity.is_fed;
    return table.key = choose_key(table, identity);
  }

  // A load into empty tables is faster than a mirror, but has to wait for their readers.
  void copy(const Round& round, bool is_first) override {
    load::Request request = load::stored_request(spec_, names_);
    request.held_snapshot = round.snapshot;
    request.when_not_empty = is_first ? when_not_empty_ : WhenNotEmpty::mirror;
    if (request.when_not_empty == WhenNotEmpty::error && std::exchange(has_tried_load_, true)) {
      load::explain(request, refuse_rows);
      request.when_not_empty = WhenNotEmpty::mirror;
    }
    load::load(request);
  }

  void apply(const Round& round) override {
    const bool has_unfed = !std::ranges::all_of(tables_, &FollowedTable::is_fed);
    if (!try_mirror(round, Reach::changed) && !(has_unfed && try_mirror(round, Reach::unfed))) {
      mirror(round, Reach::everything);
    }
  }

  void store(jobs::Arguments& arguments) const override { arguments.set("tables", pg::Value::of(names_)); }

  void conclude() override { move_sequences(load::stored_request(spec_, names_)); }

 private:
  [[nodiscard]] load::Request round_request(const Names& tables, const std::string& snapshot) const {
    load::Request request = load::stored_request(spec_, tables);
    request.schemas.clear();
    request.is_round = true;
    request.when_not_empty = WhenNotEmpty::mirror;
    request.held_snapshot = snapshot;
    return request;
  }

  // Of the followed schemas, by both sides.
  [[nodiscard]] Names gained_tables() const {
    load::Request request = load::stored_request(spec_, {});
    load::choose_tables(
        request, {.schemas = request.schemas, .tables = {}, .excluded = {}, .excluded_patterns = {}, .filters = {}});
    Names added;
    std::vector<source::Origin> origins;
    for (const Oid table : request.tables) {
      if (std::string label = catalog::table_label(table); std::ranges::count(names_, label) == 0) {
        added.push_back(std::move(label));
        origins.push_back({load::source_schema_of(request, table, request.source_schema.value_or("")),
                           catalog::relation_name(table), "", ""});
      }
    }
    if (added.empty()) {
      return {};
    }
    const source::TableDefs described = source::find_source(spec_.subject)->describe(origins, "pg_catalog", true);
    Names shared;
    for (size_t i = 0; i < added.size(); ++i) {
      if (described[i]->exists) {
        shared.push_back(added[i]);
      }
    }
    return shared;
  }

  // A migration may have added or dropped tables.
  void follow_schemas() {
    std::erase_if(names_, [](const std::string& name) { return catalog::find_table(name) == InvalidOid; });
    if (const Names shared = gained_tables(); !shared.empty()) {
      load::Request trial = round_request(shared, "");
      trial.when_not_empty = when_not_empty_;
      load::explain(trial, refuse_rows);
      names_.insert(names_.end(), shared.begin(), shared.end());
    }
  }

  // False after an error about values or keys. The load has rolled back by then.
  bool try_mirror(const Round& round, Reach reach) {
    const auto is_about_rows = [](std::string_view state) {
      return state.starts_with("21") || state.starts_with("22") || state.starts_with("23");
    };
    try {
      mirror(round, reach);
      return true;
    } catch (const pg::CaughtError& error) {
      if (!is_about_rows(error.sqlstate())) {
        throw;
      }
    } catch (const Error& error) {
      if (!is_about_rows(error.sqlstate)) {
        throw;
      }
    }
    return false;
  }

  // Whether a row matches a filter with a subquery can change with any other table.
  void mirror(const Round& round, Reach reach) {
    Names tables;
    std::map<Oid, load::ChangedRows> changed;
    for (FollowedTable& table : tables_) {
      const auto changes = round.changes.tables().find(table.source);
      const bool is_whole = reach == Reach::everything || (reach == Reach::unfed && !table.is_fed) ||
                            (table.names_objects && round.is_awaited) ||
                            (table.filter_reads_tables && (round.is_awaited || !round.changes.empty()));
      if (!is_whole && changes == round.changes.tables().end()) {
        continue;
      }
      tables.push_back(catalog::table_label(table.local));
      std::optional<load::ChangedRows> rows = is_whole ? std::nullopt : changed_rows(table, changes->second);
      table.rounds = rows ? table.rounds + 1 : 0;
      if (rows) {
        changed[table.local] = std::move(*rows);
      }
    }
    if (!tables.empty()) {
      load::Request request = round_request(tables, round.snapshot);
      request.changed = std::move(changed);
      request.slices = request.shares_tables() ? 1 : request.slices;
      load::load(request);
    }
  }

  jobs::JobSpec spec_;
  Names names_;
  WhenNotEmpty when_not_empty_;
  bool has_tried_load_ = false;
  std::vector<Oid> locals_;
  Names versions_;                     // by local table
  std::vector<FollowedTable> tables_;  // likewise
};

}  // namespace

int64 start_table_follow(const FeedRequest& feed, const load::Request& request) {
  feed_server(feed.source);
  if (request.tables.empty()) {
    throw Error(sqlstate::invalid_parameter, "there is no table to follow").with_hint("Choose some, or exclude fewer.");
  }
  load::explain(request, refuse_rows);
  jobs::Arguments arguments = load::job_arguments(request, request.is_whole_schema);
  arguments.set("tables", pg::Value::of(load::labels_of(request.tables)));
  return start_follow(feed, request.source, std::move(arguments));
}

void move_sequences(load::Request request) {
  request.when_not_empty = WhenNotEmpty::mirror;
  request.filters.clear();
  load::explain(request, load::follow_sequences);
}

std::unique_ptr<Followed> follow_tables(const jobs::JobSpec& spec) { return std::make_unique<FollowedTables>(spec); }

}  // namespace lu::follow

#include "follow/state.hpp"

#include "catalog/definitions.hpp"
#include "catalog/tables.hpp"

namespace lu::follow {
namespace {

using pg::Value;
using Types = std::map<std::string, std::string>;  // by column

std::string this_database() {
  return cat(pg::call([]() noexcept { return GetSystemIdentifier(); }), '/', MyDatabaseId);
}

Types types_in(const Names& columns) {
  Types types;
  for (size_t i = 0; i + 1 < columns.size(); i += 2) {
    types[columns[i]] = columns[i + 1];
  }
  return types;
}

// Empty if the column is as it should be here. So is each argument for a column that is not there.
std::string drift_of(const std::string& before, const std::string& now, const std::string& here) {
  if (before.empty()) {
    return here.empty() ? "is new" : "";
  }
  if (now.empty()) {
    return here.empty() ? "" : "is gone";
  }
  return here == before ? cat("has become ", now) : "";
}

}  // namespace

State::State(const jobs::Arguments& stored)
    : slot_owner(stored.text("feed_slot_owner")),
      has_copied(stored.flag("feed_has_copied")),
      may_resume(stored.flag("feed_may_resume")) {
  for (const std::string& table : stored.get("feed_tables", TEXTARRAYOID).texts()) {
    const Names parts = Value::parse(TEXTARRAYOID, table).texts();
    if (parts.size() < 2) {
      throw jobs::altered_job("list of tables");
    }
    tables[parts[0]] = {parts[1], {parts.begin() + 2, parts.end()}};
  }
}

void State::store(jobs::Arguments& stored) const {
  Names lists;
  for (const auto& [label, table] : tables) {
    Names parts{label, table.signature};
    parts.insert(parts.end(), table.columns.begin(), table.columns.end());
    lists.push_back(array_literal(parts));
  }
  stored.texts["feed_slot_owner"] = slot_owner;
  stored.set("feed_has_copied", Value::of(has_copied));
  stored.set("feed_may_resume", Value::of(may_resume));
  stored.set("feed_tables", Value::of(lists));
}

bool State::owns_slot() const { return slot_owner == this_database(); }

void State::claim_slot() { slot_owner = this_database(); }

FeedRequest feed_request(const jobs::Arguments& stored) {
  return {stored.text("source"), stored.text("publication"), stored.text("slot")};
}

void save_arguments(const jobs::Job& job, const jobs::Arguments& arguments) {
  Names pairs;
  for (const auto& [name, text] : arguments.texts) {
    pairs.insert(pairs.end(), {name, text});
  }
  jobs::update_job(job, "arguments = jsonb_object($2)", {Value::of(pairs)});
}

void refuse_drift(const std::string& source, const Watched& watched, const Names& known, const Names& columns) {
  if (known == columns) {
    return;
  }
  Types before = types_in(known);
  Types now = types_in(columns);
  Types all = before;
  all.insert(now.begin(), now.end());
  pg::LocalSettings settings;
  settings.set("search_path", "pg_catalog, pg_temp");
  for (const TableDef& table : catalog::read_tables(watched.targets)) {
    const std::vector<SkippedColumn> skipped = catalog::read_skipped_columns({&table.oid, 1});
    for (const auto& [name, type] : all) {
      const Column* const column = table.find(name);
      if (before[name] == now[name] || transform::is_skipped(skipped, table.oid, name)) {
        continue;
      }
      const std::string drift =
          drift_of(before[name], now[name],
                   column == nullptr ? "" : pg::call(format_type_with_typemod, column->type, column->typmod));
      if (!drift.empty()) {
        throw Error(sqlstate::wrong_state, cat("column ", in_quotes(name), " of table ", watched.table->label, " ",
                                               drift, " on server ", in_quotes(source)))
            .with_detail(cat("Table ", table.label, " would no longer hold what the source has."))
            .with_hint(cat("Run lu.migrate(", sql_literal(source), ", ",
                           sql_literal(pg::identifier(watched.table->schema)),
                           ") and any unsafe statement that it lists, and then lu.resume_job."));
      }
    }
  }
}

}  // namespace lu::follow

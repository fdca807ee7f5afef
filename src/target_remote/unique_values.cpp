// Decides which updates need more than an UPDATE: those that change a unique value once a plain write has met a
// conflict, and those of an identity column that is GENERATED ALWAYS.
#include "target_remote/environment_target.hpp"

namespace lu::target_remote {
namespace {

// The columns that a unique or exclusion index reads, in its keys, expressions or predicate.
Command select_unique_columns(const TableDef& table) {
  Command command;
  const std::string leaves = cat("{", join(table.leaves, ",", [](Oid leaf) { return cat(leaf); }), "}");
  command.sql = cat(R"(
      SELECT DISTINCT attname FROM pg_catalog.pg_index JOIN pg_catalog.pg_attribute ON attrelid = indrelid
      WHERE indrelid = ANY ()",
                    command.parameter(leaves, "oid[]"), R"() AND (indisunique OR indisexclusion)
        AND (attnum = ANY (indkey) OR EXISTS (
          SELECT FROM pg_catalog.pg_depend
          WHERE (classid, objid, refobjid, refobjsubid) =
                ('pg_catalog.pg_class'::pg_catalog.regclass, indexrelid, indrelid, attnum))))");
  return command;
}

// By position. A generated column may read any other.
std::vector<bool> unique_positions(const Database& database, size_t table, const source_pg::Result& answer) {
  std::vector<bool> is_unique(database.tables[table].width);
  for (int row = 0; row < PQntuples(answer.get()); ++row) {
    const Column* const theirs = database.described[table].find(text_at(answer, row, 0));
    if (theirs != nullptr && theirs->generated) {
      is_unique.assign(is_unique.size(), true);
    } else if (const Column* const column = database.tables[table].find(text_at(answer, row, 0))) {
      is_unique[column->position] = true;
    }
  }
  return is_unique;
}

// By table, for those that have updates.
std::map<size_t, std::vector<bool>> read_unique_positions(Database& database, std::span<const write::Changes> changes) {
  std::map<size_t, std::vector<bool>> positions;
  std::vector<Command> commands;
  for (size_t table = 0; table < changes.size(); ++table) {
    if (!changes[table].updates.empty()) {
      positions[table] = {};
      commands.push_back(select_unique_columns(database.tables[table]));
    }
  }
  const Results answers = commands.empty() ? Results{} : database.session.run(commands);
  for (size_t i = 0; auto& [table, is_unique] : positions) {
    is_unique = unique_positions(database, table, answers.at(i++));
  }
  return positions;
}

}  // namespace

std::vector<int> EnvironmentTarget::changed_positions(size_t table, uint32 entry) {
  rows::StagedTable& staged = staged_[table];
  rows::MergedRow merged(staged.width());
  staged.merge(entry, merged);
  std::vector<int> changed;
  write::merge_with_present(staged.layout(), present_[table].read(staged[entry].place), merged, changed);
  return changed;
}

bool EnvironmentTarget::changes_identity(size_t table, uint32 entry) {
  return std::ranges::any_of(database_.tables[table].columns, [&](const Column& column) {
    return column.always_identity && std::ranges::count(changed_positions(table, entry), column.position) > 0;
  });
}

std::vector<TablePlan> EnvironmentTarget::plan_writes(std::vector<Command>& preparations) {
  const auto unique = read_unique_positions(database_, care_ == Care::none ? std::span<write::Changes>() : changes_);
  std::vector<TablePlan> plans;
  for (size_t table = 0; table < staged_.size(); ++table) {
    TablePlan& plan = plans.emplace_back(TablePlan{changes_[table]});
    const bool reinserts = care_ == Care::reinsertion && database_.can_reinsert(table);
    std::map<Columns, std::vector<uint32>> parked;
    for (const uint32 entry : std::exchange(plan.changes.updates, {})) {
      const pg::ScratchMemory memory;
      const std::vector<int> changed = unique.empty() ? std::vector<int>{} : changed_positions(table, entry);
      Columns passed = changed.empty() ? Columns{} : database_.tables[table].all_columns();
      std::erase_if(passed, [&](const Column* column) {
        return !unique.at(table)[column->position] || std::ranges::count(changed, column->position) == 0 ||
               std::ranges::count(staged_[table].key_columns(), column->name, &Column::name) > 0;
      });
      const bool is_reinserted = (reinserts && !passed.empty()) || changes_identity(table, entry);
      (is_reinserted ? plan.reinserts : plan.changes.updates).push_back(entry);
      if (!is_reinserted && !passed.empty()) {
        parked[passed].push_back(entry);
      }
    }
    for (const auto& [columns, entries] : parked) {
      preparations.push_back(parking_statement(database_, table, staged_[table], columns, entries));
    }
  }
  return plans;
}

}  // namespace lu::target_remote

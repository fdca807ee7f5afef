#include "target_remote/environment_target.hpp"

#include "unit/instances.hpp"

namespace lu::target_remote {
namespace {

constexpr size_t max_bytes_per_statement = size_t{16} << 20U;

}  // namespace

Names ids_of(std::span<const Entity> entities) {
  Names ids;
  std::ranges::transform(entities, std::back_inserter(ids), &Entity::id);
  return ids;
}

EnvironmentTarget::EnvironmentTarget(Database& database, std::span<const Entity> entities, const Names& reserved)
    : database_(database),
      model_(database.model),
      entities_(entities),
      reserved_(reserved),
      store_(static_cast<size_t>(work_mem) * 1024),
      sequences_(database.sequences),
      rows_(entities.size()) {
  for (const TableDef& table : database.tables) {
    keys_.push_back(table.keys);
    present_.emplace_back(table);
  }
  make_staged_tables();
}

void EnvironmentTarget::make_staged_tables() {
  staged_.clear();
  for (size_t number = 0; const TableDef& table : database_.tables) {
    staged_.emplace_back(table, present_[number].layout,
                         keys_[number].empty() ? Columns{} : table.find_all(keys_[number].front()),
                         std::span<const rows::Supplier>(), store_);
    ++number;
  }
}

// A version may be older than a table's key.
void EnvironmentTarget::expect_only(size_t table, const Names& columns) {
  Assert(staged_[table].size() == 0);
  const auto is_missing = [&](const std::string& name) { return std::ranges::count(columns, name) == 0; };
  if (std::erase_if(keys_[table], [&](const Names& key) { return std::ranges::any_of(key, is_missing); }) > 0) {
    make_staged_tables();
  }
}

void EnvironmentTarget::add(size_t table, const rows::MappedRow& row, write::Scope scope) {
  rows_[scope.entity].wanted.push_back(
      {table, staged_[table].add_wanted(row, scope.entity, scope.is_owned), scope.is_owned});
  for (Database::Sequence& sequence : sequences_) {
    if (sequence.table == table && !entities_[scope.entity].is_generated) {
      sequence.feed.note(row);
    }
  }
}

std::vector<write::Counts> EnvironmentTarget::finish() {
  database_.begin_writing();
  find_present_rows();
  std::vector<write::Counts> counts;
  for (size_t table = 0; table < staged_.size(); ++table) {
    counts.push_back(
        changes_.emplace_back(write::diff(staged_[table], present_[table])).counts(model_.tables[table].oid));
  }
  for (size_t entity = 0; entity < entities_.size(); ++entity) {
    reject_foreign_rows(entity);
  }
  reject_reserved_rows();
  reject_broken_keys();
  if (!rejections.empty()) {
    return {};
  }
  const Command statement = write_statement();
  const auto add_size = [](size_t bytes, const std::string& parameter) { return bytes + parameter.size(); };
  if (entities_.size() > 1 && std::accumulate(statement.parameters.begin(), statement.parameters.end(), size_t{0},
                                              add_size) > max_bytes_per_statement) {
    throw Error(sqlstate::limit_exceeded, "the entities are too large for one statement");
  }
  database_.session.commit(statement);
  note_referenced_roots();
  return counts;
}

void EnvironmentTarget::note_referenced_roots() {
  rows::StagedTable& roots = staged_[model_.root];
  rows::KeySet ids(model_.id_columns());
  rows::KeyReader id_of(model_.id_columns());
  rows::MergedRow row(roots.width());
  for (const uint32 entry : changes_[model_.root].inserts) {
    if (!roots.merge(entry, row).owned) {
      ids.insert(id_of.read(row.row()));
    }
  }
  referenced_roots = unit::id_texts(ids);
}

}  // namespace lu::target_remote

// An environment as a target: replaces entities there by difference, in one transaction that commits by itself.
//
// The entities' present rows are found by following the owning links there, so rows that a test has added go too. It
// writes nothing that would touch a row outside the entities, or break a key. It rejects such an entity instead, and
// then writes none of the others either, since they may have counted on its rows.
#pragma once

#include "target_remote/remote_rows.hpp"
#include "unit/row_graph.hpp"
#include "write/key_checks.hpp"

namespace lu::target_remote {

// One that gets no rows is deleted.
struct Entity {
  std::string id;
  bool is_ours = false;  // a root row that is there already may be replaced
  bool is_generated = false;
};

Names ids_of(std::span<const Entity> entities);

class EnvironmentTarget final : public write::Target, private write::KeyFinder {
 public:
  // `reserved` has the ids of the entities whose rows must stay as they are.
  EnvironmentTarget(Database& database, std::span<const Entity> entities, const Names& reserved);

  [[nodiscard]] const TableDef& table(size_t table) const override { return database_.tables[table]; }
  void expect_only(size_t table, const Names& columns) override;
  void add(size_t table, const rows::MappedRow& row, write::Scope scope) override;
  // Several entities whose rows are too many for one statement are an error of class 54.
  std::vector<write::Counts> finish() override;

  std::map<std::string, std::string> rejections;  // id to reason
  Names referenced_roots;                         // ids of root rows that were added for other entities' sake

 private:
  struct WantedRow {
    size_t table;
    uint32 entry;
    bool is_owned;
  };
  struct PresentRow {
    size_t table;
    rows::Place place;
  };
  struct Rows {
    std::vector<WantedRow> wanted;
    std::vector<PresentRow> present;  // those that the entity owns
  };

  void make_staged_tables();
  void note_referenced_roots();

  // In present_rows.cpp.
  void find_present_rows();
  std::map<std::pair<size_t, uint64>, std::string> find_reserved_rows();

  // In rejections.cpp.
  void reject(size_t entity, std::string reason);
  bool will_change(size_t table, rows::Place place);
  void reject_foreign_rows(size_t entity);
  void reject_reserved_rows();
  void reject_broken_keys();
  rows::Row written_row(size_t table, uint32 entry, rows::MergedRow& merged);
  void note_changes(size_t table, write::KeyChecks& checks);
  void reject_holders(const write::Reference& reference, bool is_lost, const rows::KeySet& keys);
  void look_up(std::span<write::KeyLookup> lookups) override;
  void find_among_wanted(write::KeyLookup& lookup, const write::KeyEnd& end);
  [[nodiscard]] bool asks_environment(write::KeyLookup& lookup) const;

  // In write_statement.cpp.
  Command write_statement();

  Database& database_;
  const unit::Model& model_;
  std::span<const Entity> entities_;
  const Names& reserved_;
  rows::RowStore store_;
  std::vector<std::vector<Names>> keys_;  // by table: those that every wanted row has the columns of
  std::deque<RemoteTable> present_;
  std::deque<rows::StagedTable> staged_;
  std::vector<Database::Sequence> sequences_;
  std::vector<Rows> rows_;  // by entity
  std::vector<write::Changes> changes_;
};

}  // namespace lu::target_remote

// An environment as a target: replaces entities there by difference, in one transaction that commits by itself.
//
// The entities' present rows are found by following the owning links there, so rows that a test has added go too. It
// writes nothing that would touch a row which is not the entities' to change, or break a key. It rejects such an entity
// instead, and then writes none of the others either, since they may have counted on its rows.
#pragma once

#include "target_remote/key_actions.hpp"
#include "target_remote/leftovers.hpp"
#include "target_remote/remote_objects.hpp"
#include "target_remote/row_groups.hpp"
#include "target_remote/write_statement.hpp"
#include "unit/row_graph.hpp"
#include "write/key_checks.hpp"

namespace lu::target_remote {

// One that gets no rows is deleted.
struct Entity {
  // Rows that are there without a task's record become the tasks': by request, or as an exact copy.
  [[nodiscard]] bool takes_over() const { return adopts || !is_loaded; }

  std::string id;
  bool is_loaded = false;  // a task of this unit has put its root row there
  bool adopts = false;
  bool is_generated = false;
  bool is_copy = false;  // its owned rows have new keys, and are no other entity's
};

Names ids_of(std::span<const Entity> entities);

// What one task's writes to an environment have in common.
struct Destination {
  Database& database;
  DeliveredRows& delivered;
  Leftovers& leftovers;
  const Names& reserved;  // the ids of the entities whose rows must stay as they are
};

// How a write gets past unique values that pass from one row to another. All but the first take more round trips.
enum class Care : std::uint8_t {
  none,
  parking,      // rows give up their values beforehand, one by one
  reinsertion,  // rows are deleted and inserted again, where no referential action would follow
};

class EnvironmentTarget final : public write::Target, private write::KeyFinder {
 public:
  // A row of a copy whose key is another row's there.
  struct TakenRow {
    size_t entity;
    size_t number;  // among the rows that were added for the entity
  };

  // It writes in the transaction that the caller has begun.
  EnvironmentTarget(const Destination& destination, std::span<const Entity> entities, Care care);

  [[nodiscard]] const TableDef& table(size_t table) const override { return database_.tables[table]; }
  void expect_only(size_t table, const Names& columns) override;
  void add(size_t table, const rows::MappedRow& row, write::Scope scope) override;
  void add_objects(const rows::EntityObjects& objects) override { objects_ = objects; }
  // Several entities whose rows are too many for one statement are an error of class 54.
  std::vector<write::Counts> finish() override;

  std::map<std::string, std::string> rejections;  // id to reason
  Names referenced_roots;                         // ids of root rows that were added for other entities' sake
  std::vector<TakenRow> taken_rows;

 private:
  struct WantedRow {
    size_t table;
    uint32 entry;
    bool is_owned;
    bool is_secondary = false;  // owned only through a secondary link
  };
  struct PresentRow {
    size_t table;
    rows::Place place;
  };
  struct Rows {
    std::vector<WantedRow> wanted;
    std::vector<PresentRow> present;    // those that the entity owns
    std::vector<PresentRow> common;     // another entity's, which it comes to own as well
    std::vector<PresentRow> displaced;  // referenced rows that go to make room for its own
  };
  using TableEntry = std::pair<size_t, uint32>;
  using Holders = std::map<std::pair<size_t, uint64>, std::string>;  // table and place to entity

  void make_staged_tables();
  void reject(size_t entity, std::string reason);
  [[nodiscard]] uint32 entry_at(PresentRow row);
  bool will_change(size_t table, rows::Place place);
  rows::Row written_row(size_t table, uint32 entry, rows::MergedRow& merged);
  // As the row is there, or else as it will be.
  RowName name_of(size_t table, uint32 entry);
  // For a row without a key that a secondary link may lead to: a name that the actions of its foreign keys leave as it
  // is. Nothing if they can only clear it.
  std::optional<RowName> name_despite_actions(size_t table, uint32 entry);
  // The name of name_of(), followed by those that such a row has besides.
  std::vector<RowName> all_names_of(size_t table, uint32 entry);
  rows::Row named_row(size_t table, uint32 entry, rows::MergedRow& merged);
  // The staged row that a key of the reference names, if it is the key that rows are matched by.
  [[nodiscard]] uint32 entry_named(const write::KeyEnd& parent, rows::Key key) const;

  // In present_rows.cpp.
  void find_present_rows();
  void find_orphans(unit::RowGraph& graph, uint32 entity, std::pair<size_t, size_t> links, const unit::Link& link,
                    std::vector<uint32>& owned, std::vector<uint32>& common);
  const Holders& reserved_rows();

  // In secondary_rows.cpp.
  std::vector<uint32> owned_nodes(unit::RowGraph& graph, std::span<const unit::Link> links, uint32 entity);
  bool is_gone_with_its_owner(size_t table, uint32 entry);
  DeliveredRows::Records read_secondary_records();
  const DeliveredRows::Record* secondary_record(size_t table, uint32 entry);
  bool is_anothers(size_t entity, size_t table, uint32 entry);
  void leave_others_rows();

  // In referenced_rows.cpp.
  std::set<TableEntry> referenced_there(size_t entity);
  std::set<TableEntry> find_differing_rows();
  void settle_referenced_rows();
  void displace_stale_rows(size_t table, const Columns& columns, bool is_unique);
  void lock_referenced_rows();

  // In rejections.cpp.
  void reject_foreign_rows(size_t entity);
  void reject_taken_keys();
  void reject_foreign_root(size_t entity);
  void reject_doubled_rows(size_t entity);
  void reject_unwritable_rows(size_t entity);
  void reject_reserved_rows();

  // In broken_keys.cpp.
  void reject_broken_keys();
  void note_changes(size_t table, write::KeyChecks& checks);
  void reject_missing_parents(const write::Reference& reference, const rows::KeySet& keys);
  void settle_lost_parents(const write::Reference& reference, const rows::KeySet& keys);
  void look_up(std::span<write::KeyLookup> lookups) override;
  void find_among_wanted(write::KeyLookup& lookup, const write::KeyEnd& end);
  [[nodiscard]] bool asks_environment(write::KeyLookup& lookup) const;

  // In unique_values.cpp.
  std::vector<int> changed_positions(size_t table, uint32 entry);
  bool changes_identity(size_t table, uint32 entry);
  std::vector<TablePlan> plan_writes(std::vector<Command>& preparations);

  // In record.cpp.
  void record_rows();
  void record_groups();
  void note_leftovers(size_t need);
  void note_released_objects();
  void note_referenced_roots();

  Destination destination_;
  Database& database_;
  const unit::Model& model_;
  std::span<const Entity> entities_;
  Care care_;
  MemoryContext memory_ = CurrentMemoryContext;  // outlives the target, unlike that of whoever adds rows
  rows::RowStore store_;
  std::vector<std::vector<Names>> keys_;  // by table: those that every wanted row has the columns of
  std::deque<RemoteTable> present_;
  std::deque<rows::StagedTable> staged_;
  std::vector<Database::Sequence> sequences_;
  std::vector<Rows> rows_;  // by entity
  std::vector<write::Changes> changes_;
  rows::EntityObjects objects_;
  std::optional<Holders> reserved_rows_;
  std::optional<DeliveredRows::Records> secondary_records_;  // of the tables that a secondary link leads to
  std::set<TableEntry> spared_;                              // a secondary link leads to them, but they are another's
  std::set<TableEntry> taken_over_;                          // referenced rows
  std::vector<PresentRow> unlocked_;                         // referenced rows that will change
  RowGroups present_groups_{database_};
  KeyActions key_actions_;
};

}  // namespace lu::target_remote

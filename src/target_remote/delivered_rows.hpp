// The record of which rows tasks have put into an environment. Only such a row is ever updated or removed for the sake
// of an entity that merely references it.
//
// Each unit records its own tasks, and all units that write to one database read each other's records. A row is named
// by a hash of its key, so the record holds no value that a mask would have to reach. Where the record is in doubt, as
// after a rollback, it lacks the row, and the row is then left alone.
#pragma once

#include "rows/key_type.hpp"
#include "unit/task_tables.hpp"

namespace lu::target_remote {

struct RowName {
  auto operator<=>(const RowName&) const = default;  // NOLINT(modernize-use-nullptr): clang-tidy 14 misreads <=>

  Oid table;  // of the store
  int64 hash;
};

bool has_naming_key(const TableDef& there, rows::Row row);
// `there` is the table in the form of Database::tables. A row without a key is named by all of its values.
RowName name_row(Oid table, const TableDef& there, rows::Row row);
// For a row without a key, whose name is lost when its table gains or loses a column. The first of these names it by
// the columns that say whose it is, and the second by those and by the columns that the table has.
std::array<RowName, 2> name_by_links(Oid table, const TableDef& there, const Columns& links, rows::Row row);
// So many rows that have the same name of name_by_links().
RowName name_group(RowName by_links, size_t rows);
RowName name_key(Oid table, const Columns& columns, rows::Key key);

class DeliveredRows {
 public:
  enum class Role : std::uint8_t {
    owned,       // by the entity, through links that are not secondary
    referenced,  // inserted for an entity that needs it, so it may go once nothing does
    kept,        // a task's in another way: taken over, or owned through a secondary link
    copied,      // under a new key, so it is not the store's row of that key. With an entity, it is owned too.
  };
  struct Note {
    RowName row;
    Role role;
    std::string_view entity;  // of an owned row
  };
  // What all notes on a row add up to.
  struct Record {
    bool is_removable = true;
    bool is_reserved = false;  // its entity is, by another role than the caller
    bool is_of_other_unit = false;
    bool is_copied = false;
    std::set<std::string> owners;  // entities of this unit
  };
  using Records = std::map<RowName, Record>;

  DeliveredRows(const unit::TaskTables& own, std::string environment, std::string identity, Oid caller)
      : own_(own), environment_(std::move(environment)), identity_(std::move(identity)), caller_(caller) {}

  Records find(std::span<const RowName> rows);
  void note(std::span<const Note> notes) const;
  void forget(std::span<const RowName> rows);
  // The rows that these entities still have notes on are a task's from now on, but no entity's. It reads all notes.
  void disown(const Names& entities) const;
  // Those of the units, this one included, that have an environment in the same database.
  const std::vector<unit::TaskTables>& sharing_units();

 private:
  [[nodiscard]] pg::Row parameters(std::span<const RowName> rows) const;

  const unit::TaskTables& own_;
  std::string environment_;
  std::string identity_;
  Oid caller_;
  std::optional<std::vector<unit::TaskTables>> sharing_units_;
};

}  // namespace lu::target_remote

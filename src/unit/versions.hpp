// Entities as they once were, under a name: a target of one task, and a source of later ones.
//
// A version keeps each value as text, with the names of its columns, so it outlives changes to the tables. Its values
// came from the store, so they have been masked, and a new mask rewrites them.
#pragma once

#include "unit/model.hpp"
#include "unit/task_tables.hpp"
#include "write/target.hpp"

namespace lu::unit {

using Cells = std::vector<std::optional<std::string>>;

Cells cells_in(const pg::Value& array);

class Version {
 public:
  // One that may not exist yet. Expired versions are removed now, so that their names are free.
  static Version to_write(const TaskTables& tables, std::string_view name);
  // An unknown or expired one is an error.
  static Version find(const TaskTables& tables, const Unit& unit, std::string_view given);

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] Names ids() const;
  [[nodiscard]] Names ids_among(const Names& wanted) const;
  // Refuses a role that neither made it nor owns the unit.
  void check_may_change(Oid role) const;

  // For entities with these ids, which must outlive it.
  [[nodiscard]] std::unique_ptr<write::Target> target(const Model& model, std::span<const std::string> ids,
                                                      Oid creator) const;
  // After entities have been added. An expiry that is at most a hundredth of the lifetime earlier stays.
  void expire_in(const pg::Value& lifetime, const Names& added) const;
  void drop() const;

  // Adds the rows of each entity in turn, numbered as in `ids`.
  void copy_entities(const Model& model, std::span<const std::string> ids, write::Target& target) const;

 private:
  Version(const TaskTables& tables, std::string name) : tables_(tables), name_(std::move(name)) {}

  const TaskTables& tables_;
  std::string name_;
};

// The rows of lu.versions.
std::vector<pg::Row> list_versions(const TaskTables& tables);

// Names a version, of any unit, that holds the column, for a message.
std::optional<std::string> version_with_column(Oid table, const std::string& column);

// These change the versions of every unit. An empty `new_name` removes the column.
void drop_from_versions(const std::vector<Oid>& tables);
void rename_in_versions(Oid table, const std::string& old_name, const std::string& new_name);
// The large objects that no row names any more, after rows of this table have been rewritten.
void drop_unnamed_objects_from_versions(Oid table);
// Calls `rewrite` for each row that has the column, with the names of its cells.
using RowRewriter = std::function<void(const Names&, std::span<Cells::value_type>)>;
void rewrite_in_versions(Oid table, const std::string& column, const RowRewriter& rewrite);

}  // namespace lu::unit

// What lu.mask_column and the DDL follower share to put a column under a mask.
#pragma once

#include "define/define.hpp"

namespace lu::define {

// In mask_checks.cpp.

[[noreturn]] void refuse_mask(const TableDef& table, const std::string& column, std::string detail, std::string hint);

// In any unique index of the table or its partitions: also a partial one, or one on an expression or on a generated
// column that is computed from it. For a path, an index that picks other keys of the document does not count.
bool is_in_unique_index(const TableDef& table, const transform::Mask& mask);

// Whether what the role has built on the table is a reason to refuse a mask.
bool has_say(Oid role, const TableDef& table);

// Drops the foreign keys to the column whose owners have no say, and returns a warning for each.
std::vector<Error> drop_strangers_keys(const TableDef& table, const std::string& column);

// Refuses a mask that the table's keys, partitions or constraints could not work with.
void check_mask_fits(const TableDef& table, const transform::Mask& mask);

// In mask_stored.cpp.

// Whether a row has anything but NULL there, whatever the current role may read.
bool has_stored_value(const TableDef& table, const std::string& column);
// Refuses an isolation level whose snapshot could miss a version with rows of the table.
void check_versions_are_visible(const TableDef& table);

// Masks the rows and versions of tables, and then makes their statistics anew.
class StoredValues {
 public:
  // A mask's function runs as `author`, who chose it, and all else as each table's owner.
  explicit StoredValues(Oid author) : author_(author) {}

  // Returns whether the table had a value in that column. The caller has locked it against writes.
  bool mask(const TableDef& table, const transform::Mask& mask);
  void mask_versions_only(const TableDef& table, transform::Mask mask) const;
  // A parent's statistics sample its children, so call this once all are masked.
  void analyze() const;

 private:
  Oid author_;
  std::set<Oid> to_analyze_;
};

// In mask_column.cpp.

// Drops other roles' foreign keys to the column, with a warning, and refuses a mask that still does not fit.
void make_way_for_mask(const TableDef& table, const transform::Mask& mask);

// Gives a table that is not a partition this mask as its own, and masks what it holds.
void add_mask(const TableDef& table, const transform::Mask& mask, StoredValues& stored);

// Refuses what a unit cannot work with, or warns if its owner has no say.
void check_units(const TableDef& table);
void check_is_not_inherited(Oid table, const std::string& column, const std::optional<std::string>& path);

bool has_mask_on(const std::vector<transform::Mask>& masks, const std::string& column);

// In mask_keys.cpp.

// These take the column's real name, and also change every column that is joined to it.
void mask_keys(Oid table, const std::string& column);
void unmask_keys(Oid table, const std::string& column);

// A sentence about a unit that holds ids from the column, or nothing.
std::string unit_with_ids_in(const TableDef& table, const std::string& column);
inline constexpr std::string_view drop_unit_hint =
    "Remove its jobs with lu.drop_job. For anything else, drop the unit and define it again: lu.export_unit gives the "
    "script.";

}  // namespace lu::define

// Stand-ins for the columns of a link that hold an array of keys, or that hold a key only in the rows which pass a
// filter.
//
// Whatever reads keys from rows, or looks for rows by keys, takes both from the columns. So a link means the same in
// either direction, in the store, on a source and in an environment.
#pragma once

#include "write/references.hpp"

namespace lu::write {

// The type of the keys in `column`, if it holds arrays of those in `other`. Otherwise zero.
Oid listed_type(const Column& column, const Column& other);

// Equal stand-ins are made once, so links along one key have the same columns.
class HolderColumns {
 public:
  // The filters are read with this search_path.
  explicit HolderColumns(std::string search_path = {}) : search_path_(std::move(search_path)) {}

  // `columns` themselves, if each row holds one key of `targets` in them. They are those of `table`, or else of
  // `layout`, which has the table's columns at the same positions, perhaps in other types.
  Columns of(const TableDef& table, Columns columns, const Columns& targets, const std::string& filter,
             const TableDef* layout = nullptr);

 private:
  std::string search_path_;
  std::map<std::pair<Oid, std::string>, std::shared_ptr<const KeyFilter>> filters_;
  std::map<std::tuple<Oid, int, Oid, const KeyFilter*>, Column> columns_;  // by table, position and type
};

}  // namespace lu::write

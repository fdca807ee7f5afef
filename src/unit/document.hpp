// An instance as a jsonb document.
#pragma once

#include "unit/model.hpp"

namespace lu::unit {

// In json_row.cpp.

// An object with these keys and null values. jsonb keeps keys in an order of its own: `places` says where each went.
// It points to the strings, which must outlive it.
JsonbValue make_object(const Names& keys, std::vector<size_t>& places);
JsonbValue make_array(const std::vector<JsonbValue>& elements);

class JsonRows {
 public:
  // Each object has the table's columns and then `extra_keys`, which start as empty arrays.
  JsonRows(const TableDef& table, const Names& extra_keys);

  // The object lives in the current memory context.
  JsonbValue convert(rows::Row row);
  JsonbValue& extra(const JsonbValue& object, size_t key) const;

 private:
  JsonbValue convert_value(size_t column, Datum value) noexcept;

  const TableDef& table_;
  Names keys_;
  std::vector<size_t> places_;  // by key
  JsonbValue pattern_;
  std::vector<FmgrInfo> to_jsonb_;  // by column
};

// In document.cpp.

// The local rows of the one instance in `id`, as a jsonb value in `memory`: the root row, with each owned row under the
// first parent that reaches it, and the referenced rows by table under "_referenced". Zero if there is no root row.
Datum read_document(const Model& model, const rows::KeySet& id, Snapshot snapshot, MemoryContext memory);

}  // namespace lu::unit

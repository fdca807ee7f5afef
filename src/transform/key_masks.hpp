// Masked keys, which can be turned back.
//
// All that this database holds of such a key is masked, so the engine matches and links rows as it always does. A key
// is masked where it comes in, in a source's row or as an id, and turned back only where a source is asked for it.
#pragma once

#include "plan/definition.hpp"
#include "plan/key_cipher.hpp"
#include "rows/key_set.hpp"
#include "transform/masks.hpp"

namespace lu::transform {

struct ColumnMap;
using plan::Direction;

// For the values of one column.
class KeyMasker {
 public:
  // `label` names the column.
  KeyMasker(const Mask& mask, std::string label);

  std::string apply(Direction direction, const std::string& text, Oid base_type);

 private:
  plan::KeyCipher cipher_;
  std::string label_;
};

// For keys of one or more columns, of which any may be masked.
class KeyMasks {
 public:
  KeyMasks(const TableDef& table, const Columns& columns);
  // As the map masks them.
  KeyMasks(const ColumnMap& map, const Columns& columns);

  [[nodiscard]] bool empty() const { return parts_.empty(); }
  // The result is valid until the next call, and its values live in the current memory context.
  rows::Key apply(Direction direction, rows::Key key);
  // The results are numbered in the order of `numbers`.
  rows::KeySet apply(Direction direction, const rows::KeySet& keys, std::span<const uint32> numbers);
  rows::KeySet apply(Direction direction, rows::KeySet keys);

 private:
  struct Part {
    size_t place;
    rows::KeyType type;
    KeyMasker masker;
  };

  void add(size_t place, const Mask& mask, const TableDef& table);

  Columns columns_;
  std::vector<Part> parts_;
  std::vector<Datum> result_;
};

// The name of the secret that the column's keys are masked with. Linked columns must agree in it.
std::optional<std::string> key_mask_of(Oid table, const std::string& column);

// The error for a link, such as `foreign key "a"`, that joins columns which are not masked alike.
std::optional<Error> find_unlike_masks(const plan::Link& link, const std::string& label);
// Refuses to read a bare column that a foreign key joins to a masked key: a later one, or one that only the source has.
void check_foreign_keys_are_masked(const TableDef& from, const ColumnMap& map);

// For a query in this database. If that reads a table with masked keys, its own keys are masked already.
void keep_stored_keys(const TableDef& query, ColumnMap& map);

}  // namespace lu::transform

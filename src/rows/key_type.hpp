// How the values of key and link columns compare, hash and convert.
#pragma once

#include "rows/row.hpp"

namespace lu::rows {

// One datum per column of a key, none of them NULL.
using Key = const Datum*;

// The equality of a column's type and collation, which is not that of its bytes: 1.0 = 1.00, and citext ignores case.
class KeyType {
 public:
  explicit KeyType(const Column& column);

  [[nodiscard]] bool equal(Datum a, Datum b) const { return a == b || (!is_word_ && equal_by_operator(a, b)); }
  [[nodiscard]] uint64 hash(Datum value) const { return is_word_ ? value : hash_by_function(value); }
  [[nodiscard]] int compare(Datum a, Datum b) const;
  // A detoasted copy that lives in `memory`.
  [[nodiscard]] Datum copy(Datum value, MemoryContext memory) const;
  [[nodiscard]] std::string text(Datum value) const;

  [[nodiscard]] Oid type() const { return type_; }
  [[nodiscard]] Oid collation() const { return collation_; }
  [[nodiscard]] Oid equality_operator() const { return cache_->eq_opr; }
  [[nodiscard]] FmgrInfo* equality_function() const { return &cache_->eq_opr_finfo; }

 private:
  [[nodiscard]] bool equal_by_operator(Datum a, Datum b) const;
  [[nodiscard]] uint64 hash_by_function(Datum value) const;

  Oid type_;
  Oid collation_;
  bool is_word_;  // the datum is a signed integer that compares as the value does
  TypeCacheEntry* cache_;
};

// A column's typmod, or that of its domain.
int32 base_typmod(const Column& column);

inline bool is_integer(Oid type) { return type == INT2OID || type == INT4OID || type == INT8OID; }
inline bool is_exact_number(Oid type) { return is_integer(type) || type == NUMERICOID; }
bool fits_integer(int64 value, Oid type);

// Gives the value of type `to` that equals `value`, if there is one.
std::optional<Datum> convert_exactly(Datum value, Oid from, Oid to);

// Reads a key from a row, as the types of the columns that it is to be compared with.
class KeyReader {
 public:
  explicit KeyReader(const Columns& columns) : KeyReader(columns, columns) {}
  KeyReader(const Columns& from, const Columns& to);
  KeyReader(std::span<const KeyType> from, const Columns& to);  // only for convert()

  // Null without columns, when a part is NULL or has no equal, or when the row fails the columns' filter. Valid as long
  // as the row is, and until the next call. A list has no one key, so a link's columns take for_each().
  Key read(Row row) {
    if (!has_one_key_ || !take_values(row)) {
      return nullptr;
    }
    return converts_ ? convert(key_.data()) : key_.data();
  }
  // Visits every key that the row holds. A list may repeat one.
  template <typename Visit>
  void for_each(Row row, const Visit& visit) {
    if (const Key key = read(row)) {
      visit(key);
    } else if (list_part_) {
      for_each_element(row, *list_part_, visit);
    }
  }
  Key convert(Key key);

 private:
  bool take_values(Row row) {
    for (size_t i = 0; i < parts_.size(); ++i) {
      if (row.nulls[parts_[i].position]) {
        return false;
      }
      key_[i] = row.values[parts_[i].position];
    }
    return filter_ == nullptr || filter_->passes(row);
  }
  void for_each_element(Row row, size_t part, const std::function<void(Key)>& visit);

  struct Part {
    int position;
    Oid from;
    Oid to;
    bool is_unpadded;
  };
  std::vector<Part> parts_;
  std::vector<Datum> key_;
  const KeyFilter* filter_;
  std::optional<size_t> list_part_;
  bool has_one_key_ = false;
  bool converts_ = false;
};

// The value of a key of one column, and otherwise a row literal.
std::string key_text(std::span<const KeyType> types, Key key);

// `(a, b)=(1, 2)`, for messages.
std::string describe_key(const Columns& columns, Key key);
// The row's first key in that form, or all of the row if its table has none.
std::string describe_row(const TableDef& table, Row row);

}  // namespace lu::rows

// The changes that the feed has named, by source table, in bounded memory.
//
// They hold the source's own values, without masks. So they only say which rows to read, and reach no target or
// message.
#pragma once

#include "rows/row.hpp"

namespace lu::follow {

// The length of a value that the feed did not send: an old one outside the replica identity, an out-of-line one that an
// update left as it was, or one of a generated column.
inline constexpr int unsent = -2;

// Each row has a field for each of Followed::columns(), as text in ISO styles. An insert has no old row, and a delete
// no new one.
struct Change {
  rows::Fields old_row;
  rows::Fields new_row;
};

// Equal for rows of a Change that have the same texts. None of the fields may be NULL or unsent.
inline std::string_view bytes_of(rows::Fields row) { return {row.front().data, row.back().data + row.back().length}; }

class TableChanges {
 public:
  // Any row may have changed: the table was truncated or altered, has no feed, or had too many changes to keep.
  [[nodiscard]] bool is_all() const { return is_all_; }
  // Otherwise these are all, in no order. A row may come several times. The fields are valid while this is unchanged.
  void for_each(const std::function<void(const Change&)>& visit) const;
  [[nodiscard]] size_t count() const { return count_; }

 private:
  friend class Changes;

  bool is_all_ = false;
  size_t count_ = 0;
  size_t width_ = 0;
  std::string bytes_;
};

class Changes {
 public:
  // By the source's OID of a Watched::table. Only those that have changed are there.
  [[nodiscard]] const std::map<Oid, TableChanges>& tables() const { return tables_; }
  [[nodiscard]] bool empty() const { return tables_.empty(); }

  void add(Oid table, const Change& change);
  void add_all(Oid table);
  void add(const Changes& other);

 private:
  void keep_within_limit();

  std::map<Oid, TableChanges> tables_;
  size_t bytes_ = 0;
};

}  // namespace lu::follow

// What the storage of a local row tells about its past.
#pragma once

#include "write/row_reader.hpp"

namespace lu::write {

// A transaction id with its epoch, so that a later transaction has a higher one.
using Moment = int64;
inline constexpr Moment long_ago = INT64_MIN;

// For a transaction that has begun. One from before the last wraparound seems later than it was.
Moment moment_of(TransactionId transaction);

struct RowVersion {
  Moment written_at = long_ago;  // freezing leaves it in place
  bool is_update = false;
};

// Nothing is known of a row that is not in a heap.
RowVersion version_at(const LocalTable& table, rows::Place place);

// Visits the writer of each row until the visitor returns false. It reads no value, so the table may be in
// the middle of an ALTER TABLE.
void scan_writers(Relation leaf, Snapshot snapshot, const std::function<bool(Moment)>& visit);

// TRUNCATE gives a table a new file, and so do VACUUM FULL and CLUSTER. Only those two leave old rows in it.
class Truncations {
 public:
  explicit Truncations(Snapshot snapshot) : snapshot_(snapshot) {}

  // Whether the table has a file that was made after the OID, and no row from before the moment.
  bool may_have_happened(Relation leaf, Oid since_oid, Moment since);

 private:
  struct Search {
    Moment oldest = INT64_MAX;
    bool is_complete = false;
  };

  Snapshot snapshot_;
  std::map<Oid, Search> searches_;  // by table
};

}  // namespace lu::write

// Makes a unit's whole tables equal to the source's, within a sync and from its snapshot.
//
// Their rows are referenced ones, so nothing descends from them, and all that they need arrives. A local row that the
// source has not returned is known to be lost there. It goes, unless an instance outside the call owns it or a row that
// stays has a foreign key to it.
#pragma once

#include "sync/stale_rows.hpp"

namespace lu::sync {

class WholeTables {
 public:
  // A refresh reads them, and so does a sync of an instance that is new, or older than the unit's definition. A
  // follower reads those that have changed.
  WholeTables(Claims& claims, const std::vector<unit::Instance>& instances, const SyncOptions& options);

  [[nodiscard]] bool are_read() const { return !links_.empty(); }
  // Stages all rows of both sides.
  void read(Fetcher& fetcher);
  // The rows must have been matched. Returns false if some have to be judged again first.
  bool remove_lost_rows(StaleRows& stale_rows);

 private:
  Candidates find_lost_rows();

  Claims& claims_;
  write::LocalTarget& store_;
  bool spares_local_rows_;  // those that no sync or load wrote
  std::vector<size_t> links_;
};

}  // namespace lu::sync

// For a load that commits in several transactions, all of which read one snapshot.
#pragma once

#include "load/plan.hpp"
#include "source/source.hpp"

namespace lu::load {

// Tables that commit together.
struct Commit {
  std::vector<Oid> tables;
  std::vector<size_t> parents;  // the earlier commits that it has to wait for
};

// Refuses what load() would refuse before it copies, and leaves out the tables that it would skip.
std::vector<Commit> plan_commits(const Request& request);

// A transaction on the source that has locked the request's tables. It lasts across local transactions.
class HeldSource {
 public:
  explicit HeldSource(const Request& request);

  // For Request::snapshot. Empty if the source has none to share.
  [[nodiscard]] const std::string& snapshot() const { return snapshot_; }

 private:
  source::Access access_;
  std::unique_ptr<source::Snapshot> transaction_;
  std::string snapshot_;
};

}  // namespace lu::load

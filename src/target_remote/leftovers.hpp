// Decides which referenced rows leave an environment once a task has taken away rows that needed them.
//
// A row goes only if a task inserted it as a referenced row, and no row that stays references it, links to it or owns
// it. That is decided in a transaction of its own, while no other task writes to the database, since a task that has
// suppressed the triggers locks no row that it references.
#pragma once

#include "target_remote/delivered_rows.hpp"
#include "target_remote/released_objects.hpp"
#include "target_remote/remote_rows.hpp"

namespace lu::target_remote {

class Leftovers {
 public:
  // Takes the ids of root rows that could go, and returns those that no other task or reservation has a claim on.
  using ReleaseRoots = std::function<Names(const Names& ids)>;

  // It lives in the memory context that is current now.
  Leftovers(Database& database, DeliveredRows& delivered);

  // A row has ceased to need the one with this key. `need` is a number in Database::needs.
  void note(size_t need, rows::Key key) { keys_[need].insert(key); }
  [[nodiscard]] bool empty() const { return std::ranges::all_of(keys_, &rows::KeySet::empty); }
  // Returns the ids of the root rows that went. Unless a noted key may be of a removable row, it makes no round trip.
  Names remove(const ReleaseRoots& release_roots);

  ReleasedObjects objects;  // of the rows that have been replaced or removed

 private:
  Database& database_;
  DeliveredRows& delivered_;
  std::vector<rows::KeySet> keys_;  // by need
};

}  // namespace lu::target_remote

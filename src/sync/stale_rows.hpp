// Decides what becomes of a local row that the call does not bring, and that blocks a unique value or a delete.
//
// It is read again by key. If the source has it, it becomes a referenced row. If not, it goes, provided that a sync
// brought it or the call adopts; and then the rows that point at it block a delete in their turn. Nothing goes without
// a source's word that it has gone.
#pragma once

#include "sync/safeguards.hpp"

namespace lu::sync {

class StaleRows {
 public:
  StaleRows(const ReadPlan& plan, Claims& claims, Fetcher& fetcher, const SyncOptions& options)
      : plan_(plan), claims_(claims), store_(claims.store), fetcher_(fetcher), options_(options) {}

  // Throws the error of a conflict that cannot be cleared.
  void clear_conflicts(std::span<const write::Conflict> conflicts);
  // For candidates that are about to be deleted. Returns whether it changed anything. A foreign key that it cannot
  // free is left to the key checks.
  bool clear_holders(const Candidates& leaving);
  // The same for updates that change a unique value which a foreign key points at.
  bool clear_holders(const std::vector<write::Changes>& changes);
  // A row without a key cannot be updated. So of these, which a referenced link reaches, the ones go that a sync
  // brought and that the source no longer has.
  void remove_superseded(const std::set<std::pair<size_t, uint32>>& linked);

 private:
  struct Holder;
  // By table and entry: the conflict for whose sake a row goes.
  using Causes = std::map<std::pair<size_t, uint32>, const write::Conflict*>;

  [[nodiscard]] bool may_remove(const Candidate& row) const;
  void follow_conflict_chains(Candidates asked);
  bool remove_holders(Candidates leaving, Causes& causes);
  std::vector<Holder> find_holders(Candidates& leaving, Candidates& rows);
  std::vector<std::vector<Presence>> read_again(Candidates& rows);
  bool give_way(const Holder& holder, Presence presence, const Causes& causes);

  const ReadPlan& plan_;
  Claims& claims_;
  write::LocalTarget& store_;
  Fetcher& fetcher_;
  const SyncOptions& options_;
  std::set<std::pair<size_t, uint32>> pinned_;  // rows that stay for a holder about which no source can be asked
};

}  // namespace lu::sync

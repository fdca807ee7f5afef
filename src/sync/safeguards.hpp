// What a sync makes sure of between the difference and the write.
#pragma once

#include "sync/fetcher.hpp"

namespace lu::sync {

// In delete_candidates.cpp.

struct DeleteCandidate {
  uint32 entry = 0;
  bool was_owned = false;      // by a stored instance, through links that it has been synced through
  bool is_shared = false;      // a stored instance outside the call owns it
  bool is_referenced = false;  // by a row that stays
};

// By table.
using DeleteCandidates = std::vector<std::vector<DeleteCandidate>>;

DeleteCandidates find_delete_candidates(write::LocalTarget& store);

// Asks this unit, and every other unit that owns rows of the same tables.
void find_owners(const unit::Model& model, write::LocalTarget& store, const rows::KeySet& call_ids,
                 DeleteCandidates& candidates);

enum class Users : bool { in_unit, anywhere };
void find_references(write::LocalTarget& store, Users users, DeleteCandidates& candidates);

// The candidates of a reference's parent table, by the columns that it points at.
struct CandidatesByKey {
  CandidatesByKey(write::LocalTarget& store, const write::KeyEnd& parent, DeleteCandidates& all);

  rows::KeySet keys;
  std::vector<DeleteCandidate*> candidates;
};

// Follows the foreign keys of a candidate that stays after all, at a cost that does not grow with the number of
// candidates.
class CandidateLinks {
 public:
  struct Found {
    size_t table;
    DeleteCandidate* candidate;
  };

  CandidateLinks(write::LocalTarget& store, DeleteCandidates& candidates) : store_(store), candidates_(candidates) {}

  // Marks the candidates that the row will reference after the call, and adds those that were not marked yet to
  // `found`.
  void follow(Found staying, std::vector<Found>& found);

 private:
  struct Parents {
    CandidatesByKey by_key;
    rows::KeyReader from_child;
  };

  write::LocalTarget& store_;
  DeleteCandidates& candidates_;
  pg::Memory memory_;
  std::map<size_t, Parents> parents_;  // by reference
};

// In read_again.cpp.

// For the rows that have left the instance but that others need: those that the source still has become referenced
// rows. Returns whether it asked for any.
bool read_needed_rows_again(const unit::Model& model, const ReadPlan& plan, write::LocalTarget& store, Fetcher& fetcher,
                            DeleteCandidates& candidates);

// Makes each row that blocks a unique value a referenced row, or evicts it, or throws its error.
void clear_conflicts(const unit::Model& model, const ReadPlan& plan, write::LocalTarget& store, Fetcher& fetcher,
                     std::span<const write::Conflict> conflicts, bool adopt);

// In safeguards.cpp.

// For a first sync: refuses to delete a row that no stored instance owned.
void refuse_foreign_deletes(const unit::Model& model, write::LocalTarget& store, const DeleteCandidates& candidates);

// Refuses to move a row away from a root row that no sync wrote and that the source has no equal of. Even
// `adopt` does not lift that for a generated one.
void refuse_collisions(const unit::Model& model, const ReadPlan& plan, write::LocalTarget& store, Fetcher& fetcher,
                       const rows::KeySet& call_ids, const std::vector<write::Changes>& changes, bool adopt);

// Whether a row that blocks a unique value looks like a stale copy, so that it may be changed and may be removed.
struct Staleness {
  bool may_change = false;
  bool may_remove = false;
};
Staleness judge_conflict(const unit::Model& model, write::LocalTarget& store, size_t table, uint32 entry);

// In keyless_turns.cpp.

// Waits for the transactions that may be inserting the same rows. Throws concurrent_change() if one has done so since
// the attempt began.
void take_turn_at_keyless_rows(const ReadPlan& plan, write::LocalTarget& store, const Fetcher& fetcher,
                               const std::vector<write::Changes>& changes);

}  // namespace lu::sync

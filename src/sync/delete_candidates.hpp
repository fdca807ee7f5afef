// The local rows that a call is about to delete, and the reasons not to.
#pragma once

#include "unit/instances.hpp"
#include "write/local_target.hpp"

namespace lu::sync {

struct DeleteCandidate {
  uint32 entry = 0;
  bool was_owned = false;      // by a stored instance, through links that it has been synced through
  bool is_shared = false;      // a stored instance outside the call owns it
  bool is_referenced = false;  // by a row that stays
};

// By table.
using DeleteCandidates = std::vector<std::vector<DeleteCandidate>>;

DeleteCandidates find_delete_candidates(write::LocalTarget& store);
bool is_empty(const DeleteCandidates& candidates);

// Asks this unit, and every other unit that owns rows of the same tables.
void find_owners(const unit::Model& model, write::LocalTarget& store, const rows::KeySet& call_ids,
                 DeleteCandidates& candidates);

enum class Users : bool { in_unit, anywhere };
void find_references(write::LocalTarget& store, Users users, DeleteCandidates& candidates);

// Follows the foreign keys of a candidate that stays after all, at a cost that does not grow with the number of
// candidates.
class CandidateLinks {
 public:
  struct Found {
    size_t table;
    DeleteCandidate* candidate;
  };

  CandidateLinks(write::LocalTarget& store, DeleteCandidates& candidates);
  ~CandidateLinks();
  CandidateLinks(const CandidateLinks&) = delete;
  CandidateLinks& operator=(const CandidateLinks&) = delete;

  // Marks the candidates that the row will reference after the call, and adds those that were not marked yet to
  // `found`.
  void follow(Found staying, std::vector<Found>& found);

 private:
  struct Parents;
  Parents& parents(size_t reference);

  write::LocalTarget& store_;
  DeleteCandidates& candidates_;
  pg::Memory memory_;
  std::vector<std::unique_ptr<Parents>> parents_;  // by reference
};

}  // namespace lu::sync

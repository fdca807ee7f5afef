// Decides who has a claim on the local rows that a call would remove or overwrite: the instances that own them, of any
// unit, and the rows that point at them. A sync, a deletion and a pruning all ask here.
#pragma once

#include "sync/owners.hpp"

namespace lu::sync {

struct Candidate {
  // By a sync. The rows of a stored instance count, since its next sync deletes those that were not.
  [[nodiscard]] bool was_brought() const { return was_owned || (is_marked_root && !is_remade) || is_synced; }
  [[nodiscard]] bool is_copy() const { return was_brought() || is_loaded; }

  uint32 entry = 0;
  // From find_owners().
  bool was_owned = false;         // by a stored instance, through links that it has been synced through
  bool is_shared = false;         // a stored instance outside the call owns it
  bool is_generated = false;      // a generated entity owns it
  bool is_left_alone = false;     // an instance that the call skips owns it
  bool has_other_source = false;  // an instance owns it whose unit reads its table from elsewhere
  bool is_stored_root = false;
  bool is_marked_root = false;  // a sync has written it, or found it equal, as a referenced row
  // From find_provenance().
  bool is_synced = false;
  bool is_loaded = false;
  bool is_remade = false;
  // From find_seen_rows().
  bool was_seen = false;  // as it is now, by the last sync of an instance that owns it
  // From find_other_entities().
  bool has_local_owner = false;  // it belongs to an entity that was made here
  bool is_anothers = false;      // it belongs to a stored instance, and the call's only review it
  // From Pointers.
  bool is_referenced = false;  // by a row that stays
};

// By table.
using Candidates = std::vector<std::vector<Candidate>>;

struct FoundCandidate {
  size_t table;
  Candidate* candidate;
};

inline bool is_empty(const Candidates& candidates) {
  return std::ranges::all_of(candidates, &std::vector<Candidate>::empty);
}

// The rows of the call's instances that it is about to delete.
Candidates find_leaving_rows(write::LocalTarget& store);

// Keeps the rows that have the flag, and takes them off the list. Returns whether there were any.
bool keep_where(write::LocalTarget& store, Candidates& candidates, bool Candidate::*flag);

void for_each_row(write::LocalTarget& store, size_t table, std::vector<Candidate>& candidates,
                  const std::function<void(Candidate&, rows::Row)>& visit);

class Pointers;

// It costs nothing until it is asked.
class Claims : NonCopyable {
 public:
  Claims(const unit::Model& unit_model, write::LocalTarget& target, const rows::KeySet& call_ids);
  ~Claims();

  // The call's other ids then count as other instances.
  void skip_all_but(const rows::KeySet& ids) { acting_ids_ = &ids; }
  [[nodiscard]] bool acts_for(rows::Key id) const { return acting_ids_->find(id) != rows::absent; }
  // Its answers are then incomplete, but no other unit is opened.
  void leave_out_other_units() { is_consulted_.assign(store.size(), true); }
  // Waits for the calls that have come to need one of the rows, and from then on sees what they have committed.
  void lock(const Candidates& candidates);

  void find_owners(Candidates& candidates);
  void find_provenance(Candidates& candidates);
  void find_seen_rows(Candidates& candidates);
  // For rows that several links own. With `adopts`, an entity that was made here keeps only what it owns more firmly.
  void find_other_entities(Candidates& candidates, bool adopts);
  // By id: the local root row with its owners and provenance. One that is not here has no entry.
  std::vector<Candidate> find_roots(const rows::KeySet& ids);

  // Those of this unit, and of the others that fill a table whose rows find_owners() has been asked about.
  Pointers& pointers();
  [[nodiscard]] Snapshot snapshot() const { return latest_ == nullptr ? store.snapshot : latest_->get(); }

  const unit::Model& model;
  write::LocalTarget& store;

 private:
  class Climb;

  void consult_other_units(const Candidates& candidates);
  // This unit, and each other one that fills a table of the candidates.
  void for_each_unit(const Candidates& candidates, const std::function<void(const unit::Model&)>& ask);
  void ask_unit(const unit::Model& unit, Candidates& candidates);

  const rows::KeySet& call_ids_;
  const rows::KeySet* acting_ids_;
  MemoryContext memory_ = CurrentMemoryContext;
  std::unique_ptr<pg::HeldSnapshot> latest_;
  std::vector<bool> is_consulted_;  // by table
  std::vector<std::shared_ptr<unit::Model>> other_units_;
  size_t units_in_pointers_ = 0;
  std::unique_ptr<Pointers> pointers_;
};

}  // namespace lu::sync

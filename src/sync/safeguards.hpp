// What a sync makes sure of between the difference and the write.
#pragma once

#include "sync/fetcher.hpp"
#include "sync/pointers.hpp"

namespace lu::sync {

// In read_again.cpp.

// Makes the row a referenced one, if a source still has it. False if no source can be asked.
bool ask_by_key(const ReadPlan& plan, write::LocalTarget& store, Fetcher& fetcher, size_t table, uint32 entry);

// Stages those of the rows that the store's snapshot sees, and visits their entries.
void for_each_local_row(write::LocalTarget& store, const LocalRows& rows,
                        const std::function<void(size_t table, uint32 entry)>& visit);

enum class Presence : std::uint8_t { unknown, present, absent };

// By candidate: whether a source has the local row, which for one without a key means an equal one. It stages nothing.
std::vector<Presence> look_on_source(const ReadPlan& plan, write::LocalTarget& store, Fetcher& fetcher, size_t table,
                                     std::vector<Candidate>& candidates);

// For the rows that have left the instance but that others need: those that the source still has become referenced
// rows. Returns whether it asked for any.
bool read_needed_rows_again(const ReadPlan& plan, Claims& claims, Fetcher& fetcher, Candidates& candidates);

// In safeguards.cpp.

// For a first sync: refuses to delete a row that may have been made here.
void refuse_foreign_deletes(Claims& claims, Candidates& candidates);

// Refuses to move a row away from a root row that no sync or load wrote and that the source has no equal of. Even
// `adopt` does not lift that for a generated one.
void refuse_collisions(const ReadPlan& plan, Claims& claims, Fetcher& fetcher, const rows::KeySet& call_ids,
                       const std::vector<write::Changes>& changes, bool adopt);

// Refuses to update a root row that no sync or load wrote. `instances` is by id.
void refuse_root_overwrites(Claims& claims, const rows::KeySet& call_ids, const std::vector<unit::Instance>& instances,
                            const write::Changes& changes, bool adopt);

bool changes_column(TupleDesc layout, const Column& column, rows::Row old, const rows::MergedRow& merged);
// Visits each update that gives a row another owner, with the owning link and the old row.
void for_each_move(const unit::Model& model, write::LocalTarget& store, size_t table, const write::Changes& changes,
                   const std::function<void(uint32 entry, size_t link, rows::Row old)>& visit);

// In left_behind.cpp.

// After the write: notes that a sync brought the rows which it has taken from stored instances without deleting them.
// Where the source links rows that the local columns do not, that may be any row.
void note_rows_left_behind(Claims& claims, const std::vector<write::Changes>& changes, bool has_unlinked_rows);
// The same for these rows, whose owners have been found.
void note_owned_rows(Claims& claims, Candidates& candidates);

// In turns.cpp.

// Waits for the transactions that may be inserting the same rows. Throws concurrent_change() if one has done so since
// the attempt began.
void take_turn_at_keyless_rows(const unit::Model& model, const ReadPlan& plan, write::LocalTarget& store,
                               const Fetcher& fetcher, const std::vector<write::Changes>& changes);

// Keeps a deletion or a pruning from taking the unchanged rows that the call comes to need, which it cannot see yet.
void hold_unchanged_rows(const unit::Model& model, write::LocalTarget& store, bool is_first_sync);

}  // namespace lu::sync

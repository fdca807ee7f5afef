// What the worker of a job without an end shares with other sessions: how current its rows are, and who waits for it.
//
// It is in shared memory, so an idle worker writes nothing. An entry outlasts its worker until another job needs it.
#pragma once

#include "pg/base.hpp"

namespace lu::jobs {

struct Pulse {
  Oid database = InvalidOid;
  int64 job = 0;
  int pid = 0;  // zero once the worker has gone
  Oid subject = InvalidOid;
  TimestampTz as_of = 0;  // all that the source had committed by then is here; zero before the first copy
  int advanced_by = 0;    // the worker that set it
  int64 retained_bytes = 0;
  TimestampTz measured_at = 0;  // of those
  uint64 asked = 0;             // the last ticket of a session that waits
  uint64 served = 0;
};

// A copy. Its job is zero if there is none.
Pulse read_pulse(int64 job);
// The latest `as_of` of this database's jobs with that subject, or zero. A snapshot taken afterwards sees their rows.
TimestampTz followed_as_of(Oid subject);

// For the worker. `change` runs under a spinlock.
void claim_pulse(int64 job);
void change_pulse(const std::function<void(Pulse&)>& change);

// Each ticket is greater than those before it.
uint64 take_ticket();
// Wakes the job's worker for it, if there is one. Returns whether the ticket has been served.
bool present_ticket(int64 job, uint64 ticket);

// These let a supervisor that has only such jobs leave the runs unread. The change may commit later.
void note_changed_run();
uint64 changed_runs();

// Ends the job's worker, and waits until it has gone. The caller holds the job's control lock.
void dismiss_worker(int64 job);

}  // namespace lu::jobs

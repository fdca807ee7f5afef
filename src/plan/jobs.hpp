// Decides what a command does to a job, what follows a failed chunk, and how jobs share the worker slots.
#pragma once

#include "core/base.hpp"

namespace lu::plan {

// A job is stored as running while it should be. Whether it is waiting or interrupted instead depends on its workers.
enum class JobState : std::uint8_t { waiting, running, interrupted, paused, cancelled, failed, done };
inline constexpr std::array<std::string_view, 7> job_state_names = {"waiting",   "running", "interrupted", "paused",
                                                                    "cancelled", "failed",  "done"};

inline std::string_view name_of(JobState state) { return job_state_names.at(static_cast<size_t>(state)); }

inline bool is_active(JobState state) { return state == JobState::waiting || state == JobState::running; }

enum class JobCommand : std::uint8_t { pause, resume, cancel, retry, drop };

// The state that a command leaves, or nothing if it is refused. The same state means that there is nothing to do.
std::optional<JobState> state_after(JobState state, JobCommand command);

struct ChunkFailure {
  std::string_view sqlstate;
  bool is_unreachable = false;  // the source is
  int tries = 1;
  size_t items = 1;
  bool is_divisible = true;  // its items are instances of one unit, and may commit one by one
};

enum class Reaction : std::uint8_t {
  retry,
  narrow,
  fail_items,
  suspect,  // the item fails, unless so many do that the job pauses
  pause,
};

// So many suspects in a worker's chunks, with no item done, are enough to pause.
inline constexpr size_t max_suspects = 16;

// A job that has started so often without finishing an item may be what crashes the server.
inline constexpr int max_starts_without_progress = 5;

Reaction react_to(const ChunkFailure& failure);

// How long to wait after so many failed tries.
std::chrono::milliseconds back_off(int tries);

// The sizes of the parts that a failed chunk is tried again in.
std::vector<size_t> narrowed(size_t items);

// How many workers the jobs of a database may have, given those that they have now and the server's free slots.
// Nothing is given back for the slots of `readers`: they are what the free ones were left for.
int job_slots(int held, int free, int readers);

// Deals slots out one at a time to the jobs that want more, oldest first.
std::vector<int> share_slots(std::span<const int> wanted, int slots);

}  // namespace lu::plan

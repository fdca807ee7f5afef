#include "plan/jobs.hpp"

namespace lu::plan {
namespace {

constexpr int max_tries = 6;
constexpr std::chrono::milliseconds first_delay{100};

// A failed try is wasted work. With halves the waste adds up to two chunks, and with eighths to little over one.
constexpr size_t parts_per_chunk = 8;

// The worker pool leaves two slots to parallel queries, so a sync needs a third to get a reader.
constexpr int slots_left_by_jobs = 3;

bool is_any_of(std::string_view sqlstate, std::initializer_list<std::string_view> prefixes) {
  return std::ranges::any_of(prefixes, [&](std::string_view prefix) { return sqlstate.starts_with(prefix); });
}

}  // namespace

std::optional<JobState> state_after(JobState state, JobCommand command) {
  const bool is_stopped = state == JobState::interrupted || state == JobState::paused;
  const bool has_ended = !is_active(state) && !is_stopped;
  switch (command) {
    case JobCommand::pause:
      return has_ended ? state : JobState::paused;
    case JobCommand::cancel:
      return has_ended ? state : JobState::cancelled;
    case JobCommand::resume:
      if (state == JobState::cancelled || state == JobState::failed) {
        return std::nullopt;
      }
      return is_stopped ? JobState::running : state;
    case JobCommand::retry:
      if (is_active(state)) {
        return std::nullopt;
      }
      return state == JobState::done ? state : JobState::running;
    default:
      return is_active(state) ? std::nullopt : std::optional(state);
  }
}

Reaction react_to(const ChunkFailure& failure) {
  // Too many connections, a lock timeout, a lost reader.
  const bool is_outage = failure.is_unreachable || is_any_of(failure.sqlstate, {"53300", "55P03", "58000"});
  const bool is_conflict = is_any_of(failure.sqlstate, {"40"});
  if ((is_outage || is_conflict) && failure.tries < max_tries) {
    return Reaction::retry;
  }
  // A read-only database, a refused login, a full disk, an I/O error: no item is to blame.
  if (is_outage || is_any_of(failure.sqlstate, {"25", "28", "2F003", "3D", "53100", "58"})) {
    return Reaction::pause;
  }
  if (!failure.is_divisible) {
    return Reaction::fail_items;
  }
  if (failure.items > 1) {
    return Reaction::narrow;
  }
  // A missing right, table or column usually fails every instance alike, but a trigger may miss it for just one.
  return is_any_of(failure.sqlstate, {"3F", "42"}) ? Reaction::suspect : Reaction::fail_items;
}

std::chrono::milliseconds back_off(int tries) {
  return first_delay * (1U << unsigned(std::clamp(tries, 1, max_tries) - 1));
}

std::vector<size_t> narrowed(size_t items) {
  std::vector<size_t> sizes(std::min(items, parts_per_chunk));
  for (size_t part = 0; part < sizes.size(); ++part) {
    sizes[part] = items / sizes.size() + (part < items % sizes.size() ? 1 : 0);
  }
  return sizes;
}

int job_slots(int held, int free, int readers) {
  const int affordable = held + free - slots_left_by_jobs;
  return std::max({1, affordable, std::min(held, affordable + readers)});
}

std::vector<int> share_slots(std::span<const int> wanted, int slots) {
  std::vector<int> shares(wanted.size());
  for (int before = -1; slots > 0 && slots != before;) {
    before = slots;
    for (size_t job = 0; job < wanted.size() && slots > 0; ++job) {
      if (shares[job] < wanted[job]) {
        ++shares[job];
        --slots;
      }
    }
  }
  return shares;
}

}  // namespace lu::plan

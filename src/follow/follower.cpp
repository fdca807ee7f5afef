#include "follow/follower.hpp"

#include "follow/slot.hpp"
#include "jobs/log.hpp"
#include "jobs/process.hpp"
#include "jobs/pulse.hpp"
#include "jobs/runs.hpp"
#include "pg/workers.hpp"

namespace lu::follow {
namespace {

using namespace std::chrono_literals;
using Duration = std::chrono::steady_clock::duration;

constexpr Duration min_round_spacing = 50ms;
constexpr Duration probe_interval = 250ms;
constexpr Duration look_interval = 1s;
// The source sends a keepalive for each commit to any other table.
constexpr long idle_pause_ms = 20;
// Work that nothing has asked for takes about one part in so many of the time.
constexpr int idle_share = 200;
// A round holds the source's snapshot, so it does not wait long. Autovacuum gives way after deadlock_timeout.
constexpr int extra_lock_wait_ms = 1000;
// Any other error may be due to a plan that was out of date.
constexpr int max_faults = 2;

Duration mirror_interval(Duration mirror_time) {
  return std::clamp<Duration>(idle_share * mirror_time, 5s, std::max<Duration>(30s, 20 * mirror_time));
}

void limit_lock_waits(pg::LocalSettings& settings) {
  settings.set("lock_timeout", cat(DeadlockTimeout + extra_lock_wait_ms));
}

bool is_asked() {
  bool is_behind = false;
  jobs::change_pulse([&](const jobs::Pulse& pulse) { is_behind = pulse.asked > pulse.served; });
  return is_behind;
}

bool is_lost_race(const Error& error) {
  return error.retry == Retry::concurrent_change || error.sqlstate.starts_with("40");
}

// A cancel, too many connections, a lock timeout, a slot whose last session still lives, a lost reader.
bool may_pass(const Error& error) {
  return source::means_unreachable(error) || is_lost_race(error) ||
         std::ranges::any_of(std::array{"57014", "53300", "55P03", "55006", "58000"},
                             [&](const char* state) { return error.sqlstate.starts_with(state); });
}

std::string digest(const std::string& text) {
  return cat(
      hash_bytes_extended(reinterpret_cast<const unsigned char*>(text.data()), static_cast<int>(text.size()), 0));
}

}  // namespace

std::unique_ptr<Followed> make_followed(const jobs::JobSpec& spec) {
  return spec.arguments.text("unit").empty() ? follow_tables(spec) : follow_unit(spec);
}

void Follower::run() {
  transaction([&] {
    state_.emplace(spec_.arguments);
    followed_ = make_followed(spec_);
  });
  for (pg::Memory memory;; memory.reset()) {
    const pg::UseMemory use(memory);
    try {
      step();
    } catch (const Error& error) {
      recover(error);
    }
  }
}

void Follower::step() {
  if (!control_) {
    transaction([&] { connect(); });
  } else if (needs_plan_) {
    transaction([&] { plan(); });
  } else if (!feed_) {
    open_feed();
  } else {
    await_round();
    round();
  }
}

void Follower::connect() {
  control_.emplace(feed_server(request_.source));
  check_source(*control_);
  if (feed_ && !find_slot(*control_, slot_)) {  // the server's options lead elsewhere now
    feed_.reset();
  }
}

void Follower::plan() {
  watched_ = followed_->plan();
  is_adopted_ = needs_plan_ = false;
  needs_commit_ = true;
}

bool Follower::may_resume_slot() {
  const std::optional<SlotFacts> slot = find_slot(*control_, slot_);
  if (slot && !state_->owns_slot()) {
    throw slot_is_taken(request_.source, slot_);
  }
  return slot && slot->is_usable && state_->may_resume && !has_useless_slot_;
}

// The claim commits before the slot is made. So a slot never lacks its job, and never counts as the old one.
void Follower::open_feed() {
  const bool is_lasting = !request_.slot.empty();
  slot_ = is_lasting ? request_.slot : new_temporary_slot(job_.id);
  bool resumes = false;
  State state = *state_;
  transaction([&] {
    check_coverage(take_survey(*control_, request_.publication, watched_), request_, watched_);
    resumes = is_lasting && may_resume_slot();
    if (is_lasting && !resumes && state.owns_slot()) {
      drop_slot(*control_, slot_);
    }
    hold_run_();
    if (is_lasting && !resumes) {
      state.claim_slot();
      state.may_resume = false;
      save(state);
    }
  });
  state_ = state;
  slot_start_.reset();
  transaction([&] {
    pg::call(pgstat_report_activity, STATE_RUNNING, cat("job ", job_.id, ": opening its slot").c_str());
    feed_.emplace(feed_server(request_.source), slot_, request_.publication);
  });
  if (!resumes) {
    create_slot();
  }
  has_useless_slot_ = is_adopted_ = false;
  needs_commit_ = true;
}

// Another follow may have taken the name since we looked.
void Follower::create_slot() {
  try {
    transaction([&] { slot_start_ = feed_->create_slot(request_.slot.empty()); });
  } catch (const Error& error) {
    if (error.sqlstate == sqlstate::duplicate_object) {
      state_->slot_owner.clear();
      transaction([&] {
        hold_run_();
        save(*state_);
      });
    }
    throw;
  }
}

void Follower::adopt(const Survey& survey) {
  const std::vector<Coverage> coverages = check_coverage(survey, request_, watched_);
  routes_.clear();
  known_.clear();
  for (size_t i = 0; i < watched_.size(); ++i) {
    const Watched& watched = watched_[i];
    const Coverage& coverage = coverages[i];
    if (const auto known = state_->tables.find(watched.table->label); known != state_->tables.end()) {
      refuse_drift(request_.source, watched, known->second.columns, coverage.columns);
    }
    routes_.push_back({watched.table->oid, coverage.relations, followed_->columns(watched, coverage.identity),
                       coverage.identity, digest(coverage.signature + watched.version)});
    known_[watched.table->label] = {routes_.back().signature, coverage.columns};
  }
  feed_->set_routes(routes_);
  is_adopted_ = true;
}

void Follower::probe() {
  const TimestampTz now = GetCurrentTimestamp();
  const Position end = control_->find_wal_end().position;
  if (!probed_ || probed_->second == end) {
    probed_ = {now, end};
  }
  next_probe_ = Clock::now() + probe_interval;
  needs_commit_ = needs_commit_ || (Clock::now() >= next_look_ && followed_->has_work());
  if (Clock::now() >= next_look_) {
    const int64 retained = find_slot(*control_, slot_).value_or(SlotFacts{}).retained_bytes;
    jobs::change_pulse([&](jobs::Pulse& pulse) {
      pulse.retained_bytes = retained;
      pulse.measured_at = now;
    });
    next_look_ = Clock::now() + look_interval;
  }
  latest_end_ = end;
}

// A round without changes still looks for DDL, and lets go of the transactions that changed no watched table.
void Follower::await_round() {
  pg::call(pgstat_report_activity, STATE_IDLE, nullptr);
  feed_->confirm();
  const bool has_unfed = std::ranges::any_of(routes_, [](const Route& route) { return !route.identity.is_fed; });
  while (!is_asked() && !slot_start_ && is_adopted_) {
    const bool has_read = feed_->read_ahead();
    feed_->confirm();
    if (Clock::now() >= next_probe_) {
      transaction([&] { probe(); });
    }
    const Clock::time_point now = Clock::now();
    if (feed_->needs_round() || needs_commit_ || (has_unfed && now >= next_mirror_) ||
        (latest_end_ > surveyed_to_ && now >= next_survey_)) {
      if (now >= next_round_) {
        return;
      }
      pg::wait_for_latch(
          std::chrono::ceil<std::chrono::milliseconds>(std::min(next_round_, next_probe_) - now).count());
      continue;
    }
    if (probed_ && feed_->position() >= probed_->second) {
      jobs::change_pulse([&](jobs::Pulse& pulse) { pulse.as_of = std::max(pulse.as_of, probed_->first); });
      probed_.reset();
    }
    has_read ? pg::wait_for_latch(idle_pause_ms)
             : feed_->wait(std::chrono::ceil<std::chrono::milliseconds>(std::max(next_probe_ - now, Duration{})));
    pg::do_idle_duties();
  }
}

// There is none if the plan has to be made again, or if a transaction that the slot leaves out is not visible yet.
std::optional<SourceSnapshot> Follower::take_snapshot(bool is_awaited) {
  if (feed_server(request_.source).options != control_->server().options) {
    control_.reset();
    needs_plan_ = true;
    return std::nullopt;
  }
  if (!followed_->is_planned(is_awaited)) {
    needs_plan_ = true;
    return std::nullopt;
  }
  Names locked;
  for (const Watched& watched : watched_) {
    if (watched.table->is_lockable()) {
      locked.push_back(
          cat(watched.with_children || watched.table->partitioned ? "" : "ONLY ", watched.table->from_sql));
    }
  }
  SourceSnapshot snapshot = control_->begin_snapshot(locked);
  Survey survey = take_survey(*control_, request_.publication, watched_);
  needs_plan_ = survey != planned_for_;
  planned_for_ = std::move(survey);
  if (needs_plan_ || (slot_start_ && !snapshot.visibility.sees_all_of(*slot_start_))) {
    control_->end_snapshot();
    jobs::rest(needs_plan_ ? 0ms : 20ms);
    return std::nullopt;
  }
  if (!is_adopted_) {
    adopt(planned_for_);
  }
  return snapshot;
}

// Returns whether there was anything to write.
bool Follower::write(const SourceSnapshot& snapshot, TimestampTz as_of, bool is_awaited) {
  pg::LocalSettings settings;
  limit_lock_waits(settings);
  if (slot_start_) {
    followed_->copy({snapshot.name, as_of, Changes(), is_awaited}, !state_->has_copied);
    if (!request_.slot.empty()) {  // the slot would outlast a crash of the source that undoes what we have read
      control_->await_flush(snapshot.wal_end);
    }
    return true;
  }
  feed_->read_for(snapshot);
  Changes& changes = feed_->changes();
  for (size_t i = 0; i < routes_.size(); ++i) {
    const auto known = state_->tables.find(watched_[i].table->label);
    if (known == state_->tables.end() || known->second.signature != routes_[i].signature ||
        (!routes_[i].identity.is_fed && mirrors_unfed_)) {
      changes.add_all(routes_[i].table);
    }
  }
  if (changes.empty() && !is_awaited && !needs_commit_) {
    return false;
  }
  followed_->apply({snapshot.name, as_of, changes, is_awaited});
  return true;
}

void Follower::save(const State& state) {
  state.store(spec_.arguments);
  save_arguments(job_, spec_.arguments);
  pg::call([]() noexcept { ForceSyncCommit(); });
}

// A repeatable-read round fails if a sync writes one of its rows meanwhile, so a stream of syncs could starve it. The
// round after such a failure keeps them out, by a lock that has to be older than its snapshot. An abort releases it.
void Follower::round_transaction(const std::function<void()>& work) {
  LockRelId subject{followed_->subject(), MyDatabaseId};
  const bool keeps_others_out = std::exchange(has_lost_race_, false) && subject.relId != InvalidOid;
  if (keeps_others_out) {
    transaction([&] {
      pg::LocalSettings settings;
      limit_lock_waits(settings);
      pg::call(LockRelationIdForSession, &subject, ShareRowExclusiveLock);
    });
  }
  const pg::LocalValue<int> isolation(DefaultXactIsoLevel,
                                      followed_->needs_repeatable_read() ? XACT_REPEATABLE_READ : XACT_READ_COMMITTED);
  transaction(work);
  if (keeps_others_out) {
    pg::call(UnlockRelationIdForSession, &subject, ShareRowExclusiveLock);
  }
}

void Follower::round() {
  const Clock::time_point start = Clock::now();
  jobs::Pulse before;
  jobs::change_pulse([&](const jobs::Pulse& pulse) { before = pulse; });
  const bool is_awaited = before.asked > before.served;
  const TimestampTz as_of = GetCurrentTimestamp();
  mirrors_unfed_ = is_awaited || slot_start_ || start >= next_mirror_;
  std::optional<SourceSnapshot> snapshot;
  std::optional<State> saved;
  bool has_written = false;
  pg::call(pgstat_report_activity, STATE_RUNNING,
           cat("job ", job_.id, slot_start_ ? ": copying" : ": following").c_str());
  round_transaction([&] {
    snapshot = take_snapshot(is_awaited);
    has_written = snapshot && write(*snapshot, as_of, is_awaited);
    if (snapshot) {
      control_->end_snapshot();
    }
    if (has_written) {
      saved = record(as_of);
    }
  });
  if (!snapshot) {
    return;
  }
  if (saved) {
    state_ = std::move(saved);
  }
  jobs::change_pulse([&, subject = followed_->subject()](jobs::Pulse& pulse) {
    pulse.subject = subject;
    pulse.as_of = as_of;
    pulse.advanced_by = MyProcPid;
    pulse.served = before.asked;
  });
  if (is_awaited) {
    jobs::announce_ended_run();
  }
  schedule(start, has_written);
  surveyed_to_ = snapshot->wal_end.position;
  feed_->forget_changes();
  slot_start_.reset();
  probed_.reset();
  trouble_.clear();
  needs_commit_ = false;
  failures_ = faults_ = 0;
}

// Returns the new state, if there is one.
std::optional<State> Follower::record(TimestampTz as_of) {
  hold_run_();
  jobs::update_job(job_, "advanced_at = $2, sqlstate = NULL, reason = NULL",
                   {pg::Value(TIMESTAMPTZOID, TimestampTzGetDatum(as_of))});
  jobs::forget_starts(job_.id);
  if (!request_.slot.empty()) {  // the slot moves on after this commit, so no crash may undo it
    pg::call([]() noexcept { ForceSyncCommit(); });
  }
  if (!slot_start_ && state_->tables == known_) {
    return std::nullopt;
  }
  State state = *state_;
  state.has_copied = state.may_resume = true;
  state.tables = known_;
  followed_->store(spec_.arguments);
  save(state);
  return state;
}

// A table that is mirrored for every change must not keep the source scanning all the time.
void Follower::schedule(Clock::time_point start, bool has_written) {
  const Clock::time_point now = Clock::now();
  const bool has_mirrored =
      std::ranges::any_of(feed_->changes().tables(), [](const auto& table) { return table.second.is_all(); });
  next_round_ = std::max(start + min_round_spacing, has_mirrored ? now + std::min<Duration>(now - start, 5s) : now);
  next_survey_ =
      now + (has_written ? look_interval : std::clamp<Duration>(idle_share * (now - start), look_interval, 5s));
  if (mirrors_unfed_) {
    next_mirror_ = now + mirror_interval(now - start);
  }
}

// The feed is kept if it can be, since a new temporary slot means a new copy. But a source that shuts down refuses
// connections, and waits for its feeds.
void Follower::recover(const Error& error) {
  const bool is_outage = may_pass(error);
  const bool is_feed_at_fault = feed_ && !feed_->is_sound();
  has_useless_slot_ = has_useless_slot_ || (is_feed_at_fault && feed_->has_started() && !is_outage);
  if (is_feed_at_fault || error.sqlstate == sqlstate::unable_to_connect) {
    feed_.reset();
  }
  if (control_ && (!is_outage || source::means_unreachable(error) || !control_->try_to_reset())) {
    control_.reset();
  }
  if (!is_outage && (++faults_ > max_faults || (slot_start_ && is_adopted_ && error.retry == Retry::no))) {
    throw error;
  }
  needs_plan_ = needs_plan_ || !is_outage || error.retry == Retry::stale_source || error.retry == Retry::new_plan;
  needs_commit_ = true;
  has_lost_race_ = is_lost_race(error);
  if (++failures_ > 1 && is_outage && trouble_ != error.message) {
    trouble_ = error.message;
    jobs::log_retry(job_, error);
    transaction([&] {
      hold_run_();
      jobs::set_state(job_, plan::JobState::running, &error);
    });
  }
  const int max_doublings = source::means_unreachable(error) ? 5 : 3;
  jobs::rest(failures_ == 1 ? 10ms : plan::back_off(std::min(failures_ - 1, max_doublings)));
}

}  // namespace lu::follow

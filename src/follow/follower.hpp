// A follow's worker: its rounds, the waits between them, and what it does after an error.
//
// The feed names rows, and one snapshot supplies them. A round takes the snapshot, then reads the feed up to the end of
// the WAL, and has the rows of the transactions that the snapshot sees made equal, in one commit. In any other order a
// change could be visible and not yet named, and the commit would show no one moment of the source.
#pragma once

#include "follow/feed.hpp"
#include "follow/state.hpp"
#include "pg/transaction.hpp"

namespace lu::follow {

std::unique_ptr<Followed> make_followed(const jobs::JobSpec& spec);

class Follower : NonCopyable {
 public:
  Follower(const jobs::Job& job, const jobs::JobSpec& spec, std::function<void()> hold_run)
      : job_(job), spec_(spec), request_(feed_request(spec.arguments)), hold_run_(std::move(hold_run)) {}

  // Throws the error that pauses the job.
  [[noreturn]] void run();

 private:
  using Clock = std::chrono::steady_clock;

  void step();
  void connect();
  void open_feed();
  bool may_resume_slot();
  void create_slot();
  void plan();
  void adopt(const Survey& survey);
  void await_round();
  void probe();
  void round();
  void round_transaction(const std::function<void()>& work);
  std::optional<SourceSnapshot> take_snapshot(bool is_awaited);
  bool write(const SourceSnapshot& snapshot, TimestampTz as_of, bool is_awaited);
  std::optional<State> record(TimestampTz as_of);
  void save(const State& state);
  void schedule(Clock::time_point start, bool has_written);
  void recover(const Error& error);
  void transaction(const std::function<void()>& work) const { pg::transaction(work, job_.owner); }

  const jobs::Job job_;
  jobs::JobSpec spec_;
  const FeedRequest request_;
  const std::function<void()> hold_run_;
  std::unique_ptr<Followed> followed_;
  std::optional<State> state_;  // as committed

  std::optional<ControlSession> control_;
  std::optional<Feed> feed_;
  std::string slot_;
  std::optional<Visibility> slot_start_;  // while the copy for a new slot is still to be made
  bool has_useless_slot_ = false;

  std::vector<Watched> watched_;
  Survey planned_for_;  // it was taken before the plan, so the plan is no older
  bool needs_plan_ = true;
  bool is_adopted_ = false;
  std::vector<Route> routes_;                // by watched table
  std::map<std::string, KnownTable> known_;  // what the next commit makes State::tables

  bool needs_commit_ = true;    // even without changes
  std::string trouble_;         // the error that lu.jobs shows
  bool has_lost_race_ = false;  // the last round has, against another writer here
  int failures_ = 0;
  int faults_ = 0;  // those of them that will not pass by themselves
  Clock::time_point next_round_, next_probe_, next_look_, next_survey_, next_mirror_;
  bool mirrors_unfed_ = false;  // this round does
  Position surveyed_to_ = 0;
  Position latest_end_ = 0;
  // All is here as of the time, once the feed has reached the position without a change.
  std::optional<std::pair<TimestampTz, Position>> probed_;
};

}  // namespace lu::follow

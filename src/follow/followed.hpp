// The seam between a follow's rounds and what it keeps live: whole tables, or a unit.
//
// The job's worker makes each call as the job's owner, in a transaction of its own. After an exception that is rolled
// back. An error that may pass, such as a lost connection, a lock timeout, a deadlock or one with a Retry, brings the
// same changes again in a later round, and any other pauses the job. The object outlives the transactions.
#pragma once

#include "follow/changes.hpp"
#include "jobs/kind.hpp"
#include "source/source.hpp"

namespace lu::follow {

// A table of the source whose changes matter. Those of its partitions count as its own.
struct Watched {
  std::shared_ptr<const TableDef> table;  // as the source has described it; it may be a view
  bool with_children = true;              // by inheritance
  std::vector<Oid> targets = {};          // the job pauses when the source's columns drift from these local tables'
  std::string version = {};               // when it changes, even while the job is stopped, all rows count as changed
};

// The columns whose old values the feed sends. An update that leaves them alone has them in its old row too.
struct Identity {
  [[nodiscard]] bool has(const std::string& column) const { return is_full || std::ranges::count(columns, column) > 0; }

  bool is_fed = true;  // or else the table also counts as all changed at an interval, and for lu.catch_up
  bool is_full = false;
  Names columns = {};

  bool operator==(const Identity&) const = default;
};

struct Round {
  // For pool::Readers::add_source(). Its exporter has locked the watched tables first, and lasts until the commit.
  std::string snapshot;
  TimestampTz as_of = 0;  // by this server's clock, just before the snapshot was taken
  // All that the snapshot sees and the last committed round did not, and perhaps some that it did.
  const Changes& changes;
  bool is_awaited = false;  // by lu.catch_up
};

class Followed {
 public:
  virtual ~Followed() = default;

  // Describes the source afresh, and returns each table once. It comes first, and again after the source's tables have
  // been altered or is_planned() has said no. lu.start_follow calls it too, so it refuses what can never work.
  virtual std::vector<Watched> plan() = 0;
  // Before each round: whether the definitions here are still those of plan(). It may look further for lu.catch_up.
  virtual bool is_planned(bool is_awaited) = 0;
  // After plan(), for each of its tables: the columns that the changes are to hold. The others are dropped on arrival.
  virtual Names columns(const Watched& watched, const Identity& identity) = 0;

  // Makes everything as the snapshot has it, since the feed starts here. The round has no changes. Unless `is_first`,
  // an earlier copy has been committed.
  virtual void copy(const Round& round, bool is_first) = 0;
  virtual void apply(const Round& round) = 0;
  // Asked about once a second, so it must be cheap: whether apply() has work though nothing has changed.
  virtual bool has_work() { return false; }

  // Whether each round is a repeatable-read transaction, whose snapshot is older than the source's.
  [[nodiscard]] virtual bool needs_repeatable_read() const { return false; }
  // In the first transaction that commits after plan(): may change the job's stored arguments.
  virtual void store(jobs::Arguments& /*arguments*/) const {}

  // In the session of lu.end_follow, without plan(): moves the sequences to the source's.
  virtual void conclude() = 0;

  // After plan(): the table, if any, that all other writers of these rows write too. jobs::followed_as_of() takes it.
  [[nodiscard]] virtual Oid subject() const { return InvalidOid; }
};

// In follow_job.cpp.

inline constexpr std::string_view follow_kind = "follow";

struct FeedRequest {
  std::string source;
  std::string publication;
  std::string slot;  // empty for a temporary one
};

// Checks the source and the publication, and starts the job. `subject` is the unit or the source. The job adds the
// arguments "source", "publication", "slot" and those that begin with "feed_". One named "unit" makes it a unit's.
int64 start_follow(const FeedRequest& feed, const std::string& subject, jobs::Arguments arguments);
std::unique_ptr<jobs::Kind> make_follow(const jobs::Job& job, const jobs::JobSpec& spec);

// In followed_tables.cpp and followed_unit.cpp.

std::unique_ptr<Followed> follow_tables(const jobs::JobSpec& spec);
std::unique_ptr<Followed> follow_unit(const jobs::JobSpec& spec);

}  // namespace lu::follow

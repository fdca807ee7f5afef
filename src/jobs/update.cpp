// Moves the jobs of version 0.1.0, which had two tables each and arguments by position, into their owners' tables.
//
// A superuser runs this, from the update script. The old tables may have their owner's triggers and policies, so all
// that touches them runs as that owner, and a job that cannot be moved does not stop the others.
#include "jobs/control.hpp"
#include "jobs/locks.hpp"
#include "jobs/status.hpp"

namespace lu::jobs {
namespace {

// The tables of a load came after its eighth argument.
constexpr const char* arguments_by_name = R"(
    SELECT jsonb_object_agg(name, value)
    FROM unnest(CASE kind
                WHEN 'batch' THEN '{id_query, on_missing, adopt, only_stored}'::text[]
                WHEN 'load' THEN '{schema, source_schema, when_not_empty, workers, slices, min_slice_rows, chunk_rows,
                                   exact_counts, known_tables}'
                WHEN 'task' THEN '{action, sync_policy, environment, version, adopt, expires_in, note, seed, counts,
                                   expressions}' END,
                CASE kind WHEN 'load' THEN arguments[:8] || arguments[9:]::text ELSE arguments END) AS a(name, value)
    WHERE name IS NOT NULL AND value <> '')";

void move_job(const Job& old) {
  const Job job = place_job(old.id, old.owner);
  const std::string same =
      R"(kind, subject, workers, chunk_size, settings, state, total, done, failed, sqlstate, reason,
                              started_at, ended_at, resumed_at, resumed_with, advanced_at)";
  query_job(job, cat("INSERT INTO ", job.table(), " (job, arguments, ", same, ") SELECT $1, (", arguments_by_name,
                     "), ", same, " FROM ", old.table()));
  query_job(job, cat("INSERT INTO ", job.items_table(), R"( (job, number, chunk, item, follows, state, sqlstate, error)
                      SELECT $1, row_number() OVER (ORDER BY chunk, ctid), chunk, item, follows, state, sqlstate, error
                      FROM )",
                     old.items_table()));
  // Its run goes too. The workers of that run have the old library, and leave when they next take the control lock.
  drop_job(old);
  query_extension("INSERT INTO lu.job_definition VALUES ($1, $2)", {pg::Value::of(job.id), pg::Value::of(job.tables)});
}

}  // namespace

void update_jobs() {
  // What is made here must not become a member of the extension, or no dump would hold it.
  const pg::LocalFlag outside_extension(creating_extension, false);
  for (const pg::Row& row : query_extension("SELECT id FROM lu.job_definition WHERE tables IS NULL ORDER BY id")) {
    const int64 id = row.front().integer();
    with_own_job(id, "move", pg::Outcome::keep, [&](const Job& /*unlocked*/) {
      Lock(LockKind::control, id).take_for_transaction();
      if (const std::optional<Job> job = find_job(id); job && job->tables == 0) {
        move_job(*job);
      }
    });
  }
}

}  // namespace lu::jobs

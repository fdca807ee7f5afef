#include "jobs/job.hpp"

#include "catalog/definitions.hpp"
#include "catalog/tables.hpp"
#include "pg/session.hpp"
#include "unit/instance_table.hpp"

namespace lu::jobs {
namespace {

using pg::Value;

Oid table_in_our_schema(const std::string& name) {
  return pg::call([&]() noexcept { return get_relname_relid(name.c_str(), get_namespace_oid("lu", false)); });
}

Names starter_settings() {
  Names settings;
  for (const auto& [name, value] : pg::result_settings()) {
    settings.insert(settings.end(), {name, value});
  }
  for (const char* const name : {"lu.max_parallel_sync_same_order", "lu.source_lock_timeout", "maintenance_work_mem"}) {
    settings.insert(settings.end(), {name, pg::call(GetConfigOption, name, false, false)});
  }
  return settings;
}

void create_tables(const Job& job) {
  pg::LocalSettings settings;
  settings.set("default_tablespace", "");
  pg::query(cat("CREATE TABLE ", job.table(), R"( (
      kind text, subject text, arguments text[], workers integer, chunk_size integer, settings text[], state text,
      total bigint, done bigint DEFAULT 0, failed bigint DEFAULT 0, sqlstate text, reason text,
      started_at timestamptz DEFAULT clock_timestamp(), ended_at timestamptz,
      resumed_at timestamptz, resumed_with bigint, advanced_at timestamptz) USING heap)"));
  pg::query(cat("CREATE TABLE ", job.items_table(), R"( (
      chunk integer, item text, follows integer[], state text DEFAULT 'waiting', sqlstate text, error text)
      USING heap)"));
  pg::query(cat("CREATE INDEX ON ", job.items_table(), " (chunk) WHERE state <> 'done'"));
  for (const std::string& table : {job.table(), job.items_table()}) {
    // A publication of all tables would refuse updates without it.
    pg::query(cat("ALTER TABLE ", table, " REPLICA IDENTITY FULL"));
    pg::query(cat("COMMENT ON TABLE ", table, " IS 'internal: read lu.jobs and lu.job_items instead'"));
    unit::give_privately(table_in_our_schema(table.substr(table.find('.') + 1)), job.owner);
  }
}

}  // namespace

std::string Job::table() const { return cat("lu.job_", id); }

std::string Job::items_table() const { return cat(table(), "_items"); }

// The items have no statistics at first, and then ones that are out of date at once.
AsJobOwner::AsJobOwner(const Job& job) : run_as_(job.owner, "pg_catalog, pg_temp") {
  settings_.set("enable_bitmapscan", "off");
  settings_.set("enable_seqscan", "off");
  settings_.set("jit", "off");
}

std::vector<pg::Row> query_as_owner(const Job& job, const std::string& sql, const pg::Row& parameters,
                                    SnapshotData* snapshot) {
  const AsJobOwner as_owner(job);
  return pg::query(sql, parameters, snapshot);
}

Job create_job(const Order& order) {
  Job job{.id = 0, .owner = GetUserId()};
  const Names settings = starter_settings();
  {
    const catalog::AsExtensionOwner as_owner;
    job.id = pg::query("SELECT nextval('lu.job_id')").front().front().integer();
    create_tables(job);
    pg::query("INSERT INTO lu.job_definition VALUES ($1)", {Value::of(job.id)});
  }
  query_as_owner(job,
                 cat("INSERT INTO ", job.table(), R"( (kind, subject, arguments, workers, chunk_size, settings, state)
                      VALUES ($1, $2, $3, $4, $5, $6, 'running'))"),
                 {Value::of(order.kind), Value::of(order.subject), Value::of(order.arguments), Value::of(order.workers),
                  Value::of(order.chunk_size), Value::of(settings)});
  return job;
}

void drop_job(const Job& job) {
  query_as_owner(job, cat("DROP TABLE IF EXISTS ", job.items_table(), ", ", job.table()));
  const catalog::AsExtensionOwner as_owner;
  pg::query("DELETE FROM lu.job_definition WHERE id = $1", {Value::of(job.id)});
}

void tie_to_extension(int64 id) {
  unit::tie_to_extension(table_in_our_schema(cat("job_", id)));
  unit::tie_to_extension(table_in_our_schema(cat("job_", id, "_items")));
}

std::optional<Job> find_job(int64 id) {
  const Oid owner = catalog::table_owner(table_in_our_schema(cat("job_", id)));
  return owner == InvalidOid ? std::nullopt : std::optional(Job{id, owner});
}

std::optional<Job> find_own_job(int64 id) {
  const std::optional<Job> job = find_job(id);
  return job && pg::call(has_privs_of_role, GetUserId(), job->owner) ? job : std::nullopt;
}

StoredJob read_job(const Job& job, SnapshotData* snapshot) {
  const std::vector<pg::Row> rows = query_as_owner(job,
                                                   cat(R"(
      SELECT kind::text, subject::text, arguments::text[], workers::integer, chunk_size::integer, settings::text[],
             state::text, total IS NOT NULL, total::bigint, (done + failed)::bigint FROM )",
                                                       job.table(), " LIMIT 2"),
                                                   {}, snapshot);
  const auto* const state = std::ranges::find(plan::job_state_names, rows.size() == 1 ? rows[0][6].text() : "");
  if (state == plan::job_state_names.end()) {
    throw Error(sqlstate::wrong_state, cat("table ", job.table(), " has been altered"))
        .with_hint("Remove the job with lu.drop_job.");
  }
  const pg::Row& row = rows.front();
  return {.order = {row[0].text(), row[1].text(), row[2].texts(),
                    static_cast<int>(std::clamp<int64>(row[3].integer(), 1, max_workers)),
                    static_cast<int>(std::clamp<int64>(row[4].integer(), 1, max_chunk_items))},
          .settings = row[5].texts(),
          .state = static_cast<plan::JobState>(state - plan::job_state_names.begin()),
          .is_listed = row[7].boolean(),
          .items = row[8].integer(),
          .ended_items = row[9].integer()};
}

void set_state(const Job& job, plan::JobState state, const Error* reason) {
  query_as_owner(
      job, cat("UPDATE ", job.table(), R"( SET state = $1, sqlstate = nullif($2, ''), reason = nullif($3, ''),
                      ended_at = CASE WHEN $1 NOT IN ('running', 'paused') THEN clock_timestamp() END)"),
      {Value::of(plan::job_state_names.at(static_cast<size_t>(state))),
       Value::of(reason == nullptr ? "" : reason->sqlstate), Value::of(reason == nullptr ? "" : error_text(*reason))});
}

void restart_clock(const Job& job) {
  query_as_owner(job, cat("UPDATE ", job.table(),
                          " SET resumed_at = clock_timestamp(), resumed_with = done + failed, advanced_at = NULL"));
}

std::string error_text(const Error& error) {
  return cat(error.message, error.detail.empty() ? "" : "\nDETAIL:  ", error.detail,
             error.hint.empty() ? "" : "\nHINT:  ", error.hint);
}

}  // namespace lu::jobs

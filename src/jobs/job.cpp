#include "jobs/job.hpp"

#include "catalog/definitions.hpp"
#include "catalog/extension_schema.hpp"
#include "catalog/private_tables.hpp"
#include "catalog/tables.hpp"
#include "jobs/kind.hpp"
#include "jobs/locks.hpp"
#include "pg/session.hpp"

namespace lu::jobs {
namespace {

using pg::Value;

std::map<std::string_view, std::pair<KindMaker, Span>>& kinds() {
  static std::map<std::string_view, std::pair<KindMaker, Span>> makers;
  return makers;
}

// InvalidOid for one that has been dropped.
std::array<Oid, 2> tables_of(const Job& job) {
  pg::call([]() noexcept { AcceptInvalidationMessages(); });
  return {catalog::table_in_our_schema(job.name()), catalog::table_in_our_schema(job.name() + "_items")};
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
  const catalog::AsExtensionOwner as_owner;
  pg::LocalSettings settings;
  settings.set("default_tablespace", "");
  pg::query(cat("CREATE TABLE ", job.table(), R"( (
      job bigint PRIMARY KEY, kind text, subject text, arguments jsonb, workers integer, chunk_size integer,
      settings text[], state text, total bigint, done bigint DEFAULT 0, failed bigint DEFAULT 0, sqlstate text,
      reason text, started_at timestamptz DEFAULT clock_timestamp(), ended_at timestamptz,
      resumed_at timestamptz, resumed_with bigint, advanced_at timestamptz) USING heap)"));
  pg::query(cat("CREATE TABLE ", job.items_table(), R"( (
      job bigint, number bigint, chunk integer, item text, follows integer[], state text DEFAULT 'waiting',
      sqlstate text, error text) USING heap)"));
  // The only index, so that a planner without statistics cannot choose a worse one.
  pg::query(cat("CREATE INDEX ON ", job.items_table(), " (job, state, chunk)"));
  // A publication of all tables would refuse updates without it.
  pg::query(cat("ALTER TABLE ", job.items_table(), " REPLICA IDENTITY FULL"));
  for (const Oid table : tables_of(job)) {
    pg::query(cat("COMMENT ON TABLE ", catalog::table_label(table), " IS 'internal: read lu.jobs and lu.job_items'"));
    catalog::give_privately(table, job.owner);
  }
  tie_to_extension(job);
}

// If so, no job can be placed in the tables until this transaction ends.
bool lock_tables_if_unused(const Job& job) {
  const auto is_unused = [&] {
    return query_extension("SELECT FROM lu.job_definition WHERE tables = $1 LIMIT 1", {Value::of(job.tables)},
                           pg::HeldSnapshot::latest().get())
        .empty();
  };
  // A job may have been placed there and committed between the first look and the lock.
  return is_unused() && Lock(LockKind::tables, job.tables).try_take_for_transaction(ExclusiveLock) && is_unused();
}

}  // namespace

// The items have no statistics at first, and then ones that are out of date at once.
AsJobOwner::AsJobOwner(const Job& job) : run_as_(job.owner, "pg_catalog, pg_temp") {
  Assert(OidIsValid(job.owner));
  settings_.set("enable_bitmapscan", "off");
  settings_.set("enable_seqscan", "off");
  settings_.set("jit", "off");
}

std::vector<pg::Row> query_job(const Job& job, const std::string& sql, pg::Row parameters, SnapshotData* snapshot) {
  Assert(job.tables != 0 && sql.find("$1") != std::string::npos);
  const AsJobOwner as_owner(job);
  parameters.insert(parameters.begin(), Value::of(job.id));
  return pg::query(sql, parameters, snapshot);
}

void update_job(const Job& job, std::string_view assignments, pg::Row parameters) {
  query_job(job, cat("UPDATE ", job.table(), " SET ", assignments, " WHERE job = $1"), std::move(parameters));
}

std::vector<pg::Row> query_extension(const std::string& sql, const pg::Row& parameters, SnapshotData* snapshot) {
  const catalog::AsExtensionOwner as_owner;
  return pg::query(sql, parameters, snapshot);
}

// Nobody waits here: of two sessions that start a role's first job at once, each makes tables. Later jobs go into the
// older pair, and the other pair is dropped with its job.
Job place_job(int64 id, Oid owner) {
  for (const pg::Row& row : query_extension(R"(
           SELECT substr(relname, 6)::bigint FROM pg_class
           WHERE relname ~ '^jobs_[0-9]{1,10}$' AND relnamespace = 'lu'::regnamespace AND relowner = $1 ORDER BY 1)",
                                            {Value::of(owner)}, pg::HeldSnapshot::latest().get())) {
    const Job job{id, owner, row.front().integer()};
    if (Lock(LockKind::tables, job.tables).try_take_for_transaction(ShareLock) &&
        std::ranges::all_of(tables_of(job), [&](Oid table) { return catalog::table_owner(table) == owner; })) {
      return job;
    }
  }
  const Job job{id, owner, id};
  create_tables(job);
  return job;
}

Job create_job(const JobSpec& spec) {
  const Job job = place_job(query_extension("SELECT nextval('lu.job_id')").front().front().integer(), GetUserId());
  query_extension("INSERT INTO lu.job_definition VALUES ($1, $2)", {Value::of(job.id), Value::of(job.tables)});
  Names arguments;
  for (const auto& [name, text] : spec.arguments.texts) {
    arguments.insert(arguments.end(), {name, text});
  }
  query_job(job,
            cat("INSERT INTO ", job.table(), R"( (job, kind, subject, arguments, workers, chunk_size, settings, state)
                      VALUES ($1, $2, $3, jsonb_object($4), $5, $6, $7, 'running'))"),
            {Value::of(spec.kind), Value::of(spec.subject), Value::of(arguments), Value::of(spec.workers),
             Value::of(spec.chunk_size), Value::of(starter_settings())});
  return job;
}

void drop_job(const Job& job) {
  // Two transactions that drop the last two jobs must take turns, or each would leave the tables to the other's job.
  Lock(LockKind::dropping, job.tables).take_for_transaction();
  query_extension("DELETE FROM lu.job_definition WHERE id = $1", {Value::of(job.id)});
  if (job.tables == 0 || lock_tables_if_unused(job)) {
    const AsJobOwner as_owner(job);
    pg::query(cat("DROP TABLE IF EXISTS ", job.table(), ", ", job.items_table()));
    return;
  }
  for (const Oid table : tables_of(job)) {
    if (table != InvalidOid) {
      query_job(job, cat("DELETE FROM ", catalog::table_label(table), " WHERE job = $1"));
    }
  }
}

void tie_to_extension(const Job& job) {
  for (const Oid table : tables_of(job)) {
    const std::vector<pg::Row> ties = query_extension(R"(
        SELECT FROM pg_depend WHERE classid = 'pg_class'::regclass AND objid = $1
                                AND refclassid = 'pg_extension'::regclass)",
                                                      {Value::of(table)});
    if (ties.empty()) {
      catalog::tie_to_extension(table);
    }
  }
}

std::optional<Job> find_job(int64 id) {
  catalog::check_schema();
  const std::vector<pg::Row> rows = query_extension("SELECT tables FROM lu.job_definition WHERE id = $1",
                                                    {Value::of(id)}, pg::HeldSnapshot::latest().get());
  Job job{.id = id, .tables = rows.empty() ? 0 : rows.front().front().integer()};
  job.owner = catalog::table_owner(tables_of(job).front());
  return rows.empty() || job.owner == InvalidOid ? std::nullopt : std::optional(job);
}

bool is_own(const Job& job) { return pg::call(has_privs_of_role, GetUserId(), job.owner); }

StoredJob read_job(const Job& job, SnapshotData* snapshot) {
  if (job.tables == 0) {
    throw Error(sqlstate::wrong_state, cat("job ", job.id, " is still stored as version 0.1.0 left it"))
        .with_hint("Call lu.update_jobs().");
  }
  const std::string sql = cat(R"(
      SELECT kind::text, subject::text, workers::integer, chunk_size::integer, settings::text[], state::text,
             total::bigint, (done + failed)::bigint,
             ARRAY(SELECT unnest(ARRAY[key, value]) FROM jsonb_each_text(arguments) WHERE value <> '')
      FROM )",
                              job.table(), " WHERE job = $1");
  const std::vector<pg::Row> rows = query_job(job, sql, {}, snapshot);
  const auto* const state = std::ranges::find(plan::job_state_names, rows.size() == 1 ? rows[0][5].text() : "");
  if (state == plan::job_state_names.end()) {
    throw Error(sqlstate::wrong_state, cat("the row of job ", job.id, " in table ", job.table(), " has been altered"))
        .with_hint("Remove the job with lu.drop_job.");
  }
  const pg::Row& row = rows.front();
  JobSpec spec{.kind = row[0].text(),
               .subject = row[1].text(),
               .arguments = {},
               .workers = static_cast<int>(std::clamp<int64>(row[2].integer(), 1, max_workers)),
               .chunk_size = static_cast<int>(std::clamp<int64>(row[3].integer(), 1, max_chunk_items))};
  const Names arguments = row[8].texts();
  for (size_t i = 0; i < arguments.size(); i += 2) {
    spec.arguments.texts[arguments[i]] = arguments.at(i + 1);
  }
  return {.spec = std::move(spec),
          .settings = row[4].texts(),
          .state = static_cast<plan::JobState>(state - plan::job_state_names.begin()),
          .is_listed = !row[6].is_null(),
          .items = row[6].integer(),
          .ended_items = row[7].integer()};
}

void set_state(const Job& job, plan::JobState state, const Error* reason) {
  Assert(state != plan::JobState::waiting && Lock(LockKind::control, job.id).is_mine());
  update_job(job, R"(state = $2, sqlstate = nullif($3, ''), reason = nullif($4, ''),
               ended_at = CASE WHEN $2 NOT IN ('running', 'paused') THEN clock_timestamp() END)",
             {Value::of(plan::name_of(state)), Value::of(reason == nullptr ? "" : reason->sqlstate),
              Value::of(reason == nullptr ? "" : error_text(*reason))});
}

void add_kind(std::string_view name, KindMaker make, Span span) {
  Assert(!kinds().contains(name));
  kinds()[name] = {make, span};
}

std::unique_ptr<Kind> make_kind(const Job& job, const JobSpec& spec) {
  if (!kinds().contains(spec.kind)) {
    throw altered_job("kind");
  }
  return kinds().at(spec.kind).first(job, spec);
}

std::unique_ptr<EndlessKind> make_endless_kind(const Job& job, const JobSpec& spec) {
  if (!kinds().contains(spec.kind) || kinds().at(spec.kind).second == Span::finite) {
    return nullptr;
  }
  return std::unique_ptr<EndlessKind>(dynamic_cast<EndlessKind*>(make_kind(job, spec).release()));
}

std::string error_text(const Error& error) {
  return cat(error.message, error.detail.empty() ? "" : "\nDETAIL:  ", error.detail,
             error.hint.empty() ? "" : "\nHINT:  ", error.hint);
}

}  // namespace lu::jobs

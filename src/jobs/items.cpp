#include "jobs/items.hpp"

#include "jobs/locks.hpp"

namespace lu::jobs {
namespace {

using pg::Value;

constexpr size_t items_per_insert = 5000;

Names select_items(const Job& job, std::string_view column, std::string_view condition,
                   const pg::Row& parameters = {}) {
  const std::string sql = cat("SELECT ", column, "::text FROM ", job.items_table(), " WHERE job = $1 AND ", condition);
  Names texts;
  for (const pg::Row& row : query_job(job, sql, parameters)) {
    texts.push_back(row.front().text());
  }
  return texts;
}

// Updates waiting items of the chunk $2, and returns their number.
int64 end_items(const Job& job, std::string_view change, const pg::Row& parameters) {
  const std::string sql =
      cat("WITH ended AS (UPDATE ", job.items_table(), " AS i ", change,
          " AND job = $1 AND chunk = $2 AND state = 'waiting' RETURNING 1) SELECT count(*) FROM ended");
  return query_job(job, sql, parameters).front().front().integer();
}

int64 record_failures(const Job& job, int32 chunk, const std::vector<Failure>& failures) {
  Names items;
  Names sqlstates;
  Names errors;
  for (const Failure& failure : failures) {
    items.push_back(failure.item);
    sqlstates.push_back(failure.error.sqlstate);
    errors.push_back(error_text(failure.error));
  }
  pg::LocalSettings settings;
  settings.set("enable_nestloop", "off");
  return end_items(job, R"(SET state = 'failed', sqlstate = f.sqlstate, error = f.error
                           FROM unnest($3, $4, $5) AS f(item, sqlstate, error) WHERE i.item = f.item)",
                   {Value::of(chunk), Value::of(items), Value::of(sqlstates), Value::of(errors)});
}

}  // namespace

void ItemList::add(std::string item) {
  held_.push_back(std::move(item));
  if (held_.size() == items_per_insert) {
    flush();
  }
}

void ItemList::flush() {
  const pg::ScratchMemory memory;
  query_job(job_, cat("INSERT INTO ", job_.items_table(), R"( (job, number, chunk, item)
      SELECT $1, $3 + n, ($3 + n - 1) / $4, item FROM unnest($2) WITH ORDINALITY AS given(item, n))"),
            {Value::of(held_), Value::of(count_), Value::of(chunk_size_)});
  count_ += std::ssize(held_);
  held_.clear();
}

void ItemList::add_chunk(const Names& items, std::span<const size_t> follows) {
  Assert(held_.empty() &&
         std::ranges::all_of(follows, [&](size_t chunk) { return std::cmp_less(chunk, whole_chunks_); }));
  const std::vector<Datum> chunks(follows.begin(), follows.end());
  query_job(job_, cat("INSERT INTO ", job_.items_table(), R"( (job, number, chunk, item, follows)
      SELECT $1, $3 + n, $4, item, $5 FROM unnest($2) WITH ORDINALITY AS given(item, n))"),
            {Value::of(items), Value::of(count_), Value::of(whole_chunks_++), Value::array(INT4OID, chunks)});
  count_ += std::ssize(items);
}

void ItemList::finish() {
  flush();
  update_job(job_, "total = $2", {Value::of(count_)});
}

// Skips from chunk to chunk, so it reads a few index entries however large the chunks are.
std::vector<int32> runnable_chunks(const Job& job, int32 first, int count) {
  const auto lowest = [&](std::string_view from) {
    return cat("(SELECT i.chunk::integer FROM ", job.items_table(),
               " AS i WHERE i.job = $1 AND i.state = 'waiting' AND i.chunk >= ", from,
               " AND (i.follows IS NULL OR NOT EXISTS (SELECT FROM ", job.items_table(),
               " AS p WHERE p.job = $1 AND p.state <> 'done' AND p.chunk = ANY (i.follows) OFFSET 0))",
               " ORDER BY i.chunk LIMIT 1)");
  };
  const std::string sql =
      cat("WITH RECURSIVE found(chunk) AS (SELECT ", lowest("$2"), " UNION ALL SELECT ", lowest("found.chunk + 1"),
          " FROM found WHERE chunk IS NOT NULL) SELECT chunk FROM found WHERE chunk IS NOT NULL LIMIT $3");
  std::vector<int32> chunks;
  for (const pg::Row& row : query_job(job, sql, {Value::of(first), Value::of(count)})) {
    chunks.push_back(static_cast<int32>(row.front().integer()));
  }
  return chunks;
}

Names waiting_items(const Job& job, int32 chunk) {
  return select_items(job, "item", "state = 'waiting' AND chunk = $2 ORDER BY number", {Value::of(chunk)});
}

Names items_in_state(const Job& job, std::string_view state) {
  return select_items(job, "item", "state = $2 ORDER BY number", {Value::of(state)});
}

bool has_undone_items(const Job& job) {
  return !select_items(job, "item", "state IN ('waiting', 'failed') LIMIT 1").empty();
}

std::string first_failure(const Job& job) {
  return join(select_items(job, "format('%s: %s', item, error)", "state = 'failed' ORDER BY chunk LIMIT 1"));
}

// The counts change in the transaction that changes the items, so the two always agree.
void record_items(const Job& job, int32 chunk, const Names& items, const std::vector<Failure>& failures) {
  Assert(Lock(LockKind::chunk, job.id, chunk).is_mine() && Lock(LockKind::control, job.id).is_mine());
  const int64 failed = failures.empty() ? 0 : record_failures(job, chunk, failures);
  const int64 done = end_items(job, "SET state = 'done' WHERE item = ANY ($3)", {Value::of(chunk), Value::of(items)});
  update_job(job, "done = done + $2, failed = failed + $3, advanced_at = clock_timestamp()",
             {Value::of(done), Value::of(failed)});
}

void reset_failed_items(const Job& job) {
  query_job(job, cat("UPDATE ", job.items_table(),
                     " SET state = 'waiting', sqlstate = NULL, error = NULL WHERE job = $1 AND state = 'failed'"));
  update_job(job, "failed = 0");
}

}  // namespace lu::jobs

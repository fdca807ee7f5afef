#include "jobs/items.hpp"

namespace lu::jobs {
namespace {

using pg::Value;

constexpr size_t items_per_insert = 5000;

Names first_column(const std::vector<pg::Row>& rows) {
  Names texts;
  for (const pg::Row& row : rows) {
    texts.push_back(row.front().text());
  }
  return texts;
}

int64 count_updated(const Job& job, const std::string& update, const pg::Row& parameters) {
  return query_as_owner(job, cat("WITH updated AS (", update, " RETURNING 1) SELECT count(*) FROM updated"), parameters)
      .front()
      .front()
      .integer();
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
  return count_updated(job, cat("UPDATE ", job.items_table(), R"( AS i
      SET state = 'failed', sqlstate = f.sqlstate, error = f.error FROM unnest($2, $3, $4) AS f(item, sqlstate, error)
      WHERE i.chunk = $1 AND i.state = 'waiting' AND i.item = f.item)"),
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
  const pg::Memory memory;
  const pg::UseMemory use(memory);
  query_as_owner(job_, cat("INSERT INTO ", job_.items_table(), R"( (chunk, item)
      SELECT ($2 + n - 1) / $3, item FROM unnest($1) WITH ORDINALITY AS given(item, n))"),
                 {Value::of(held_), Value::of(count_), Value::of(chunk_size_)});
  count_ += std::ssize(held_);
  held_.clear();
}

void ItemList::add_chunk(const Names& items, std::span<const size_t> follows) {
  const std::vector<Datum> chunks(follows.begin(), follows.end());
  query_as_owner(job_, cat("INSERT INTO ", job_.items_table(), " (chunk, item, follows) SELECT $1, unnest($2), $3"),
                 {Value::of(whole_chunks_++), Value::of(items), Value::array(INT4OID, chunks)});
  count_ += std::ssize(items);
}

void ItemList::finish() {
  flush();
  query_as_owner(job_, cat("UPDATE ", job_.table(), " SET total = $1"), {Value::of(count_)});
}

// Skips from chunk to chunk, so it reads a few index entries however large the chunks are.
std::vector<int32> runnable_chunks(const Job& job, int32 first, int count) {
  const auto lowest = [&](std::string_view from) {
    return cat("(SELECT i.chunk::integer FROM ", job.items_table(),
               " AS i WHERE i.state = 'waiting' AND i.chunk >= ", from, " AND NOT EXISTS (SELECT FROM ",
               job.items_table(),
               " AS p WHERE p.state <> 'done' AND p.chunk = ANY (i.follows) OFFSET 0) ORDER BY i.chunk LIMIT 1)");
  };
  std::vector<int32> chunks;
  for (const pg::Row& row : query_as_owner(
           job,
           cat("WITH RECURSIVE found(chunk) AS (SELECT ", lowest("$1"), " UNION ALL SELECT ", lowest("found.chunk + 1"),
               " FROM found WHERE chunk IS NOT NULL) SELECT chunk FROM found WHERE chunk IS NOT NULL LIMIT $2"),
           {Value::of(first), Value::of(count)})) {
    chunks.push_back(static_cast<int32>(row.front().integer()));
  }
  return chunks;
}

Names waiting_items(const Job& job, int32 chunk) {
  return first_column(
      query_as_owner(job, cat("SELECT item::text FROM ", job.items_table(), " WHERE chunk = $1 AND state = 'waiting'"),
                     {Value::of(chunk)}));
}

Names items_in_state(const Job& job, std::string_view state) {
  return first_column(
      query_as_owner(job, cat("SELECT item::text FROM ", job.items_table(), " WHERE state = $1"), {Value::of(state)}));
}

bool has_undone_items(const Job& job) {
  return !query_as_owner(job, cat("SELECT FROM ", job.items_table(), " WHERE state <> 'done' LIMIT 1")).empty();
}

void record_items(const Job& job, int32 chunk, const Names& items, const std::vector<Failure>& failures) {
  const int64 failed = failures.empty() ? 0 : record_failures(job, chunk, failures);
  const int64 done =
      count_updated(job,
                    cat("UPDATE ", job.items_table(),
                        " SET state = 'done' WHERE chunk = $1 AND state = 'waiting' AND item = ANY ($2)"),
                    {Value::of(chunk), Value::of(items)});
  query_as_owner(
      job, cat("UPDATE ", job.table(), " SET done = done + $1, failed = failed + $2, advanced_at = clock_timestamp()"),
      {Value::of(done), Value::of(failed)});
}

void reset_failed_items(const Job& job) {
  query_as_owner(job, cat("UPDATE ", job.items_table(),
                          " SET state = 'waiting', sqlstate = NULL, error = NULL WHERE state = 'failed'"));
  query_as_owner(job, cat("UPDATE ", job.table(), " SET failed = 0"));
}

}  // namespace lu::jobs

// Reads from one snapshot of a PostgreSQL source: a repeatable-read transaction, which starts with the first flight.
//
// The tables are locked before the snapshot is taken. A snapshot older than a TRUNCATE sees an empty table, and a sync
// would delete everything. Where LOCK cannot be used, a last statement looks for a rewrite instead.
// So it does in a snapshot that the user has exported, which is older than our locks.
// No lock keeps a partition from being attached or a schema from being renamed, so those are looked for as well.
#include "source_pg/connection.hpp"

#include <bit>

#include "pg/settings.hpp"

namespace lu::source_pg {
namespace {

using Kind = Expect::Kind;

// For tables that an importing transaction cannot lock with NOWAIT.
constexpr int importer_lock_timeout_ms = 20;

constexpr std::string_view adoption_context = "importing the snapshot";

// The search path is the source's or the user's, so even operators are qualified.
const std::string added_column_sql = R"(
SELECT pg_catalog.format('%I of %s', w.name, w.relation)
FROM ROWS FROM (pg_catalog.unnest($1::pg_catalog.text[]), pg_catalog.unnest($2::pg_catalog.name[])) w(relation, name)
WHERE (SELECT a.attnum OPERATOR(pg_catalog.>) 0 FROM pg_catalog.pg_attribute a
       WHERE a.attrelid OPERATOR(pg_catalog.=) pg_catalog.to_regclass(w.relation)::pg_catalog.oid
         AND a.attname OPERATOR(pg_catalog.=) w.name))";

// ONLY finds no row in a partitioned table, and without it a plain one also gives its children's.
const std::string replaced_table_sql = R"(
SELECT w.relation
FROM ROWS FROM (pg_catalog.unnest($1::pg_catalog.text[]), pg_catalog.unnest($2::pg_catalog.text[])) w(relation, kind)
WHERE (SELECT (c.relkind OPERATOR(pg_catalog.=) 'r') OPERATOR(pg_catalog.=) (w.kind OPERATOR(pg_catalog.=) 'f')
       FROM pg_catalog.pg_class c
       WHERE c.oid OPERATOR(pg_catalog.=) pg_catalog.to_regclass(w.relation)::pg_catalog.oid))";

// For the tables that are read alone. Nearly every sync asks this, so it is one scan of one catalog.
const std::string first_child_sql = R"(
SELECT inhparent::pg_catalog.regclass FROM pg_catalog.pg_inherits
WHERE inhparent OPERATOR(pg_catalog.=) ANY ($1::pg_catalog.regclass[]::pg_catalog.oid[])
  AND (SELECT relpersistence OPERATOR(pg_catalog.<>) 't' FROM pg_catalog.pg_class WHERE oid OPERATOR(pg_catalog.=) inhrelid))";

// A composite's text has its fields by position.
const std::string changed_fields_sql = R"(
SELECT w.relation::pg_catalog.regclass
FROM ROWS FROM (pg_catalog.unnest($1::pg_catalog.oid[]), pg_catalog.unnest($2::pg_catalog.text[])) w(relation, fields)
WHERE ARRAY(SELECT a.attname FROM pg_catalog.pg_attribute a
            WHERE a.attrelid OPERATOR(pg_catalog.=) w.relation AND a.attnum OPERATOR(pg_catalog.>) 0
              AND NOT a.attisdropped ORDER BY a.attnum) OPERATOR(pg_catalog.<>) w.fields::pg_catalog.name[])";

// The planner finds a table's children in the catalogs as they are now, while the rows are those of the snapshot. $1
// names the locked tables: whatever else has been read was no child of theirs in the snapshot.
const std::string new_child_sql = R"(
WITH RECURSIVE family (oid) AS (
  SELECT pg_catalog.to_regclass(pg_catalog.regexp_replace(name, '^ONLY ', ''))::pg_catalog.oid
  FROM pg_catalog.unnest($1::pg_catalog.text[]) name
  UNION
  SELECT i.inhrelid FROM family f, LATERAL (
    SELECT inhrelid FROM pg_catalog.pg_inherits WHERE inhparent OPERATOR(pg_catalog.=) f.oid OFFSET 0) i)
SELECT relation::pg_catalog.regclass FROM (
  SELECT l.relation FROM pg_catalog.pg_locks l
  WHERE l.pid OPERATOR(pg_catalog.=) pg_catalog.pg_backend_pid() AND l.relation OPERATOR(pg_catalog.>=) '16384'
  EXCEPT SELECT oid FROM family) other
WHERE (SELECT c.relkind OPERATOR(pg_catalog.=) ANY ('{r,f}') FROM pg_catalog.pg_class c
       WHERE c.oid OPERATOR(pg_catalog.=) other.relation))";

// For tables that could not be locked first. The catalogs are read with the snapshot, while the functions give the
// name and the partitions that the statements have found.
std::string moved_table_sql(int server_version) {
  return cat(R"(
SELECT c.oid::pg_catalog.regclass FROM pg_catalog.pg_locks l, LATERAL (
  SELECT oid, relname, relnamespace, relkind FROM pg_catalog.pg_class
  WHERE oid OPERATOR(pg_catalog.=) l.relation AND relkind OPERATOR(pg_catalog.=) ANY ('{r,p,v,m}') OFFSET 0) c
WHERE l.pid OPERATOR(pg_catalog.=) pg_catalog.pg_backend_pid() AND l.relation OPERATOR(pg_catalog.>=) '16384'
  AND ((pg_catalog.pg_identify_object('pg_catalog.pg_class'::pg_catalog.regclass, c.oid, 0)).identity
       OPERATOR(pg_catalog.<>) (SELECT pg_catalog.format('%I.%I', nspname, c.relname) FROM pg_catalog.pg_namespace
                                WHERE oid OPERATOR(pg_catalog.=) c.relnamespace)
    OR c.relkind OPERATOR(pg_catalog.=) 'p'
       AND ARRAY(SELECT relid::pg_catalog.oid FROM pg_catalog.pg_partition_tree(c.oid)
                 WHERE level OPERATOR(pg_catalog.=) 1 ORDER BY 1) OPERATOR(pg_catalog.<>)
           ARRAY(SELECT inhrelid FROM pg_catalog.pg_inherits WHERE inhparent OPERATOR(pg_catalog.=) c.oid)",
             server_version >= 140000 ? " AND NOT inhdetachpending" : "", " ORDER BY 1))");
}

// pg_class is read with the snapshot, while pg_relation_filenode() gives the file that the statements have read.
// A new or rebuilt index hides no row.
const std::string rewritten_table_sql = R"(
SELECT l.relation::pg_catalog.regclass FROM pg_catalog.pg_locks l
WHERE l.pid OPERATOR(pg_catalog.=) pg_catalog.pg_backend_pid() AND l.locktype OPERATOR(pg_catalog.=) 'relation'
  AND COALESCE((SELECT c.relfilenode OPERATOR(pg_catalog.<>) 0::pg_catalog.oid
                   AND c.relkind OPERATOR(pg_catalog.<>) 'i'
                   AND c.relfilenode OPERATOR(pg_catalog.<>) pg_catalog.pg_relation_filenode(c.oid)
                FROM pg_catalog.pg_class c WHERE c.oid OPERATOR(pg_catalog.=) l.relation),
               pg_catalog.pg_get_indexdef(l.relation) IS NULL))";

void queue_check(Connection& connection, const std::string& sql,
                 std::span<const std::pair<std::string, std::string>> pairs) {
  if (pairs.empty()) {
    return;
  }
  Names firsts;
  Names seconds;
  for (const auto& [first, second] : pairs) {
    firsts.emplace_back(first);
    seconds.emplace_back(second);
  }
  const std::array parameters = {array_literal(firsts), array_literal(seconds)};
  connection.query(sql, parameters, true, {.kind = Kind::result});
}

// libpq holds a whole piece in memory, so pieces are long only where no value can be large.
int rows_per_piece(const Statement& statement) {
  static constexpr std::array<Oid, 15> small = {BOOLOID,        INT2OID,     INT4OID, INT8OID, FLOAT4OID,
                                                FLOAT8OID,      NUMERICOID,  DATEOID, TIMEOID, TIMESTAMPOID,
                                                TIMESTAMPTZOID, INTERVALOID, UUIDOID, OIDOID,  MONEYOID};
  const auto is_small = [](Oid type) { return std::ranges::find(small, type) != small.end(); };
  return std::ranges::all_of(statement.result_types, is_small) ? 128 : 4;
}

class PostgresSnapshot final : public source::Snapshot {
 public:
  // One that imports another's snapshot fails rather than wait for a lock: a request that queues behind the other
  // transaction's locks would make a deadlock that no server can see.
  PostgresSnapshot(const Server& server, const Access& access, std::string shared)
      : access_(access), connection_(server), snapshot_(std::move(shared)), imports_(!snapshot_.empty()) {
    for (const auto& [table, kind] : access.inheritance_parents) {
      if (kind == "alone") {
        lone_tables_.push_back(table);
      } else {
        parents_.emplace_back(table, kind);
      }
    }
  }

  void read(std::span<const Statement* const> statements, source::RowSink& sink) override;
  [[nodiscard]] bool can_share() const override { return !connection_->is_pooled(); }
  std::string share() override;
  [[nodiscard]] source::Handover handover_after(const Error& error) const override {
    return !started_ || source::may_spare_caller(error) ? source::Handover::to_caller : source::Handover::none;
  }

 private:
  [[nodiscard]] bool adopts() const { return !imports_ && !access_.snapshot.empty(); }
  void copy(const Statement& statement, source::RowSink& sink);
  void queue_rewrite_checks();
  void expect_no_rewrite(source::Waiter& waiter);
  void expect_adoption(source::Waiter& waiter);
  void queue_start();
  void queue_last_checks(bool reads_children);
  void expect_last_checks(bool reads_children, source::Waiter& waiter);
  void send(source::Waiter& waiter);
  void check_types(const Result& result, const Statement& statement);
  void receive_rows(const Statement& statement, size_t position, source::RowSink& sink);
  void expect_no_row(source::Waiter& waiter, std::string_view kind, std::string_view change);

  const Access& access_;
  Lease connection_;
  Pipeline& pipeline_ = connection_->pipeline();
  std::string snapshot_;
  bool imports_;
  bool started_ = false;  // the source has confirmed the locks and the snapshot
  Names lone_tables_;
  std::vector<std::pair<std::string, std::string>> parents_;
  std::vector<rows::Field> fields_;
};

// Every flight begins with this, and only the first has anything to queue.
void PostgresSnapshot::queue_start() {
  if (started_) {
    return;
  }
  connection_->begin(imports_ ? importer_lock_timeout_ms : pg::settings::source_lock_timeout_ms,
                     access_.allow_row_security);
  if (access_.lifts_timeouts) {
    connection_->lift_timeouts();
  }
  if (!access_.locked_tables.empty()) {
    const std::string sql =
        cat("LOCK ", join(access_.locked_tables, ","), " IN ACCESS SHARE MODE", imports_ ? " NOWAIT" : "");
    pipeline_.run(sql.c_str(), {}, {.kind = Kind::locks, .context = "locking the tables to be read"});
  }
  if (imports_) {
    pipeline_.run(cat("SET TRANSACTION SNAPSHOT ", sql_literal(snapshot_)).c_str(), {}, {.kind = Kind::result});
  } else if (adopts()) {
    pipeline_.run(cat("SET TRANSACTION SNAPSHOT ", sql_literal(access_.snapshot)).c_str(), {},
                  {.kind = Kind::result, .context = adoption_context});
    queue_rewrite_checks();
  }
  if (access_.search_path) {
    connection_->prepare_for_user_sql(*access_.search_path);
  } else if (access_.qualifies_names) {
    connection_->set_search_path("pg_catalog, pg_temp");
  }
  if (!imports_) {
    queue_check(*connection_, added_column_sql, access_.absent_columns);
    queue_check(*connection_, replaced_table_sql, parents_);
    if (!lone_tables_.empty()) {
      connection_->query(first_child_sql, Names{array_literal(lone_tables_)}, true, {.kind = Kind::result});
    }
    queue_check(*connection_, changed_fields_sql, access_.composites);
  }
}

// Sends the flight, and reads the answers to what queue_start() has put at its head.
void PostgresSnapshot::send(source::Waiter& waiter) {
  pipeline_.send();
  if (started_) {
    return;
  }
  if (imports_) {
    pipeline_.next(waiter);
  } else if (adopts()) {
    expect_adoption(waiter);
    expect_no_rewrite(waiter);
  }
  if (!imports_ && !access_.absent_columns.empty()) {
    expect_no_row(waiter, "column", "added");
  }
  if (!imports_ && !parents_.empty()) {
    expect_no_row(waiter, "source table", "replaced");
  }
  if (!imports_ && !lone_tables_.empty()) {
    expect_no_row(waiter, "source table", "given a child");
  }
  if (!imports_ && !access_.composites.empty()) {
    expect_no_row(waiter, "source type", "altered");
  }
  started_ = true;
}

// The source's versions give different codes for a snapshot that is not there.
void PostgresSnapshot::expect_adoption(source::Waiter& waiter) {
  try {
    pipeline_.next(waiter);
  } catch (const Error& error) {
    if (error.is_unreachable || error.sqlstate.starts_with("40") || !error.context.ends_with(adoption_context)) {
      throw;
    }
    throw Error(sqlstate::invalid_parameter, cat("cannot read snapshot ", in_quotes(access_.snapshot), " of server ",
                                                 in_quotes(connection_->server().name)))
        .with_detail(cat("The source says: ", error.message, "."))
        .with_hint("Call pg_export_snapshot() in the source's database, and keep that transaction open.");
  }
}

void PostgresSnapshot::queue_rewrite_checks() {
  connection_->query(rewritten_table_sql, {}, true, {.kind = Kind::result});
  connection_->query(moved_table_sql(PQserverVersion(pipeline_.get())), {}, true, {.kind = Kind::result});
}

void PostgresSnapshot::expect_no_rewrite(source::Waiter& waiter) {
  expect_no_row(waiter, "source table",
                access_.snapshot.empty() ? "truncated or rewritten" : "created, truncated or rewritten");
  expect_no_row(waiter, "source table", "renamed or given other partitions");
}

void PostgresSnapshot::queue_last_checks(bool reads_children) {
  if (access_.reads_unlocked_tables) {
    queue_rewrite_checks();
  } else if (reads_children) {
    connection_->query(new_child_sql, Names{array_literal(access_.locked_tables)}, true, {.kind = Kind::result});
  }
}

void PostgresSnapshot::expect_last_checks(bool reads_children, source::Waiter& waiter) {
  if (access_.reads_unlocked_tables) {
    expect_no_rewrite(waiter);
  } else if (reads_children) {
    expect_no_row(waiter, "source table", "attached");
  }
  pipeline_.await_all(waiter);
}

// A check returns the name of what has changed.
void PostgresSnapshot::expect_no_row(source::Waiter& waiter, std::string_view kind, std::string_view change) {
  const Result result = pipeline_.next(waiter);
  if (PQntuples(result.get()) == 0) {
    return;
  }
  const std::string message = cat(kind, " ", text_at(result, 0, 0), " was ", change);
  if (!access_.snapshot.empty()) {  // another try would read the same snapshot
    throw Error(sqlstate::wrong_state, cat(message, " after snapshot ", in_quotes(access_.snapshot), " was taken"))
        .with_hint("Export a new snapshot, or leave the table out with exclude.");
  }
  pipeline_.fail_as_stale(source::changed_meanwhile(sqlstate::serialization_failure, message + " while it was read"),
                          {});
}

// In one round trip, the first time.
std::string PostgresSnapshot::share() {
  if (snapshot_.empty()) {
    queue_start();
    pipeline_.run("SELECT pg_catalog.pg_export_snapshot()", {}, {.kind = Kind::result});
    send(source::only_waiting);
    snapshot_ = text_at(pipeline_.next(), 0, 0);
    pipeline_.await_all();
  }
  return snapshot_;
}

void PostgresSnapshot::read(std::span<const Statement* const> statements, source::RowSink& sink) {
  if (connection_.has_committed()) {
    throw Error(sqlstate::internal, "the source's snapshot has ended").with_retry(Retry::new_plan);
  }
  if (!statements.empty() && statements.front()->is_bulk) {
    Assert(statements.size() == 1);
    return copy(*statements.front(), sink);
  }
  queue_start();
  size_t left = statements.size();
  for (const Statement* const statement : statements) {
    // Rows are then decoded while the source still works, and little is left to do when it has finished. Each answer
    // costs the source a send, so they come with 1, 4, 16 and so on statements to go.
    const bool is_power_of_four = std::has_single_bit(left) && std::countr_zero(left) % 2 == 0;
    if (left < statements.size() && (is_power_of_four || statement->is_timed)) {
      pipeline_.ask_for_answers();
    }
    --left;
    connection_->query(
        statement->sql, statement->parameters, statement->reusable,
        {.kind = Kind::rows, .context = statement->context, .rows_per_piece = rows_per_piece(*statement)});
  }
  const bool reads_children = std::ranges::any_of(statements, &Statement::reads_children);
  queue_last_checks(reads_children);
  if (!statements.empty() && statements.back()->is_last) {
    connection_.queue_commit();
  }
  send(sink);

  for (size_t position = 0; position < statements.size(); ++position) {
    receive_rows(*statements[position], position, sink);
    if (statements[position]->is_timed) {
      sink.end_timed_statement();
    }
  }
  expect_last_checks(reads_children, sink);
}

// COPY does not tell its columns' types, so the query is described first. That also locks what it reads.
void PostgresSnapshot::copy(const Statement& statement, source::RowSink& sink) {
  queue_start();
  pipeline_.describe(statement.sql, statement.context);
  send(sink);
  check_types(pipeline_.next(sink), statement);
  pipeline_.await_all(sink);
  pipeline_.copy_rows(statement, sink);
  if (access_.reads_unlocked_tables || statement.reads_children) {
    queue_last_checks(statement.reads_children);
    send(sink);
    expect_last_checks(statement.reads_children, sink);
  }
}

void PostgresSnapshot::check_types(const Result& result, const Statement& statement) {
  int column = 0;
  const auto is_next = [&](Oid type) { return PQftype(result.get(), column++) == type; };
  if (std::cmp_not_equal(PQnfields(result.get()), statement.result_types.size()) ||
      !std::ranges::all_of(statement.result_types, is_next)) {
    pipeline_.fail_as_stale(source::other_result_types(), statement.context);
  }
  for (int i = 0; std::cmp_less(i, statement.result_typmods.size()); ++i) {
    if (statement.result_typmods[i] >= 0 && statement.result_typmods[i] != PQfmod(result.get(), i)) {
      pipeline_.fail_as_stale(source::other_result_types(), statement.context);
    }
    const Oid table = PQftable(result.get(), i);
    if (table != InvalidOid && statement.table != InvalidOid && table != statement.table) {
      pipeline_.fail_as_stale(
          source::changed_meanwhile(sqlstate::serialization_failure, "a source table was replaced while it was read"),
          statement.context);
    }
  }
}

// Only the source's own "command complete" ends the rows.
void PostgresSnapshot::receive_rows(const Statement& statement, size_t position, source::RowSink& sink) {
  Result piece = pipeline_.next(sink);
  check_types(piece, statement);
  const int columns = PQnfields(piece.get());
  fields_.resize(columns);
  while (true) {
    const PGresult* const rows = piece.get();
    for (int row = 0, count = PQntuples(rows); row < count; ++row) {
      for (int column = 0; column < columns; ++column) {
        const int length = PQgetlength(rows, row, column);
        const bool is_null = length == 0 && PQgetisnull(rows, row, column) != 0;
        fields_[column] = is_null ? rows::Field{} : rows::Field{PQgetvalue(rows, row, column), length};
      }
      sink.receive(position, fields_);
    }
    if (PQresultStatus(rows) == PGRES_TUPLES_OK) {
      return;
    }
    piece.reset();
    piece = pipeline_.next(sink);
  }
}

}  // namespace

std::unique_ptr<source::Snapshot> PostgresSource::open(const Access& access, const std::string& shared) const {
  return std::make_unique<PostgresSnapshot>(server, access, shared);
}

}  // namespace lu::source_pg

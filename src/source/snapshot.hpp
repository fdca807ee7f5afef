// Reading from a source: the statements, what must hold while they run, and where their rows go.
//
// A read returns only once the source has confirmed the end of every statement's rows. A dead connection or worker must
// never look like "no more rows", since a sync would delete whatever it did not get.
#pragma once

#include "rows/row.hpp"

namespace lu::source {

// A read, complete enough for any process to run it.
struct Statement {
  std::string sql;
  Names parameters;               // as text, with their types cast in `sql`
  std::vector<Oid> result_types;  // built-in types with a binary form; any other result means a stale source
  std::string context;            // the CONTEXT line for an error
  bool reusable = false;          // worth a named statement with a generic plan
  bool is_bulk = false;           // has so many rows that more round trips pay, for less work on each row
  bool is_last = false;           // the snapshot ends in the same round trip, so a later read needs Retry::new_plan
  bool is_timed = false;          // its answer is not held back until later ones of its flight are ready
  std::vector<int32> result_typmods{};  // by result, unless it is empty: what the source's has to be, or -1 for any
  Oid table = InvalidOid;               // that the results have to come from, if the source says
  bool reads_children = false;          // so check afterwards that the table has gained none since the snapshot
};

// What a snapshot has to ensure before its rows count as evidence.
struct Access {
  std::vector<std::string> locked_tables;  // locked before the snapshot is taken; each as `[ONLY] name`
  bool reads_unlocked_tables = false;      // so check afterwards that none was rewritten since the snapshot
  // Pairs of a table (its TableDef::from_sql) and a column that it lacked when it was described.
  std::vector<std::pair<std::string, std::string>> absent_columns;
  // Pairs of a table and whether it is read with ONLY, "t" or "f", where that depends on its kind, or "alone" where it
  // is because it has no child.
  std::vector<std::pair<std::string, std::string>> inheritance_parents;
  // Pairs of a composite type, by its OID in pg_class, and an array of the fields that it was described with.
  std::vector<std::pair<std::string, std::string>> composites;
  std::optional<std::string> search_path;  // set when statements hold the user's SQL
  bool qualifies_names = false;            // without a search path, only pg_catalog is searched
  bool allow_row_security = false;
  bool lifts_timeouts = false;  // those of the source's role and database, as pg_dump does
  std::string snapshot;         // to read instead of a new one; whoever exported it need not have locked the tables
};

// Whoever waits for a source. A plain Waiter has nothing else to do.
class Waiter {
 public:
  virtual ~Waiter() = default;
  // Does a short piece of other work. After false, the process sleeps until the source answers or its latch is set.
  virtual bool use_idle_time() { return false; }
};

inline Waiter only_waiting;

class RowSink : public Waiter {
 public:
  // `statement` is a position in what is being read. The fields are valid until it returns.
  virtual void receive(size_t statement, rows::Fields row) = 0;
  // After the last row of a timed statement of a flight.
  virtual void end_timed_statement() {}
};

// What becomes of a statement that has failed in a worker before its first row.
enum class Handover : std::uint8_t { none, to_caller, to_new_worker };

// It starts with its first read, and ends when it is destroyed. A failure that a new start may cure is marked
// Retry::stale_source: a kept connection was dead, a table is not as it was described, or one was rewritten meanwhile.
class Snapshot {
 public:
  virtual ~Snapshot() = default;

  // Returns only after every row, and after the checks of Access. A bulk statement comes alone.
  virtual void read(std::span<const Statement* const> statements, RowSink& sink) = 0;

  // Whether another process could read the same rows, and what it has to give Source::open() for that.
  [[nodiscard]] virtual bool can_share() const = 0;
  virtual std::string share() = 0;
  // What fails only because this is another process is left to the caller, whose error is the real one.
  [[nodiscard]] virtual Handover handover_after(const Error& error) const = 0;
};

// How often this process has sent a source, or a worker, something to answer.
inline int64 round_trips = 0;

// A statement whose result has `columns` of type text.
Statement question(std::string sql, size_t columns, std::string context, Names parameters = {});

// For a source whose tables have changed under a read.
Error changed_meanwhile(std::string_view state, std::string message);
Error other_result_types();
// Adds the CONTEXT lines that name the server and what was being read.
void add_context(Error& error, std::string_view server, std::string_view context);
// The same lines by themselves.
std::string context_lines(std::string_view server, std::string_view context);
bool means_unreachable(const Error& error);
// Whether the caller may not meet an error that a worker did: it has another connection, and may hold the lock itself.
inline bool may_spare_caller(const Error& error) {
  return error.retry == Retry::stale_source || error.sqlstate == sqlstate::lock_not_available;
}

}  // namespace lu::source

// The seam between the engine and the places that rows are read from.
//
// A Source describes tables, writes the statements that read them, and opens snapshots. It states what it can do, so no
// caller asks what kind it is. A kind of source is a folder that implements Source and Snapshot, and whose Driver is
// added when the library is loaded. Making a Source connects to nothing.
#pragma once

#include "source/selection.hpp"

namespace lu::source {

// A foreign server as one role sees it, complete enough for a worker to make the same Source.
struct Server {
  [[nodiscard]] std::string_view option(std::string_view keyword) const;  // empty if it is not set

  std::string name;  // empty for this database
  Oid oid = InvalidOid;
  Oid role = InvalidOid;  // the local role that reads
  size_t driver = 0;
  std::vector<std::pair<std::string, std::string>> options{};  // may hold a password, so never shown
  bool password_required = false;
};

struct Abilities {
  bool has_snapshots = false;      // a Snapshot's reads all see one state, also in the workers that share it
  bool pipelines = false;          // several statements take one round trip, and one may take its keys from another
  bool exact_keys = false;         // compares keys as we do, and returns no other rows
  bool has_schemas = false;        // its tables are named with their schemas
  bool may_block = false;          // a cancel has to wait for its library, unless a worker does the reading
  bool has_large_objects = false;  // an `oid` value may name one, which PostgreSQL's SQL reads
  bool hashes_rows = false;        // runs the SQL of source/row_hash
  bool is_parallel_safe = false;   // a parallel worker may read it: that takes no subtransaction and no local write
  bool speaks_mysql = false;       // a question() is MySQL's SQL
  bool has_own_equality = false;   // returns just the rows whose keys its collations hold equal, and those are linked
  bool shares_only_if_quiet = false;  // a process can join a snapshot only as long as nothing has been written since
};

// A table, or else a query that pg::checked_select has accepted.
struct Origin {
  std::string schema;
  std::string table;
  std::string query;
  std::string context;  // the CONTEXT line for an error; not part of what is described
  // These are for a source whose names and types are not PostgreSQL's.
  const TableDef* target = nullptr;  // whose columns the values are for
  bool is_schema_guessed = false;    // `schema` is only that of the target
};

using TableDefs = std::vector<std::shared_ptr<const TableDef>>;

// One statement of a flight: it takes the keys in its parameters, or those in the rows of earlier legs.
struct Leg {
  const Selection* selection;
  std::vector<size_t> feeders;
  Columns feeder_columns;
};

// A whole table that is worth reading in up to `count` slices. `members` are the relations that hold its rows.
struct Slicing {
  const Selection* selection;
  const std::vector<Relative>* members;
  int count;
};

// A sequence that a load looks for: the one that belongs to this column, or else the one with this name.
struct SequenceName {
  std::string schema;
  std::string name;
  std::string table = {};
  std::string column = {};
};

struct FoundSequence {
  std::string name;  // empty if there is none
  bool is_readable = false;
};

// Where a load expects the source to have its tables.
struct Schemas {
  Names names;
  bool are_named = false;  // the user gave them as the source's, and otherwise they are a guess
  bool are_all = false;    // the user wants every schema of the source, but for its system's and ours
};

struct SchemaContents {
  using Name = std::pair<std::string, std::string>;  // the schema is empty if the source has none

  std::vector<Name> tables;          // without partitions
  std::vector<Name> sequences;       // that belong to no table or extension
  std::vector<FoundSequence> found;  // for each that was looked for, if the source has sequences
  bool has_large_objects = false;    // anywhere in the database
};

struct SequenceState {
  int64 last_value = 0;
  bool is_called = false;
};

class Source {
 public:
  Source(Server reached_by, Abilities abilities) : server(std::move(reached_by)), can(abilities) {}
  virtual ~Source() = default;

  // Says that this statement will probably call describe() after some work of its own, so that the source can get ready
  // meanwhile. What fails here is reported there.
  virtual void get_ready() const {}
  // One description for each origin, in a fixed number of round trips, without reading a row. Queries are resolved with
  // the search path. For a load, the sizes are measured too. An answer may be remembered until forget_tables().
  [[nodiscard]] virtual TableDefs describe(std::span<const Origin> origins, const std::string& search_path,
                                           bool for_load) const = 0;
  // `access` must outlive the snapshot. `shared` is empty, or what Snapshot::share() returned in another process.
  [[nodiscard]] virtual std::unique_ptr<Snapshot> open(const Access& access, const std::string& shared) const = 0;

  // Statements that together return the rows with these keys.
  [[nodiscard]] virtual std::vector<Statement> select_by_keys(const Selection& selection, const rows::KeySet& keys,
                                                              std::span<const uint32> numbers) const = 0;
  // For a source that pipelines: whether it compares the two sides of a link as we do, and a statement for each leg.
  // Each statement takes key_parameters() of the first leg.
  [[nodiscard]] virtual bool can_chain(const Selection& /*parent*/, const Columns& /*parent_columns*/,
                                       const Selection& /*child*/) const {
    return false;
  }
  [[nodiscard]] virtual std::vector<Statement> select_chained(std::span<const Leg> /*legs*/) const { return {}; }
  // For each table, conditions for select_where() that together cover every row once.
  [[nodiscard]] virtual std::vector<Names> slice(std::span<const Slicing> tables, const Access& /*access*/) const {
    return {tables.size(), Names{"true"}};
  }

  // The same round trip looks for sequences.
  [[nodiscard]] virtual SchemaContents list_schemas(const Schemas& schemas,
                                                    std::span<const SequenceName> sequences) const = 0;
  // Takes their qualified names, as SQL.
  [[nodiscard]] virtual std::vector<SequenceState> read_sequences(const Names& /*sequences*/) const { return {}; }
  [[nodiscard]] virtual Error missing_tables(const Names& labels) const = 0;
  // May throw a better error for one that reading the whole selection raised.
  virtual void explain(const Error& /*error*/, const Selection& /*selection*/, const Access& /*access*/) const {}

  // Runs statements whose columns are text in a snapshot of their own, and returns the rows of each. NULL is empty.
  [[nodiscard]] std::vector<std::vector<Names>> ask(const Access& access, std::span<const Statement> statements) const;
  // select_by_keys() for keys as this database holds them, where they may be masked.
  [[nodiscard]] std::vector<Statement> select_by_local_keys(const Selection& selection, const rows::KeySet& keys,
                                                            std::span<const uint32> numbers) const;
  // Reads the chosen columns of `from`, which this source has described, for `target`.
  [[nodiscard]] Selection select(std::shared_ptr<const TableDef> from, const TableDef& target,
                                 transform::ColumnChoice choice, std::string context) const;

  const Server server;
  const Abilities can;
};

class Address;

struct Driver {
  // Whether the server is of its kind. If so, it checks the user mapping and adds the options.
  bool (*claims)(Server& server);
  std::shared_ptr<const Source> (*make)(const Server& server);
  void (*forget_tables)() = nullptr;
  // Reads a connection string for lu.add_source. Null if the string is for another kind of source.
  std::unique_ptr<Address> (*parse_address)(const std::string& text) = nullptr;
};

// Drivers are asked in the order in which they were added.
void add_driver(Driver driver);
const std::vector<Driver>& all_drivers();

// Looks a server up for the current role, and checks USAGE and the user mapping.
std::shared_ptr<const Source> find_source(std::string_view name);
// This database, in the caller's own transaction.
std::shared_ptr<const Source> local_source();
std::shared_ptr<const Source> make_source(const Server& server);
void forget_tables();

// For drivers. A wrapper and its functions can be renamed, but not the C symbol behind its handler, or else behind its
// validator.
std::string wrapper_symbol(const Server& server);

}  // namespace lu::source

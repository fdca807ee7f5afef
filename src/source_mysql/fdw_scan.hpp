// Lets a query in PostgreSQL's SQL read mysql_fdw's foreign tables without calling that wrapper, which cuts values and
// results short in silence. The planner gets a scan of ours for each of them.
#pragma once

#include "pg/planner.hpp"
#include "source_mysql/fdw_source.hpp"

namespace lu::source_mysql {

// A foreign table as one role reads it. Its rows are spooled, since a join takes turns between tables and a connection
// has one result at a time.
struct ScannedTable {
  // Adds the rows with one of these values in `column`, or without a column all of them. Only `wanted` are read.
  void read(const Columns& wanted, const Column* column, std::span<const Datum> keys, Tuplestorestate* into,
            TupleDesc layout) const;

  TableDef declared;
  std::shared_ptr<const TableDef> from;
  const FdwSource* source;
  source::Snapshot* snapshot;
};

// Sets a hook of the planner, once. It stays, since other extensions may chain theirs to it.
void offer_scans_to_planner();

// Statements with `scans_start` are planned and run while it lives. It has one snapshot for each server and role:
// behind a view, a table is read with the user mapping of the view's owner.
class ForeignScans : NonCopyable {
 public:
  ForeignScans() { offer_scans_to_planner(); }

  // Gives it one of those snapshots. Both must outlive it.
  void use(const FdwSource& source, source::Snapshot& snapshot) {
    readers_[{source.server.oid, source.server.role}] = {&source, &snapshot};
  }

  // Runs such statements in a subtransaction, and gives an error from the source its marks back.
  void run(const std::function<void()>& read) const;

  static bool is_active() { return innermost != nullptr; }
  static ForeignScans& current() { return *innermost; }
  const ScannedTable& table(Oid relation, Oid role);

  // An error of ours loses its marks on its way through the executor, so it is also kept here.
  std::optional<Error> failure;

 private:
  struct Reader {
    const FdwSource* source;
    source::Snapshot* snapshot;
  };

  Reader reader(Oid server, Oid role);

  static inline ForeignScans* innermost = nullptr;
  const Access plain_access_{};
  std::vector<std::shared_ptr<const FdwSource>> other_sources_;
  std::vector<std::unique_ptr<source::Snapshot>> other_snapshots_;
  std::map<std::pair<Oid, Oid>, Reader> readers_;
  std::map<std::pair<Oid, Oid>, ScannedTable> tables_;
  pg::LocalValue<ForeignScans*> is_innermost_{innermost, this};
};

// For the functions that the planner and the executor call.
template <typename Body>
void enter_scan(const Body& body) {
  pg::entry([&] {
    try {
      body();
    } catch (const Error& error) {
      ForeignScans::current().failure = error;
      throw;
    }
  });
}

// What a plan's custom_private holds. Its one expression, if it has a key column, gives a key or an array of keys.
enum ScanField : std::uint8_t { scan_relation, scan_role, scan_key_column, scan_first_column };

extern const CustomScanMethods scan_methods;

}  // namespace lu::source_mysql

// A source's definitions, as pg_dump writes them. Parts are chosen by their entries, and never by their SQL text.
#pragma once

#include "clone/program.hpp"
#include "source/source.hpp"

namespace lu::clone {

// A row of one of the source's catalogs.
struct Object {
  Oid catalog = InvalidOid;
  Oid oid = InvalidOid;

  friend bool operator==(const Object&, const Object&) = default;
  friend bool operator<(const Object& a, const Object& b) {
    return std::tie(a.catalog, a.oid) < std::tie(b.catalog, b.oid);
  }
};

// A line of pg_restore --list.
struct Entry {
  // A schema's name can look like a further word of the kind, so "TABLE" also needs a look at object.catalog.
  [[nodiscard]] bool is(std::string_view kind) const { return label.starts_with(cat(kind, " ")); }

  int id = 0;
  Object object;           // without a catalog for what only adds to another entry: COMMENT, ACL, TABLE ATTACH
  std::string label;       // kind, schema, name and owner
  std::vector<int> needs;  // the ids of other entries
};

using Entries = std::vector<const Entry*>;

// What pg_dump matches with exactly this schema, or this relation.
std::string dump_pattern(std::string_view schema);
std::string dump_pattern(std::string_view schema, std::string_view relation);

// The lists hold patterns. pg_dump locks each table that it describes, which takes SELECT on it.
struct DumpRequest {
  std::string snapshot = {};  // from Snapshot::share(), or empty for a new one
  Names only_tables = {};     // with any, the archive has no types, functions or schemas
  Names without_schemas = {};
  Names without_tables = {};
  bool privileges = false;  // owners and grants
};

// Refuses a source that is no PostgreSQL, is behind a pooler, or is newer than pg_dump.
void check_can_dump(const source::Source& source);

// It must be destroyed in the subtransaction that made it.
class Archive : NonCopyable {
 public:
  // Runs pg_dump. Refuses a source that pg_dump cannot read.
  Archive(const source::Source& source, const DumpRequest& request);

  // In an order in which they can run. `chosen` below keeps it.
  [[nodiscard]] const std::vector<Entry>& entries() const { return entries_; }

  // Each call starts pg_restore once. The statements are by entry id, with qualified names and no semicolon.
  [[nodiscard]] std::map<int, Names> statements(const Entries& chosen) const;
  // As the current role, and leaves no setting changed. Without privileges, PUBLIC may not execute the new
  // SECURITY DEFINER routines.
  void run(const Entries& chosen) const;

 private:
  [[nodiscard]] std::string restore(Names arguments) const;
  [[nodiscard]] std::string script(const Entries& chosen, Names arguments) const;

  TemporaryFile file_;
  bool privileges_;
  std::vector<Entry> entries_;
};

}  // namespace lu::clone

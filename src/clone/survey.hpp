// What a clone asks a PostgreSQL source besides pg_dump's archive and the rows.
#pragma once

#include "clone/archive.hpp"
#include "source/ask.hpp"

namespace lu::clone {

// Every version has these catalogs under these OIDs.
inline constexpr Oid defaults_catalog = 2604;  // pg_attrdef
inline constexpr Oid rules_catalog = 2618;     // pg_rewrite

inline Oid oid_of(const std::string& text) { return text.empty() ? InvalidOid : static_cast<Oid>(std::stoul(text)); }

struct SourceSchema {
  Oid oid = InvalidOid;
  std::string name;
  bool is_usable = false;
};

struct SourceRelation {
  [[nodiscard]] Object object() const { return {RelationRelationId, oid}; }
  [[nodiscard]] bool is_table() const { return kind == RELKIND_RELATION || kind == RELKIND_PARTITIONED_TABLE; }
  [[nodiscard]] std::string label() const;

  Oid oid = InvalidOid;
  const SourceSchema* schema = nullptr;
  std::string name;
  char kind = 0;
  bool is_partition = false;
  bool is_readable = false;
  bool hides_rows = false;  // by row security
  bool is_filled = false;   // false for a materialized view WITH NO DATA
  bool is_unlogged = false;
  std::vector<Oid> parents;
  Oid extension = InvalidOid;  // that lets users add rows to it, which are those that `condition` holds for
  std::string condition;
};

struct SourceExtension {
  Oid oid = InvalidOid;
  std::string name;
  Oid schema = InvalidOid;
};

// Enough to know which tables to lock. It points into itself.
struct Outline : NonCopyable {
  Outline() = default;
  explicit Outline(source::Snapshot& snapshot);

  bool is_this_database = false;
  bool is_standby = false;
  std::string role;
  std::map<Oid, SourceSchema> schemas;  // but for the system's
  // Tables, views and sequences. Of those that belong to an extension, only the ones that users may fill.
  std::map<Oid, SourceRelation> relations;
  std::vector<SourceExtension> extensions;
};

// A row of pg_depend.
struct Dependency {
  Object object;
  Object needed;
  char type = 0;
};

struct Details {
  Details(source::Snapshot& snapshot, bool privileges);

  std::vector<Dependency> dependencies;
  std::vector<Object> global_objects;  // those in no schema, but for extensions
  std::set<Object> checks;
  std::set<Object> late_constraints;                  // those that pg_dump's way, after the rows, suits better
  std::map<Object, std::string> connections;          // publications, subscriptions, event triggers and servers
  std::vector<std::pair<Object, std::string>> roles;  // that policies name, and with privileges owners and grants
};

// As messages name them.
Names describe(source::Snapshot& snapshot, std::span<const Object> objects);
// Those of which this database has one of the same kind and name.
std::set<Object> found_here(source::Snapshot& snapshot, std::span<const Object> objects);

}  // namespace lu::clone

// A comparison under way: the tables of both sides, and the steps that have been found so far.
#pragma once

#include "migrate/definitions.hpp"
#include "migrate/migrate.hpp"

namespace lu::migrate {

// The safe steps run in this order, and then the others do.
enum class Phase : std::uint8_t {
  label,
  drop_foreign_key,
  detach,
  drop_part,
  prerequisite,  // what the later changes of existing tables need from pg_dump
  retype,
  drop_table,
  drop_generated_column,
  drop_column,
  rename_part,
  add_column,
  add_generated_column,
  alter_column,
  new_object,
  add_part,
  attach,
  add_foreign_key,
  last
};

// What the stored rows say about a change. They cannot be asked while a type or a function that it uses is missing.
enum class Proof : std::uint8_t { holds, fails, unknown };

struct Step : Change {
  void require(Proof proof) {
    awaits_proof = awaits_proof || (is_safe && proof == Proof::unknown);
    is_safe = is_safe && proof == Proof::holds;
  }

  Phase phase = Phase::last;
  // A step is not safe if it needs what an unsafe one provides. Both lists hold the marks below.
  Names provides{};
  Names needs{};
  std::vector<Object> uses{};  // the source's objects that have to be here first
  bool awaits_proof = false;
  Oid extended_table = InvalidOid;  // that gains a column
};

inline std::string object_mark(const Object& object) { return cat("object ", object.catalog, " ", object.oid); }
inline std::string table_mark(const Table& table) { return object_mark({RelationRelationId, table.oid}); }
inline std::string index_mark(const std::string& index) { return cat("index ", index); }
inline std::string column_mark(const std::string& table, const std::string& name) {
  return cat("column ", table, ".", name);
}
inline std::string null_mark(const std::string& table, const std::string& name) {
  return cat("null ", table, ".", name);
}
// What a table has to match if it is to become a partition.
inline std::string shape_mark(const std::string& table) { return cat("shape ", table); }

// One of the source's tables.
struct Pair {
  // What it inherits changes with its parents.
  [[nodiscard]] bool follows_parents() const { return local == nullptr || local->parents == source->parents; }
  [[nodiscard]] std::string alter(std::string_view action) const {
    return cat("ALTER TABLE ", source->name, " ", action, ";");
  }

  const Table* source = nullptr;
  const Table* local = nullptr;  // null if it has to be created
  bool is_compared = false;
  mutable std::optional<bool> has_rows{};
};

// The caller's search paths, which the body of a function may count on.
struct SearchPaths {
  std::string of_statements = namespace_search_path;
  std::string of_indexes = pg::compat::index_search_path();
};

struct Diff {
  Step& add(Phase phase, Change change) { return steps.emplace_back(Step{std::move(change), phase}); }
  [[nodiscard]] const Pair* find(const std::string& table) const {
    const auto found = pairs.find(table);
    return found == pairs.end() ? nullptr : &found->second;
  }

  const source::Source& server;
  Definitions source;
  Definitions local;
  SearchPaths paths;
  std::set<std::string> raw_schemas{};  // that are compared
  std::map<std::string, Pair> pairs{};
  std::vector<const Pair*> compared{};  // parents first
  std::vector<const Table*> dropped{};  // children first
  std::deque<Step> steps{};
};

// In tables.cpp.

void pair_tables(Diff& diff, const Request& request);
// Whether a new table of the source's needs a name that is in use here.
bool has_taken_name(const Diff& diff, const Table& table);
// Tables that are only here, and those whose parents differ.
void compare_tables(Diff& diff);

// In columns.cpp.

void compare_columns(Diff& diff, const Pair& pair);
// The step then also needs the generated columns' inputs, and all that the table's ancestors do to these columns.
void need_columns(Step& step, const Table& table, const std::set<std::string>& columns);

// In column_types.cpp.

bool is_widening(Oid from, int from_typmod, Oid to, int to_typmod);
// `here` becomes what the step leaves.
void change_type(Diff& diff, const Pair& pair, ColumnDefinition& here, const ColumnDefinition& wanted);

// In parts.cpp.

void compare_parts(Diff& diff);

// In labels.cpp.

void compare_labels(Diff& diff);
// No transaction can use a label that it has added, so such steps are not safe yet. Returns their objects.
Names hold_back_uses_of_new_labels(Diff& diff);

// In new_objects.cpp.

// New tables and enum types, and all that they and the other steps use.
void add_new_objects(Diff& diff);

}  // namespace lu::migrate

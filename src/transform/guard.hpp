// Decides which columns of a table with a mask may be copied as they are.
//
// A guard lists what passes, so a column of which it has not heard stops the call, however that column came about. A
// generated column needs no entry, since it is computed here from values that have passed or are masked.
#pragma once

#include "pg/base.hpp"

namespace lu::transform {

struct ColumnMap;

// No column is in both sets.
struct Guard {
  std::set<std::string> known;    // were there at the first mask, and pass unless they hold a tsvector
  std::set<std::string> allowed;  // by lu.allow_column

  bool operator==(const Guard&) const = default;
};

bool is_guarded(Oid table);

// Those of the tables that have a guard of their own, as committed by now. It counts only while they have a mask.
std::map<Oid, Guard> own_guards(std::span<const Oid> tables);
// Its own, or else that of the nearest table that it inherits from. Without any, it knows all its columns.
Guard guard_of(Oid table);
void save_guard(Oid table, const Guard& guard);
void delete_guard(Oid table);
// False until ALTER EXTENSION UPDATE has made the table, before which the event triggers run too.
bool can_store_guards();

// Those that are not generated.
std::set<std::string> copyable_columns(Oid table);
// Also in a domain, an array or a composite. Its words are those of other columns, which no mask reaches there.
bool holds_tsvector(const Column& column);

// The columns that the map would copy as they are, although its target's guard does not pass them.
Columns find_stopped_columns(const ColumnMap& map);
// For whoever is about to write rows with these maps. It refuses (55000) if any has such a column, and names them all.
void check_guards(std::span<const ColumnMap* const> maps);

}  // namespace lu::transform

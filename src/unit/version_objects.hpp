// The large objects of a version, which keeps their contents as they were.
//
// They are rows of the table of versions whose target is pg_largeobject. An owned one lists the OID, size and digest of
// each object that an entity names. The others hold the pieces, under their object's digest, so contents that entities
// share are stored once.
#pragma once

#include "rows/large_objects.hpp"
#include "unit/versions.hpp"

namespace lu::unit {

// The condition on the table of versions for the rows that hold an entity's rows.
inline constexpr std::string_view holds_rows = "target <> 'pg_largeobject'::regclass";

// `ids` is by entity. The version has the entities' rows already.
void store_version_objects(const TaskTables& tables, const std::string& version, std::span<const std::string> ids,
                           const rows::EntityObjects& objects);

// Adds the OIDs that stored cells have in some of their table's columns. `names` are the columns of the cells.
void add_named_objects(const Columns& columns, const Names& names, const Cells& cells, std::set<Oid>& named);

// The objects that the version has for these entities.
std::shared_ptr<rows::ObjectSource> version_objects(const TaskTables& tables, const std::string& version,
                                                    std::span<const std::string> ids);

// Removes from all of a unit's versions the objects that their rows no longer name.
void drop_unnamed_version_objects(const TaskTables& tables);

}  // namespace lu::unit

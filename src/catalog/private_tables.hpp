// Tables in schema lu that hold one role's own state: instances, versions, jobs.
//
// They are ordinary tables of that role, so that no other role can read them and the role's pg_dump can. Their owner
// may alter them, so nothing that is read from them is trusted.
#pragma once

#include "pg/base.hpp"

namespace lu::catalog {

// One that is named after the unit and `kind`. `definition` is what follows the name.
Oid create_private_table(const Unit& unit, const char* kind, const std::string& definition);
// Makes a new table of the extension's owner one that only `role` can use.
void give_privately(Oid table, Oid role);

// These make the table go when the extension, or the other table, does.
void tie_to_extension(Oid table);
void tie_to_table(Oid table, Oid other);

// A dump holds a dropped table as its old OID, which another table may have after the restore.
bool is_in_our_schema(Oid table);

}  // namespace lu::catalog

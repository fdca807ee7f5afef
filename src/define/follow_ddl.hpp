// The one follower of DDL: keeps all that names a table, a column or a server in step with it, from event triggers.
//
// The DDL may be any role's, so a unit never fails it or holds it up: what cannot be done at once gives a warning, and
// a later sync or edit deals with it or says what to change. Masks and versions are followed whatever it takes, or the
// DDL fails, since a mask that had lost its column would let raw values in.
#pragma once

#include "pg/base.hpp"

namespace lu::define {

void follow_drops();
void follow_column_rename(const std::string& old_name, const std::string& new_name);
void follow_server_rename(const std::string& old_name, const std::string& new_name);

}  // namespace lu::define

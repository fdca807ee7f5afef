// Whether the extension's own tables are those that this library expects.
//
// Between the installation of the library and ALTER EXTENSION UPDATE they are not. A call then asks for the update, but
// other people's DDL must still succeed and be followed.
#pragma once

#include "pg/base.hpp"

namespace lu::catalog {

// InvalidOid if there is none.
Oid table_in_our_schema(const std::string& name);

// Also false without the extension.
bool has_current_schema();
void check_schema();

}  // namespace lu::catalog

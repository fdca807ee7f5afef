// A running call has chosen its tables' columns, types and masks, and keeps the tables open. The server then refuses
// ALTER TABLE and DROP TABLE to the call's triggers and functions. These refuse the other ways to change the tables.
#pragma once

#include "pg/base.hpp"

namespace lu::define {

// Refuses a table that a call or a query of this session has open.
void check_not_in_use(Oid table);

// For the event sql_drop. The server does not look whether a table is open when a drop cascades to a part of it.
void check_dropped_parts();

}  // namespace lu::define

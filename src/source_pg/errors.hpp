// What goes wrong on a source, as the user is told.
#pragma once

#include "source_pg/postgres_source.hpp"

struct pg_conn;
struct pg_result;

namespace lu::source_pg {

// Why a non-superuser may not connect: it would borrow the rights of the server's own operating system user.
Error password_missing(const Server& server);
Error password_unused(const Server& server);

Error cannot_connect(std::string_view server, std::string_view reason);
Error connection_lost(std::string_view server, std::string_view reason);

// The error that the source sent, with all its fields.
Error remote_error(const pg_result* result);

// Whether a change to the source's tables, since they were described, could be the reason.
bool means_changed_tables(const pg_result* result);

}  // namespace lu::source_pg

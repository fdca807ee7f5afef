// What goes wrong on a source, as the user is told.
#pragma once

#include "fetch/source.hpp"

struct pg_conn;
struct pg_result;

namespace lu::fetch {

inline constexpr std::string_view lock_not_available = "55P03";

// Why a non-superuser may not connect: it would borrow the rights of the server's own operating system user.
Error password_missing(const Source& source);
Error password_unused(const Source& source);

Unreachable cannot_connect(std::string_view server, std::string_view reason);
Unreachable connection_lost(std::string_view server, std::string_view reason);
Error other_result_types();

// The error that the source sent, with all its fields.
Error remote_error(const pg_result* result);

// Adds the CONTEXT lines that name the server and what was being read.
void add_context(Error& error, std::string_view server, std::string_view context);

bool means_wrapper_lost_connection(const Error& error);
bool means_unreachable(const Error& error);
// Whether a change to the source's tables, since they were described, could be the reason.
bool means_changed_tables(const pg_result* result);

}  // namespace lu::fetch

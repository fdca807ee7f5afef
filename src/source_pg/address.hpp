// libpq's connection strings and options.
#pragma once

#include "source/address.hpp"

namespace lu::source_pg {

// Null for a URI with another scheme than libpq's.
std::unique_ptr<source::Address> parse_address(const std::string& text);

// Whether postgres_fdw lets a server or a mapping pass this option to libpq.
bool is_libpq_option(std::string_view name);

// Whether a wrapper with this symbol leads to PostgreSQL.
bool is_postgres_wrapper(std::string_view wrapper);

// In connection.cpp. Closes the connection that is kept for the server and role, and opens one to see that it works.
void test_connection(const source::Server& server);

}  // namespace lu::source_pg

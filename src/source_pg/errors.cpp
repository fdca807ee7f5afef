// What goes wrong on a source, as the user is told.
#include "source_pg/pipeline.hpp"

#include <libpq-fe.h>

namespace lu::source_pg {
namespace {

std::string field(const PGresult* result, int code) {
  const char* const value = PQresultErrorField(result, code);
  return value == nullptr ? "" : value;
}

Error password_required(const Server& server) {
  return {sqlstate::password_required, cat("a password is required for server ", in_quotes(server.name))};
}

}  // namespace

Error password_missing(const Server& server) {
  return password_required(server)
      .with_detail("A role that is not a superuser must give a password in its user mapping.")
      .with_hint("Add one with ALTER USER MAPPING ... OPTIONS (ADD password '...').");
}

Error password_unused(const Server& server) {
  return password_required(server)
      .with_detail("A role that is not a superuser cannot connect if the source does not ask for a password.")
      .with_hint(
          "Change the source's authentication method, or have a superuser set password_required 'false' in the "
          "postgres_fdw user mapping.");
}

Error cannot_connect(std::string_view server, std::string_view reason) {
  Error error(sqlstate::unable_to_connect, cat("could not connect to server ", in_quotes(server)));
  error.is_unreachable = true;
  return std::move(error)
      .with_detail(trimmed(reason))
      .with_hint("Check that the source is running, and the options of the server and user mapping.");
}

Error connection_lost(std::string_view server, std::string_view reason) {
  return Error(sqlstate::connection_failure, cat("lost the connection to server ", in_quotes(server)))
      .with_detail(trimmed(reason))
      .with_hint("Try again when the source can be reached.");
}

Error remote_error(const PGresult* result) {
  Error error(field(result, PG_DIAG_SQLSTATE), field(result, PG_DIAG_MESSAGE_PRIMARY));
  error.detail = field(result, PG_DIAG_MESSAGE_DETAIL);
  error.hint = field(result, PG_DIAG_MESSAGE_HINT);
  error.context = field(result, PG_DIAG_CONTEXT);
  error.schema = field(result, PG_DIAG_SCHEMA_NAME);
  error.table = field(result, PG_DIAG_TABLE_NAME);
  error.column = field(result, PG_DIAG_COLUMN_NAME);
  error.constraint = field(result, PG_DIAG_CONSTRAINT_NAME);
  return error;
}

bool means_changed_tables(const PGresult* result) {
  static constexpr std::array states = {
      "3F000",  // invalid_schema_name
      "42702",  // ambiguous_column
      "42703",  // undefined_column
      "42704",  // undefined_object
      "42725",  // ambiguous_function
      "42804",  // datatype_mismatch
      "42809",  // wrong_object_type
      "42846",  // cannot_coerce
      "42883",  // undefined_function
      "42P01",  // undefined_table
  };
  const std::string state = field(result, PG_DIAG_SQLSTATE);
  // "cached plan must not change result type" has a general code, and its words may be translated.
  return std::ranges::find(states, state) != states.end() ||
         (state == sqlstate::not_supported && field(result, PG_DIAG_SOURCE_FUNCTION) == "RevalidateCachedQuery");
}

}  // namespace lu::source_pg

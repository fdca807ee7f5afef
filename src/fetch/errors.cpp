#include "fetch/errors.hpp"

#include <libpq-fe.h>

namespace lu::fetch {
namespace {

std::string trimmed(std::string_view text) { return std::string(text.substr(0, text.find_last_not_of("\n\t ") + 1)); }

std::string field(const PGresult* result, int code) {
  const char* const value = PQresultErrorField(result, code);
  return value == nullptr ? "" : value;
}

Error password_required(const Source& source) {
  return {sqlstate::password_required, cat("a password is required for server ", in_quotes(source.name))};
}

void add_line(std::string& text, std::string_view line) {
  text += text.empty() || line.empty() ? "" : "\n";
  text += line;
}

}  // namespace

Error password_missing(const Source& source) {
  return password_required(source)
      .with_detail("A role that is not a superuser must give a password in its user mapping.")
      .with_hint("Add one with ALTER USER MAPPING ... OPTIONS (ADD password '...').");
}

Error password_unused(const Source& source) {
  return password_required(source)
      .with_detail("A role that is not a superuser cannot connect if the source does not ask for a password.")
      .with_hint(
          "Change the source's authentication method, or have a superuser set password_required 'false' in the "
          "postgres_fdw user mapping.");
}

Unreachable cannot_connect(std::string_view server, std::string_view reason) {
  return Unreachable(
      Error(sqlstate::unable_to_connect, cat("could not connect to server ", in_quotes(server)))
          .with_detail(trimmed(reason))
          .with_hint("Check that the source is running, and the options of the server and user mapping."));
}

Unreachable connection_lost(std::string_view server, std::string_view reason) {
  return Unreachable(Error(sqlstate::connection_failure, cat("lost the connection to server ", in_quotes(server)))
                         .with_detail(trimmed(reason))
                         .with_hint("Try again when the source can be reached."));
}

Error other_result_types() {
  return Error(sqlstate::datatype_mismatch, "the source's columns changed their types while they were read")
      .with_hint("Try again when the change is complete.");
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

void add_context(Error& error, std::string_view server, std::string_view context) {
  if (!server.empty()) {
    add_line(error.context, cat("reading from server ", in_quotes(server)));
  }
  add_line(error.context, context);
}

// mysql_fdw has one code for every failed query, so only the client library's words tell.
bool means_wrapper_lost_connection(const Error& error) {
  return error.sqlstate == "HV00L" && (error.message.find("Lost connection to") != std::string::npos ||
                                       error.message.find("has gone away") != std::string::npos);
}

bool means_unreachable(const Error& error) {
  // 57P is a shutdown, a terminated session or a dropped database.
  return error.sqlstate.starts_with("08") || error.sqlstate.starts_with("57P") || error.sqlstate == "HV00N" ||
         means_wrapper_lost_connection(error);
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

}  // namespace lu::fetch

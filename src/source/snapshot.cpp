#include "source/snapshot.hpp"

namespace lu::source {
namespace {

void add_line(std::string& text, std::string_view line) {
  text += text.empty() || line.empty() ? "" : "\n";
  text += line;
}

}  // namespace

Statement question(std::string sql, size_t columns, std::string context, Names parameters) {
  return {std::move(sql), std::move(parameters), std::vector<Oid>(columns, TEXTOID), std::move(context)};
}

Error changed_meanwhile(std::string_view state, std::string message) {
  return Error(state, std::move(message))
      .with_hint("Try again when the change is complete.")
      .with_retry(Retry::stale_source);
}

Error other_result_types() {
  return changed_meanwhile(sqlstate::datatype_mismatch,
                           "the source's columns changed their types while they were read");
}

std::string context_lines(std::string_view server, std::string_view context) {
  std::string lines = server.empty() ? "" : cat("reading from server ", in_quotes(server));
  add_line(lines, context);
  return lines;
}

void add_context(Error& error, std::string_view server, std::string_view context) {
  add_line(error.context, context_lines(server, context));
}

bool means_unreachable(const Error& error) {
  // 57P is a shutdown, a terminated session or a dropped database.
  return error.is_unreachable || error.sqlstate.starts_with("08") || error.sqlstate.starts_with("57P") ||
         error.sqlstate == "HV00N";
}

}  // namespace lu::source

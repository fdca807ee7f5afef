// What a backend and its workers say to each other. Both run the same build, so values are in the machine's own form.
#include "pool/messages.hpp"

namespace lu::pool {
namespace {

// One list of members serves both directions.
void visit_assignment(auto& assignment, auto& visit) {
  auto& [name, oid, role, driver, options, password_required] = assignment.server;
  auto& [locked_tables, reads_unlocked_tables, absent_columns, inheritance_parents, search_path, allow_row_security,
         lifts_timeouts] = assignment.access;
  auto& [chunk_rows, read_ahead_bytes, form] = assignment.bulk;
  auto& [sql, parameters, result_types, context, reusable, is_bulk, is_last, is_timed] = assignment.statement;
  visit(assignment.source_number, assignment.shared, assignment.settings);
  visit(name, oid, role, driver, options, password_required);
  visit(locked_tables, reads_unlocked_tables, absent_columns, inheritance_parents);
  visit(search_path, allow_row_security, lifts_timeouts);
  visit(sql, parameters, result_types, context, reusable, is_bulk, is_last, is_timed);
  visit(chunk_rows, read_ahead_bytes, form.label, form.width, form.columns);
}

// All that a TupleForm needs.
void visit_column(auto& column, auto& visit) {
  visit(column.name, column.position, column.type, column.typmod, column.base_type);
}

void visit_error(auto& error, auto& visit) {
  visit(error.sqlstate, error.message, error.detail, error.hint, error.context);
  visit(error.schema, error.table, error.column, error.constraint, error.retry, error.is_unreachable);
}

}  // namespace

void MessageWriter::put(const std::string& text) {
  put(text.size());
  bytes += text;
}

void MessageWriter::put(const std::optional<std::string>& text) { (*this)(text.has_value(), text.value_or("")); }

void MessageWriter::put(const std::pair<std::string, std::string>& pair) { (*this)(pair.first, pair.second); }

void MessageWriter::put(const Column& column) { visit_column(column, *this); }

void MessageWriter::put(const Assignment& assignment) { visit_assignment(assignment, *this); }

void MessageWriter::put(const Error& error) { visit_error(error, *this); }

const char* MessageReader::take(size_t size) {
  if (size > rest_.size()) {
    throw Error(sqlstate::internal, "a message between a backend and its fetch worker ends early");
  }
  const char* const start = rest_.data();
  rest_.remove_prefix(size);
  return start;
}

void MessageReader::get(std::string& text) {
  const auto size = next<size_t>();
  text.assign(take(size), size);
}

void MessageReader::get(std::optional<std::string>& text) {
  const bool is_set = next<bool>();
  auto value = next<std::string>();
  text = is_set ? std::optional(std::move(value)) : std::nullopt;
}

void MessageReader::get(std::pair<std::string, std::string>& pair) { (*this)(pair.first, pair.second); }

void MessageReader::get(Column& column) { visit_column(column, *this); }

void MessageReader::get(Assignment& assignment) { visit_assignment(assignment, *this); }

void MessageReader::get(Error& error) { visit_error(error, *this); }

}  // namespace lu::pool

// What a backend and its fetch workers say to each other. Both run the same build, so values are in the machine's own
// form.
#pragma once

#include <cstring>

#include "pg/session.hpp"
#include "pool/readers.hpp"
#include "source/remarks.hpp"

namespace lu::pool {

enum class Request : char {
  assignment,  // then an Assignment
  release,     // then how many milliseconds to stay: end the source transactions
};

enum class Reply : char {
  accepted,
  rows,    // then rows, to the end of the message
  tuples,  // the same, with a heap tuple as the one field of each row
  done,    // then the number of rows, and a vector of source::Remark
  failed,  // then a source::Handover and an Error
};

// A read, with all that another process needs to run it.
struct Assignment {
  size_t source_number = 0;  // assignments with one number share a transaction, until the worker is released
  source::Server server;
  source::Access access;
  std::string shared;     // from Snapshot::share()
  pg::Settings settings;  // the backend's
  source::Statement statement;
  Bulk bulk;
};

// The members that travel, in one list for both directions. The bindings stop the build when a struct gains a member.

void visit_members(Assignment& assignment, auto& visit) {
  auto& [name, oid, role, driver, options, password_required] = assignment.server;
  auto& [locked_tables, reads_unlocked_tables, absent_columns, inheritance_parents, composites, search_path,
         qualifies_names, allow_row_security, lifts_timeouts, snapshot] = assignment.access;
  auto& [chunk_rows, read_ahead_bytes, form] = assignment.bulk;
  auto& [sql, parameters, result_types, context, reusable, is_bulk, is_last, is_timed, result_typmods, table,
         reads_children] = assignment.statement;
  visit(assignment.source_number, assignment.shared, assignment.settings);
  visit(name, oid, role, driver, options, password_required);
  visit(locked_tables, reads_unlocked_tables, absent_columns, inheritance_parents, composites);
  visit(search_path, qualifies_names, allow_row_security, lifts_timeouts, snapshot);
  visit(sql, parameters, result_types, context, reusable, is_bulk, is_last, is_timed);
  visit(result_typmods, table, reads_children);
  visit(chunk_rows, read_ahead_bytes, form.label, form.width, form.columns, form.key);
}

// Without what only the column of another server, or a stand-in, has.
void visit_members(Column& column, auto& visit) {
  visit(column.name, column.position, column.type, column.typmod, column.base_type, column.collation);
  visit(column.generated, column.not_null, column.always_identity);
}

void visit_members(Error& error, auto& visit) {
  visit(error.sqlstate, error.message, error.detail, error.hint, error.context);
  visit(error.schema, error.table, error.column, error.constraint, error.retry, error.is_unreachable);
}

void visit_members(source::Remark& remark, auto& visit) { visit(remark.message, remark.subject, remark.count); }

void visit_members(std::pair<std::string, std::string>& pair, auto& visit) { visit(pair.first, pair.second); }

// Takes values apart into runs of bytes, which `copy(address, size)` adds to a message or fills from one. A length goes
// first, so the step that resizes a value that is being read changes nothing in one that is being written.
template <typename Copy>
class Transfer {
 public:
  explicit Transfer(Copy copy) : copy_(copy) {}

  void operator()(auto&... values) { (transfer(values), ...); }

 private:
  template <typename T>
  void transfer(T& value) {
    if constexpr (std::is_arithmetic_v<T> || std::is_enum_v<T>) {
      copy_(&value, sizeof value);
    } else {
      visit_members(value, *this);
    }
  }
  void transfer(std::string& text) {
    transfer_size(text);
    copy_(text.data(), text.size());
  }
  template <typename T>
  void transfer(std::vector<T>& values) {
    transfer_size(values);
    for (T& value : values) {
      transfer(value);
    }
  }
  template <typename T>
  void transfer(std::optional<T>& value) {
    bool is_set = value.has_value();
    transfer(is_set);
    if (is_set) {
      transfer(value ? *value : value.emplace());
    }
  }
  void transfer_size(auto& container) {
    size_t size = container.size();
    transfer(size);
    container.resize(size);
  }

  Copy copy_;
};

std::string message_of(auto... values) {
  std::string bytes;
  Transfer([&](void* data, size_t size) { bytes.append(static_cast<const char*>(data), size); })(values...);
  return bytes;
}

// Takes the first value off `message`. `value` is the empty one to fill.
template <typename T>
T take(std::string_view& message, T value = {}) {
  Transfer([&](void* data, size_t size) {
    if (size > message.size()) {
      throw Error(sqlstate::internal, "a message between a backend and its worker ends early");
    }
    std::memcpy(data, message.data(), size);
    message.remove_prefix(size);
  })(value);
  return value;
}

// Rows as bytes, on their way from a worker to its backend.

inline void pack_row(std::string& bytes, rows::Fields row) {
  const auto put = [&](auto number) { bytes.append(reinterpret_cast<const char*>(&number), sizeof number); };
  put(static_cast<std::uint16_t>(row.size()));
  for (const rows::Field& field : row) {
    put(field.length);
    if (field.length >= 0) {
      bytes.append(field.data, field.length).push_back('\0');
    }
  }
}

// Takes the first row off `bytes`. Its fields point into them.
inline void unpack_row(std::string_view& bytes, std::vector<rows::Field>& row) {
  const auto skip = [&](size_t size) {
    const char* const start = bytes.data();
    bytes = bytes.substr(size);
    return start;
  };
  std::uint16_t width = 0;
  std::memcpy(&width, skip(sizeof width), sizeof width);
  row.resize(width);
  for (rows::Field& field : row) {
    std::memcpy(&field.length, skip(sizeof field.length), sizeof field.length);
    field.data = field.length < 0 ? nullptr : skip(static_cast<size_t>(field.length) + 1);
  }
}

}  // namespace lu::pool

// What a backend and its fetch workers say to each other.
#pragma once

#include <cstring>
#include "pg/session.hpp"
#include "pool/readers.hpp"

namespace lu::pool {

// In messages.cpp.

enum class Request : char {
  assignment,  // then a Assignment
  release,     // then how many milliseconds to stay: end the source transactions
};

enum class Reply : char {
  accepted,
  rows,         // then rows, to the end of the message
  tuples,       // the same, with a heap tuple as the one field of each row
  done,         // then the number of rows
  hand_back,    // no row was sent, and the backend has to do it itself
  try_another,  // no row was sent, and a new worker may do better
  failed,       // then an Error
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

template <typename T>
concept Plain = std::is_arithmetic_v<T> || std::is_enum_v<T>;

class MessageWriter {
 public:
  template <typename... Values>
  MessageWriter& operator()(const Values&... values) {
    (put(values), ...);
    return *this;
  }

  std::string bytes;

 private:
  template <Plain T>
  void put(T value) {
    bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
  }
  template <typename T>
  void put(const std::vector<T>& values) {
    put(values.size());
    for (const T& value : values) {
      put(value);
    }
  }
  void put(const std::string& text);
  void put(const std::optional<std::string>& text);
  void put(const std::pair<std::string, std::string>& pair);
  void put(const Column& column);
  void put(const Assignment& assignment);
  void put(const Error& error);
};

class MessageReader {
 public:
  explicit MessageReader(std::string_view bytes) : rest_(bytes) {}

  template <typename... Values>
  void operator()(Values&... values) {
    (get(values), ...);
  }
  template <typename T>
  T next() {
    T value{};
    get(value);
    return value;
  }
  [[nodiscard]] std::string_view rest() const { return rest_; }

 private:
  const char* take(size_t size);

  template <Plain T>
  void get(T& value) {
    std::memcpy(&value, take(sizeof value), sizeof value);
  }
  template <typename T>
  void get(std::vector<T>& values) {
    values.resize(next<size_t>());
    for (T& value : values) {
      get(value);
    }
  }
  void get(std::string& text);
  void get(std::optional<std::string>& text);
  void get(std::pair<std::string, std::string>& pair);
  void get(Column& column);
  void get(Assignment& assignment);
  void get(Error& error);

  std::string_view rest_;
};

// Rows as bytes, on their way from a worker to its backend.

inline constexpr size_t packed_batch_bytes = size_t{64} << 10U;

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
  const auto take = [&](size_t size) {
    const char* const start = bytes.data();
    bytes = bytes.substr(size);
    return start;
  };
  std::uint16_t width = 0;
  std::memcpy(&width, take(sizeof width), sizeof width);
  row.resize(width);
  for (rows::Field& field : row) {
    std::memcpy(&field.length, take(sizeof field.length), sizeof field.length);
    field.data = field.length < 0 ? nullptr : take(static_cast<size_t>(field.length) + 1);
  }
}

}  // namespace lu::pool

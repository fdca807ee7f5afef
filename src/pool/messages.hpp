// What a backend and its workers say to each other. Both run the same build, so values are in the machine's own form.
#pragma once

#include <cstring>

#include "pg/session.hpp"
#include "pool/readers.hpp"
#include "source/source.hpp"

namespace lu::pool {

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

}  // namespace lu::pool

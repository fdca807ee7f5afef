// A row of a query on the catalogs, whose values are the elements of one array of text.
#pragma once

#include "pg/base.hpp"

namespace lu::catalog {

// Gives the values of one row, one after another. NULL reads as empty, zero or false.
class Fact {
 public:
  explicit Fact(const Names& values) : rest_(values) {}

  const std::string& text() {
    Assert(!rest_.empty());
    return std::exchange(rest_, rest_.subspan(1)).front();
  }
  bool flag() { return text() == "true"; }
  int64 number() { return std::strtoll(text().c_str(), nullptr, 10); }
  int integer() { return static_cast<int>(number()); }
  Oid oid() { return static_cast<Oid>(number()); }
  // The elements of an array, whatever its dimensions.
  Names list() { return pg::Value::parse(TEXTARRAYOID, text()).texts(); }
  [[nodiscard]] bool has_more() const { return !rest_.empty(); }

 private:
  std::span<const std::string> rest_;
};

}  // namespace lu::catalog

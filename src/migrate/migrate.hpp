// How a source's tables differ from those here, and the statements that would make them alike.
#pragma once

#include "catalog/table_pattern.hpp"

namespace lu::migrate {

struct Request {
  std::string source;
  Names schemas{"*"};  // as the user typed them; * stands for all of the source's
  std::vector<catalog::TablePattern> excluded;
  std::string casts;  // as for a clone
};

struct Change {
  std::string object;
  std::string change;
  std::string statement;
  bool is_safe = false;  // it only adds or widens, and the stored rows allow it
};

// In an order in which the statements can run, with the safe ones first. It writes nothing.
std::vector<Change> schema_diff(const Request& request);

// Runs the safe ones, and returns them all.
std::vector<Change> migrate(const Request& request);

}  // namespace lu::migrate

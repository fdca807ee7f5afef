// What a source's names and values say about the keys and masks that this database should have. Nothing is changed.
#pragma once

#include "pg/base.hpp"

namespace lu::suggest {

// In keys.cpp.

struct KeySuggestion {
  Oid table;
  std::string column;
  Oid parent;
  std::string filter;
  double confidence;
  std::string statement;
};

std::vector<KeySuggestion> suggest_keys(const std::string& source);

// In masks.cpp.

struct MaskSuggestion {
  Oid table;
  std::string column;
  std::string method;  // empty if the statement adds no mask
  std::string reason;
  std::string statement;
};

// With a unit, for its tables only.
std::vector<MaskSuggestion> suggest_masks(const std::string& source, const Unit* unit);

// In leaks.cpp.

struct Leak {
  Oid table;
  std::string column;
  int64 rows;
  std::string copied_from;
};

std::vector<Leak> find_leaks(const std::string& source);

}  // namespace lu::suggest

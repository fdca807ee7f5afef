// What MySQL's databases, tables and columns are called here.
#pragma once

#include "core/base.hpp"

namespace lu::plan {

// As PostgreSQL folds a name: only the letters of ASCII change.
std::string in_lower_case(std::string_view text);

// In lower case, and cut so that it has at most 63 bytes with the suffix.
std::string folded_name(std::string_view raw, std::string_view suffix = "");

// Takes the folded name, or else the first that is free with _2, _3 and so on.
std::string take_name(std::set<std::string>& taken, std::string_view raw);

// For all the names of one namespace: a server's databases, a database's tables and views, or a table's columns. Their
// order makes no difference. Of those that clash, one that needs no change keeps its name.
Names local_names(const Names& raw, bool are_columns);

}  // namespace lu::plan

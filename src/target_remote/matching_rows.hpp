// Finds an environment's own rows of a table that lu.match_by has named, by the values of its match columns.
//
// A NULL matches a NULL. Rows that have their NULLs in the same columns are looked for together, so that each
// statement is a plain join.
#pragma once

#include "target_remote/database.hpp"

namespace lu::target_remote {

struct MatchQuestion {
  size_t table;
  rows::Row row;
  Columns wanted;  // of the row that is found
  std::optional<Names> answer = std::nullopt;
};

// In one round trip. The questions are about different rows, so two with the same values are an error, and so are two
// rows there.
void find_matching_rows(Database& database, std::span<MatchQuestion> questions);

}  // namespace lu::target_remote

// Matches the names in a CSV file's header with a foreign table's columns, and says why a line is no such header.
//
// A line that is no header may be a row, with values that are masked here. So these errors quote nothing of it.
#pragma once

#include "pg/base.hpp"

namespace lu::source_fdw {

class HeaderMatcher {
 public:
  HeaderMatcher(Relation table, const List* column_numbers);

  // For each field its column's number, or InvalidAttrNumber.
  [[nodiscard]] std::vector<AttrNumber> match(const Names& fields) const;
  [[nodiscard]] bool names_every_column(const Names& fields) const;
  [[nodiscard]] bool is_header(const Names& fields) const {
    return fields.size() == columns_.size() && names_every_column(fields);
  }

  // The likely cause, for a first line that is not the header. `fields` is what `delimiter` has split it into.
  [[nodiscard]] std::optional<Error> other_separator(std::string_view line, const Names& fields, char delimiter) const;
  [[nodiscard]] Error other_columns(const Names& fields) const;

 private:
  struct Candidate {
    AttrNumber number;
    std::string name;
  };

  [[nodiscard]] size_t count_named(const Names& fields) const;

  Relation table_;
  std::vector<Candidate> columns_;
  std::multimap<std::string, size_t> by_folded_name_;  // positions in `columns_`
};

// For a file that is not laid out as its table says. `fault` continues "the file of foreign table ...". The message
// and the hint must hold no value, since transform::without_values keeps them.
Error layout_error(Relation table, std::string_view fault);

}  // namespace lu::source_fdw

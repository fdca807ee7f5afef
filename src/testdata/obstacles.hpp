#pragma once

#include "testdata/cargo.hpp"

namespace lu::testdata {

// Defines `obstacle`, with a row ("lu entity", reason) for each thing that forbids the write. An entity of -1 means
// that the database is not the one that was checked. It needs `old_N`, `new_N` and `present_N`, and
// `held_N` if the cargo has reserved entities.
void define_obstacles(Cargo& cargo, const unit::Model& model, const Layout& layout);

// Whether the values of these columns of the row with this alias are those of a row in `new_N`.
std::string is_among_new_rows(const Cargo& cargo, size_t table, const Names& columns, std::string_view alias,
                              const Names& alias_columns);

// The columns as one text, which any types can be compared by.
std::string row_text(std::string_view alias, const Names& columns);

}  // namespace lu::testdata

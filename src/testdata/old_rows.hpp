#pragma once

#include "testdata/cargo.hpp"

namespace lu::testdata {

// Defines `old_N` for each table N that can have owned rows: those that the environment has of the wanted entities,
// found by following the owning links there. Each has its place as "lu table" and "lu tid", and its key and link
// columns.
void define_old_rows(Cargo& cargo, const unit::Model& model, const Layout& layout);

// Defines `held_N` in the same way, for the entities in `reserved`.
void define_held_rows(Cargo& cargo, const unit::Model& model, const Layout& layout);

// Whether the table is at or below a link whose value several parent rows can have, such as a customer's address.
bool has_common_rows(const unit::Model& model, size_t table);
// Whether two entities can own one row of the table: in that way, or through two links.
bool has_shared_rows(const unit::Model& model, size_t table);

bool has_old_rows(const unit::Model& model, size_t table);

// Whether the row with this alias is in `old_N`.
std::string is_old_row(const unit::Model& model, size_t table, std::string_view alias);

}  // namespace lu::testdata

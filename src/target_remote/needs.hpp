// Decides which rows of an environment need which others, beyond what its foreign keys say.
#pragma once

#include "unit/model.hpp"

namespace lu::target_remote {

// `tables` are those of Database::tables, and `links` the unit's, between their columns. A reference that stands for a
// link has a key without comparisons.

// Adds the links that protect rows as a foreign key would, where the environment has none. One without a
// population is a declared key.
void add_declared_references(const unit::Model& model, std::span<const unit::Link> links,
                             std::span<const TableDef> tables, write::References& references);

// A child row is a reason to keep the parent row.
struct Need {
  write::Reference reference;
  bool is_ownership;  // the "child" owns the "parent"
};

// The references, and then each link that adds rows, from the rows that it starts at.
std::vector<Need> needs_of(std::span<const unit::Link> links, std::span<const TableDef> tables,
                           const write::References& references);

// A link for each need, at the same position. One that starts outside the unit leads nowhere.
std::vector<unit::Link> links_of(std::span<const Need> needs, std::span<const TableDef> tables);

}  // namespace lu::target_remote

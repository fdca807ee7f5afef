// What a unit's rules for single tables mean for its links.
#pragma once

#include "plan/definition.hpp"

namespace lu::plan {

// Whether the population owns rows by other columns than those of the chosen key.
bool is_overruled(const Population& population, const Names& owning_key);

// The canonical links that discovery must not make, since their table is owned by another key. A choice covers the
// inheritance children that have none of their own, and lapses when nothing is left of its key.
std::set<Link> overruled_links(const Unit& unit, const Schema& schema);

// The canonical referenced links that rows of these tables need, directly or through other rows.
std::set<Link> links_needed_by(const std::vector<Oid>& tables, const std::vector<Key>& keys);

// By population: the names of the others that own rows of the same table by a link, in running order.
std::vector<Names> other_owners(const Unit& unit);

}  // namespace lu::plan

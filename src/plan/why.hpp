// Why a table is in a unit, or is not.
#pragma once

#include "plan/definition.hpp"

namespace lu::plan {

// The shortest chain of populations from the root to `table`, as indexes into unit.populations. One that runs is
// preferred, and then one that owns the rows. Empty if no population fills the table.
std::vector<size_t> chain_to(const Unit& unit, Oid table);

struct Omission {
  enum class Kind : std::uint8_t {
    behind,            // the link's parent is left out itself
    below_referenced,  // the link's parent has no owned rows
    clears_on_delete,
    excluded,
    child_of_root,
    dropped,  // discovery has made the link before
    none,     // discovery would follow the link, if the source lets it
  };

  Kind kind = Kind::none;
  Link link;
};

// For a table that no population fills: the shortest path of foreign keys back to the unit, and then each key that
// joins the last table of that path to the unit. Empty if there is no such path.
std::vector<Omission> omissions_of(const Unit& unit, const Schema& schema, const std::set<Link>& made_before,
                                   Oid table);

}  // namespace lu::plan

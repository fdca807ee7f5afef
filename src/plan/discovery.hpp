// The populations that the local foreign keys call for.
#pragma once

#include "plan/links.hpp"
#include "plan/rules.hpp"

namespace lu::plan {

struct Discovered {
  Population population;
  KeyOrigin origin = KeyOrigin::declared;
};

// Says whether a link that discovery wants can be followed. What lies behind one that cannot is left out with it.
using Usable = std::function<bool(const Link&)>;

// The populations to add to `unit`, with names and orders. `made_before` has the canonical links that discovery has
// made for it earlier: none is made twice, so one that the user dropped or relinked stays away. It stops soon after the
// unit would pass max_populations.
std::vector<Discovered> discover(const Unit& unit, const Schema& schema, const std::set<Link>& made_before,
                                 const Usable& usable, const Attempt& attempt);

}  // namespace lu::plan

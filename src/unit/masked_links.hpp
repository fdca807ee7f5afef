// A unit cannot find rows by a masked column: its values here are not the source's. The exception is a masked key,
// which can be turned back: it may be an id, and be linked to a column that is masked alike.
#pragma once

#include "pg/base.hpp"

namespace lu::unit {

// `use` is such as `the id of unit "customer"`.
using VisitUse = std::function<void(Oid table, const std::string& column, const std::string& use)>;
void for_each_compared_column(const Unit& unit, const std::function<bool(Oid)>& is_wanted, const VisitUse& visit);

// The error for an id, a link or a filter that uses one: in `table`, or without it in any.
std::optional<Error> find_masked_link(const Unit& unit, Oid table = InvalidOid);
void check_no_masked_link(const Unit& unit, Oid table = InvalidOid);

// The error for a link whose ends are not masked alike. A script may define such a unit, since its masks come later.
std::optional<Error> find_unlike_link(const Unit& unit);
// Both kinds, for a unit that is to run.
void check_masks_suit(const Unit& unit);

}  // namespace lu::unit

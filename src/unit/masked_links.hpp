// A unit cannot find rows by a masked column: its values here are not the source's.
#pragma once

#include "pg/base.hpp"

namespace lu::unit {

// `use` is such as `the id of unit "customer"`.
using VisitUse = std::function<void(Oid table, const std::string& column, const std::string& use)>;
void for_each_compared_column(const Unit& unit, const std::function<bool(Oid)>& is_wanted, const VisitUse& visit);

// The error for an id, a link or a filter that uses one: in `table`, or without it in any.
std::optional<Error> find_masked_link(const Unit& unit, Oid table = InvalidOid);
void check_no_masked_link(const Unit& unit, Oid table = InvalidOid);

}  // namespace lu::unit

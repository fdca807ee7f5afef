#include "catalog/recast.hpp"

#include "catalog/names.hpp"

namespace lu::catalog {
namespace {

bool is_loose(Oid collation) { return !pg::call(get_collation_isdeterministic, collation); }

// Only strings are relabelled to a type that has another equality: text to char(n), or citext to either.
bool changes_equality(Oid from, Oid to) {
  return from != to && (to == BPCHAROID || (to == TEXTOID && from != VARCHAROID)) &&
         pg::call(IsBinaryCoercible, from, to);
}

}  // namespace

std::optional<Column> recast(const Column& column, Oid type, Oid collation) {
  const bool has_other_type = changes_equality(column.base_type, type);
  const bool has_other_collation = collation != InvalidOid && column.collation != InvalidOid &&
                                   collation != column.collation && (is_loose(collation) || is_loose(column.collation));
  const bool is_unpadded = column.base_type == BPCHAROID && type == TEXTOID;
  if (!has_other_type && !has_other_collation && !is_unpadded) {
    return std::nullopt;
  }
  Column stand_in = column;
  stand_in.is_recast = true;
  stand_in.is_unpadded = is_unpadded;
  if (has_other_type) {
    stand_in.base_type = type;
    name_type(stand_in);
  }
  // All deterministic collations hold the same strings equal, and every server has this one.
  stand_in.collation = !has_other_collation ? column.collation : is_loose(collation) ? collation : C_COLLATION_OID;
  return stand_in;
}

}  // namespace lu::catalog

// What a link says about the rows at its ends, beyond leading from one to the other.
#pragma once

#include "unit/model.hpp"

namespace lu::unit {

// Whether an owning link names only a reviewer or a last editor: it leads from the root table, and another link owns
// the same table more firmly, being NOT NULL or cascading where this one is not. A row that has both kinds of owner is
// the firmer one's to change and to remove.
bool is_secondary(const Model& model, const Link& link);

// The end of a link whose rows point at those of the other end, as if by a foreign key.
enum class Pointing : std::uint8_t { neither, table, parent };

// Neither, if a real foreign key joins the ends, or if no end is a key.
Pointing declared_pointing(const Model& model, const Link& link);

// Whether no two rows of the table have the same values in these columns.
bool covers_key(const TableDef& table, const Columns& columns);

}  // namespace lu::unit

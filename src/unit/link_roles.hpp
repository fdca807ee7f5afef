// What a link says about the rows at its ends, beyond leading from one to the other.
#pragma once

#include "unit/model.hpp"

namespace lu::unit {

// Whether an owning link names only a reviewer or a last editor: it leads from the root table, and another link owns
// the same table more firmly, being NOT NULL or cascading where this one is not. A row that has both kinds of owner is
// the firmer one's to change and to remove.
bool is_secondary(const Model& model, const Link& link);

// Neither, if a foreign key or a declared key joins the ends, since that does the pointing, or if no end is a key.
Pointing declared_pointing(const Model& model, const Link& link);

// Whether the link leads to each row from one parent row at most.
bool has_one_parent(const Model& model, const Link& link);

// Whether no two rows of the table have the same values in these columns.
bool covers_key(const TableDef& table, const Columns& columns);

}  // namespace lu::unit

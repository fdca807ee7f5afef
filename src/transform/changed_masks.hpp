// The columns whose mask has been replaced or removed since a load last filled their table.
//
// Their stored values are not what the source's would become now, so rows without a key cannot be matched by them.
#pragma once

#include "pg/base.hpp"

namespace lu::transform {

void note_changed_mask(Oid table, const std::string& column);
Names changed_masks_of(Oid table);
void forget_changed_masks(const std::vector<Oid>& tables);
// An empty `new_name` is for a column that has been dropped.
void rename_changed_mask(Oid table, const std::string& old_name, const std::string& new_name);

}  // namespace lu::transform

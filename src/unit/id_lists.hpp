// Lists of instance ids as text, for jobs and tasks. The caller acts as the unit's owner.
#pragma once

#include "rows/key_set.hpp"
#include "unit/model.hpp"

namespace lu::unit {

// Accepts one SELECT that gives ids on the root's source. `caller` must own the unit, with whose rights it runs.
std::string checked_id_query(const Model& model, Oid caller, std::string_view sql);

// In the order of the ids.
Names items_of_ids(const rows::KeySet& ids);

// These list an id once, in memory that does not grow with their number.
void list_query_ids(const Model& model, const std::string& checked_query, const std::function<void(std::string)>& add);
void list_stored_ids(const Model& model, const std::function<void(std::string)>& add);

// `numbers` gets each item's number in the set.
rows::KeySet ids_of_items(const Model& model, const Names& items, std::vector<uint32>& numbers);

}  // namespace lu::unit

// The ids that a user's query gives on the root's source, for jobs and tasks. The caller acts as the unit's owner.
#pragma once

#include "unit/model.hpp"

namespace lu::sync {

// Accepts one SELECT that gives ids. `caller` must own the unit, with whose rights it runs.
std::string checked_id_query(const unit::Model& model, Oid caller, std::string_view sql);

// Lists each id once, in memory that does not grow with their number.
void list_query_ids(const unit::Model& model, const std::string& checked_query,
                    const std::function<void(std::string)>& add);

}  // namespace lu::sync

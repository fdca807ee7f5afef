// Decides which local rows some instances own without a reviewer's link, once the fetched rows count too.
//
// The local links alone cannot tell: the source may just have made an instance a row's reviewer, or its owner.
#pragma once

#include "unit/model.hpp"
#include "write/local_target.hpp"

namespace lu::sync {

// By table and the number of their place. `is_firm` is by link. It walks the instances whole.
std::set<std::pair<size_t, uint64>> find_firm_rows(const unit::Model& model, write::LocalTarget& store,
                                                   const rows::KeySet& ids, const std::vector<bool>& is_firm);

}  // namespace lu::sync

#pragma once

#include "unit/store.hpp"

namespace lu::sync {

// Removes stored instances and their owned rows, without reading a source. The caller has opened the model for writing
// and acts as the unit's owner.
std::vector<write::Counts> delete_instances(unit::Model& model, const rows::KeySet& ids);

}  // namespace lu::sync

#pragma once

#include "unit/workspace.hpp"

namespace lu::sync {

// Removes stored instances and their owned rows, without reading a source. The caller has opened the model for writing
// and acts as the unit's owner.
std::vector<unit::TableResult> delete_instances(unit::Model& model, const rows::KeySet& ids);

}  // namespace lu::sync

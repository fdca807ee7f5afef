// Which entities a task is about.
#pragma once

#include "testdata/placements.hpp"
#include "testdata/request.hpp"
#include "unit/model.hpp"
#include "unit/versions.hpp"

namespace lu::testdata {

// `placements` and `version` are null for a task that has none.
Names choose_ids(unit::Model& model, const Request& request, const Placements* placements,
                 const unit::Version* version);

// Equal ids may differ as text, as 1.0 and 1.00 do. Those that the environment knows take the spelling that it has.
Names spelled_as_placed(const unit::Model& model, Names ids, const Placements& placements);

// Those of `ids` that the source's root table has.
Names ids_on_source(unit::Model& model, const Names& ids);

}  // namespace lu::testdata

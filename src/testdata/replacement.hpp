// The transaction that replaces entities in an environment.
#pragma once

#include "testdata/cargo.hpp"

namespace lu::testdata {

// All rows change in one statement, at whose end foreign keys are checked, so cycles need no order. It returns rows
// (entity, reason) and writes nothing if there are obstacles. Otherwise it returns (NULL, id) for each root row that it
// added only because an entity references it. `reserved` has the ids of entities whose rows must stay as they are.
std::vector<Command> replacement(const unit::Model& model, const Layout& layout, const Entities& entities,
                                 std::span<const Parcel> parcels, const Names& reserved);

}  // namespace lu::testdata

#pragma once

#include "testdata/request.hpp"
#include "unit/model.hpp"

namespace lu::testdata {

inline constexpr const char* not_stored = "it is not stored";
std::string not_on_source(const unit::Model& model);

// Brings the store's copies to where the task needs them, and rejects the entities that cannot have one. Returns the
// ids of the generated ones.
std::set<std::string> repopulate(unit::Model& model, const plan::TaskShape& task, std::span<Result* const> entities);

}  // namespace lu::testdata

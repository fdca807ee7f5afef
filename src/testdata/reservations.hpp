#pragma once

#include "testdata/request.hpp"
#include "unit/model.hpp"

namespace lu::testdata {

// Extends the caller's reservations of `request.ids` by `request.expires_in`, or releases them if that is NULL.
std::vector<Result> change_reservations(const unit::Model& model, const Request& request);

}  // namespace lu::testdata

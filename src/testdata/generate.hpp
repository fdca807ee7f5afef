#pragma once

#include "testdata/request.hpp"
#include "unit/model.hpp"

namespace lu::testdata {

// Makes and stores `request.count` entities without a source, and returns their ids.
Names generate(unit::Model& model, const Request& request);

}  // namespace lu::testdata

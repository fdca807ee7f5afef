// Compares whole tables with what a load would make of them, and neither writes nor locks a row.
#pragma once

#include "load/load.hpp"
#include "write/comparison.hpp"

namespace lu::load {

// Of a request that only compares, it takes the selection and the workers. It reports by schema and name.
std::vector<write::Comparison> compare(Request request);

}  // namespace lu::load

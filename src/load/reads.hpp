// What a load reads from its source.
#pragma once

#include "load/plan.hpp"

namespace lu::load {

// Completes a plan whose methods are chosen, in a fixed number of round trips. Refuses what the source cannot supply.
void plan_reads(Plan& plan);

}  // namespace lu::load

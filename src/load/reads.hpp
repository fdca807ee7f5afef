// What a load reads from its source.
#pragma once

#include "load/plan.hpp"

namespace lu::load {

// Completes a plan whose methods are chosen, in a fixed number of round trips. Refuses what the source cannot supply.
void plan_reads(Plan& plan);

// The source does not say which column holds a character that this database cannot take, so this looks for it.
// It throws a better error than `error` if it finds one.
void name_untranslatable_column(const Plan& plan, const Error& error);

}  // namespace lu::load

// How many rows a load expects of each table, and in which slices it reads them.
#pragma once

#include "load/plan.hpp"
#include "load/survey.hpp"

namespace lu::load {

// The source's relations whose rows go to one table. There are none for another wrapper.
struct Extent {
  size_t table = 0;
  std::vector<Member> members;
};

// In at most two round trips. It also finds a source table that the role may not read.
void size_and_slice(Plan& plan, const std::vector<Extent>& extents);

}  // namespace lu::load

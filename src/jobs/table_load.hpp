// The job that loads whole tables. Its items are their names, and a chunk is one commit.
#pragma once

#include "jobs/kind.hpp"
#include "load/plan.hpp"

namespace lu::jobs {

inline constexpr std::string_view load_kind = "load";

int64 start_load(const load::Request& request, int writers);
std::unique_ptr<Kind> make_load(const Job& job, const JobSpec& spec);

}  // namespace lu::jobs

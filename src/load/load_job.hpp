// The job that loads whole tables. Its items are their names, and a chunk is one commit.
#pragma once

#include "jobs/kind.hpp"
#include "load/plan.hpp"

namespace lu::load {

inline constexpr std::string_view load_kind = "load";

int64 start_load(const Request& request, int writers);
std::unique_ptr<jobs::Kind> make_load(const jobs::Job& job, const jobs::JobSpec& spec);

}  // namespace lu::load

// A task as a background job. Each chunk is a task of its own, and a rejected entity is a failed item.
#pragma once

#include "jobs/kind.hpp"
#include "testdata/request.hpp"

namespace lu::testdata {

inline constexpr std::string_view task_kind = "task";

// For the current role. `request.ids` are those that prepare_task() returned.
int64 start_task_job(const std::string& unit, const Request& request, int workers, int chunk_size);

std::unique_ptr<jobs::Kind> make_task_job(const jobs::Job& job, const jobs::JobSpec& spec);

}  // namespace lu::testdata

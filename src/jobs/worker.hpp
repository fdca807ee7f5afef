// A process that works on one job.
#pragma once

#include "pg/base.hpp"

namespace lu::jobs {

// SIGUSR2 makes a worker that does not lead leave after its chunk.
void work_on_job();

}  // namespace lu::jobs

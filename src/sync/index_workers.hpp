// Shares out the index work of a large sync between the caller and parallel workers.
//
// An insert into a unique index may wait for another transaction, so the caller makes all of those, in the given order.
// Workers take the other tasks, which never wait, and the caller joins them when it is through.
#pragma once

#include "write/index_task.hpp"

namespace lu::sync {

void run_index_tasks(std::span<const write::IndexTask> tasks);

// In such a worker.
void serve_index_tasks(shm_toc* contents);

}  // namespace lu::sync

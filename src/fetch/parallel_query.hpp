// A query in one of the server's parallel workers. Unlike a worker of the pool, that shares this transaction's locks
// and sees what it has written. But it serves one query only, and nothing can be written while it runs.
#pragma once

#include "fetch/local_query.hpp"

struct dsm_segment;
struct shm_toc;

namespace lu::fetch {

// As the current role, with the current settings. False, with no row passed on, if no slot is free or the query needs
// what only this process has, such as a temporary table.
bool run_in_parallel_worker(const LocalQuery& query, RowSink& sink);

// The worker's side.
void serve_parallel_query(dsm_segment* segment, shm_toc* contents);

}  // namespace lu::fetch

// The extension's configuration parameters.
#pragma once

#include "pg/server.hpp"

namespace lu::pg::settings {

inline int max_parallel_sync_same_order = 1;
inline int source_lock_timeout_ms = 30'000;
inline int worker_idle_timeout_ms = 10'000;
inline int progress_interval_ms = 2'000;
inline char* pg_dump = nullptr;  // empty for the one beside the server

enum ShowProgress : int { in_psql, always, never };
inline int show_progress = in_psql;

void define();

}  // namespace lu::pg::settings

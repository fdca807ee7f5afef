// What fetch workers and job workers both need of the server.
#pragma once

#include "pg/server.hpp"

namespace lu::pg {

// The background worker slots that no process holds.
int free_slots();

// What a process that waits for work has to do meanwhile, or it would hold up configuration reloads and other backends.
void do_idle_duties();

}  // namespace lu::pg

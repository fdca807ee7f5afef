// The programs that a wrapper has started from this process. A rollback waits until they have ended.
#pragma once

namespace lu::pg {

// Those that run now are somebody else's.
void note_old_programs();

// The others, with what they have started. It may be called from a signal handler.
void signal_new_programs(int signal);

}  // namespace lu::pg

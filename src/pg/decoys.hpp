// Ends the socket that a library waits for, without knowing which it is. Every socket gives its descriptor to a broken
// decoy for a moment. The library's call then fails, and leaves a trace on the decoy that it used.
#pragma once

namespace lu::pg {

// Both may be called from a signal handler, and in turn. The client's socket and the standard streams are left alone.
void place_decoys();
// Shuts each socket whose decoy was read or closed, which tells its server. The others return as they were.
void remove_decoys();

}  // namespace lu::pg

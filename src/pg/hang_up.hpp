// Lets a worker be terminated while a wrapper blocks in its client library, which never looks for interrupts.
#pragma once

namespace lu::pg {

// Only for a process in which every socket that is opened from now on leads to a source.
void hang_up_when_terminated();
bool hangs_up_when_terminated();

}  // namespace lu::pg

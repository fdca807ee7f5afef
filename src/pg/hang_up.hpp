// A library that blocks never looks for interrupts. Where a cancel or the end of the process has had to wait for a
// moment, these make its call fail: through its socket, by a signal, or by ending its program.
#pragma once

#include <functional>

namespace lu::pg {

// The cancel is raised in place of whatever `body` makes of the failed call. `body` must not call a wrapper.
void with_hang_up(const std::function<void()>& body);

// The same for wrappers, in a subtransaction, whose rollback may block too. A server error leaves as a CaughtError.
void subtransaction_with_hang_up(const std::function<void()>& body);

// For every subtransaction: a wrapper that has been read from rolls back on its source.
void roll_back_with_hang_up(bool is_for_cancel, const std::function<void()>& roll_back);

// Wherever this process then is, its exit included. It must have set its signal handlers.
void hang_up_when_terminated();

}  // namespace lu::pg

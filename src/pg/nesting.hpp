// Whether the extension has been entered again from inside itself.
#pragma once

namespace lu::pg {

// True in what a running call's trigger, function or statement has called.
bool is_nested_call();

}  // namespace lu::pg

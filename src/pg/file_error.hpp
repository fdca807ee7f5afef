// The server's own error for a failed operation on a file.
#pragma once

#include "pg/boundary.hpp"

namespace lu::pg {

// Takes the SQLSTATE and the cause from errno: `could not DOING "path": cause`.
[[noreturn]] void raise_file_error(const char* doing, const char* path, const char* hint);

}  // namespace lu::pg

// The life of a background worker: it serves one backend, until that has gone or has had no use for it for a while.
#pragma once

#include "pg/base.hpp"

namespace lu::pool {

// In the registration's bgw_extra. Its bgw_main_arg is the handle of the Channel.
struct WorkerLogin {
  Oid database = 0;
  Oid user = 0;
};

void serve_backend();

}  // namespace lu::pool

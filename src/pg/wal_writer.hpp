// Help from the server's WAL writer.
#pragma once

#include "pg/server.hpp"

namespace lu::pg {

// It sleeps through a long transaction, which then writes and syncs most of its log itself. Cheap to call often.
inline void wake_wal_writer() noexcept {
  constexpr XLogRecPtr bytes_per_wakeup = XLogRecPtr{512} << 10U;
  static XLogRecPtr announced = InvalidXLogRecPtr;
  if (XactLastRecEnd >= announced + bytes_per_wakeup) {
    announced = XactLastRecEnd;
    XLogSetAsyncXactLSN(announced);
  }
}

}  // namespace lu::pg

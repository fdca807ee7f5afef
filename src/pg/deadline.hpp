// A time limit on part of a statement. Deadlines nest: the earliest one holds, and one that has fired cancels nothing
// after its scope.
#pragma once

#include "pg/boundary.hpp"

namespace lu::pg {

// Cancels the running statement when the time is up, as statement_timeout does. Zero sets no deadline.
class Deadline : NonCopyable {
 public:
  explicit Deadline(int64 microseconds);
  ~Deadline();

  [[nodiscard]] bool has_passed() const;

 private:
  TimestampTz outer_ = 0;
  bool is_set_ = false;
};

}  // namespace lu::pg

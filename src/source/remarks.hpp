// What a source has to tell the user about the rows that it has returned. Workers send theirs to the caller, so a call
// gives one notice of each kind.
#pragma once

#include "pg/base.hpp"

namespace lu::source {

struct Remark {
  std::string message;
  std::string subject;  // a table or a column
  int64 count = 0;      // of values, if they are counted
};

// Adds to an earlier one with the same message and subject.
void add_remark(const Remark& remark);
std::vector<Remark> take_remarks();
void report_remarks();

}  // namespace lu::source

// The bytes of a CSV file that COPY is to see: all but a byte order mark and the empty lines at the end.
#pragma once

#include "pg/base.hpp"

namespace lu::source_fdw {

inline constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";

// It lives in a memory context, and has no destructor.
class CsvBytes {
 public:
  CsvBytes() { pg::call(initStringInfo, &buffer_); }

  // Reads the first block. Returns whether it began with UTF-8's byte order mark.
  bool start(FILE* file, bool keeps_empty_lines);
  // What has been read, and not yet been taken.
  [[nodiscard]] std::string_view waiting() const {
    return {buffer_.data + buffer_.cursor, static_cast<size_t>(buffer_.len - buffer_.cursor)};
  }
  // Returns how much it has put into `out`, which is nothing only at the end.
  size_t take(std::span<char> out);

 private:
  void read_block();

  FILE* file_ = nullptr;
  StringInfoData buffer_{};
  int certain_end_ = 0;  // only line ends follow, which are held back until the file is seen to go on
  bool keeps_empty_lines_ = false;
  bool is_at_end_ = false;
};

}  // namespace lu::source_fdw

// Compresses a text that comes in pieces into one gzip member. Some readers stop after a file's first.
#pragma once

#include "pg/base.hpp"

namespace lu::target_files {

inline constexpr int default_gzip_level = 6;
inline constexpr int max_gzip_level = 9;

class Gzip {
 public:
  explicit Gzip(int level) : level_(level) {}

  // Returns the next bytes of the file. Each piece is compressed by itself, so it should be large.
  std::string compress(std::string_view piece, bool is_last);

 private:
  int level_;
  bool has_begun_ = false;
  uint32 checksum_ = 0;
  uint32 length_ = 0;  // it may wrap around
};

}  // namespace lu::target_files

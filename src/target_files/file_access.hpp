// The few operations on the server's files that an unload needs. None keeps a descriptor when it returns, so any number
// of tables can be in progress, in any subtransaction.
#pragma once

#include "pg/base.hpp"

namespace lu::target_files {

// For a call that has just set errno: `could not DOING "path": ...`, with the server's SQLSTATE for it.
[[noreturn]] void fail_on_file(const char* doing, const std::string& path);

// It must not exist. Others may read it, as they may what COPY writes.
void create_file(const std::string& path);
void append_to_file(const std::string& path, std::string_view bytes);
void read_file(const std::string& path, const std::function<void(std::string_view piece)>& receive);
void remove_file(const std::string& path);
// The path of a directory ends in `/.`.
void sync_to_disk(const std::string& path);

struct Seal {
  int64 bytes = 0;
  std::string sha256;  // in hex
};

// Makes the file durable, and says what it holds.
Seal seal_file(const std::string& path);

}  // namespace lu::target_files

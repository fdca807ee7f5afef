// Runs pg_dump and pg_restore, the only programs that the extension starts.
#pragma once

#include "pg/base.hpp"

namespace lu::clone {

// One of the server's temporary files, so only its system user can read it, and an abort, an exit or the restart after
// a crash removes it.
class TemporaryFile : NonCopyable {
 public:
  explicit TemporaryFile(std::string contents = {});
  ~TemporaryFile();

  [[nodiscard]] std::string path() const { return FilePathName(file_); }
  [[nodiscard]] std::string read() const;

 private:
  File file_;
};

struct Command {
  std::string program;
  Names arguments;
  Names environment = {};  // as NAME=value; of the server's own, the child gets only what a program needs to start
};

// Returns nothing if the program succeeds, and otherwise what it has complained of.
[[nodiscard]] std::optional<std::string> run_program(const Command& command, const TemporaryFile& output);

}  // namespace lu::clone

#include "pg/programs.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <csignal>
#include <string_view>

namespace lu::pg {
namespace {

// No memory is allocated here, which a signal handler must not.
class Children {
 public:
  Children() = default;

  explicit Children(pid_t parent) {
    std::array<char, 64> path{};
    char* next = path.data();
    for (const std::string_view folder : {"/proc/", "/task/"}) {
      next = std::to_chars(std::ranges::copy(folder, next).out, path.end(), parent).ptr;
    }
    std::ranges::copy("/children", next);
    const int file = open(path.data(), O_RDONLY | O_CLOEXEC);
    std::array<char, max_children * 8> text{};  // each number has up to 7 digits, and a space behind it
    const char* const end = text.data() + std::max<ssize_t>(read(file, text.data(), text.size()), 0);
    close(file);
    for (const char* number = text.data(); count_ < max_children && std::find(number, end, ' ') != end;) {
      number = std::from_chars(number, end, ids_[count_++]).ptr + 1;
    }
  }

  [[nodiscard]] const pid_t* begin() const { return ids_.data(); }
  [[nodiscard]] const pid_t* end() const { return ids_.data() + count_; }

 private:
  static constexpr size_t max_children = 128;
  std::array<pid_t, max_children> ids_{};
  size_t count_ = 0;
};

Children old_programs;

// The children are listed first, because they get another parent when theirs ends.
void signal_with_descendants(pid_t program, int signal) {
  const Children children(program);
  kill(program, signal);
  for (const pid_t child : children) {
    signal_with_descendants(child, signal);
  }
}

}  // namespace

void note_old_programs() { old_programs = Children(getpid()); }

void signal_new_programs(int signal) {
  for (const pid_t program : Children(getpid())) {
    if (std::ranges::count(old_programs, program) == 0) {
      signal_with_descendants(program, signal);
    }
  }
}

}  // namespace lu::pg

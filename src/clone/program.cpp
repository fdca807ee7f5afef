// Starts a child, waits for it on the latch, and never leaves it behind.
//
// posix_spawn sets up descriptors and signals in the child alone. The child stays in the backend's process group, so
// an immediate shutdown, which runs no code of ours, ends it too.
#include "clone/program.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "pg/progress.hpp"

namespace lu::clone {
namespace {

constexpr size_t file_piece_bytes = size_t{1} << 20U;
constexpr size_t max_complaint_bytes = 8192;

pid_t running_child = 0;

// SIGTERM lets pg_dump cancel its query on the source, which could hang if the network does.
void end_child() noexcept {
  const pid_t child = std::exchange(running_child, 0);
  if (child == 0) {
    return;
  }
  kill(child, SIGTERM);
  constexpr int patience_ms = 200;
  for (int waited_ms = 0; waitpid(child, nullptr, WNOHANG) == 0; ++waited_ms) {
    if (waited_ms == patience_ms) {
      kill(child, SIGKILL);
    }
    pg_usleep(1000);
  }
}

// FATAL runs no destructor.
void end_child_on_exit() {
  static bool is_registered = false;
  if (!is_registered) {
    pg::call(
        before_shmem_exit, +[](int, Datum) { end_child(); }, Datum{0});
    is_registered = true;
  }
}

Error system_failure(std::string_view doing, int number) {
  return {"58000", cat("could not ", doing, ": ", strerror(number))};
}

std::vector<char*> null_terminated(Names& strings) {
  std::vector<char*> pointers;
  std::ranges::transform(strings, std::back_inserter(pointers), [](std::string& text) { return text.data(); });
  pointers.push_back(nullptr);
  return pointers;
}

class Child : NonCopyable {
 public:
  Child() {
    if (pipe(pipe_.data()) != 0) {
      throw system_failure("create a pipe", errno);
    }
    fcntl(pipe_[0], F_SETFL, O_NONBLOCK);
  }
  ~Child() {
    end_child();
    std::ranges::for_each(pipe_, close_end);
  }

  void start(const Command& command, const std::string& output);
  int wait();  // for its status

  std::string complaint;

 private:
  static void close_end(int& end) {
    if (end >= 0) {
      close(std::exchange(end, -1));
    }
  }
  void read_complaint();

  std::array<int, 2> pipe_{};  // from its standard error
};

void Child::start(const Command& command, const std::string& output) {
  Names arguments = command.arguments;
  arguments.insert(arguments.begin(), command.program);
  Names environment = command.environment;
  for (const char* const name : {"PATH", "LD_LIBRARY_PATH"}) {
    if (const char* const value = getenv(name)) {
      environment.push_back(cat(name, "=", value));
    }
  }
  const std::vector<char*> argv = null_terminated(arguments);
  const std::vector<char*> envp = null_terminated(environment);
  end_child_on_exit();

  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_adddup2(&files, pipe_[1], STDERR_FILENO);
  posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_addopen(&files, STDOUT_FILENO, output.c_str(), O_WRONLY, 0);
#if defined(__GLIBC__) && __GLIBC_MINOR__ >= 34
  posix_spawn_file_actions_addclosefrom_np(&files, STDERR_FILENO + 1);
#endif
  sigset_t signals;
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigemptyset(&signals);
  posix_spawnattr_setsigmask(&attributes, &signals);
  sigfillset(&signals);
  posix_spawnattr_setsigdefault(&attributes, &signals);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
  Assert(running_child == 0);
  pid_t child = 0;
  const int failure = posix_spawn(&child, argv.front(), &files, &attributes, argv.data(), envp.data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&files);
  if (failure != 0) {
    Error error = system_failure(cat("start ", in_quotes(command.program)), failure);
    error.sqlstate = failure == ENOENT ? "58P01" : error.sqlstate;
    throw std::move(error).with_hint(
        "Install PostgreSQL's client programs on the server, or have a superuser set lu.pg_dump to the full path of "
        "a pg_dump that has its pg_restore beside it.");
  }
  running_child = child;
  close_end(pipe_[1]);
}

void Child::read_complaint() {
  std::array<char, max_complaint_bytes> buffer{};
  const ssize_t count = pipe_[0] < 0 ? -1 : read(pipe_[0], buffer.data(), buffer.size());
  if (count == 0) {
    close_end(pipe_[0]);
  } else if (count > 0 && complaint.size() < max_complaint_bytes) {
    complaint.append(buffer.data(), count);
  }
}

// No signal tells a backend that a child has ended, but the end of the pipe comes just before.
int Child::wait() {
  constexpr long recheck_ms = 100;
  for (int status = 0;;) {
    const pid_t ended = waitpid(running_child, &status, WNOHANG);
    if (ended < 0) {
      running_child = 0;
      throw system_failure("wait for a child process", errno);
    }
    running_child = ended == 0 ? running_child : 0;
    read_complaint();
    pg::check_for_interrupts();  // a cancel reaches the whole process group, and is the real cause
    if (ended != 0) {
      return status;
    }
    const bool is_open = pipe_[0] >= 0;
    pg::call(WaitLatchOrSocket, MyLatch,
             WL_LATCH_SET | WL_EXIT_ON_PM_DEATH | WL_TIMEOUT | (is_open ? WL_SOCKET_READABLE : 0), pipe_[0],
             pg::progress::before_sleep(is_open ? recheck_ms : 1), PG_WAIT_EXTENSION);
    ResetLatch(MyLatch);
  }
}

}  // namespace

TemporaryFile::TemporaryFile(std::string contents) : file_(pg::call(OpenTemporaryFile, false)) {
  for (size_t start = 0; start < contents.size(); start += file_piece_bytes) {
    const int size = static_cast<int>(std::min(contents.size() - start, file_piece_bytes));
    if (pg::call([&]() noexcept { return FileWrite(file_, &contents[start], size, start, PG_WAIT_EXTENSION); }) !=
        size) {
      throw system_failure("write a temporary file", errno);
    }
  }
}

TemporaryFile::~TemporaryFile() {
  pg::release([&]() noexcept { FileClose(file_); });
}

std::string TemporaryFile::read() const {
  std::string contents(std::max<off_t>(pg::call(FileSize, file_), 0), '\0');
  for (size_t start = 0; start < contents.size(); start += file_piece_bytes) {
    const int size = static_cast<int>(std::min(contents.size() - start, file_piece_bytes));
    if (pg::call([&]() noexcept { return FileRead(file_, &contents[start], size, start, PG_WAIT_EXTENSION); }) !=
        size) {
      throw system_failure("read a temporary file", errno);
    }
  }
  return contents;
}

std::optional<std::string> run_program(const Command& command, const TemporaryFile& output) {
  Child child;
  child.start(command, output.path());
  const int status = child.wait();
  if (status == 0) {
    return std::nullopt;
  }
  std::string& text = child.complaint;
  text.resize(pg_encoding_verifymbstr(GetDatabaseEncoding(), text.data(), static_cast<int>(text.size())));
  return trimmed(text).empty() ? cat(command.program, ": ", pg::call(wait_result_to_str, status)) : trimmed(text);
}

}  // namespace lu::clone

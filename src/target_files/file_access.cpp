#include "target_files/file_access.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "pg/file_error.hpp"

namespace lu::target_files {
namespace {

constexpr size_t bytes_per_read = size_t{256} << 10U;
constexpr size_t sha256_bytes = 32;

// After an exception, the abort closes it.
class OpenFile : NonCopyable {
 public:
  OpenFile(const std::string& path, int flags)
      : path_(path), descriptor_(pg::call(OpenTransientFile, path.c_str(), flags | O_NOFOLLOW | PG_BINARY)) {
    if (descriptor_ < 0) {
      fail_on_file((flags & O_CREAT) != 0 ? "create file" : "open file", path);
    }
  }

  [[nodiscard]] int descriptor() const { return descriptor_; }

  // A network file system may report a failed write only here.
  void close() const {
    if (pg::call(CloseTransientFile, descriptor_) != 0) {
      fail_on_file("close file", path_);
    }
  }

 private:
  const std::string& path_;
  int descriptor_;
};

void check_hashing(int result) {
  if (result < 0) {
    throw Error(sqlstate::internal, "could not compute a SHA-256 checksum");
  }
}

}  // namespace

void fail_on_file(const char* doing, const std::string& path) {
  pg::raise_file_error(doing, path.c_str(),
                       "The files are written on the database server's machine, by its operating system user.");
}

void create_file(const std::string& path) {
  const OpenFile file(path, O_WRONLY | O_CREAT | O_EXCL);
  // A file system without modes refuses, and has no need of it.
  std::ignore = fchmod(file.descriptor(), S_IRUSR | S_IWUSR | S_IRGRP | S_IROTH);
  file.close();
}

void append_to_file(const std::string& path, std::string_view bytes) {
  const OpenFile file(path, O_WRONLY | O_APPEND);
  while (!bytes.empty()) {
    pg::check_for_interrupts();
    const ssize_t written = write(file.descriptor(), bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) {
      fail_on_file("write to file", path);
    }
    bytes.remove_prefix(std::max<ssize_t>(written, 0));
  }
  file.close();
}

void read_file(const std::string& path, const std::function<void(std::string_view piece)>& receive) {
  const OpenFile file(path, O_RDONLY);
  const auto buffer = std::make_unique_for_overwrite<char[]>(bytes_per_read);
  while (const ssize_t size = read(file.descriptor(), buffer.get(), bytes_per_read)) {
    if (size > 0) {
      receive({buffer.get(), static_cast<size_t>(size)});
    } else if (errno != EINTR) {
      fail_on_file("read file", path);
    }
    pg::check_for_interrupts();
  }
  file.close();
}

void remove_file(const std::string& path) {
  if (unlink(path.c_str()) != 0) {
    fail_on_file("remove file", path);
  }
}

// The server's fsync_fname() would answer a failure with a PANIC. Some file systems cannot sync a directory.
void sync_to_disk(const std::string& path) {
  const OpenFile file(path, path.ends_with("/.") ? O_RDONLY : O_WRONLY);
  if (pg_fsync(file.descriptor()) != 0 && errno != EINVAL && errno != EBADF) {
    fail_on_file("fsync file", path);
  }
  file.close();
}

Seal seal_file(const std::string& path) {
  Seal seal;
  pg_cryptohash_ctx* const hash = pg::call(pg_cryptohash_create, PG_SHA256);
  check_hashing(pg::call(pg_cryptohash_init, hash));
  read_file(path, [&](std::string_view piece) {
    seal.bytes += std::ssize(piece);
    check_hashing(pg::call(pg_cryptohash_update, hash, reinterpret_cast<const uint8*>(piece.data()), piece.size()));
  });
  std::array<uint8, sha256_bytes> digest{};
  check_hashing(pg::call(pg_cryptohash_final, hash, digest.data(), digest.size()));
  pg::call(pg_cryptohash_free, hash);
  seal.sha256.resize(2 * digest.size());
  hex_encode(reinterpret_cast<const char*>(digest.data()), digest.size(), seal.sha256.data());
  sync_to_disk(path);
  return seal;
}

}  // namespace lu::target_files

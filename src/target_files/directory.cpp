#include "target_files/directory.hpp"

#include <dirent.h>
#include <sys/stat.h>
#include <unistd.h>

#include "plan/mysql_names.hpp"
#include "target_files/file_access.hpp"

namespace lu::target_files {
namespace {

constexpr std::string_view claim_name = "manifest.unfinished";
constexpr size_t max_name_part = NAMEDATALEN - 1;
constexpr mode_t directory_mode = S_IRWXU | S_IRGRP | S_IXGRP | S_IROTH | S_IXOTH;

using Listing = std::unique_ptr<DIR, int (*)(DIR*)>;

std::string plain_name(std::string name) {
  name.resize(std::clamp<size_t>(name.size(), 1, max_name_part));
  std::ranges::replace_if(
      name, [](char c) { return !((c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9')); }, '_');
  return name;
}

}  // namespace

void check_may_write_files() {
  if (!pg::call(has_privs_of_role, GetUserId(), Oid{ROLE_PG_WRITE_SERVER_FILES})) {
    throw Error(sqlstate::insufficient_privilege, "permission denied to write files on the server")
        .with_detail("lu.unload needs the privileges of role pg_write_server_files.")
        .with_hint(cat("A superuser can run GRANT pg_write_server_files TO ",
                       pg::identifier(pg::role_name(GetUserId())), "."));
  }
}

// A session that is ended runs no destructor, but aborts its transaction.
Directory::Directory(const std::string& path)
    : path_(path), claim_(cat(path, "/", claim_name)), manifest_(cat(path, "/manifest.json")) {
  pg::call(RegisterXactCallback, at_transaction_end, static_cast<void*>(this));
}

void Directory::claim() {
  if (!path_.starts_with('/')) {
    throw Error("42602", cat("directory ", in_quotes(path_), " is not an absolute path"))
        .with_hint("Give a path on the database server's machine that begins with a slash.");
  }
  was_made_ = mkdir(path_.c_str(), directory_mode) == 0;
  if (was_made_) {
    std::ignore = chmod(path_.c_str(), directory_mode);  // the server's umask is for its own files
  } else if (errno != EEXIST) {
    fail_on_file("create directory", path_);
  }
  refuse_other_files();
  create_file(claim_);
  is_claimed_ = true;
  refuse_other_files();  // another unload may have come and gone since the first look
}

Directory::~Directory() {
  UnregisterXactCallback(at_transaction_end, this);
  abandon();
}

void Directory::at_transaction_end(XactEvent event, void* self) noexcept {
  if (event == XACT_EVENT_ABORT) {
    static_cast<Directory*>(self)->abandon();
  }
}

void Directory::refuse_other_files() const {
  const Listing listing(opendir(path_.c_str()), closedir);
  if (listing == nullptr) {
    fail_on_file("open directory", path_);
  }
  while (const dirent* const entry = readdir(listing.get())) {
    if (const std::string_view name = entry->d_name;
        name != "." && name != ".." && !(is_claimed_ && name == claim_name)) {
      throw Error(sqlstate::wrong_state, cat("directory ", in_quotes(path_), " is not empty"))
          .with_hint("Name a new directory, or empty this one.");
    }
  }
}

std::string Directory::stem_for(const std::string& schema, const std::string& name) {
  const std::string plain = cat(plain_name(schema), ".", plain_name(name));
  std::string stem = plain;
  for (int number = 2; !folded_stems_.insert(plan::in_lower_case(stem)).second; ++number) {
    stem = cat(plain, "-", number);
  }
  return *stems_.insert(stem).first;
}

bool Directory::is_ours(std::string_view file) const noexcept {
  const size_t end = file.find('.', file.find('.') + 1);
  return end != std::string_view::npos && stems_.contains(file.substr(0, end));
}

// What cannot be removed has to stay: the error that brought us here is the one to report.
void Directory::start_again() noexcept {
  if (const Listing listing(opendir(path_.c_str()), closedir); listing != nullptr) {
    while (const dirent* const entry = readdir(listing.get())) {
      if (is_ours(entry->d_name)) {
        unlinkat(dirfd(listing.get()), entry->d_name, 0);
      }
    }
  }
  stems_.clear();
  folded_stems_.clear();
}

void Directory::abandon() noexcept {
  if (std::exchange(has_manifest_, false)) {
    unlink(manifest_.c_str());
  }
  if (std::exchange(is_claimed_, false)) {
    start_again();
    unlink(claim_.c_str());
  }
  if (std::exchange(was_made_, false)) {
    rmdir(path_.c_str());
  }
}

// The files' names are durable before the manifest's is.
void Directory::publish(std::string_view manifest) {
  append_to_file(claim_, manifest);
  sync_to_disk(claim_);
  sync_to_disk(path_ + "/.");
  pg::check_for_interrupts();
  if (rename(claim_.c_str(), manifest_.c_str()) != 0) {
    fail_on_file("create file", manifest_);
  }
  has_manifest_ = true;
  sync_to_disk(path_ + "/.");
  was_made_ = is_claimed_ = has_manifest_ = false;
}

}  // namespace lu::target_files

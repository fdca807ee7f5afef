// The directory that an unload fills. It ends up with a whole set of files and their manifest, or as it was.
#pragma once

#include "pg/base.hpp"

namespace lu::target_files {

// Refuses a role that COPY would not let write a file.
void check_may_write_files();

// It must outlive the subtransaction that writes into it, whose abort waits for the parallel workers.
class Directory : NonCopyable {
 public:
  explicit Directory(const std::string& path);
  // Without publish(), it removes the files, and the directory if it has made that.
  ~Directory();

  // Makes it if it is missing, and keeps other unloads out. Refuses one that holds anything.
  void claim();
  [[nodiscard]] const std::string& path() const { return path_; }
  // How the names of one table's files begin: `schema.name`, in letters, digits and underscores. No other table's
  // begins like it, even where letter case does not count.
  std::string stem_for(const std::string& schema, const std::string& name);
  // For a new attempt.
  void start_again() noexcept;
  // Writes manifest.json, which appears whole or not at all.
  void publish(std::string_view manifest);

 private:
  static void at_transaction_end(XactEvent event, void* self) noexcept;
  [[nodiscard]] bool is_ours(std::string_view file) const noexcept;
  void refuse_other_files() const;
  void abandon() noexcept;

  std::string path_;
  std::string claim_;  // the manifest, until it is published
  std::string manifest_;
  std::set<std::string, std::less<>> stems_;
  std::set<std::string> folded_stems_;
  bool was_made_ = false;
  bool is_claimed_ = false;
  bool has_manifest_ = false;
};

}  // namespace lu::target_files

// An unload: a load whose target is a directory of CSV files, with a manifest.
#pragma once

#include "load/distribution.hpp"
#include "load/load.hpp"
#include "target_files/table_files.hpp"

namespace lu::unit {
struct Model;
}

namespace lu::unload {

// Names as they were typed. They are the source's, or those of local tables where `source_schema` is given.
struct Choice {
  Names schemas;                // "*" stands for all
  std::optional<Names> tables;  // instead
  Names exclude;
  std::vector<std::pair<std::string, std::string>> filters;
};

struct Request {
  load::Request load;  // with only the source, its schema and snapshot, and the tuning
  Choice choice;
  std::string directory;
  target_files::Format format;
  load::DistributionRules distribution;
};

struct UnloadedColumn {
  std::string name;
  std::string type;         // as which the file's text can be read
  std::string source_type;  // empty if it is the same
};

// What the manifest says of a table.
struct UnloadedTable {
  [[nodiscard]] std::string label() const;
  [[nodiscard]] int64 total(int64 target_files::WrittenFile::*count) const;

  std::string schema;
  std::string name;
  std::vector<UnloadedColumn> columns = {};
  Names key = {};
  int wave = 1;
  plan::Model model = plan::Model::replicate;
  Names hashed_columns = {};
  std::string followed_table = {};
  int slices = 1;
  std::vector<target_files::WrittenFile> files = {};
};

// Both report by wave, and then by name. The caller has checked the right to write files.
std::vector<UnloadedTable> unload(const Request& request);
// The caller acts as the unit's owner.
std::vector<UnloadedTable> unload_instances(const Request& request, const unit::Model& model);

// In parallel_files.cpp.

// The life of a parallel worker.
void serve_unload(shm_toc* contents);

}  // namespace lu::unload

#include "target_files/file_target.hpp"

namespace lu::target_files {

FileTarget::FileTarget(std::span<const TableDef> tables, Directory& directory, Format format)
    : definitions_(tables), directory_(directory.path()), format_(format) {
  for (const TableDef& table : tables) {
    tables_.push_back({directory.stem_for(table.schema, table.name)});
  }
}

Series FileTarget::series(size_t table, size_t slice) const {
  return {directory_, tables_[table].stem, slice, format_};
}

void FileTarget::adopt(size_t table, size_t slice, std::vector<WrittenFile> files) {
  tables_[table].written[slice] = std::move(files);
}

// The rows of all slices that are left make one series, which has the number of the first.
TableFiles& FileTarget::open(size_t table) {
  Table& own = tables_[table];
  if (own.open == nullptr) {
    while (own.written.contains(own.open_slice)) {
      ++own.open_slice;
    }
    own.memory = std::make_unique<pg::Memory>(memory_);
    const pg::UseMemory use(*own.memory);
    own.open = std::make_unique<TableFiles>(definitions_[table], series(table, own.open_slice));
  }
  return *own.open;
}

void FileTarget::add(size_t table, const rows::MappedRow& row, write::Scope /*scope*/) { open(table).add(row); }

void FileTarget::end_table(size_t table) {
  if (Table& own = tables_[table]; own.open != nullptr) {
    adopt(table, own.open_slice, own.open->finish());
    own.open.reset();
    own.memory.reset();
  }
}

std::vector<write::Counts> FileTarget::finish() {
  for (size_t table = 0; table < tables_.size(); ++table) {
    end_table(table);
    if (files(table).empty()) {
      tables_[table].written.clear();
      tables_[table].open_slice = 0;
      open(table).begin_file();
      end_table(table);
    }
  }
  return {};
}

std::vector<WrittenFile> FileTarget::files(size_t table) const {
  std::vector<WrittenFile> all;
  for (const auto& [slice, files] : tables_[table].written) {
    all.insert(all.end(), files.begin(), files.end());
  }
  return all;
}

}  // namespace lu::target_files

// A directory of CSV files as a target.
#pragma once

#include "target_files/directory.hpp"
#include "target_files/table_files.hpp"
#include "write/target.hpp"

namespace lu::target_files {

// It lives in the memory context that is current when it is made.
class FileTarget final : public write::Target {
 public:
  // The files have exactly the columns of `tables`, which must outlive it.
  FileTarget(std::span<const TableDef> tables, Directory& directory, Format format);

  [[nodiscard]] const TableDef& table(size_t table) const override { return definitions_[table]; }
  void add(size_t table, const rows::MappedRow& row, write::Scope scope) override;
  void end_table(size_t table) override;
  // A table without rows gets one file, which has the header.
  std::vector<write::Counts> finish() override;

  // For another process that writes a slice, and for what it has written. That comes before any add() to the table.
  [[nodiscard]] Series series(size_t table, size_t slice) const;
  void adopt(size_t table, size_t slice, std::vector<WrittenFile> files);

  // After finish(), in the order of their names.
  [[nodiscard]] std::vector<WrittenFile> files(size_t table) const;

 private:
  struct Table {
    std::string stem;
    std::map<size_t, std::vector<WrittenFile>> written = {};  // by slice
    std::unique_ptr<pg::Memory> memory = nullptr;
    std::unique_ptr<TableFiles> open = nullptr;
    size_t open_slice = 0;
  };

  TableFiles& open(size_t table);

  std::span<const TableDef> definitions_;
  std::string directory_;
  Format format_;
  MemoryContext memory_ = CurrentMemoryContext;
  std::vector<Table> tables_;
};

}  // namespace lu::target_files

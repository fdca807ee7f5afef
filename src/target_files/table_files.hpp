// Writes one stream of a table's rows as a series of CSV files, each with a header. Any process can write one.
#pragma once

#include "target_files/csv_batch.hpp"
#include "target_files/gzip.hpp"

namespace lu::target_files {

struct Format {
  int64 file_rows = 1;  // the most in one file
  int gzip_level = 0;   // zero for none
};

struct Series {
  std::string directory;
  std::string stem;  // the table's, from Directory::stem_for()
  size_t slice = 0;  // which tells it from the table's other series
  Format format;
};

struct WrittenFile {
  std::string name;
  int64 rows = 0;
  int64 bytes = 0;
  std::string sha256 = {};
};

// It makes no file before its first row. It lives in the memory context that is current when it is made.
class TableFiles : NonCopyable {
 public:
  // `table` must outlive it.
  TableFiles(const TableDef& table, Series series) : series_(std::move(series)), batch_(table) {}

  void add(const rows::MappedRow& row);
  // Has finish() write a file even without any row.
  void begin_file();
  // The files are durable then.
  std::vector<WrittenFile> finish();

 private:
  [[nodiscard]] std::string path() const { return cat(series_.directory, "/", files_.back().name); }
  void copy_batch();
  void write_text(bool is_last);
  void end_file();

  Series series_;
  CsvBatch batch_;
  std::vector<WrittenFile> files_;
  // These are about the last of them.
  bool is_open_ = false;
  bool has_header_ = false;
  std::optional<Gzip> gzip_;
  std::string text_;  // that has yet to be written
};

}  // namespace lu::target_files

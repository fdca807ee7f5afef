// Reads the CSV file or program of a file_fdw table with COPY's parser, and lets a header say which field is which
// column.
//
// A file that is not laid out as its table says gives an error, and never rows that are shifted, lost or made up.
#pragma once

#include "source_fdw/csv_bytes.hpp"

namespace lu::source_fdw {

class HeaderMatcher;

// Whether it is a foreign table of file_fdw in CSV format.
bool is_csv_table(Oid table);

// It lives in the memory context that is current when it is made, and has no destructor.
class CsvFile {
 public:
  // `plan_options` are those for COPY that file_fdw's plan has: which columns need not be converted.
  CsvFile(Relation table, List* plan_options);

  void open();
  // Leaves the slot empty at the end. The values are in the current memory context, which must be that of `context`.
  void read_row(ExprContext* context, TupleTableSlot* row);
  // Fails if a program has.
  void close();
  // An error context callback for read_row(). It adds the line's number, and the first line where that may help.
  static void describe_error(void* file) noexcept;

 private:
  void start();
  void read_header();
  [[nodiscard]] Error explain_first_line(const HeaderMatcher& matcher, const Names& fields);
  std::optional<Names> read_fields();
  [[nodiscard]] Names last_fields(int count) const;
  [[nodiscard]] std::string_view line() const;
  void keep_first_line(std::string_view bytes);
  bool skips_bad_row(ExprContext* context);
  void check_row() const;
  [[nodiscard]] bool repeats_header() const;
  [[nodiscard]] bool has_spaced_text() const;
  void check_end();

  Relation table_;
  MemoryContext memory_ = CurrentMemoryContext;
  const char* place_ = nullptr;  // the file's name or the command
  bool is_program_ = false;
  List* options_ = NIL;  // for COPY
  int64 max_skipped_rows_ = 0;
  bool may_show_lines_;  // not to a role that may read only some columns

  CopyFromState copy_ = nullptr;
  CsvBytes bytes_;
  StringInfoData first_line_{};  // fit for a message
  StringInfoData header_{};
  bool has_header_ = false;
  bool has_spaced_header_ = false;  // a space follows each separator
  bool has_zero_bytes_ = false;
  bool is_started_ = false;
  bool is_in_row_ = false;  // COPY is reading one
  int64 skipped_rows_ = 0;
};

}  // namespace lu::source_fdw

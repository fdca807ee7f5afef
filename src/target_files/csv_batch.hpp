// Turns rows into CSV with the server's own COPY, a batch at a time.
//
// COPY takes its rows only from a query, and before version 16 gives its text only to a file. So it reads the batch
// through lu.unloaded_rows(), and writes a scratch file, which is read back and removed.
#pragma once

#include "rows/row.hpp"

namespace lu::target_files {

// It lives in the memory context that is current when it is made.
class CsvBatch : NonCopyable {
 public:
  // The file has the table's columns, in the order in which they are listed. `table` must outlive it.
  explicit CsvBatch(const TableDef& table);

  void add(rows::Row row);
  [[nodiscard]] bool is_full() const;
  // Empties the batch. The text is UTF-8, and does not depend on the session's settings.
  void copy(bool with_header, const std::string& scratch_path, const std::function<void(std::string_view)>& receive);

 private:
  void begin();
  [[nodiscard]] RawStmt* query() const noexcept;

  const TableDef& table_;
  TupleDesc layout_;
  rows::RowBuffer row_;
  pg::Memory memory_;
  Tuplestorestate* rows_ = nullptr;
  size_t count_ = 0;
};

// The body of lu.unloaded_rows().
Datum return_batch(FunctionCallInfo fcinfo);

}  // namespace lu::target_files

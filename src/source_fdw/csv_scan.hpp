// Puts a scan of our own in the place of file_fdw's, for the CSV files that a fetch reads.
//
// The plan is changed as it starts, and on a copy. That reaches a file behind a view, a partitioned table or a
// function, leaves the check of privileges to the executor, and lets no cached plan carry the change into or out of a
// fetch.
#pragma once

#include "pg/base.hpp"

namespace lu::source_fdw {

// The queries that start while it lives read CSV files through CsvFile.
class CsvScans {
 public:
  CsvScans();

 private:
  pg::LocalFlag is_on_;
};

}  // namespace lu::source_fdw

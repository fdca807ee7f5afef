// A place that rows are read from.
#pragma once

#include "pg/base.hpp"

namespace lu::fetch {

enum class SourceKind : std::uint8_t {
  postgres,  // a postgres_fdw or dblink_fdw server, reached with libpq
  foreign,   // any other wrapper, read through its foreign tables in this database
  local,     // this database, in the caller's own transaction
};

struct Source {
  SourceKind kind = SourceKind::local;
  std::string name;
  Oid server = 0;
  Oid role = 0;                                              // the local role that reads
  std::vector<std::pair<std::string, std::string>> options;  // for libpq; may hold a password, so never shown
  bool password_required = false;

  [[nodiscard]] std::string_view option(std::string_view keyword) const;  // empty if it is not set
};

// Looks a server up for the current role, and checks USAGE and the user mapping. It connects to nothing.
Source find_source(std::string_view server);
Source local_source();

// mysql_fdw takes a row that it cannot fetch, such as one with a BLOB of more than 8 kB, for the end of the result.
bool may_end_reads_silently(const Source& source);

// The read failed, but may well work if the whole sync starts again after forget_shapes(): a kept connection was dead,
// the source's tables no longer have the shapes that were described, or one was rewritten after the snapshot.
struct StaleSource {
  Error cause;  // to report if starting again does not help
};

// The source could not be reached, or was lost. To the user it is an ordinary error.
struct Unreachable : Error {
  explicit Unreachable(Error error) : Error(std::move(error)) {}
};

}  // namespace lu::fetch

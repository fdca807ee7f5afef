// Rows of the source that PostgreSQL's SQL can read here, as source::given_rows. Beyond work_mem they are in a file.
#pragma once

#include "source/mysql_module.hpp"

namespace lu::source_mysql {

using source::scans_start;

using RowReceiver = std::function<void(rows::Fields)>;

// For whom a statement is read.
struct ReaderScope {
  // Gives the errors of a call to the source their context.
  auto from_source(const auto& call) const {
    try {
      return call();
    } catch (Error& error) {
      // One of the work that was done while waiting has its own.
      if (error.context.empty()) {
        source::add_context(error, server.name, context);
      }
      throw;
    }
  }

  const source::Server& server;
  const source::Access& access;
  const std::string& context;
};

class LocalRows : NonCopyable {
 public:
  // With their names and types only.
  explicit LocalRows(const std::vector<Column>& columns);
  ~LocalRows();

  void add(rows::Fields row);
  // Throws unless the query is valid.
  void check(const std::string& sql);
  // Runs it as the server's role.
  void select(const std::string& sql, const ReaderScope& scope, const RowReceiver& receive);

 private:
  struct Input {
    FmgrInfo function{};
    Oid parameter = InvalidOid;
  };

  pg::Memory memory_;
  pg::Memory row_memory_;
  std::vector<Input> inputs_;
  rows::RowBuffer row_;
  EphemeralNamedRelationData relation_{};
  Tuplestorestate* store_ = nullptr;
};

}  // namespace lu::source_mysql

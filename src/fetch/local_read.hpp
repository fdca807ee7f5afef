// Runs a statement of a foreign or local source in this transaction.
#pragma once

#include "fetch/sink.hpp"
#include "fetch/source.hpp"
#include "fetch/statement.hpp"

namespace lu::fetch {

// A wrapper's connection errors leave as Unreachable, and a read that it cuts short as StaleSource.
void read_locally(const Source& source, const Access& access, const Statement& statement, RowSink& sink);

// Whether the statement names only foreign tables and views of them, so that any process reads the same rows.
bool reads_only_foreign_tables(const Source& source, const Access& access, const Statement& statement);

}  // namespace lu::fetch

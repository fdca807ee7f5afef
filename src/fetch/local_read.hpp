// Runs a statement of a foreign or local source in this transaction.
#pragma once

#include "fetch/sink.hpp"
#include "fetch/source.hpp"
#include "fetch/statement.hpp"

namespace lu::fetch {

// A wrapper's connection errors leave as Unreachable, and a read that it cuts short as StaleSource.
void read_locally(const Source& source, const Access& access, const Statement& statement, RowSink& sink);

// Whether any process reads the same rows: the statement names only foreign tables and views of them, and if the
// backend `has_private_rows`, it calls no function that could read those.
bool reads_alike_anywhere(const Source& source, const Access& access, const Statement& statement,
                          bool has_private_rows);

}  // namespace lu::fetch

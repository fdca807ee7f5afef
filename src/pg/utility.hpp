// Statements whose text is a secret.
#pragma once

#include "pg/boundary.hpp"

namespace lu::pg {

// Runs one utility statement, with its hooks and event triggers, which get `label` as its text. SPI would show the real
// text in the context of an error, and to pg_stat_statements.
void run_unseen(const std::string& sql, const std::string& label);

// Runs `body`. Its errors and notices lack the callers' CONTEXT lines, which quote their statements and parameters.
void without_context(const std::function<void()>& body);

}  // namespace lu::pg

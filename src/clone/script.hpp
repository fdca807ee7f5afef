// The script that pg_restore writes, as statements for this backend.
#pragma once

#include "pg/base.hpp"

namespace lu::clone {

// Those that define something, by the id of their entry, which takes a script from pg_restore --verbose.
std::map<int, Names> definitions_in(const std::string& script);

// Whether it may come from a function's body that names an object without its schema.
bool is_unknown_name(const pg::CaughtError& error);

// Definitions are run under a search path of only the catalogs, so that each name means what it meant on the source.
// But a function's body may count on more. If `work` fails on an unknown name, it runs again with `search_path` added.
void with_path_if_needed(const std::string& search_path, const std::function<void()>& work);

void run_script(const std::string& script);

// The SECURITY DEFINER routines that `work` creates are closed to PUBLIC afterwards.
void closing_new_definers(const std::function<void()>& work);

}  // namespace lu::clone

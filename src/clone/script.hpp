// The script that pg_restore writes, as statements for this backend.
#pragma once

#include "pg/base.hpp"

namespace lu::clone {

// Those that define something, by the id of their entry, which takes a script from pg_restore --verbose.
std::map<int, Names> definitions_in(const std::string& script);

void run_script(const std::string& script);

// The SECURITY DEFINER routines that `work` creates are closed to PUBLIC afterwards.
void closing_new_definers(const std::function<void()>& work);

}  // namespace lu::clone

// Keeps definitions in step with DDL, from event triggers. The DDL may be any role's, so nothing here fails it or holds
// it up: what cannot be done at once gives a warning, and a later sync or edit deals with it or says what to change.
#pragma once

#include "pg/base.hpp"

namespace lu::define {

void follow_drops();
void follow_column_rename(const std::string& old_name, const std::string& new_name);
void follow_server_rename(const std::string& old_name, const std::string& new_name);

}  // namespace lu::define

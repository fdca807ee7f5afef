// Keeps masks, versions and environments in step with DDL. These run inside the event triggers.
#pragma once

#include "pg/base.hpp"

namespace lu::testdata {

void follow_drops();
void follow_column_rename(const std::string& old_name, const std::string& new_name);

}  // namespace lu::testdata

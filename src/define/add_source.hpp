#pragma once

#include "pg/base.hpp"

namespace lu::define {

// Makes or changes the foreign server and the current role's user mapping, and connects once.
void add_source(std::string_view given_name, const std::string& uri);

}  // namespace lu::define

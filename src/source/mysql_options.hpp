// The options of the wrapper lu_mysql. They are here because its validator must work without the MySQL module.
#pragma once

#include "source/address.hpp"

namespace lu::source {

inline constexpr std::string_view mysql_wrapper_symbol = "lu_mysql_validator";

Address::Place place_of_mysql_option(std::string_view name);
// No error quotes the value.
void check_mysql_option(const std::string& name, const std::string& value);
// As the validator of a wrapper does, for an object in this catalog.
void validate_mysql_options(const List* options, Oid catalog);

}  // namespace lu::source

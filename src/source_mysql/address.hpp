// Reads mysql:// and mariadb:// for lu.add_source.
#pragma once

#include "source/address.hpp"

namespace lu::source_mysql {

// The text begins with one of the two schemes.
std::unique_ptr<source::Address> parse_address(const std::string& text);

}  // namespace lu::source_mysql

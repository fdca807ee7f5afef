// MySQL and MariaDB, through MariaDB Connector/C.
#pragma once

#include "source/source.hpp"

namespace lu::source_mysql {

extern const source::Driver driver;

}  // namespace lu::source_mysql

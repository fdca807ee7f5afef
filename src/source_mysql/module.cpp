// What source/mysql_module looks for in this folder's library.
#include "source/mysql_module.hpp"
#include "source_mysql/driver.hpp"

const lu::source::MysqlModule lu_mysql_module{LU_VERSION, &lu::source_mysql::driver};

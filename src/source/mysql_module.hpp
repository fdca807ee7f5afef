// MySQL and MariaDB are read by a second module, so that nothing else needs their client library.
#pragma once

#include "source/source.hpp"

namespace lu::source {

// Stands in for the module's driver, and loads the module when it first meets a server or an address of that kind.
extern const Driver mysql_driver;

bool is_mysql_fdw(Oid server);

// That wrapper cuts values and results short in silence. A statement that starts with this, and that `read` runs, reads
// its foreign tables through the module instead.
inline constexpr std::string_view scans_start = R"(WITH "lu scans" AS (SELECT))";
void with_mysql_scans(const std::function<void()>& read);

// What the module exports. It uses this library's classes and functions, so both have to be of one release.
struct MysqlModule {
  const char* version;
  const Driver* driver;
  void (*with_scans)(const std::function<void()>& read);
};

}  // namespace lu::source

extern "C" const lu::source::MysqlModule lu_mysql_module;

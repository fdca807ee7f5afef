// What source/mysql_module looks for in this folder's library: a driver for our own servers and for those of mysql_fdw.
#include "source/mysql_module.hpp"
#include "source_mysql/driver.hpp"
#include "source_mysql/fdw_scan.hpp"

namespace lu::source_mysql {
namespace {

// A worker may not see the server in the catalogs yet.
constexpr std::string_view wrapper_option = "mysql_fdw";

bool claims_either(Server& server) {
  if (!source::is_mysql_fdw(server.oid)) {
    return driver.claims(server);
  }
  add_fdw_options(server);
  server.options.emplace_back(wrapper_option, "true");
  return true;
}

std::shared_ptr<const source::Source> make_either(const Server& server) {
  return server.option(wrapper_option).empty() ? driver.make(server) : std::make_shared<const FdwSource>(server);
}

void with_scans(const std::function<void()>& read) { ForeignScans().run(read); }

const source::Driver either_driver{claims_either, make_either, driver.forget_tables, driver.parse_address};

}  // namespace
}  // namespace lu::source_mysql

const lu::source::MysqlModule lu_mysql_module{LU_VERSION, &lu::source_mysql::either_driver,
                                              lu::source_mysql::with_scans};

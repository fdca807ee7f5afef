// Decides which servers are those of the wrapper lu_mysql, and with which options a role connects.
#include "source_mysql/driver.hpp"

#include "source/mysql_options.hpp"
#include "source_mysql/address.hpp"
#include "source_mysql/mysql_source.hpp"

namespace lu::source_mysql {
namespace {

bool claims_own_wrapper(Server& server) {
  if (source::wrapper_symbol(server) != source::mysql_wrapper_symbol) {
    return false;
  }
  for (const List* options : {pg::call(GetForeignServer, server.oid)->options, source::find_mapping(server).options}) {
    for (int i = 0; i < list_length(options); ++i) {
      const DefElem* const option = list_nth_node(DefElem, options, i);
      server.options.emplace_back(option->defname, strVal(option->arg));
    }
  }
  server.password_required = !pg::call(superuser_arg, server.role);
  return true;
}

std::shared_ptr<const source::Source> make_source(const Server& server) {
  return std::make_shared<MysqlSource>(server);
}

}  // namespace

const source::Driver driver{claims_own_wrapper, make_source, nullptr, parse_address};

}  // namespace lu::source_mysql

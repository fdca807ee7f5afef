// The module is opened with dlopen, since the server's own loader would offer the client library's symbols to every
// other extension, and its errors could not be reworded in a parallel worker.
#include "source/mysql_module.hpp"

#include <dlfcn.h>

#include <filesystem>

#include "source/mysql_options.hpp"

namespace lu::source {
namespace {

const MysqlModule* loaded_module = nullptr;

const MysqlModule* load_module() {
  constexpr std::string_view undefined_file = "58P01";
  const std::string path = cat(static_cast<const char*>(pkglib_path), "/lu_population_mysql" DLSUFFIX);
  if (std::error_code ignored; !std::filesystem::exists(path, ignored)) {
    throw Error(undefined_file, "lu_population was built without libmariadb-dev, which MySQL and MariaDB sources need")
        .with_detail(cat("There is no file ", in_quotes(path), '.'))
        .with_hint(
            "Install the package libmariadb-dev (MariaDB Connector/C), and build and install lu_population again.");
  }
  void* const library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  const std::string failure = library == nullptr ? dlerror() : "";
  if (failure.find("libmariadb") != std::string::npos) {
    throw Error(undefined_file, "could not load libmariadb3, which MySQL and MariaDB sources need")
        .with_detail(failure)
        .with_hint("Install the package libmariadb3 (MariaDB Connector/C) on the database server's machine.");
  }
  const auto* const found =
      library == nullptr ? nullptr : static_cast<const MysqlModule*>(dlsym(library, "lu_mysql_module"));
  if (found == nullptr || strcmp(found->version, LU_VERSION) != 0) {
    throw Error(sqlstate::wrong_state,
                cat(in_quotes(path), " does not fit lu_population " LU_VERSION ", which is loaded"))
        .with_detail(failure)
        .with_hint("After an upgrade, connect again, or restart a server that preloads lu_population.");
  }
  return found;
}

const MysqlModule& mysql_module() {
  if (loaded_module == nullptr) {
    loaded_module = load_module();
  }
  return *loaded_module;
}

bool claims_mysql(Server& server) {
  return (is_mysql_fdw(server.oid) || wrapper_symbol(server) == mysql_wrapper_symbol) &&
         mysql_module().driver->claims(server);
}

std::shared_ptr<const Source> make_mysql(const Server& server) { return mysql_module().driver->make(server); }

void forget_mysql_tables() {
  if (loaded_module != nullptr && loaded_module->driver->forget_tables != nullptr) {
    loaded_module->driver->forget_tables();
  }
}

std::unique_ptr<Address> parse_mysql_address(const std::string& text) {
  const std::string uri = trimmed(text);
  const auto has = [&](std::string_view scheme) {
    return pg_strncasecmp(uri.c_str(), scheme.data(), scheme.size()) == 0;
  };
  return has("mysql://") || has("mariadb://") ? mysql_module().driver->parse_address(text) : nullptr;
}

}  // namespace

bool is_mysql_fdw(Oid server) { return wrapper_symbol({.name = {}, .oid = server}) == "mysql_fdw_handler"; }

void with_mysql_scans(const std::function<void()>& read) { mysql_module().with_scans(read); }

const Driver mysql_driver{claims_mysql, make_mysql, forget_mysql_tables, parse_mysql_address};

}  // namespace lu::source

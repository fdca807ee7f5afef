// The module is opened with dlopen, since the server's own loader would offer the client library's symbols to every
// other extension, and its errors could not be reworded in a parallel worker.
#include "source/mysql_module.hpp"

#include <dlfcn.h>

#include <filesystem>

#include "source/address.hpp"

namespace lu::source {
namespace {

const Driver* loaded_driver = nullptr;

const Driver* load_module() {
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
  return found->driver;
}

const Driver& module_driver() {
  if (loaded_driver == nullptr) {
    loaded_driver = load_module();
  }
  return *loaded_driver;
}

bool claims_mysql(Server& server) {
  const std::string wrapper = wrapper_symbol(server);
  return (wrapper == "mysql_fdw_handler" || wrapper.starts_with("lu_mysql")) && module_driver().claims(server);
}

std::shared_ptr<const Source> make_mysql(const Server& server) { return module_driver().make(server); }

void forget_mysql_tables() {
  if (loaded_driver != nullptr && loaded_driver->forget_tables != nullptr) {
    loaded_driver->forget_tables();
  }
}

std::unique_ptr<Address> parse_mysql_address(const std::string& text) {
  const std::string uri = trimmed(text);
  const auto has = [&](std::string_view scheme) {
    return pg_strncasecmp(uri.c_str(), scheme.data(), scheme.size()) == 0;
  };
  return has("mysql://") || has("mariadb://") ? module_driver().parse_address(text) : nullptr;
}

}  // namespace

const Driver mysql_driver{claims_mysql, make_mysql, forget_mysql_tables, parse_mysql_address};

}  // namespace lu::source

// Decides what a child may use to log in: what our own connection has used, and nothing else.
//
// That connection has passed postgres_fdw's rules. The child gets its address, role, database and encryption without
// alternatives, so the same line of pg_hba.conf applies to it. It reads no password file, service file or PG* variable
// of the server's. From version 16, libpq also refuses by itself a login that did not take the password.
#include "source_pg/login.hpp"

#include "source_pg/connection.hpp"

namespace lu::source_pg {
namespace {

using LoginOptions = std::map<std::string, std::string>;

void pin_route(LoginOptions& options, PGconn* connection) {
  options["host"] = PQhost(connection);
  options["hostaddr"] = PQhostaddr(connection);
  options["port"] = PQport(connection);
  if (std::string& mode = options["sslmode"]; mode.empty() || mode == "allow" || mode == "prefer") {
    mode = PQsslInUse(connection) != 0 ? "require" : "disable";
  }
  options["gssencmode"] = PQgssEncInUse(connection) != 0 ? "require" : "disable";
}

std::string connection_value(std::string_view value) {
  std::string text = "'";
  for (const char c : value) {
    text += c == '\'' || c == '\\' ? cat('\\', c) : cat(c);
  }
  return text + "'";
}

void inherit_variable(Login& login, const char* name) {
  if (const char* const value = getenv(name)) {
    login.environment.push_back(cat(name, "=", value));
  }
}

}  // namespace

std::optional<Login> login_to(const source::Source& source) {
  if (dynamic_cast<const PostgresSource*>(&source) == nullptr) {
    return std::nullopt;
  }
  Lease lease(source.server);
  lease->begin(0, false);
  lease->pipeline().send();
  lease->pipeline().await_all();
  PGconn* const connection = lease->pipeline().get();
  Login login{{}, {}, {cat("PGPASSWORD=", PQpass(connection))}, PQserverVersion(connection), lease->is_pooled()};
  const std::unique_ptr<PQconninfoOption, decltype(&PQconninfoFree)> used(PQconninfo(connection), PQconninfoFree);
  if (used == nullptr) {
    throw std::bad_alloc();
  }
  LoginOptions options;
  for (const PQconninfoOption* option = used.get(); option->keyword != nullptr; ++option) {
    const std::string name = option->keyword;
    const bool is_default =
        option->val == nullptr || (option->compiled != nullptr && strcmp(option->val, option->compiled) == 0);
    if (is_default || name == "password" || name == "service" || name == "client_encoding") {
      continue;
    }
    if (strchr(option->dispchar, '*') == nullptr && !name.starts_with("scram_")) {
      options[name] = option->val;
    } else if (strchr(option->val, '\n') == nullptr) {
      login.secret_options += cat(name, "=", option->val, "\n");
    }
  }
  pin_route(options, connection);
  options["passfile"] = "/dev/null/none";
  options.try_emplace("connect_timeout", "10");
  options["options"] += " -c standard_conforming_strings=on";
  std::erase_if(options, [](const auto& option) { return option.second.empty(); });
  login.connection_string =
      join(options, " ", [](const auto& option) { return cat(option.first, "=", connection_value(option.second)); });
  inherit_variable(login, "HOME");  // for the same root certificate
  if (source.server.password_required) {
    login.environment.emplace_back("PGREQUIREAUTH=password,md5,scram-sha-256");
  }
  if (!source.server.password_required || PQgssEncInUse(connection) != 0) {
    for (const char* const name : {"KRB5CCNAME", "KRB5_CONFIG", "KRB5_CLIENT_KTNAME"}) {
      inherit_variable(login, name);
    }
  }
  return login;
}

}  // namespace lu::source_pg

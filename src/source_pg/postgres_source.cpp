// Decides which servers lead to PostgreSQL, and with which options a role may connect.
//
// The rules are postgres_fdw's: a role that is not a superuser must use a password, or it would borrow the rights of
// the server's own operating system user.
#include "source_pg/postgres_source.hpp"

#include "source_pg/address.hpp"
#include "source_pg/connection.hpp"

namespace lu::source_pg {
namespace {

void add_libpq_options(Server& server, const List* options) {
  for (int i = 0; i < list_length(options); ++i) {
    DefElem* const option = list_nth_node(DefElem, options, i);
    const std::string_view name = option->defname;
    if (is_libpq_option(name)) {
      std::erase_if(server.options, [&](const auto& earlier) { return earlier.first == name; });
      server.options.emplace_back(name, strVal(option->arg));
    }
  }
}

bool waives_password(const UserMapping& mapping) {
  for (int i = 0; i < list_length(mapping.options); ++i) {
    DefElem* const option = list_nth_node(DefElem, mapping.options, i);
    if (std::string_view(option->defname) == "password_required") {
      return !pg::call(defGetBoolean, option);
    }
  }
  return false;
}

bool claims(Server& server) {
  if (!is_postgres_wrapper(source::wrapper_symbol(server))) {
    return false;
  }
  const UserMapping& mapping = source::find_mapping(server);
  add_libpq_options(server, pg::call(GetForeignServer, server.oid)->options);
  add_libpq_options(server, mapping.options);
  server.password_required = !pg::call(superuser_arg, server.role) && !waives_password(mapping);
  if (server.password_required && server.option("password").empty()) {
    throw password_required(server)
        .with_detail("A role that is not a superuser must give a password in its user mapping.")
        .with_hint("Give one to lu.add_source, or add it with ALTER USER MAPPING ... OPTIONS (ADD password '...').");
  }
  return true;
}

std::shared_ptr<const source::Source> make(const Server& server) { return std::make_shared<PostgresSource>(server); }

}  // namespace

const source::Driver driver{claims, make, forget_descriptions, parse_address};

Error password_required(const Server& server) {
  return {sqlstate::password_required, cat("a password is required for server ", in_quotes(server.name))};
}

std::optional<Server> find_postgres_server(std::string_view name) {
  const auto found = std::dynamic_pointer_cast<const PostgresSource>(source::find_source(name));
  return found == nullptr ? std::nullopt : std::optional(found->server);
}

}  // namespace lu::source_pg

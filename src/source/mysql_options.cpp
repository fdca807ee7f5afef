#include "source/mysql_options.hpp"

#include <charconv>

namespace lu::source {
namespace {

constexpr std::array<std::string_view, 7> mysql_server_options = {"host",    "port",        "socket",         "dbname",
                                                                  "sslmode", "sslrootcert", "connect_timeout"};
constexpr std::array<std::string_view, 4> mysql_mapping_options = {"user", "password", "sslcert", "sslkey"};
constexpr std::array<std::string_view, 5> ssl_modes = {"disable", "prefer", "require", "verify-ca", "verify-full"};

bool is_number_between(std::string_view text, int lowest, int highest) {
  int number = 0;
  const auto [end, failure] = std::from_chars(text.begin(), text.end(), number);
  return failure == std::errc() && end == text.end() && number >= lowest && number <= highest;
}

}  // namespace

Address::Place place_of_mysql_option(std::string_view name) {
  return std::ranges::count(mysql_server_options, name) > 0    ? Address::Place::server
         : std::ranges::count(mysql_mapping_options, name) > 0 ? Address::Place::mapping
                                                               : Address::Place::none;
}

void check_mysql_option(const std::string& name, const std::string& value) {
  constexpr int max_timeout_s = 86'400;
  const auto require = [&](bool holds, std::string_view wanted) {
    if (!holds) {
      throw Error(sqlstate::invalid_parameter, cat("option ", in_quotes(name), " must be ", wanted));
    }
  };
  require(name != "port" || is_number_between(value, 1, UINT16_MAX), "a number from 1 to 65535");
  require(name != "connect_timeout" || is_number_between(value, 0, max_timeout_s), "a whole number of seconds");
  require(name != "sslmode" || std::ranges::count(ssl_modes, value) > 0, cat("one of ", join(ssl_modes)));
}

void validate_mysql_options(const List* options, Oid catalog) {
  constexpr std::string_view invalid_option_name = "HV00D";
  for (int i = 0; i < list_length(options); ++i) {
    const DefElem* const option = list_nth_node(DefElem, options, i);
    const std::string name = option->defname;
    const Address::Place place = place_of_mysql_option(name);
    if (place == Address::Place::none ||
        catalog != (place == Address::Place::server ? ForeignServerRelationId : UserMappingRelationId)) {
      throw Error(invalid_option_name, cat("invalid option ", in_quotes(name)))
          .with_hint(cat("A server takes ", join(mysql_server_options), ". A user mapping takes ",
                         join(mysql_mapping_options), "."));
    }
    // They name files that only the server's own system user may be meant to log in with.
    if ((name == "sslcert" || name == "sslkey") && !pg::call(superuser_arg, GetUserId())) {
      throw Error(sqlstate::insufficient_privilege, "only a superuser can set sslcert and sslkey");
    }
    check_mysql_option(name, strVal(option->arg));
  }
}

}  // namespace lu::source

// Turns a connection string into the options of a server and a user mapping. libpq does the parsing.
//
// Every role can read a server's options, and errors are logged. But a mistyped string can put any part of its password
// into any option. So nothing of a refused string is quoted, a value that looks like a misplaced password is refused,
// and libpq's reason for a failed connection is withheld where the string could be read in two ways.
#include "source_pg/address.hpp"

namespace lu::source_pg {
namespace {

using ParsedOptions = std::unique_ptr<PQconninfoOption, decltype(&PQconninfoFree)>;
using source::invalid_address;

// PQconndefaults could wait for an LDAP server.
std::map<std::string, bool, std::less<>> list_libpq_options() {
  const ParsedOptions options(PQconninfoParse("", nullptr), PQconninfoFree);
  if (options == nullptr) {
    throw Error(sqlstate::unable_to_connect, "could not get libpq's connection options");
  }
  std::map<std::string, bool, std::less<>> is_secret;
  for (const PQconninfoOption* option = options.get(); option->keyword != nullptr; ++option) {
    const std::string_view name = option->keyword;
    const bool for_debugging = strchr(option->dispchar, 'D') != nullptr;
    if (!for_debugging && name != "client_encoding" && name != "fallback_application_name" &&
        !name.starts_with("oauth_")) {
      is_secret.emplace(name, strchr(option->dispchar, '*') != nullptr);
    }
  }
  return is_secret;
}

// Each with whether it is secret.
const auto& libpq_options() {
  static const auto options = list_libpq_options();
  return options;
}

bool contains(std::string_view text, std::string_view part) { return text.find(part) != std::string_view::npos; }

std::string lower_case(std::string text) {
  std::ranges::transform(text, text.begin(), [](char letter) { return static_cast<char>(pg_ascii_tolower(letter)); });
  return text;
}

// libpq's own message quotes the string, and its quotation marks depend on the language.
std::string parse_failure(std::string_view message) {
  constexpr std::array<std::pair<std::string_view, std::string_view>, 9> reasons{{
      {"missing \"=\"", "A word in it is not followed by \"=\". A value with spaces needs single quotes."},
      {"unterminated quoted", "A quoted value in it has no end."},
      {"invalid connection option", "It has a keyword that libpq does not know."},
      {"invalid URI query parameter", "It has a parameter that libpq does not know."},
      {"key/value separator", "A parameter in it does not have exactly one \"=\"."},
      {"invalid percent-encoded", "A % in it is not followed by two hexadecimal digits."},
      {"forbidden value %00", "It contains %00."},
      {"unexpected spaces", "It has a space, which a URI writes as %20."},
      {"IPv6", "An IPv6 address in it is empty or lacks its \"]\"."},
  }};
  const auto* const found =
      std::ranges::find_if(reasons, [&](const auto& reason) { return contains(message, reason.first); });
  return std::string(found == reasons.end() ? "libpq cannot parse it." : found->second);
}

ParsedOptions parse_with_libpq(const std::string& text) {
  char* failure = nullptr;
  ParsedOptions options(PQconninfoParse(text.c_str(), &failure), PQconninfoFree);
  const std::unique_ptr<char, decltype(&PQfreemem)> message(failure, PQfreemem);
  if (options == nullptr) {
    throw invalid_address(parse_failure(message == nullptr ? "" : message.get()));
  }
  return options;
}

Names list_items(std::string_view list) {
  Names items(1);
  for (const char letter : list) {
    if (letter == ',') {
      items.emplace_back();
    } else {
      items.back() += letter;
    }
  }
  return items;
}

bool is_port(const std::string& text) {
  constexpr size_t most_digits = 5;
  const std::string digits = trimmed(text);
  return digits.empty() ||
         (digits.size() <= most_digits && digits.find_first_not_of("0123456789") == std::string::npos &&
          std::stoi(digits) >= 1 && std::stoi(digits) <= UINT16_MAX);
}

// A socket's folder begins with a slash, and an abstract socket with @.
bool is_host(const std::string& text) {
  return text.starts_with('/') || (text.find('@', 1) == std::string::npos && !contains(text, "="));
}

// As after "user= password=...", or with a semicolon between the two, or with a whole URI as a value.
bool holds_password(std::string value) {
  std::erase(value, ' ');
  value = lower_case(std::move(value));
  const size_t scheme_end = value.find("://");
  return contains(value, "password=") || contains(value, "pwd=") ||
         (scheme_end != std::string::npos && value.find('@', scheme_end) != std::string::npos);
}

void check_value(const std::string& name, const std::string& value) {
  if (!pg::call(pg_verifymbstr, value.c_str(), static_cast<int>(value.size()), true)) {
    throw invalid_address(cat("Its ", in_quotes(name), " is not valid in this database's encoding."));
  }
  if (!libpq_options().at(name) && holds_password(value)) {
    throw invalid_address(cat("Its ", in_quotes(name), " seems to have run into the password."));
  }
  if (name == "port" && !std::ranges::all_of(list_items(value), is_port)) {
    throw invalid_address("A port in it is not a number from 1 to 65535.");
  }
  if (name == "host" && !std::ranges::all_of(list_items(value), is_host)) {
    throw invalid_address("A host in it contains @ or =.");
  }
}

// These would change nothing. Text always travels in this database's encoding.
bool can_be_left_out(std::string_view name, const char* value) {
  bool is_on = true;
  return name == "client_encoding" || (name == "replication" && parse_bool(value, &is_on) && !is_on);
}

source::Options options_in(const std::string& text) {
  const ParsedOptions parsed = parse_with_libpq(text);
  std::map<std::string, std::string> options;
  for (const PQconninfoOption* option = parsed.get(); option->keyword != nullptr; ++option) {
    const std::string name = option->keyword;
    if (option->val == nullptr || *option->val == '\0' || can_be_left_out(name, option->val)) {
      continue;
    }
    if (name == "fallback_application_name") {
      options.try_emplace("application_name", option->val);
    } else if (is_libpq_option(name)) {
      options.insert_or_assign(name, option->val);
    } else {
      throw Error(sqlstate::not_supported, cat("a source cannot have the connection option ", in_quotes(name)))
          .with_hint("Leave it out. postgres_fdw does not take it.");
    }
  }
  for (const auto& [name, value] : options) {
    check_value(name, value);
  }
  return {options.begin(), options.end()};
}

// libpq ends the user and password at the first @, unless a slash comes before it. Any other @ may have been meant to.
bool is_ambiguous(std::string_view after_scheme) {
  const size_t at = after_scheme.rfind('@');
  return at != std::string_view::npos && after_scheme.find_first_of("@/?") != at;
}

class PostgresAddress final : public source::Address {
 public:
  PostgresAddress(const std::string& text, bool ambiguous)
      : Address("postgres_fdw", options_in(text)), is_ambiguous_(ambiguous) {}

  [[nodiscard]] bool suits(std::string_view wrapper) const override { return is_postgres_wrapper(wrapper); }

  // A certificate says who logs in, so other roles must not share it. dblink_fdw takes one only on the server.
  [[nodiscard]] Place place_of(std::string_view option, std::string_view wrapper) const override {
    const auto found = libpq_options().find(option);
    if (found == libpq_options().end()) {
      return Place::none;
    }
    const bool is_certificate = (option == "sslcert" || option == "sslkey") && wrapper.starts_with("postgres_fdw");
    return found->second || option == "user" || is_certificate ? Place::mapping : Place::server;
  }

  void connect(const source::Server& server) const override {
    try {
      test_connection(server);
    } catch (Error& error) {
      if (error.is_unreachable && (is_ambiguous_ || contains(server.option("user"), ":"))) {
        error.detail = "The reason is withheld, since a part of the password may have been read as something else.";
        error.hint = "In a URI, write %40 for every @ but the one before the host, and %2F for a / in the password.";
      }
      throw;
    }
  }

 private:
  bool is_ambiguous_;
};

}  // namespace

std::unique_ptr<source::Address> parse_address(const std::string& text) {
  const std::string uri = trimmed(text);
  const size_t scheme_end = uri.find("://");
  if (scheme_end == std::string::npos || uri.find('=') < scheme_end) {
    return std::make_unique<PostgresAddress>(text, false);
  }
  const std::string scheme = lower_case(uri.substr(0, scheme_end));
  if (scheme != "postgresql" && scheme != "postgres") {
    return nullptr;
  }
  const std::string rest = uri.substr(scheme_end + strlen("://"));
  return std::make_unique<PostgresAddress>(cat(scheme, "://", rest), is_ambiguous(rest));
}

bool is_libpq_option(std::string_view name) { return libpq_options().contains(name); }

bool is_postgres_wrapper(std::string_view wrapper) {
  return wrapper == "postgres_fdw_handler" || wrapper == "postgres_fdw_validator" || wrapper == "dblink_fdw_validator";
}

}  // namespace lu::source_pg

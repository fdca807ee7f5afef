// Every role can read a server's options, and errors are logged. So nothing of a refused URI is quoted, and one in
// which a part of the password could be taken for something else is refused.
#include "source_mysql/address.hpp"

#include <charconv>

#include "plan/mysql_names.hpp"
#include "source/mysql_options.hpp"
#include "source_mysql/connection.hpp"

namespace lu::source_mysql {
namespace {

using UriOptions = std::map<std::string, std::string>;

Error invalid_uri(std::string reason) {
  return source::invalid_address(std::move(reason))
      .with_hint(
          "Write mysql://user:password@host:port/database?sslmode=verify-full, with %40 for @, %3F for ? and %25 for % "
          "in a password.");
}

std::string percent_decoded(std::string_view text) {
  constexpr int hexadecimal = 16;
  std::string decoded;
  for (size_t i = 0; i < text.size(); ++i) {
    auto byte = static_cast<unsigned char>(text[i]);
    if (byte == '%') {
      const std::string_view digits = text.substr(i + 1, 2);
      if (std::from_chars(digits.begin(), digits.end(), byte, hexadecimal).ptr - digits.begin() != 2) {
        throw invalid_uri("A % in it is not followed by two hexadecimal digits.");
      }
      i += 2;
    }
    decoded += static_cast<char>(byte);
  }
  if (!pg::call(pg_verifymbstr, decoded.c_str(), static_cast<int>(decoded.size()), true)) {
    throw invalid_uri("A part of it is not valid in this database's encoding.");
  }
  return decoded;
}

// Takes all from the first separator on off the text, and returns what follows that separator.
std::string_view cut_off(std::string_view& text, char separator) {
  const size_t at = std::min(text.find(separator), text.size());
  const std::string_view rest = text.substr(std::min(at + 1, text.size()));
  text = text.substr(0, at);
  return rest;
}

// In lower case and without dashes and underscores, since each client has its own spelling.
std::string bare_word(std::string_view text) {
  std::string word = plan::in_lower_case(trimmed(text));
  std::erase_if(word, [](char letter) { return letter == '-' || letter == '_'; });
  return word;
}

std::string ssl_mode_of(const std::string& parameter, const std::string& value) {
  static const UriOptions modes{{"disabled", "disable"},       {"preferred", "prefer"},
                                {"required", "require"},       {"verifyca", "verify-ca"},
                                {"verifyfull", "verify-full"}, {"verifyidentity", "verify-full"}};
  if (parameter == "sslmode") {
    const auto found = modes.find(bare_word(value));
    return found == modes.end() ? bare_word(value) : found->second;
  }
  bool is_on = false;
  if (!parse_bool(value.c_str(), &is_on)) {
    throw invalid_uri(cat("Its ", in_quotes(parameter), " is neither true nor false."));
  }
  if (parameter == "ssl") {
    return is_on ? "require" : "disable";
  }
  return is_on ? "verify-full" : "";
}

void add_parameter(UriOptions& options, std::string_view parameter) {
  static const UriOptions aliases{{"sslca", "sslrootcert"},
                                  {"connecttimeout", "connect_timeout"},
                                  {"unixsocket", "socket"},
                                  {"database", "dbname"},
                                  {"username", "user"}};
  std::string value = percent_decoded(cut_off(parameter, '='));
  std::string name = bare_word(parameter);
  if (name == "sslmode" || name == "ssl" || name == "sslverifyservercert") {
    value = ssl_mode_of(name, value);
    // `ssl=true` says less than a mode beside it.
    if (value.empty() || (name == "ssl" && options.contains("sslmode"))) {
      return;
    }
    name = "sslmode";
  } else if (name == "charset") {
    return;  // text always travels as utf8mb4
  } else if (aliases.contains(name)) {
    name = aliases.at(name);
  }
  if (source::place_of_mysql_option(name) == source::Address::Place::none) {
    throw invalid_uri(
        "It has a parameter other than sslmode, sslrootcert, sslcert, sslkey, socket, connect_timeout, user and "
        "password.");
  }
  options[name] = std::move(value);
}

void add_host(UriOptions& options, std::string_view host) {
  std::string_view port;
  if (host.starts_with('[')) {
    port = cut_off(host, ']');
    host.remove_prefix(1);
    port.remove_prefix(port.starts_with(':') ? 1 : 0);
  } else {
    port = cut_off(host, ':');
  }
  const std::string name = percent_decoded(host);
  if (!name.starts_with('/') && name.find_first_of("@=,; ()") != std::string::npos) {
    throw invalid_uri("Its host is not one name or address.");
  }
  options[name.starts_with('/') ? "socket" : "host"] = name;
  options["port"] = port;
}

source::Options options_in_uri(const std::string& text) {
  const std::string uri = trimmed(text);
  std::string_view rest = std::string_view(uri).substr(uri.find("://") + strlen("://"));
  UriOptions options;
  if (const size_t at = rest.rfind('@'); at != std::string_view::npos) {
    std::string_view user = rest.substr(0, at);
    rest.remove_prefix(at + 1);
    const bool may_be_in_parameter = user.find('?') != std::string_view::npos;
    options["password"] = percent_decoded(cut_off(user, ':'));
    if (may_be_in_parameter || user.find('/') != std::string_view::npos) {
      throw invalid_uri("It has an @ after a ? or a /, so it can be read in two ways.");
    }
    options["user"] = percent_decoded(user);
  }
  std::string_view parameters = cut_off(rest, '?');
  options["dbname"] = percent_decoded(cut_off(rest, '/'));
  add_host(options, rest);
  while (!parameters.empty()) {
    std::string_view parameter = parameters;
    parameters = cut_off(parameter, '&');
    add_parameter(options, parameter);
  }
  std::erase_if(options, [](const auto& option) { return option.second.empty(); });
  for (const auto& [name, value] : options) {
    if (name != "password" && (plan::in_lower_case(value).find("password=") != std::string::npos ||
                               (name == "user" && value.find(':') != std::string::npos))) {
      throw invalid_uri(cat("Its ", in_quotes(name), " seems to have run into the password."));
    }
    source::check_mysql_option(name, value);
  }
  if (!options.contains("user")) {
    throw invalid_uri("It names no user.");
  }
  return {options.begin(), options.end()};
}

class MysqlAddress final : public source::Address {
 public:
  explicit MysqlAddress(const std::string& text) : Address("lu_population", options_in_uri(text)) {}

  [[nodiscard]] bool suits(std::string_view wrapper) const override { return wrapper == source::mysql_wrapper_symbol; }
  [[nodiscard]] Place place_of(std::string_view option, std::string_view /*wrapper*/) const override {
    return source::place_of_mysql_option(option);
  }
  void connect(const Server& server) const override {
    close_kept_connections(server);
    const Lease lease(server);
  }
};

}  // namespace

std::unique_ptr<source::Address> parse_address(const std::string& text) { return std::make_unique<MysqlAddress>(text); }

}  // namespace lu::source_mysql

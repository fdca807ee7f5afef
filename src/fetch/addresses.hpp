// Host names are looked up here, because no cancel can end libpq's own lookup.
#pragma once

#include <optional>
#include <string>

namespace lu::fetch {

// libpq's options of these names, each a list with commas.
struct Addresses {
  std::string host;
  std::string hostaddr;
  std::string port;
};

// Gives an entry for each address of each name, waiting up to `timeout_s` for a name if that is above zero. A name
// that has none gets an entry that libpq skips, and a line in `failures`. Nothing if no other entry is left.
std::optional<Addresses> look_up_hosts(const Addresses& given, int timeout_s, std::string& failures);

}  // namespace lu::fetch

#include "source/address.hpp"

namespace lu::source {

std::unique_ptr<Address> parse_address(const std::string& text) {
  if (trimmed(text).empty()) {
    throw invalid_address("It is empty.");
  }
  for (const Driver& driver : all_drivers()) {
    if (auto address = driver.parse_address == nullptr ? nullptr : driver.parse_address(text)) {
      return address;
    }
  }
  throw invalid_address("No kind of source has its scheme.");
}

Error invalid_address(std::string reason) {
  return Error(sqlstate::invalid_parameter, "invalid connection string")
      .with_detail(std::move(reason))
      .with_hint(
          "Write postgresql://user:password@host:port/database, with %40 for @, %2F for / and %25 for % in a password. "
          "Or write host=... dbname=... user=... password='...'.");
}

}  // namespace lu::source

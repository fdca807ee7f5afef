// Where a source is and who logs in there, as a Driver has read it from a connection string.
#pragma once

#include "source/source.hpp"

namespace lu::source {

using Options = decltype(Server::options);

// A wrapper is given as its wrapper_symbol(). No error of an Address shows any part of a password.
class Address {
 public:
  enum class Place : std::uint8_t { none, server, mapping };

  Address(std::string wrapper_extension, Options given)
      : extension(std::move(wrapper_extension)), options(std::move(given)) {}
  virtual ~Address() = default;

  // Whether a server that exists, and has this wrapper, can lead there.
  [[nodiscard]] virtual bool suits(std::string_view wrapper) const = 0;
  // Where a connection option belongs. `none` for any other option, such as one that tunes the wrapper.
  [[nodiscard]] virtual Place place_of(std::string_view option, std::string_view wrapper) const = 0;
  // Makes a new connection to the server that has been given these options, and closes any that was kept.
  virtual void connect(const Server& server) const = 0;

  const std::string extension;  // whose wrapper a new server gets
  const Options options;        // may hold a password, so never shown
};

// Asks each driver. Never null.
std::unique_ptr<Address> parse_address(const std::string& text);

// Checks that the server exists, and that the current role has USAGE on it.
Oid find_usable_server(const std::string& name);

// For drivers. That of the server's role, or else the one for PUBLIC.
const UserMapping& find_mapping(const Server& server);

// For drivers. `reason` must not quote the string.
Error invalid_address(std::string reason);

}  // namespace lu::source

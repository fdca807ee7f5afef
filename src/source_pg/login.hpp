// How another program logs in to a source exactly as our own connection has.
#pragma once

#include "source/source.hpp"

namespace lu::source_pg {

struct Login {
  std::string connection_string;  // without secrets
  std::string secret_options;     // lines for a service file, for the secrets that no variable takes
  Names environment;              // as NAME=value, with the password
  int server_version = 0;
  bool is_pooled = false;
};

// Connects, so the rules for passwords have been applied. Nothing for a source that libpq does not reach.
std::optional<Login> login_to(const source::Source& source);

}  // namespace lu::source_pg

// Whole transactions on another PostgreSQL database, each in one round trip.
#pragma once

#include "fetch/connection.hpp"

namespace lu::testdata {

struct Command {
  std::string sql;
  std::vector<std::string> parameters;
};

class Remote {
 public:
  explicit Remote(fetch::Source server) : server_(std::move(server)) {}

  int server_version() { return PQserverVersion(connection().pipeline().get()); }

  // Returns a result for each command.
  std::vector<fetch::Result> read(const std::vector<Command>& commands);

  struct Written {
    fetch::Result result;  // of the last command
    std::optional<Error> error;
  };
  // Commits, unless a command fails.
  Written write(const std::vector<Command>& commands);

 private:
  fetch::Connection& connection();
  fetch::Connection& begin();

  fetch::Source server_;
  std::optional<fetch::Lease> lease_;
  bool has_begun_ = false;
};

}  // namespace lu::testdata

// Whole transactions on another PostgreSQL database, each in one round trip.
#pragma once

#include "source_pg/connection.hpp"

namespace lu::testdata {

struct Command {
  std::string sql;
  std::vector<std::string> parameters;
};

class Remote {
 public:
  explicit Remote(source::Server server) : server_(std::move(server)) {}

  int server_version() { return PQserverVersion(connection().pipeline().get()); }

  // Returns a result for each command.
  std::vector<source_pg::Result> read(const std::vector<Command>& commands);

  struct Written {
    source_pg::Result result;  // of the last command
    std::optional<Error> error;
  };
  // Commits, unless a command fails.
  Written write(const std::vector<Command>& commands);

 private:
  source_pg::Connection& connection();
  source_pg::Connection& begin();

  source::Server server_;
  std::optional<source_pg::Lease> lease_;
  bool has_begun_ = false;
};

}  // namespace lu::testdata

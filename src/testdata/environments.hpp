// The databases that tasks may write, and the proof that one is neither the store nor a source.
#pragma once

#include "source/source.hpp"

namespace lu::testdata {

struct Environment {
  std::string name;
  std::string server;
  // When it was added: its identity, and the sources that were found to be other databases.
  std::string identity;
  Names other_servers;
};

// These check that the current role may change the unit.
void add_environment(std::string_view unit_name, std::string_view name, std::string_view server);
void drop_environment(std::string_view unit_name, std::string_view name);

// It cannot be dropped until the transaction ends. An unknown name is an error.
Environment find_environment(const Unit& unit, std::string_view given);

// Refuses the database with this identity, which the environment's server leads to now, unless it is known to be
// neither the store nor a source of any unit. Returns the sources' servers.
Names check_may_be_written(const Environment& environment, const std::string& identity);

// The server for the current role. Refuses one that does not lead to PostgreSQL.
source::Server environment_server(const Environment& environment);

}  // namespace lu::testdata

#include "testdata/environments.hpp"

#include "catalog/names.hpp"
#include "define/edit.hpp"
#include "target_remote/session.hpp"
#include "unit/task_tables.hpp"

namespace lu::testdata {
namespace {

using pg::Value;

std::vector<pg::Row> as_extension(const std::string& sql, const pg::Row& parameters = {}) {
  const catalog::AsExtensionOwner as_owner;
  return pg::query(sql, parameters);
}

// The servers that units read by now, each with the owners of those units.
std::map<std::string, std::vector<Oid>> source_servers() {
  const catalog::AsExtensionOwner as_owner;
  std::map<std::string, std::vector<Oid>> servers;
  for (const pg::Row& row : pg::query(R"(
           SELECT DISTINCT s.srvname, c.relowner
           FROM lu.unit_definition u JOIN pg_class c ON c.oid = u.instance_table
           LEFT JOIN lu.population_definition p ON p.unit = u.name
           JOIN pg_foreign_server s ON s.srvname::text COLLATE "C" IN (u.source, p.source))",
                                      {}, pg::HeldSnapshot::latest().get())) {
    servers[row[0].text()].push_back(row[1].oid());
  }
  return servers;
}

// Nothing if it cannot be asked, and an empty string if it is not PostgreSQL. The reason stays untold, since the unit
// may be another role's.
std::optional<std::string> identity_of_source(const std::string& server, Oid owner) {
  std::optional<std::string> identity;
  try {
    pg::subtransaction([&] {
      const pg::RunAs as_owner(owner, "pg_catalog, pg_temp");
      const std::optional<source::Server> source = source_pg::find_postgres_server(server);
      identity = source ? target_remote::Session(*source).identity() : "";
      return pg::Outcome::keep;
    });
  } catch (const Error&) {
    return std::nullopt;
  }
  return identity;
}

Error forbidden(const Environment& environment, std::string detail) {
  return Error(sqlstate::invalid_parameter,
               cat("server ", in_quotes(environment.server), " cannot be environment ", in_quotes(environment.name)))
      .with_detail(std::move(detail))
      .with_hint("An environment is a database of its own, with the same tables as the store.");
}

void check_differs_from(const std::string& server, const std::vector<Oid>& owners, const Environment& environment,
                        const std::string& identity) {
  const bool was_checked =
      identity == environment.identity && std::ranges::count(environment.other_servers, server) > 0;
  for (const Oid owner : owners) {
    const std::optional<std::string> theirs =
        server == environment.server ? identity : identity_of_source(server, owner);
    if (theirs == identity) {
      throw forbidden(environment, cat("It leads to the same database as server ", in_quotes(server),
                                       ", which is a source of a unit, and a source is never written."));
    }
    if (!theirs && !was_checked) {
      throw Error(sqlstate::wrong_state,
                  cat("cannot make sure that environment ", in_quotes(environment.name), " is not a source"))
          .with_detail(cat("Server ", in_quotes(server), ", which is a source of a unit, cannot be reached."))
          .with_hint("Try again when it can be, or drop the units that read it.");
    }
  }
}

}  // namespace

Names check_may_be_written(const Environment& environment, const std::string& identity) {
  if (identity == as_extension(cat("SELECT ", target_remote::identity_sql)).at(0).at(0).text()) {
    throw forbidden(environment, "It leads to this database, which is the store.");
  }
  Names servers;
  for (const auto& [server, owners] : source_servers()) {
    check_differs_from(server, owners, environment, identity);
    servers.push_back(server);
  }
  return servers;
}

source::Server environment_server(const Environment& environment) {
  std::optional<source::Server> server = source_pg::find_postgres_server(environment.server);
  if (!server) {
    throw forbidden(environment, "It is not a postgres_fdw or dblink_fdw server.");
  }
  return std::move(*server);
}

void add_environment(std::string_view unit_name, std::string_view name, std::string_view server) {
  const Unit unit = define::lock_for_edit(unit_name).unit;
  const pg::RunAs as_owner(unit.owner, unit.search_path);
  const Environment environment{checked_new_name(name, "new environment"), catalog::server_name(server), {}, {}};
  const std::string identity = target_remote::Session(environment_server(environment)).identity();
  const Names others = check_may_be_written(environment, identity);
  if (as_extension(
          "INSERT INTO lu.environment_definition VALUES ($1, $2, $3, $4, $5) ON CONFLICT DO NOTHING RETURNING 1",
          {Value::of(unit.name), Value::of(environment.name), Value::of(environment.server), Value::of(identity),
           Value::of(others)})
          .empty()) {
    throw Error(sqlstate::duplicate_object,
                cat("unit ", in_quotes(unit.name), " already has environment ", in_quotes(environment.name)))
        .with_hint("Choose another name, or remove it with lu.drop_environment.");
  }
  unit::make_task_tables(unit.name);
}

void drop_environment(std::string_view unit_name, std::string_view name) {
  const Unit unit = define::lock_for_edit(unit_name).unit;
  const Value environment = Value::of(find_environment(unit, name).name);
  as_extension("DELETE FROM lu.environment_definition WHERE unit = $1 AND name = $2",
               {Value::of(unit.name), environment});
  const unit::TaskTables tables = unit::make_task_tables(unit.name);
  for (const std::string& table : {tables.placements, tables.deliveries, tables.copies}) {
    tables.query(cat("DELETE FROM ", table, " WHERE environment = $1"), {environment});
  }
}

Environment find_environment(const Unit& unit, std::string_view given) {
  const Names names = unit::first_texts(
      as_extension("SELECT name FROM lu.environment_definition WHERE unit = $1 ORDER BY 1", {Value::of(unit.name)}));
  const std::string name = match_name(names, given).value_or("");
  const std::vector<pg::Row> rows = as_extension(
      "SELECT server, identity, other_servers FROM lu.environment_definition WHERE unit = $1 AND name = $2 FOR KEY "
      "SHARE",
      {Value::of(unit.name), Value::of(name)});
  if (rows.empty()) {
    throw Error(sqlstate::undefined_object,
                cat("unit ", in_quotes(unit.name), " has no environment ", in_quotes(given)))
        .with_hint(names.empty() ? "Add one with lu.add_environment." : cat("It has ", short_list(names), "."));
  }
  return {name, rows[0][0].text(), rows[0][1].text(), rows[0][2].texts()};
}

}  // namespace lu::testdata

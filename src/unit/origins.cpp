// Where each population reads, and the checks that a definition and a sync share.
#include "unit/model.hpp"

namespace lu::unit {

std::string source_name(const Unit& unit, const Population& population) {
  if (population.local) {
    return {};
  }
  return population.source.empty() ? unit.source : population.source;
}

std::shared_ptr<const source::Source> find_source(const std::string& name) {
  return name.empty() ? source::local_source() : source::find_source(name);
}

// A sync_timeout has to cover the wait for a connection.
void get_source_ready(const Unit& unit) {
  const auto first = std::ranges::find_if(unit.populations, &Population::enabled);
  if (first == unit.populations.end() || unit.sync_timeout_us != 0) {
    return;
  }
  try {
    pg::subtransaction([&] {
      const pg::RunAs owner(unit.owner, unit.search_path);
      find_source(source_name(unit, *first))->get_ready();
      return pg::Outcome::keep;
    });
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the sync meets it again, if it needs the source
  }
}

source::Origin origin_of(const Unit& unit, const Population& population, const TableDef& target) {
  source::Origin origin{.schema = {},
                        .table = {},
                        .query = population.query,
                        .context = population_label(unit, population),
                        .target = &target};
  if (origin.query.empty()) {
    const bool uses_unit_schema = source_name(unit, population) == unit.source && !unit.source_schema.empty();
    const std::string& default_schema = uses_unit_schema ? unit.source_schema : target.schema;
    origin.schema = population.source_schema.empty() ? default_schema : population.source_schema;
    origin.is_schema_guessed = population.source_schema.empty() && !uses_unit_schema;
    origin.table = population.source_table.empty() ? target.name : population.source_table;
  }
  return origin;
}

std::string population_label(const Unit& unit, const Population& population) {
  return cat("population ", in_quotes(population.name), " of unit ", in_quotes(unit.name));
}

Names link_columns(const Unit& unit, const Population& population) {
  return population.is_root() ? unit.id_columns : population.columns;
}

void check_shape(const Unit& unit, const Population& population, const TableDef& target, const TableDef& from) {
  const source::Origin origin = origin_of(unit, population, target);
  const std::string what = origin.query.empty() ? cat("source table ", origin.schema, ".", origin.table) : "the query";
  if (!from.exists) {
    throw Error(sqlstate::undefined_table, cat(what, " of ", origin.context, " does not exist on server ",
                                               in_quotes(source_name(unit, population))))
        .with_hint("Name the right table with source_schema or source_table, or drop the population.");
  }
  for (const std::string& column : link_columns(unit, population)) {
    if (from.find(column) == nullptr) {
      throw Error(sqlstate::undefined_column,
                  cat(what, " of ", origin.context, " lacks its link column ", in_quotes(column)))
          .with_hint("Columns match by name. Use a query that returns a column of this name.");
    }
  }
  for (const Column& column : from.columns) {
    if (from.find(column.name) != &column && target.find(column.name) != nullptr) {
      throw Error(sqlstate::invalid_definition,
                  cat(what, " of ", origin.context, " returns column ", in_quotes(column.name), " twice"))
          .with_hint("Select each of the target's columns once.");
    }
  }
}

}  // namespace lu::unit

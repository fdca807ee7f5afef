#include "suggest/survey.hpp"

#include "catalog/definitions.hpp"
#include "catalog/names.hpp"
#include "catalog/tables.hpp"
#include "load/load.hpp"
#include "unit/model.hpp"

namespace lu::suggest {
namespace {

// By search path, which only a query has.
using Wanted = std::map<std::string, std::vector<std::pair<const TableDef*, source::Origin>>>;

// Returns the tables that the unit reads from the source.
std::set<Oid> add_origins(Wanted& wanted, const Survey& survey, const Unit& unit) {
  std::set<Oid> read;
  for (const Population& population : unit.populations) {
    const auto table = std::ranges::find(survey.tables, population.target, &TableDef::oid);
    if (table == survey.tables.end() || unit::source_name(unit, population) != survey.source->server.name ||
        (!population.query.empty() && unit.owner != GetUserId())) {
      continue;
    }
    source::Origin origin = unit::origin_of(unit, population, *table);
    auto& origins = wanted[origin.query.empty() ? "" : unit.search_path];
    const auto is_same = [&](const auto& known) {
      return known.first == &*table && std::tie(known.second.schema, known.second.table, known.second.query) ==
                                           std::tie(origin.schema, origin.table, origin.query);
    };
    if (std::ranges::none_of(origins, is_same)) {
      origins.emplace_back(&*table, std::move(origin));
    }
    read.insert(table->oid);
  }
  return read;
}

Wanted find_origins(const Survey& survey, const std::vector<Oid>& oids, const Unit* only_unit) {
  Wanted wanted;
  if (only_unit != nullptr) {
    add_origins(wanted, survey, *only_unit);
    return wanted;
  }
  std::set<Oid> read;
  for (const Unit& unit : units_with(oids)) {
    if (pg::call(has_privs_of_role, GetUserId(), unit.owner)) {
      read.merge(add_origins(wanted, survey, unit));
    }
  }
  for (const TableDef& table : survey.tables) {
    if (!read.contains(table.oid)) {
      wanted[""].emplace_back(&table,
                              source::Origin{table.schema, table.name, {}, cat("table ", table.label), &table, true});
    }
  }
  return wanted;
}

void withhold_values(const Error& error) {
  if (transform::may_quote_value(error.sqlstate)) {
    throw transform::without_values(error);
  }
}

}  // namespace

std::vector<LocalRelation> list_relations() {
  pg::LocalSettings settings;
  settings.set("search_path", "pg_catalog, pg_temp");
  std::multimap<size_t, LocalRelation> by_depth;
  for (const pg::Row& row : pg::query(R"(
           SELECT c.oid, relkind <> 'm', has_schema_privilege(n.oid, 'USAGE')
           FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
           WHERE n.oid = ANY ($1) AND relkind IN ('r', 'p', 'm') AND relispopulated AND NOT relispartition
           ORDER BY nspname, relname)",
                                      {pg::Value::of(load::all_schemas())})) {
    const Oid oid = row[0].oid();
    if (pg::call(getExtensionOfObject, Oid{RelationRelationId}, oid) == InvalidOid) {
      by_depth.emplace(catalog::ancestors_by_inheritance(oid).size(),
                       LocalRelation{oid, row[1].boolean(), row[2].boolean()});
    }
  }
  std::vector<LocalRelation> relations;
  std::ranges::transform(by_depth, std::back_inserter(relations), [](const auto& entry) { return entry.second; });
  return relations;
}

std::vector<Oid> list_tables() {
  std::vector<Oid> tables;
  for (const LocalRelation& relation : list_relations()) {
    if (relation.is_table && relation.is_in_usable_schema) {
      tables.push_back(relation.oid);
    }
  }
  return tables;
}

Survey::Survey(const std::string& source_name, const std::vector<Oid>& oids, const Unit* unit)
    : source(source::find_source(source_name)),
      tables(catalog::read_tables(oids)),
      feeds(oids.size()),
      skipped(catalog::read_skipped_columns(oids)) {
  if (tables.empty()) {
    throw Error(sqlstate::undefined_table, "this database has no tables").with_hint(catalog::missing_tables_hint);
  }
  bool has_any = false;
  for (const auto& [search_path, wanted] : find_origins(*this, oids, unit)) {
    std::vector<source::Origin> origins;
    std::ranges::transform(wanted, std::back_inserter(origins), [](const auto& one) { return one.second; });
    const source::TableDefs described =
        source->describe(origins, search_path.empty() ? "pg_catalog, pg_temp" : search_path, true);
    for (size_t i = 0; i < described.size(); ++i) {
      if (described[i]->exists) {
        feeds[number_of(*wanted[i].first)].push_back({wanted[i].first, described[i], search_path});
        has_any = true;
      }
    }
  }
  if (!has_any) {  // an empty result would read as "all is well"
    Names labels;
    std::ranges::transform(tables, std::back_inserter(labels), &TableDef::label);
    throw source->missing_tables(labels).with_hint(
        "Tables match by schema and name. Where those differ, make a unit that names the source's.");
  }
}

bool Survey::copies(const Feed& feed, const Column& column) const {
  return !column.generated && feed.from->find(column.name) != nullptr &&
         !transform::is_skipped(skipped, feed.table->oid, column.name);
}

std::vector<Unit> units_with(const std::vector<Oid>& tables) {
  std::vector<Unit> units;
  for (const std::string& name : catalog::units_using_tables(tables)) {
    if (std::optional<catalog::Definition> definition = catalog::read_definition(name)) {
      catalog::forget_dropped_tables(*definition);
      units.push_back(std::move(definition->unit));
    }
  }
  return units;
}

void look_at_source(const std::function<void()>& work) {
  try {
    pg::with_retries({Retry::stale_source}, [&](Retry) {
      const pg::ScratchMemory memory(CurTransactionContext);
      work();
      return pg::Outcome::roll_back;
    });
  } catch (const pg::CaughtError& caught) {
    withhold_values(caught.to_error());
    throw;
  } catch (const Error& error) {
    withhold_values(error);
    throw;
  }
}

}  // namespace lu::suggest

// Decides which local tables a load is about. A table comes, or is excluded, with its inheritance
// children.
#include "load/load.hpp"

#include "catalog/names.hpp"
#include "catalog/tables.hpp"

namespace lu::load {
namespace {

// An extension fills its own tables.
std::vector<Oid> relations_in(Oid schema, const Names& kinds) {
  pg::LocalSettings settings;
  settings.set("search_path", "pg_catalog, pg_temp");
  std::vector<Oid> relations;
  for (const pg::Row& row :
       pg::query("SELECT oid FROM pg_class WHERE relnamespace = $1 AND relkind::text = ANY ($2) AND NOT relispartition "
                 "ORDER BY relname",
                 {pg::Value::of(schema), pg::Value::of(kinds)})) {
    if (pg::call(getExtensionOfObject, Oid{RelationRelationId}, row[0].oid()) == InvalidOid) {
      relations.push_back(row[0].oid());
    }
  }
  return relations;
}

std::set<Oid> with_children(const std::vector<Oid>& tables) {
  std::set<Oid> family;
  for (const Oid table : tables) {
    catalog::check_is_target(table);
    if (family.insert(table).second) {
      const std::vector<Oid> children = catalog::inheritance_children(table);
      family.insert(children.begin(), children.end());
    }
  }
  return family;
}

}  // namespace

Oid find_schema(std::string_view given) {
  for (const std::string& spelling : spellings(given)) {
    if (const Oid schema = pg::call(LookupExplicitNamespace, spelling.c_str(), true)) {
      return schema;
    }
  }
  throw Error("3F000", cat("schema ", in_quotes(given), " does not exist")).with_hint(catalog::missing_tables_hint);
}

void choose_tables(Request& request, std::vector<Oid> named) {
  if (request.schema != InvalidOid) {
    named = relations_in(request.schema, {"r", "p"});
    request.is_whole_schema = request.excluded.empty();
    if (named.empty() && relations_in(request.schema, {"S"}).empty()) {
      throw Error(sqlstate::undefined_table,
                  cat("schema ", in_quotes(pg::call(get_namespace_name, request.schema)), " has no tables"))
          .with_hint(catalog::missing_tables_hint);
    }
  }
  const std::set<Oid> excluded = with_children(request.excluded);
  request.excluded.assign(excluded.begin(), excluded.end());
  std::ranges::set_difference(with_children(named), excluded, std::back_inserter(request.tables));
}

SchemaRest rest_of_schema(Oid schema) {
  pg::LocalSettings settings;
  settings.set("search_path", "pg_catalog, pg_temp");
  SchemaRest rest;
  for (const pg::Row& row : pg::query(R"(
           SELECT oid FROM pg_class
           WHERE relnamespace = $1 AND (relkind IN ('S', 'm') OR oid IN (SELECT unnest(extconfig) FROM pg_extension))
           ORDER BY relname)",
                                      {pg::Value::of(schema)})) {
    const Oid relation = row[0].oid();
    const char kind = pg::call(get_rel_relkind, relation);
    if (kind != RELKIND_SEQUENCE) {
      (kind == RELKIND_MATVIEW ? rest.materialized_views : rest.extension_tables)
          .push_back(catalog::table_label(relation));
    } else if (pg::call(getExtensionOfObject, Oid{RelationRelationId}, relation) == InvalidOid) {
      rest.sequences.push_back(relation);
    }
  }
  return rest;
}

std::string source_schema_of(const Request& request, Oid relation, const std::string& source_schema) {
  const Oid schema = pg::call(get_rel_namespace, relation);
  const bool is_renamed = request.source_schema && (request.schema == InvalidOid || request.schema == schema);
  const char* const name = pg::call(get_namespace_name, schema);
  return is_renamed || name == nullptr ? source_schema : name;
}

}  // namespace lu::load

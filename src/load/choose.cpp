// Decides which local tables a load is about. A table comes, or is excluded, with its inheritance children and its
// partitions. A partition is loaded as a part of its root, so that the root's masks, keys and provenance apply to it.
#include "load/load.hpp"

#include "catalog/names.hpp"
#include "catalog/tables.hpp"

namespace lu::load {
namespace {

// An extension fills its own tables.
std::vector<Oid> relations_in(const std::vector<Oid>& schemas, const Names& kinds) {
  pg::LocalSettings settings;
  settings.set("search_path", "pg_catalog, pg_temp");
  std::vector<Oid> relations;
  for (const pg::Row& row : pg::query(
           "SELECT oid FROM pg_class WHERE relnamespace = ANY ($1) AND relkind::text = ANY ($2) AND NOT relispartition",
           {pg::Value::of(schemas), pg::Value::of(kinds)})) {
    if (pg::call(getExtensionOfObject, Oid{RelationRelationId}, row[0].oid()) == InvalidOid) {
      relations.push_back(row[0].oid());
    }
  }
  return relations;
}

std::string schema_name(Oid schema) {
  const char* const name = pg::call(get_namespace_name, schema);
  return name == nullptr ? "" : name;
}

// With their inheritance children and partitions, at any depth.
std::set<Oid> with_descendants(const std::vector<Oid>& tables) {
  std::set<Oid> family;
  for (const Oid table : tables) {
    if (family.insert(table).second) {
      const std::vector<Oid> below = pg::call(get_rel_relkind, table) == RELKIND_PARTITIONED_TABLE
                                         ? pg::oids_in(pg::call(find_all_inheritors, table, NoLock, nullptr))
                                         : catalog::inheritance_children(table);
      family.insert(below.begin(), below.end());
    }
  }
  return family;
}

// Returns whether there are any.
bool add_matches(const catalog::TablePattern& pattern, const std::set<Oid>& tables, std::vector<Oid>& matches) {
  const size_t before = matches.size();
  std::ranges::copy_if(tables, std::back_inserter(matches), [&](Oid table) {
    return pattern.matches(schema_name(pg::call(get_rel_namespace, table)), catalog::relation_name(table));
  });
  return matches.size() > before;
}

bool has_parent_in(Oid partition, const std::set<Oid>& tables) {
  return tables.contains(linitial_oid(pg::call(get_partition_ancestors, partition)));
}

// Both sets hold all descendants of their members, so only the highest of those go into a part.
void take_tables(Request& request, const std::set<Oid>& wanted, const std::set<Oid>& excluded) {
  std::set<Oid> tables;
  std::set<Oid> left_out;
  for (const Oid table : wanted) {
    const Oid root = catalog::partition_root(table);
    if (!excluded.contains(table) && (table == root || !has_parent_in(table, wanted))) {
      tables.insert(root);
      if (table != root) {
        request.parts[root].named.push_back(table);
      }
    }
  }
  for (const Oid table : excluded) {
    const Oid root = catalog::partition_root(table);
    if (table == root) {
      left_out.insert(table);
    } else if (tables.contains(root) && wanted.contains(table) && !has_parent_in(table, excluded)) {
      request.parts[root].excluded.push_back(table);
    }
  }
  request.tables.assign(tables.begin(), tables.end());
  request.excluded.assign(left_out.begin(), left_out.end());
}

void take_filters(Request& request, const Choice& choice, const std::set<Oid>& wanted, const std::set<Oid>& excluded) {
  for (const auto& [table, filter] : choice.filters) {
    if (std::ranges::none_of(with_descendants({table}),
                             [&](Oid member) { return wanted.contains(member) && !excluded.contains(member); })) {
      throw Error(sqlstate::invalid_parameter,
                  cat("table ", catalog::table_label(table), " has a filter, but is not among the selected tables"))
          .with_hint("Select the table too, or remove its filter.");
    }
    add_filter(request, table, filter);
  }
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

std::vector<Oid> all_schemas() {
  pg::LocalSettings settings;
  settings.set("search_path", "pg_catalog, pg_temp");
  std::vector<Oid> schemas;
  for (const pg::Row& row : pg::query(R"(
           SELECT oid FROM pg_namespace
           WHERE nspname !~ '^pg_' AND nspname NOT IN ('information_schema', 'lu') ORDER BY oid)")) {
    schemas.push_back(row[0].oid());
  }
  return schemas;
}

void choose_tables(Request& request, const Choice& choice) {
  const std::set<Oid> schemas(choice.schemas.begin(), choice.schemas.end());
  request.schemas.assign(schemas.begin(), schemas.end());
  request.takes_all_schemas = choice.takes_all_schemas;
  const std::set<Oid> wanted =
      with_descendants(schemas.empty() ? choice.tables : relations_in(request.schemas, {"r", "p"}));
  std::vector<Oid> named_out = choice.excluded;
  for (const Oid table : named_out) {
    catalog::check_is_target(catalog::partition_root(table));
  }
  for (const catalog::TablePattern& pattern : choice.excluded_patterns) {
    const bool has_matched = add_matches(pattern, wanted, named_out);
    if (request.only_compares) {
      request.patterns.push_back({pattern, has_matched});
    } else if (!has_matched) {
      report_idle_pattern(pattern);
    }
  }
  const std::set<Oid> excluded = with_descendants(named_out);
  take_tables(request, wanted, excluded);
  for (const Oid table : request.tables) {
    catalog::check_is_target(table);
    if (choice.takes_all_schemas) {  // no lookup of a name has checked the right to use the schema
      find_schema(schema_name(pg::call(get_rel_namespace, table)));
    }
  }
  take_filters(request, choice, wanted, excluded);
  request.is_whole_schema = !schemas.empty() && excluded.empty() && request.filters.empty();
}

void report_idle_pattern(const catalog::TablePattern& pattern) {
  if (!pattern.has_wildcards()) {
    throw Error(sqlstate::undefined_table, cat("excluded table ", in_quotes(pattern.text()), " does not exist"))
        .with_hint("Name a local table, or one that the source has in a compared schema.");
  }
  pg::report(NOTICE, Error(sqlstate::success, cat("pattern ", in_quotes(pattern.text()), " excludes no table")));
}

void refuse_empty_schemas(const Request& request) {
  if (request.only_compares && request.takes_all_schemas) {  // the source may have none either
    return;
  }
  if (request.schemas.empty() || !request.tables.empty() || !relations_in(request.schemas, {"r", "p", "S"}).empty()) {
    return;
  }
  const std::string names = join(request.schemas, ", ", [](Oid schema) { return in_quotes(schema_name(schema)); });
  throw Error(sqlstate::undefined_table, request.takes_all_schemas     ? "this database has no tables"
                                         : request.schemas.size() == 1 ? cat("schema ", names, " has no tables")
                                                                       : cat("schemas ", names, " have no tables"))
      .with_hint(catalog::missing_tables_hint);
}

SchemaRest rest_of_schemas(const std::vector<Oid>& schemas) {
  pg::LocalSettings settings;
  settings.set("search_path", "pg_catalog, pg_temp");
  SchemaRest rest;
  for (const pg::Row& row : pg::query(R"(
           SELECT oid FROM pg_class
           WHERE relnamespace = ANY ($1)
             AND (relkind IN ('S', 'm') OR oid IN (SELECT unnest(extconfig) FROM pg_extension))
           ORDER BY relnamespace::regnamespace::text, relname)",
                                      {pg::Value::of(schemas)})) {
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
  const bool is_renamed = request.source_schema && (request.schemas.empty() || request.schemas.front() == schema);
  return is_renamed ? source_schema : schema_name(schema);
}

}  // namespace lu::load

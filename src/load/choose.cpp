// Decides which local tables and sequences a load is about. A table comes, or is excluded, with its inheritance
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

Oid owning_table(Oid sequence) {
  return pg::call([&]() noexcept {
    Oid table = InvalidOid;
    int32 column = 0;
    const bool is_owned = sequenceIsOwned(sequence, DEPENDENCY_AUTO, &table, &column) ||
                          sequenceIsOwned(sequence, DEPENDENCY_INTERNAL, &table, &column);
    return is_owned ? table : InvalidOid;
  });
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
    if (named.empty()) {
      throw Error(sqlstate::undefined_table,
                  cat("schema ", in_quotes(pg::call(get_namespace_name, request.schema)), " has no tables"))
          .with_hint(catalog::missing_tables_hint);
    }
  }
  const std::set<Oid> excluded = with_children(request.excluded);
  request.excluded.assign(excluded.begin(), excluded.end());
  std::ranges::set_difference(with_children(named), excluded, std::back_inserter(request.tables));
}

std::vector<Oid> sequences_of(const Plan& plan) {
  const Request& request = plan.request;
  std::vector<Oid> sequences = request.schema == InvalidOid ? std::vector<Oid>{} : relations_in(request.schema, {"S"});
  std::erase_if(sequences, [&](Oid sequence) {
    const Oid table = owning_table(sequence);
    const auto found = std::ranges::lower_bound(request.tables, table);
    const bool is_filled =
        found != request.tables.end() && *found == table && plan.table_plans[found - request.tables.begin()].copies();
    return table != InvalidOid && !is_filled;
  });
  return sequences;
}

std::string source_schema_of(const Request& request, Oid relation, const std::string& source_schema) {
  const Oid schema = pg::call(get_rel_namespace, relation);
  const bool is_renamed = request.source_schema && (request.schema == InvalidOid || request.schema == schema);
  const char* const name = pg::call(get_namespace_name, schema);
  return is_renamed || name == nullptr ? source_schema : name;
}

}  // namespace lu::load

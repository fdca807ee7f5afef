#include "catalog/private_tables.hpp"

#include "catalog/definitions.hpp"
#include "catalog/tables.hpp"

namespace lu::catalog {
namespace {

using pg::Value;

void revoke_default_privileges(Oid table) {
  for (const pg::Row& row : pg::query(R"(
           SELECT DISTINCT CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END
           FROM pg_class, aclexplode(relacl) WHERE oid = $1 AND grantee <> relowner)",
                                      {Value::of(table)})) {
    pg::query(cat("REVOKE ALL ON ", table_label(table), " FROM ", row.front().text()));
  }
}

void tie(Oid table, const ObjectAddress& to) {
  if (is_in_our_schema(table)) {
    const ObjectAddress dependent{RelationRelationId, table, 0};
    pg::call(recordDependencyOn, &dependent, &to, DEPENDENCY_AUTO);
  }
}

}  // namespace

bool is_in_our_schema(Oid table) {
  return pg::call(get_rel_namespace, table) == pg::call(get_namespace_oid, "lu", false);
}

Oid create_private_table(const Unit& unit, const char* kind, const std::string& definition) {
  const AsExtensionOwner as_owner;
  pg::LocalSettings settings;
  settings.set("default_tablespace", "");
  const Oid schema = pg::call(get_namespace_oid, "lu", false);
  const std::string name = pg::call(ChooseRelationName, unit.name.c_str(), nullptr, kind, schema, false);
  const std::string table_sql = sql_name("lu", name);
  pg::query(cat("CREATE TABLE ", table_sql, " ", definition));
  const Oid table = pg::call(get_relname_relid, name.c_str(), schema);
  pg::query(cat("COMMENT ON TABLE ", table_sql, " IS ",
                sql_literal(cat("internal: the ", kind, " of unit ", in_quotes(unit.name)))));
  give_privately(table, unit.owner);
  return table;
}

void give_privately(Oid table, Oid role) {
  revoke_default_privileges(table);
  pg::query(cat("ALTER TABLE ", table_label(table), " OWNER TO ", sql_name(pg::role_name(role))));
}

void tie_to_extension(Oid table) {
  tie(table, {ExtensionRelationId, pg::call(get_extension_oid, "lu_population", false), 0});
}

void tie_to_table(Oid table, Oid other) {
  if (is_in_our_schema(other)) {
    tie(table, {RelationRelationId, other, 0});
  }
}

}  // namespace lu::catalog

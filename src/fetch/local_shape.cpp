#include "fetch/local_shape.hpp"

#include "fetch/local_query.hpp"
#include "pg/user_sql.hpp"

extern "C" {
#include "catalog/pg_operator.h"
#include "catalog/pg_type.h"
}

namespace lu::fetch {
namespace {

// Copies the fixed part of a catalog row.
template <typename Form>
std::optional<Form> catalog_row(SysCacheIdentifier cache, Oid oid) {
  HeapTuple tuple = pg::call(SearchSysCache1, cache, ObjectIdGetDatum(oid));
  if (tuple == nullptr) {
    return std::nullopt;
  }
  const Form row = *reinterpret_cast<Form*>(GETSTRUCT(tuple));
  pg::call(ReleaseSysCache, tuple);
  return row;
}

// The schema of the server's foreign table that the origin means.
std::optional<std::string> foreign_schema(const Source& source, const Origin& origin) {
  static auto* const candidates = new pg::KeptStatement(R"(
    SELECT c.relnamespace FROM pg_catalog.pg_foreign_table f
    JOIN pg_catalog.pg_class c ON c.oid OPERATOR(pg_catalog.=) f.ftrelid
    WHERE f.ftserver OPERATOR(pg_catalog.=) $1 AND c.relname OPERATOR(pg_catalog.=) $2::pg_catalog.name)");
  Names schemas;
  for (const pg::Row& row : candidates->run({pg::Value::of(source.server), pg::Value::of(origin.table)})) {
    const char* const schema = pg::call(get_namespace_name, row[0].oid());
    if (schema != nullptr) {
      schemas.emplace_back(schema);
    }
  }
  if (std::ranges::find(schemas, origin.schema) != schemas.end()) {
    return origin.schema;
  }
  if (schemas.size() > 1) {
    std::ranges::sort(schemas);
    throw Error("42P09",
                cat("server ", in_quotes(source.name), " has several foreign tables named ", in_quotes(origin.table)))
        .with_detail(cat("They are in the schemas ", join(schemas, ", ", in_quotes), "."))
        .with_hint("Choose one with source_schema.");
  }
  return schemas.empty() ? std::nullopt : std::optional(schemas.front());
}

}  // namespace

std::string operator_sql(std::string_view schema, std::string_view name) {
  return cat("OPERATOR(", schema == "pg_catalog" ? std::string(schema) : sql_name(schema), '.', name, ')');
}

bool name_local_type(SourceColumn& column) {
  const auto type = catalog_row<FormData_pg_type>(TYPEOID, column.type);
  if (!type) {
    return false;
  }
  column.type_sql = sql_name(pg::call(get_namespace_name, type->typnamespace), NameStr(type->typname));
  column.collatable = OidIsValid(type->typcollation);
  const auto equals =
      catalog_row<FormData_pg_operator>(OPEROID, pg::call(lookup_type_cache, column.type, TYPECACHE_EQ_OPR)->eq_opr);
  column.equals_sql = equals
                          ? operator_sql(pg::call(get_namespace_name, equals->oprnamespace), NameStr(equals->oprname))
                          : operator_sql("pg_catalog", "=");
  return true;
}

Shape describe_locally(const Source& source, const Origin& origin, const std::string& search_path) {
  const pg::ErrorContext context(origin.context);
  Shape shape;
  if (origin.query.empty()) {
    const std::optional<std::string> schema = foreign_schema(source, origin);
    shape.exists = schema.has_value();
    shape.from_sql = sql_name(schema.value_or(origin.schema), origin.table);
  } else {
    shape.from_sql = pg::parenthesized(origin.query);
  }
  if (shape.exists) {
    const pg::RunAs owner(source.role, search_path);
    const LocalQuery query(cat("SELECT * FROM ", shape.from_sql, " s"));
    shape.columns = query.columns();
    shape.local_tables = source.kind == SourceKind::local ? query.tables() : std::nullopt;
    std::ranges::for_each(shape.columns, name_local_type);
  }
  return shape;
}

}  // namespace lu::fetch

#include "catalog/names.hpp"

#include "catalog/private_tables.hpp"
#include "catalog/tables.hpp"
#include "pg/user_sql.hpp"

namespace lu::catalog {
namespace {

std::optional<Names> split_identifiers(std::string text, char separator) {
  List* parts = nullptr;
  if (!pg::call(SplitIdentifierString, text.data(), separator, &parts)) {
    return std::nullopt;
  }
  Names names;
  for (int i = 0; i < list_length(parts); ++i) {
    names.emplace_back(static_cast<const char*>(list_nth(parts, i)));
  }
  return names;
}

// The first spelling for which `lookup` finds an object.
std::optional<std::string> known_spelling(std::string_view given, Oid (*lookup)(const char*, bool)) {
  for (const std::string& spelling : spellings(given)) {
    if (pg::call(lookup, spelling.c_str(), true) != InvalidOid) {
      return spelling;
    }
  }
  return std::nullopt;
}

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

std::string search_path_of(Names schemas) {
  std::erase_if(schemas, [](const std::string& schema) { return schema.empty() || schema.starts_with("pg_temp"); });
  if (schemas.empty()) {
    schemas.emplace_back("pg_catalog");
  }
  schemas.emplace_back("pg_temp");
  return join(schemas, ", ", pg::identifier);
}

bool has_signature(Oid function, std::span<const Oid> argument_types, Oid result_type) {
  Oid* types = nullptr;
  int count = 0;
  return pg::call(get_func_signature, function, &types, &count) == result_type &&
         std::ranges::equal(std::span(types, count), argument_types) && !pg::call(get_func_retset, function) &&
         pg::call(get_func_prokind, function) == PROKIND_FUNCTION;
}

}  // namespace

std::vector<QualifiedName> table_spellings(std::string_view given) {
  std::vector<QualifiedName> names;
  const std::optional<Names> parts = split_identifiers(std::string(given), '.');
  if (parts && (parts->size() == 1 || parts->size() == 2)) {
    names.push_back({parts->size() == 2 ? parts->front() : "", parts->back()});
  }
  const size_t dot = given.find('.');
  const QualifiedName verbatim = dot == std::string_view::npos
                                     ? QualifiedName{"", trimmed(given)}
                                     : QualifiedName{trimmed(given.substr(0, dot)), trimmed(given.substr(dot + 1))};
  if (names.empty() || names.front() != verbatim) {
    names.push_back(verbatim);
  }
  return names;
}

Oid find_table(const QualifiedName& name) {
  return pg::call([&]() noexcept {
    char* const schema = name.schema.empty() ? nullptr : pstrdup(name.schema.c_str());
    return RangeVarGetRelid(makeRangeVar(schema, pstrdup(name.name.c_str()), -1), NoLock, true);
  });
}

Oid find_table(std::string_view given) {
  for (const QualifiedName& name : table_spellings(given)) {
    if (const Oid table = find_table(name)) {
      return table;
    }
  }
  return InvalidOid;
}

void check_is_target(Oid table) {
  const char kind = pg::call(get_rel_relkind, table);
  if (kind == '\0') {
    throw no_such_table(table);
  }
  const auto refuse = [&](std::string_view problem, std::string hint) {
    throw Error(sqlstate::wrong_object_type, cat(table_label(table), " is ", problem)).with_hint(std::move(hint));
  };
  if (kind != RELKIND_RELATION && kind != RELKIND_PARTITIONED_TABLE) {
    refuse("not a table", "Name a plain or partitioned table of this database.");
  }
  if (pg::call(get_rel_relispartition, table)) {
    const Oid root = llast_oid(pg::call(get_partition_ancestors, table));
    refuse("a partition", cat("Name its partitioned table, ", table_label(root), "."));
  }
  if (pg::call(get_rel_persistence, table) == RELPERSISTENCE_TEMP) {
    refuse("a temporary table", "Use a permanent or unlogged table.");
  }
  if (IsCatalogRelationOid(table) || is_in_our_schema(table)) {
    refuse("a system table", "Name one of your own tables, outside schema lu.");
  }
  check_is_not_distributed(table);
}

void check_is_not_distributed(Oid table) {
  if (pg::call(get_relname_relid, "pg_dist_partition", Oid{PG_CATALOG_NAMESPACE}) != InvalidOid &&
      !pg::query("SELECT FROM pg_catalog.pg_dist_partition WHERE logicalrelid OPERATOR(pg_catalog.=) $1",
                 {pg::Value::of(table)}, pg::HeldSnapshot::latest().get())
           .empty()) {
    throw Error(sqlstate::not_supported, cat("table ", table_label(table), " is distributed by Citus"))
        .with_detail("Our writer would bypass its routing.")
        .with_hint("Use a plain table, and lu.cluster_sync to spread instances over several servers.");
  }
}

std::vector<TableDef> lock_targets(std::span<const Oid> tables) {
  for (const Oid table : tables) {
    pg::call(LockRelationOid, table, RowShareLock);
    check_is_target(table);
  }
  return read_tables(tables);
}

const Column& find_column(const TableDef& table, std::string_view given, std::string_view user) {
  const Names names = names_of(table.all_columns());
  if (const std::optional<std::string> name = match_name(names, given)) {
    return *table.find(*name);
  }
  throw Error(sqlstate::undefined_column,
              cat("table ", table.label, " has no column ", in_quotes(given), user.empty() ? "" : " for ", user))
      .with_hint(cat("Its columns are ", short_list(names), "."));
}

std::string server_name(std::string_view given) {
  if (std::optional<std::string> name = known_spelling(given, get_foreign_server_oid)) {
    return std::move(*name);
  }
  Names names;
  for (const pg::Row& server : pg::query("SELECT srvname FROM pg_catalog.pg_foreign_server")) {
    names.push_back(server.front().text());
  }
  return match_name(names, given).value_or(std::string(given));
}

Oid find_role(std::string_view given) {
  if (const std::optional<std::string> name = known_spelling(given, get_role_oid)) {
    return pg::call(get_role_oid, name->c_str(), false);
  }
  throw Error(sqlstate::undefined_object, cat("role ", in_quotes(given), " does not exist"))
      .with_hint("Name a role. To cover several, name a role that they are members of.");
}

std::string find_decision_function(std::string_view given) {
  constexpr std::array<Oid, 4> arguments{TEXTOID, TEXTOID, TEXTOID, TIMESTAMPTZOID};
  const std::string hint = "It must be (unit text, population text, id text, last_sync timestamptz) RETURNS boolean.";
  const Oid function = pg::find_function(given, arguments);
  if (function == InvalidOid) {
    throw Error(sqlstate::undefined_function, cat("decision function ", in_quotes(given), " does not exist"))
        .with_hint(hint);
  }
  if (!has_signature(function, arguments, BOOLOID)) {
    throw Error(sqlstate::datatype_mismatch, cat("decision function ", in_quotes(given), " has the wrong signature"))
        .with_hint(hint);
  }
  const Oid schema = pg::call(get_func_namespace, function);
  if (pg::call(isAnyTempNamespace, schema)) {
    throw Error(sqlstate::invalid_parameter, cat("decision function ", in_quotes(given), " is temporary"))
        .with_hint("Create it in an ordinary schema.");
  }
  return pg::call(
      [&]() noexcept { return quote_qualified_identifier(get_namespace_name(schema), get_func_name(function)); });
}

std::string operator_sql(std::string_view schema, std::string_view name) {
  return cat("OPERATOR(", schema == "pg_catalog" ? std::string(schema) : sql_name(schema), '.', name, ')');
}

bool name_type(Column& column) {
  const auto type = catalog_row<FormData_pg_type>(TYPEOID, column.base_type);
  if (!type) {
    return false;
  }
  column.type_sql = sql_name(pg::call(get_namespace_name, type->typnamespace), NameStr(type->typname));
  column.collation = type->typcollation;
  const auto equals = catalog_row<FormData_pg_operator>(
      OPEROID, pg::call(lookup_type_cache, column.base_type, TYPECACHE_EQ_OPR)->eq_opr);
  column.equals_sql = equals
                          ? operator_sql(pg::call(get_namespace_name, equals->oprnamespace), NameStr(equals->oprname))
                          : operator_sql("pg_catalog", "=");
  return true;
}

std::string current_search_path() {
  Names schemas;
  for (const Oid schema : pg::oids_in(pg::call(fetch_search_path, false))) {
    if (const char* const name = pg::call(get_namespace_name, schema)) {
      schemas.emplace_back(name);
    }
  }
  return search_path_of(std::move(schemas));
}

std::string resolved_search_path(std::string_view given, Oid role) {
  std::optional<Names> schemas = split_identifiers(std::string(given), ',');
  if (!schemas) {
    throw Error(sqlstate::invalid_parameter, cat("invalid value ", in_quotes(given), " for search_path"))
        .with_hint("Write schema names with commas between them.");
  }
  // Other names stay even if there is no such schema here, since queries also run on the sources.
  const char* const role_name = pg::call(GetUserNameFromId, role, false);
  const bool has_own_schema = pg::call(get_namespace_oid, role_name, true) != InvalidOid;
  std::ranges::replace(*schemas, std::string("$user"), std::string(has_own_schema ? role_name : ""));
  return search_path_of(std::move(*schemas));
}

}  // namespace lu::catalog

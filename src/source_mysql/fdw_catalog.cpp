#include "source_mysql/fdw_catalog.hpp"

#include "catalog/tables.hpp"

namespace lu::source_mysql {
namespace {

std::string option_in(const List* options, std::string_view name, std::string otherwise = {}) {
  for (int i = 0; i < list_length(options); ++i) {
    if (const DefElem* const option = list_nth_node(DefElem, options, i); option->defname == name) {
      return strVal(option->arg);
    }
  }
  return otherwise;
}

std::string schema_of(Oid relation) { return pg::call(get_namespace_name, pg::call(get_rel_namespace, relation)); }

std::string database_of(Oid relation) {
  return option_in(pg::call(GetForeignTable, relation)->options, "dbname", schema_of(relation));
}

AttrNumber number_of(const Column& column) { return static_cast<AttrNumber>(column.position + 1); }

std::string name_behind(const TableDef& declared, const Column& column) {
  return option_in(pg::call(GetForeignColumnOptions, declared.oid, number_of(column)), "column_name", column.name);
}

}  // namespace

// The other options tune the wrapper, or choose a character set and an sql_mode that would alter values.
void add_fdw_options(Server& server) {
  const List* const own = pg::call(GetForeignServer, server.oid)->options;
  const List* const mapping = pg::call(GetUserMapping, server.role, server.oid)->options;
  if (!option_in(own, "mysql_default_file").empty()) {
    throw Error(sqlstate::not_supported, cat("server ", in_quotes(server.name), " takes its options from a file"))
        .with_hint("Replace mysql_default_file by host and port, and give username and password in the user mapping.");
  }
  const auto take = [&](const List* options, std::string_view theirs, std::string_view ours) {
    if (std::string value = option_in(options, theirs); !value.empty()) {
      server.options.emplace_back(ours, std::move(value));
    }
  };
  server.password_required = !pg::call(superuser_arg, server.role);
  const std::string host = option_in(own, "host", "127.0.0.1");
  // The wrapper's library takes this name for its socket, which only a superuser may use.
  if (host == "localhost" && !server.password_required) {
    const char* const chosen = getenv("MYSQL_UNIX_PORT");
    server.options.emplace_back("socket", chosen == nullptr ? MARIADB_UNIX_ADDR : chosen);
  } else {
    server.options.emplace_back("host", host);
  }
  take(own, "port", "port");
  take(own, "init_command", "init_command");
  take(mapping, "username", "user");
  take(mapping, "password", "password");
  const size_t without_tls = server.options.size();
  take(own, "ssl_ca", "sslrootcert");
  take(own, "ssl_capath", "sslcapath");
  const bool has_authority = server.options.size() > without_tls;
  take(own, "ssl_cert", "sslcert");
  take(own, "ssl_key", "sslkey");
  take(own, "ssl_cipher", "sslcipher");
  if (server.options.size() > without_tls) {
    server.options.emplace_back("sslmode", has_authority ? "verify-ca" : "require");
  }
}

TableDef declared_table(Oid relation) {
  Relation opened = pg::call(table_open, relation, AccessShareLock);
  TableDef table;
  table.oid = relation;
  table.schema = schema_of(relation);
  table.name = RelationGetRelationName(opened);
  table.label = catalog::table_label(relation);
  table.width = RelationGetNumberOfAttributes(opened);
  for (int i = 0; i < table.width; ++i) {
    if (const FormData_pg_attribute* const column = TupleDescAttr(RelationGetDescr(opened), i); !column->attisdropped) {
      table.columns.push_back({.name = NameStr(column->attname),
                               .position = i,
                               .type = column->atttypid,
                               .typmod = column->atttypmod,
                               .base_type = pg::call(getBaseType, column->atttypid),
                               .collation = column->attcollation});
    }
  }
  pg::call(table_close, opened, NoLock);
  return table;
}

source::Origin origin_behind(const TableDef& declared) {
  return {database_of(declared.oid),
          option_in(pg::call(GetForeignTable, declared.oid)->options, "table_name", declared.name),
          {},
          cat("foreign table ", declared.label)};
}

void apply_declaration(const TableDef& declared, TableInfo& table) {
  std::vector<ColumnInfo> columns;
  for (const Column& column : declared.columns) {
    const std::string name = name_behind(declared, column);
    const auto there = std::ranges::find_if(
        table.columns, [&](const ColumnInfo& one) { return pg_strcasecmp(one.name.c_str(), name.c_str()) == 0; });
    if (there != table.columns.end()) {
      columns.emplace_back(*there).local_name = column.name;
    }
  }
  table.columns = std::move(columns);
  table.local_name = declared.name;
}

std::string cast_as_declared(const Column& column) {
  const bits16 form = FORMAT_TYPE_TYPEMOD_GIVEN | FORMAT_TYPE_FORCE_QUALIFY;
  return cat(
      sql_name(column.name), "::", pg::call(format_type_extended, column.type, -1, form),
      column.collation == InvalidOid ? "" : cat(" COLLATE ", pg::call(generate_collation_name, column.collation)),
      " AS ", sql_name(column.name));
}

Error missing_behind(const TableDef& declared, const std::string& column) {
  const source::Origin origin = origin_behind(declared);
  const std::string table = cat(origin.schema, ".", origin.table);
  return (column.empty()
              ? Error(sqlstate::undefined_table, cat("the source has no table ", table))
              : Error(sqlstate::undefined_column, cat("source table ", table, " has no column ",
                                                      in_quotes(name_behind(declared, *declared.find(column))))))
      .with_detail(cat("Foreign table ", declared.label, " names it."))
      .with_hint("Correct the foreign table, or grant the source's user the right to read it.");
}

std::optional<std::string> only_database(const Server& server, const std::optional<std::string>& schema) {
  std::set<std::string> databases;
  for (const pg::Row& row :
       pg::query("SELECT ftrelid FROM pg_catalog.pg_foreign_table WHERE ftserver OPERATOR(pg_catalog.=) $1",
                 {pg::Value::of(server.oid)})) {
    if (catalog::table_exists(row[0].oid()) && (!schema || schema_of(row[0].oid()) == *schema)) {
      databases.insert(database_of(row[0].oid()));
    }
  }
  return databases.size() == 1 ? std::optional(*databases.begin()) : std::nullopt;
}

Names unreadable_columns(const TableDef& declared, Oid role) {
  const Datum may_use_schema = pg::call([&]() noexcept {
    return DirectFunctionCall3(has_schema_privilege_id_id, ObjectIdGetDatum(role),
                               ObjectIdGetDatum(get_rel_namespace(declared.oid)), CStringGetTextDatum("USAGE"));
  });
  if (!DatumGetBool(may_use_schema)) {
    throw Error(sqlstate::insufficient_privilege, cat("permission denied for schema ", declared.schema));
  }
  Names names;
  if (pg::call(pg_class_aclcheck, declared.oid, role, AclMode{ACL_SELECT}) == ACLCHECK_OK) {
    return names;
  }
  for (const Column& column : declared.columns) {
    if (pg::call(pg_attribute_aclcheck, declared.oid, number_of(column), role, AclMode{ACL_SELECT}) != ACLCHECK_OK) {
      names.push_back(column.name);
    }
  }
  if (names.size() == declared.columns.size()) {
    throw may_not_read(declared);
  }
  return names;
}

Error may_not_read(const TableDef& declared) {
  return {sqlstate::insufficient_privilege, cat("permission denied for foreign table ", declared.name)};
}

}  // namespace lu::source_mysql

// Finds a wrapper's foreign tables, and writes the statements that read them by key.
//
// Keys are written as constants, which is all that a wrapper passes on to its server. A statement may return more rows
// than were asked for, but never fewer.
#include "source_fdw/wrapper_source.hpp"

#include "catalog/names.hpp"
#include "pg/user_sql.hpp"
#include "source_fdw/local_query.hpp"
#include "transform/link_values.hpp"

namespace lu::source_fdw {
namespace {

constexpr size_t keys_per_list = 20'000;

TableDef describe_origin(const Server& server, const source::Origin& origin, const std::string& search_path) {
  const pg::ErrorContext context(origin.context);
  TableDef table;
  if (origin.query.empty()) {
    const std::optional<std::string> schema = foreign_schema(server, origin);
    table.exists = schema.has_value();
    table.from_sql = sql_name(schema.value_or(origin.schema), origin.table);
  } else {
    table.from_sql = pg::parenthesized(origin.query);
  }
  if (table.exists) {
    const pg::RunAs owner(server.role, search_path);
    const LocalQuery query(cat("SELECT * FROM ", table.from_sql, " s"));
    table.columns = query.columns();
    table.local_tables = is_foreign(server) ? std::nullopt : query.tables();
    std::ranges::for_each(table.columns, catalog::name_type);
  }
  return table;
}

std::shared_ptr<const source::Source> make(const Server& server) { return std::make_shared<WrapperSource>(server); }

}  // namespace

std::optional<std::string> foreign_schema(const Server& server, const source::Origin& origin) {
  static auto* const candidates = new pg::KeptStatement(R"(
    SELECT c.relnamespace FROM pg_catalog.pg_foreign_table f
    JOIN pg_catalog.pg_class c ON c.oid OPERATOR(pg_catalog.=) f.ftrelid
    WHERE f.ftserver OPERATOR(pg_catalog.=) $1 AND c.relname OPERATOR(pg_catalog.=) $2::pg_catalog.name)");
  Names schemas;
  for (const pg::Row& row : candidates->run({pg::Value::of(server.oid), pg::Value::of(origin.table)})) {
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
                cat("server ", in_quotes(server.name), " has several foreign tables named ", in_quotes(origin.table)))
        .with_detail(cat("They are in the schemas ", join(schemas, ", ", in_quotes), "."))
        .with_hint("Choose one with source_schema.");
  }
  return schemas.empty() ? std::nullopt : std::optional(schemas.front());
}

std::string constant_lists_condition(const Selection& selection, const rows::KeySet& keys,
                                     std::span<const uint32> numbers) {
  return for_each_link_column(selection, " AND ", [&](const Column* column, size_t n) {
    return equals_any(
        selection, column,
        cat(sql_literal(key_array(selection, keys, numbers, n - 1)), "::", selection.key_array_sql(column)));
  });
}

std::string constant_keys_condition(const Selection& selection, const rows::KeySet& keys,
                                    std::span<const uint32> numbers) {
  const auto has_key = [&](uint32 number) {
    return for_each_link_column(selection, " AND ", [&](const Column* column, size_t n) {
      const std::string key = transform::key_text(keys.types()[n - 1], keys[number][n - 1], selection.key_type(column));
      return equals_key(selection, column, sql_literal(key), true);
    });
  };
  return cat("(", join(numbers, " OR ", has_key), ")");
}

const source::Driver driver{[](Server&) { return true; }, make};

source::TableDefs WrapperSource::describe(std::span<const source::Origin> origins, const std::string& search_path,
                                          bool /*for_load*/) const {
  source::TableDefs tables;
  for (const source::Origin& origin : origins) {
    tables.push_back(std::make_shared<const TableDef>(describe_origin(server, origin, search_path)));
  }
  return tables;
}

std::vector<Statement> WrapperSource::select_by_keys(const Selection& selection, const rows::KeySet& keys,
                                                     std::span<const uint32> given) const {
  const std::vector<uint32> numbers = matchable(selection, keys, given);
  // A list cannot hold arrays.
  const bool has_arrays = std::ranges::any_of(
      keys.types(), [](const rows::KeyType& type) { return pg::call(get_element_type, type.type()) != InvalidOid; });
  const size_t size = has_arrays ? spelled_keys_per_statement : is_foreign(server) ? keys_per_list : numbers.size();
  std::vector<Statement> statements;
  source::add_in_chunks(statements, numbers, size, [&](std::span<const uint32> chunk) {
    return select_where(selection,
                        (has_arrays ? constant_keys_condition : constant_lists_condition)(selection, keys, chunk));
  });
  return statements;
}

source::SchemaContents WrapperSource::list_schemas(const source::Schemas& schemas,
                                                   std::span<const source::SequenceName> /*sequences*/) const {
  pg::LocalSettings settings;
  settings.set("search_path", "pg_catalog, pg_temp");
  source::SchemaContents contents;
  for (const pg::Row& row :
       pg::query(R"(
           SELECT DISTINCT c.relname FROM pg_foreign_table f JOIN pg_class c ON c.oid = f.ftrelid
           JOIN pg_namespace n ON n.oid = c.relnamespace WHERE f.ftserver = $1 AND (n.nspname = ANY ($2) OR NOT $3))",
                 {pg::Value::of(server.oid), pg::Value::of(schemas.names), pg::Value::of(schemas.are_named)})) {
    contents.tables.emplace_back("", row[0].text());
  }
  return contents;
}

Error WrapperSource::missing_tables(const Names& labels) const {
  return Error(sqlstate::undefined_table,
               cat("server ", in_quotes(server.name), " has no foreign table ", short_list(labels)))
      .with_hint("Leave local tables out with exclude, or make the foreign tables with IMPORT FOREIGN SCHEMA.");
}

}  // namespace lu::source_fdw

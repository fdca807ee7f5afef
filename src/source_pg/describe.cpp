// Asks a PostgreSQL server what its tables and queries look like, and remembers the answers.
//
// A remembered answer may be out of date. Reads notice that by their result types and by the checks of Access, and fail
// with Retry::stale_source, after which the answers are forgotten.
#include "source_pg/connection.hpp"

#include "catalog/names.hpp"
#include "catalog/table_query.hpp"
#include "catalog/type_shapes.hpp"
#include "pg/settings.hpp"
#include "pg/user_sql.hpp"

namespace lu::source_pg {
namespace {

using source::Origin;

constexpr size_t max_remembered_sources = 16;
constexpr size_t max_remembered_tables = 8192;  // of each source
constexpr int first_version_with_infinite_intervals = 170000;

// Equality comes from a default operator class, which only a superuser can make. Enums, ranges, arrays and composite
// types have none of their own, and use pg_catalog's.
const std::string types_sql = R"(
SELECT t.oid, n.nspname, t.typname, t.typcollation, coalesce(e.nspname, 'pg_catalog'), coalesce(e.oprname, '=')
FROM pg_type t JOIN pg_namespace n ON n.oid = t.typnamespace
LEFT JOIN LATERAL (
  SELECT s.nspname, o.oprname
  FROM pg_opclass c JOIN pg_am m ON m.oid = c.opcmethod
  JOIN pg_amop p ON p.amopfamily = c.opcfamily AND p.amoplefttype = t.oid AND p.amoprighttype = t.oid
  JOIN pg_operator o ON o.oid = p.amopopr JOIN pg_namespace s ON s.oid = o.oprnamespace
  WHERE c.opcintype = t.oid AND c.opcdefault AND (m.amname, p.amopstrategy) IN (('btree', 3), ('hash', 1))
  ORDER BY m.amname LIMIT 1) e ON true
WHERE t.oid = ANY ($1::oid[]))";

constexpr const char* catalogs_only = "SET LOCAL search_path = pg_catalog, pg_temp";

struct Remembered {
  decltype(Server::options) options;
  std::unordered_map<std::string, std::shared_ptr<const TableDef>> tables;
};

std::map<std::pair<Oid, Oid>, Remembered> remembered;  // by server and role

Remembered& remembered_for(const Server& server) {
  const std::pair key(server.oid, server.role);
  if (remembered.size() >= max_remembered_sources && !remembered.contains(key)) {
    remembered.clear();
  }
  Remembered& entry = remembered[key];
  if (entry.options != server.options || entry.tables.size() > max_remembered_tables) {
    entry = {server.options, {}};
  }
  return entry;
}

std::string key_of(const Origin& origin, const std::string& search_path) {
  return origin.query.empty() ? cat(origin.schema, '\0', origin.table) : cat('\0', search_path, '\0', origin.query);
}

// Parsing a query is the only way to learn its columns.
TableDef describe_query(Pipeline& pipeline, const Origin& origin) {
  const Result description = pipeline.next();
  if (PQnparams(description.get()) > 0) {
    throw Error(sqlstate::invalid_definition, "a query cannot have parameters")
        .with_hint("Select the link columns. They are restricted to the parent's keys for you.")
        .with_context(origin.context);
  }
  TableDef query;
  query.from_sql = pg::parenthesized(origin.query);
  for (int i = 0; i < PQnfields(description.get()); ++i) {
    query.columns.push_back({.name = PQfname(description.get(), i),
                             .typmod = PQfmod(description.get(), i),
                             .base_type = PQftype(description.get(), i)});
  }
  return query;
}

void check_schema_usage(const Server& server, const Origin& origin, const TableDef& table) {
  if (table.exists && !table.may_use_schema) {
    throw Error(sqlstate::insufficient_privilege, cat("permission denied for schema ", origin.schema))
        .with_context(source::context_lines(server.name, origin.context));
  }
}

std::vector<Names> facts_in(const Result& answer) {
  const pg::PortableValues portable;
  std::vector<Names> facts;
  facts.reserve(PQntuples(answer.get()));
  for (int row = 0; row < PQntuples(answer.get()); ++row) {
    facts.push_back(pg::Value::parse(TEXTARRAYOID, std::string(text_at(answer, row, 0))).texts());
  }
  return facts;
}

// The columns of a table have their shapes already, and those of a query get them here.
void complete_shapes(std::vector<TableDef>& tables, const catalog::RemoteTypes& types, int server_version) {
  // An infinite interval has the bytes of an older version's longest one.
  const bool has_other_intervals = (server_version >= first_version_with_infinite_intervals) !=
                                   (PG_VERSION_NUM >= first_version_with_infinite_intervals);
  for (TableDef& table : tables) {
    for (Column& column : table.columns) {
      TypeShape& shape =
          column.shape ? *column.shape : column.shape.emplace(types.shape_of(column.base_type, column.typmod));
      shape.has_other_binary = has_other_intervals && (shape.type == INTERVALOID || shape.type == INTERVALARRAYOID);
    }
  }
}

// Returns what the types that are not built in are made of.
catalog::RemoteTypes name_types(Connection& connection, std::vector<TableDef>& tables) {
  std::map<Oid, std::vector<Column*>> unknown;
  for (TableDef& table : tables) {
    for (Column& column : table.columns) {
      if (!catalog::is_built_in(column.base_type) || !catalog::name_type(column)) {
        unknown[column.base_type].push_back(&column);
      }
    }
  }
  if (unknown.empty()) {
    return {};
  }
  const std::string oids = cat('{', join(unknown, ",", [](const auto& type) { return cat(type.first); }), '}');
  Pipeline& pipeline = connection.pipeline();
  pipeline.run(catalogs_only);
  connection.query(types_sql, {&oids, 1}, false, {.kind = Expect::Kind::result});
  connection.query(catalog::RemoteTypes::query(PQserverVersion(pipeline.get()), "SELECT unnest($1::oid[])"), {&oids, 1},
                   false, {.kind = Expect::Kind::result});
  pipeline.send();
  const Result types = pipeline.next();
  const Result parts = pipeline.next();
  pipeline.await_all();
  if (std::cmp_not_equal(PQntuples(types.get()), unknown.size())) {
    pipeline.fail_as_stale(source::other_result_types(), {});
  }
  for (int row = 0; row < PQntuples(types.get()); ++row) {
    for (Column* const column : unknown.at(std::stoul(std::string(text_at(types, row, 0))))) {
      column->type_sql = sql_name(text_at(types, row, 1), text_at(types, row, 2));
      column->collation = std::stoul(std::string(text_at(types, row, 3)));
      column->equals_sql = catalog::operator_sql(text_at(types, row, 4), text_at(types, row, 5));
    }
  }
  catalog::RemoteTypes remote;
  for (const Names& part : facts_in(parts)) {
    remote.add(part);
  }
  return remote;
}

// In one round trip, or two if a column's type is not built in.
std::vector<TableDef> ask_server(const Server& server, std::span<const Origin* const> origins,
                                 const std::string& search_path, bool for_load) {
  const Lease connection(server);
  Pipeline& pipeline = connection->pipeline();
  connection->begin(pg::settings::source_lock_timeout_ms, false);
  if (for_load) {
    connection->lift_timeouts();
  }
  Names schemas;
  Names names;
  for (const Origin* const origin : origins) {
    schemas.push_back(origin->schema);
    names.push_back(origin->query.empty() ? origin->table : "");
  }
  queue_table_query(*connection, schemas, names, for_load);
  if (std::ranges::any_of(origins, [](const Origin* origin) { return !origin->query.empty(); })) {
    connection->prepare_for_user_sql(search_path);
  }
  for (const Origin* const origin : origins) {
    if (!origin->query.empty()) {
      pipeline.describe(cat("SELECT * FROM ", pg::parenthesized(origin->query), " s"), origin->context);
    }
  }
  pipeline.send();
  std::vector<TableDef> tables = parse_table_answer(pipeline.next(), origins.size());
  for (size_t i = 0; i < origins.size(); ++i) {
    if (origins[i]->query.empty()) {
      check_schema_usage(server, *origins[i], tables[i]);
    } else {
      tables[i] = describe_query(pipeline, *origins[i]);
    }
  }
  pipeline.await_all();
  complete_shapes(tables, name_types(*connection, tables), PQserverVersion(pipeline.get()));
  return tables;
}

void queue_table_query(Connection& connection, const Names& schemas, const Names& tables, bool with_sizes,
                       Expect expect) {
  connection.pipeline().run(catalogs_only);
  connection.query(catalog::table_query_by_name(PQserverVersion(connection.pipeline().get()), with_sizes),
                   Names{array_literal(schemas), array_literal(tables)}, true, expect);
}

}  // namespace

void queue_table_query(Connection& connection, const Names& schemas, const Names& tables, bool with_sizes) {
  queue_table_query(connection, schemas, tables, with_sizes, {.kind = Expect::Kind::result});
}

// A new session takes much longer to plan the query and to fill its caches than to run it, whatever the table is.
void PostgresSource::get_ready() const {
  connect_early(server,
                [](Connection& connection) { queue_table_query(connection, {"pg_catalog"}, {"pg_am"}, false, {}); });
}

std::vector<TableDef> parse_table_answer(const Result& answer, size_t count) {
  const pg::ScratchMemory memory;
  const std::vector<Names> facts = facts_in(answer);
  return catalog::parse_tables(count, facts);
}

void forget_descriptions() { remembered.clear(); }

source::TableDefs PostgresSource::describe(std::span<const Origin> origins, const std::string& search_path,
                                           bool for_load) const {
  auto& known = remembered_for(server).tables;
  source::TableDefs tables;
  std::unordered_map<std::string, size_t> position_of_missing;
  std::vector<const Origin*> missing;
  for (const Origin& origin : origins) {
    std::string key = key_of(origin, search_path);
    const auto found = for_load ? known.end() : known.find(key);  // sizes are not worth remembering
    tables.push_back(found == known.end() ? nullptr : found->second);
    if (found == known.end() && position_of_missing.emplace(std::move(key), missing.size()).second) {
      missing.push_back(&origin);
    }
  }
  if (missing.empty()) {
    return tables;
  }
  // Nothing remembered is used here, so once a dead connection has been replaced, an error is the real one.
  source::TableDefs answers;
  pg::with_retries({Retry::stale_source}, [&](Retry) {
    for (TableDef& table : ask_server(server, missing, search_path, for_load)) {
      answers.push_back(std::make_shared<const TableDef>(std::move(table)));
    }
    return pg::Outcome::keep;
  });
  for (size_t i = 0; i < origins.size(); ++i) {
    if (tables[i] == nullptr) {
      std::string key = key_of(origins[i], search_path);
      tables[i] = answers[position_of_missing.at(key)];
      if (tables[i]->exists) {
        known.insert_or_assign(std::move(key), tables[i]);
      }
    }
  }
  return tables;
}

}  // namespace lu::source_pg

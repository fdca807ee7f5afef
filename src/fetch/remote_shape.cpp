#include "fetch/remote_shape.hpp"

#include "fetch/connection.hpp"
#include "fetch/errors.hpp"
#include "fetch/local_shape.hpp"
#include "pg/settings.hpp"
#include "pg/user_sql.hpp"

extern "C" {
#include "access/transam.h"
}

namespace lu::fetch {
namespace {

using Kind = Expect::Kind;

// Rows of (position, fact, two values). It takes no lock on the tables.
const std::string table_facts_sql = R"(
WITH RECURSIVE wanted AS (
  SELECT w.position - 1 AS position, c.oid, c.relkind
  FROM unnest($1::name[], $2::name[]) WITH ORDINALITY w(schema, name, position)
  JOIN pg_namespace n ON n.nspname = w.schema
  JOIN pg_class c ON c.relnamespace = n.oid AND c.relname = w.name
), family AS (
  SELECT * FROM wanted
  UNION ALL
  SELECT f.position, c.oid, c.relkind
  FROM family f JOIN pg_inherits i ON i.inhparent = f.oid JOIN pg_class c ON c.oid = i.inhrelid
  WHERE f.relkind = 'p'
), leaves AS (
  SELECT f.position, f.oid, CASE WHEN c.reltuples > 0 THEN c.reltuples::int8 ELSE pg_stat_get_live_tuples(c.oid) END AS size
  FROM family f JOIN pg_class c USING (oid) WHERE f.relkind <> 'p'
), filled AS (
  SELECT position, oid, count(*) OVER (PARTITION BY position) AS total
  FROM (SELECT *, max(size) OVER (PARTITION BY position) AS largest FROM leaves) l WHERE size > 0 OR largest = 0
)
SELECT position, 'kind', relkind::text, (has_table_privilege(oid, 'SELECT') AND NOT row_security_active(oid))::text
FROM wanted
UNION ALL
SELECT position, 'rows', sum(size)::text, '' FROM leaves GROUP BY position
UNION ALL
SELECT f.position, 'indexed', a.attname::text, ''
FROM filled f JOIN pg_index i ON i.indrelid = f.oid AND i.indisvalid AND i.indpred IS NULL
JOIN pg_attribute a ON a.attrelid = f.oid AND a.attnum = i.indkey[0]
GROUP BY f.position, a.attname, f.total HAVING count(DISTINCT f.oid) = f.total
UNION ALL
SELECT DISTINCT f.position, 'child', n.nspname::text, c.relname::text
FROM family f CROSS JOIN LATERAL (
  -- No index of pg_constraint leads with confrelid. OFFSET keeps the planner to one lookup for each table.
  SELECT k.conrelid FROM pg_depend d JOIN pg_constraint k ON k.oid = d.objid
  WHERE d.refclassid = 'pg_class'::regclass AND d.refobjid = f.oid AND d.classid = 'pg_constraint'::regclass
    AND k.confrelid = f.oid AND k.contype = 'f' OFFSET 0) k
JOIN pg_class c ON c.oid = coalesce(pg_partition_root(k.conrelid), k.conrelid)
JOIN pg_namespace n ON n.oid = c.relnamespace
ORDER BY 1, 2, 3, 4)";

// Equality comes from a default operator class, which only a superuser can make. Enums, ranges, arrays and composite
// types have none of their own, and use pg_catalog's.
const std::string types_sql = R"(
SELECT t.oid, n.nspname, t.typname, t.typcollation <> 0, coalesce(e.nspname, 'pg_catalog'), coalesce(e.oprname, '=')
FROM pg_type t JOIN pg_namespace n ON n.oid = t.typnamespace
LEFT JOIN LATERAL (
  SELECT s.nspname, o.oprname
  FROM pg_opclass c JOIN pg_am m ON m.oid = c.opcmethod
  JOIN pg_amop p ON p.amopfamily = c.opcfamily AND p.amoplefttype = t.oid AND p.amoprighttype = t.oid
  JOIN pg_operator o ON o.oid = p.amopopr JOIN pg_namespace s ON s.oid = o.oprnamespace
  WHERE c.opcintype = t.oid AND c.opcdefault AND (m.amname, p.amopstrategy) IN (('btree', 3), ('hash', 1))
  ORDER BY m.amname LIMIT 1) e ON true
WHERE t.oid = ANY ($1::oid[]))";

// Rows of a type and one of its SourceColumn::oid_paths, found through domains, arrays and composite types.
const std::string oid_paths_sql = R"(
WITH RECURSIVE path (whole, part, before, after) AS (
  SELECT type, type, '' COLLATE "C", '' COLLATE "C" FROM unnest($1::oid[]) type
  UNION ALL
  SELECT p.whole, s.part, s.before || p.before, p.after || s.after
  FROM path p JOIN pg_type t ON t.oid = p.part CROSS JOIN LATERAL (
    SELECT t.typbasetype, '', '' WHERE t.typtype = 'd'
    UNION ALL
    SELECT t.typelem, 'pg_catalog.unnest(', ')' WHERE t.typtype = 'b' AND t.typlen = -1 AND t.typelem <> 0
    UNION ALL
    SELECT a.atttypid, '(', format(').%I', a.attname) FROM pg_attribute a
    WHERE a.attrelid = t.typrelid AND a.attnum > 0 AND NOT a.attisdropped) s (part, before, after)
)
SELECT whole, before, after FROM path WHERE part = 'oid'::regtype ORDER BY 1, 2, 3)";

constexpr const char* catalogs_only = "SET LOCAL search_path = pg_catalog, pg_temp";

std::string from_sql(const Origin& origin) {
  return origin.query.empty() ? sql_name(origin.schema, origin.table) : pg::parenthesized(origin.query);
}

void queue_table_facts(Connection& connection, std::span<const Origin* const> origins) {
  std::vector<std::string_view> schemas;
  std::vector<std::string_view> tables;
  for (const Origin* const origin : origins) {
    schemas.emplace_back(origin->schema);
    tables.emplace_back(origin->query.empty() ? std::string_view(origin->table) : "");
  }
  const std::array parameters = {array_literal(schemas), array_literal(tables)};
  connection.pipeline().run(catalogs_only);
  connection.query(table_facts_sql, parameters, false, {.kind = Kind::result});
}

// A missing table fails the transaction, so each origin is followed by a return to the savepoint.
void queue_descriptions(Pipeline& pipeline, std::span<const Origin* const> origins) {
  pipeline.run("SAVEPOINT lu");
  for (const Origin* const origin : origins) {
    const Expect outcome{.kind = Kind::outcome, .context = origin->context};
    pipeline.prepare("", cat("SELECT * FROM ", from_sql(*origin), " s"), outcome);
    pipeline.describe_prepared("", outcome);
    pipeline.send();
    pipeline.run("ROLLBACK TO lu");
  }
  pipeline.send();
}

Shape receive_description(Pipeline& pipeline, const Origin& origin) {
  Waiter waiter;
  const Result parsed = pipeline.next(waiter);
  const Result description = pipeline.next(waiter);
  Shape shape;
  shape.from_sql = from_sql(origin);
  for (const PGresult* const result : {parsed.get(), description.get()}) {
    if (PQresultStatus(result) != PGRES_COMMAND_OK) {
      const std::string state = remote_error(result).sqlstate;
      if (!origin.query.empty() || (state != sqlstate::undefined_table && state != "3F000")) {
        pipeline.fail(result, {.context = origin.context});
      }
      shape.exists = false;
      return shape;
    }
  }
  if (PQnparams(description.get()) > 0) {
    throw Error(sqlstate::invalid_definition, "a query cannot have parameters")
        .with_hint("Select the link columns. They are restricted to the parent's keys for you.")
        .with_context(origin.context);
  }
  shape.columns.resize(PQnfields(description.get()));
  for (int i = 0; SourceColumn & column : shape.columns) {
    column.name = PQfname(description.get(), i);
    column.type = PQftype(description.get(), i++);
  }
  return shape;
}

void apply_fact(Shape& shape, std::string_view fact, std::string_view first, std::string_view second) {
  if (fact == "kind") {
    shape.partitioned = first == "p";
    shape.is_table = shape.partitioned || first == "r";
    shape.lockable = shape.is_table && second == "true";
  } else if (fact == "rows") {
    shape.estimated_rows = static_cast<double>(std::stoll(std::string(first)));
  } else if (fact == "child") {
    shape.child_tables.emplace_back(first, second);
  } else if (const auto column = std::ranges::find(shape.columns, first, &SourceColumn::name);
             column != shape.columns.end()) {
    column->indexed = true;
  }
}

void name_types(Connection& connection, std::vector<Shape>& shapes) {
  std::map<Oid, std::vector<SourceColumn*>> unknown;
  for (Shape& shape : shapes) {
    for (SourceColumn& column : shape.columns) {
      // Only these OIDs mean the same on every server.
      if (column.type >= FirstGenbkiObjectId || !name_local_type(column)) {
        unknown[column.type].push_back(&column);
      }
    }
  }
  if (unknown.empty()) {
    return;
  }
  const std::string oids = cat('{', join(unknown, ",", [](const auto& type) { return cat(type.first); }), '}');
  Pipeline& pipeline = connection.pipeline();
  pipeline.run(catalogs_only);
  connection.query(types_sql, {&oids, 1}, false, {.kind = Kind::result});
  connection.query(oid_paths_sql, {&oids, 1}, false, {.kind = Kind::result});
  pipeline.send();
  Waiter waiter;
  const Result types = pipeline.next(waiter);
  const Result paths = pipeline.next(waiter);
  pipeline.await_all(waiter);
  if (std::cmp_not_equal(PQntuples(types.get()), unknown.size())) {
    pipeline.fail_as_stale(other_result_types(), {});
  }
  for (int row = 0; row < PQntuples(types.get()); ++row) {
    for (SourceColumn* const column : unknown.at(std::stoul(std::string(text_at(types, row, 0))))) {
      column->type_sql = sql_name(text_at(types, row, 1), text_at(types, row, 2));
      column->collatable = text_at(types, row, 3) == "t";
      column->equals_sql = operator_sql(text_at(types, row, 4), text_at(types, row, 5));
    }
  }
  for (int row = 0; row < PQntuples(paths.get()); ++row) {
    for (SourceColumn* const column : unknown.at(std::stoul(std::string(text_at(paths, row, 0))))) {
      column->oid_paths.emplace_back(text_at(paths, row, 1), text_at(paths, row, 2));
    }
  }
}

}  // namespace

std::vector<Shape> describe_remotely(const Source& source, std::span<const Origin* const> origins,
                                     const std::string& search_path, bool lifts_timeouts) {
  const Lease connection(source);
  Pipeline& pipeline = connection->pipeline();
  connection->begin(pg::settings::source_lock_timeout_ms, false);
  if (lifts_timeouts) {
    connection->lift_timeouts();
  }
  queue_table_facts(*connection, origins);
  connection->set_search_path(search_path);
  queue_descriptions(pipeline, origins);

  Waiter waiter;
  const Result facts = pipeline.next(waiter);
  std::vector<Shape> shapes;
  for (const Origin* const origin : origins) {
    shapes.push_back(receive_description(pipeline, *origin));
  }
  pipeline.await_all(waiter);
  for (int row = 0; row < PQntuples(facts.get()); ++row) {
    apply_fact(shapes.at(std::stoul(std::string(text_at(facts, row, 0)))), text_at(facts, row, 1),
               text_at(facts, row, 2), text_at(facts, row, 3));
  }
  name_types(*connection, shapes);
  return shapes;
}

}  // namespace lu::fetch

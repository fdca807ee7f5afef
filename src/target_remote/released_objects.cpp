#include "target_remote/released_objects.hpp"

#include <charconv>

#include "catalog/type_shapes.hpp"
#include "target_remote/remote_objects.hpp"

namespace lu::target_remote {
namespace {

// $1 is the objects, and $2 the mark.
constexpr std::string_view own_copies_sql = R"(
SELECT m.oid FROM pg_catalog.pg_largeobject_metadata m
WHERE m.oid = ANY ($1::pg_catalog.oid[]) AND pg_catalog.pg_has_role(m.lomowner, 'USAGE')
  AND pg_catalog.obj_description(m.oid, 'pg_largeobject') = $2)";

// For each column that has an oid inside: a query for what it names among $1, or NULL if the role cannot see it all.
// Any number in the text of an array or a composite counts.
constexpr const char* naming_queries_sql = R"(
WITH RECURSIVE naming (type, is_plain) AS (
  SELECT 'oid'::regtype::oid, true
  UNION
  SELECT whole.* FROM naming n, LATERAL (
    SELECT oid, n.is_plain AND typtype = 'd' FROM pg_type
    WHERE n.type IN (typbasetype, typelem) AND (oid >= 16384 OR oid = 'oid[]'::regtype)
    UNION ALL
    SELECT reltype, false FROM pg_attribute JOIN pg_class c ON c.oid = attrelid
    WHERE atttypid = n.type AND attnum > 0 AND attrelid >= 16384 AND reltype <> 0) whole)
SELECT DISTINCT CASE WHEN has_column_privilege(c.oid, attnum, 'SELECT') AND has_schema_privilege(relnamespace, 'USAGE')
                          AND NOT row_security_active(c.oid)
  THEN format(CASE WHEN is_plain THEN 'SELECT t.%2$I::pg_catalog.text FROM %1$s t WHERE t.%2$I = ANY ($1::pg_catalog.oid[])'
                   ELSE 'SELECT pg_catalog.regexp_split_to_table(t.%2$I::pg_catalog.text, ''[^0-9]+'') FROM %1$s t' END,
              concat(CASE relkind WHEN 'r' THEN 'ONLY ' END, c.oid::regclass), attname) END
FROM naming JOIN pg_attribute ON atttypid = type JOIN pg_class c ON c.oid = attrelid
WHERE c.oid >= 16384 AND relkind IN ('r', 'p') AND NOT relispartition AND relpersistence <> 't' AND attnum > 0)";

// Nothing if some column cannot be looked at.
std::optional<Names> naming_queries(Session& session) {
  const Results results = session.read([](source_pg::Connection& connection) {
    connection.query(naming_queries_sql, {}, false, {.kind = source_pg::Expect::Kind::result});
  });
  Names queries;
  for (int row = 0; row < PQntuples(results.front().get()); ++row) {
    if (queries.emplace_back(text_at(results.front(), row, 0)).empty()) {
      return std::nullopt;
    }
  }
  return queries;
}

}  // namespace

ReleasedObjects::ReleasedObjects(Database& database) : database_(database) {
  const auto is_oid = [](const TypeShape& part) { return part.type == OIDOID; };
  for (const TableDef& table : database.tables) {
    std::erase_if(columns_.emplace_back(table.all_columns()),
                  [&](const Column* column) { return !column->shape || !catalog::has_part(*column->shape, is_oid); });
  }
}

// A value of a type that is not built in is only known as text, and a number too many does no harm.
void ReleasedObjects::note(size_t table, rows::Row row) {
  for (const Column* column : columns_[table]) {
    const std::string text = pg::Value(column->type, row.values[column->position], row.nulls[column->position]).text();
    const char* const end = text.data() + text.size();
    for (const char* at = text.data(); at < end;) {
      Oid oid = InvalidOid;
      at = std::max(std::from_chars(at, end, oid).ptr, at + 1);
      if (oid != InvalidOid) {
        oids_.insert(oid);
      }
    }
  }
}

// Each object takes a lock there, so each batch is a transaction.
void ReleasedObjects::remove() {
  const std::optional<Names> naming = naming_queries(database_.session);
  if (!naming || naming->empty()) {
    return;
  }
  const std::string sql =
      cat("SELECT pg_catalog.count(pg_catalog.lo_unlink(oid::pg_catalog.oid)) FROM (SELECT oid::pg_catalog.text FROM (",
          own_copies_sql, ") copy EXCEPT (", join(*naming, " UNION ALL "), ")) unnamed");
  rows::for_each_batch(std::vector(oids_.begin(), oids_.end()), [&](std::span<const Oid> batch) {
    const Names parameters{rows::describe_objects_parameters(batch, {}).front(), task_copy_mark()};
    database_.begin_writing(Database::Company::alone);
    const Results copies = database_.session.run({{std::string(own_copies_sql), parameters}});
    database_.session.commit(PQntuples(copies.front().get()) == 0 ? std::vector<Command>{}
                                                                  : std::vector<Command>{{sql, parameters}});
  });
}

}  // namespace lu::target_remote

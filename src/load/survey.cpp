#include "load/survey.hpp"

#include <sstream>

#include "fetch/local_read.hpp"
#include "fetch/transaction.hpp"

namespace lu::load {
namespace {

// Before version 14, a condition on ctid scans the whole table. A grant on columns does not cover ctid.
const std::string families_sql = R"(
WITH RECURSIVE family AS (
  SELECT w.position - 1 AS position, c.oid, c.oid AS top
  FROM unnest($1::name[], $2::name[]) WITH ORDINALITY w(schema, name, position)
  JOIN pg_namespace n ON n.nspname = w.schema
  JOIN pg_class c ON c.relnamespace = n.oid AND c.relname = w.name
  UNION
  SELECT f.position, i.inhrelid, f.top FROM family f JOIN pg_inherits i ON i.inhparent = f.oid
)
SELECT f.position::text, c.oid::text, n.nspname::text, c.relname::text, (c.oid = f.top)::text, c.relkind::text,
       (current_setting('server_version_num')::int >= 140000 AND has_table_privilege(f.top, 'SELECT')
        AND c.relam = (SELECT oid FROM pg_am WHERE amname = 'heap'))::text,
       c.reltuples::int8::text, c.relpages::text,
       CASE WHEN c.relkind IN ('r', 'm') THEN pg_relation_size(c.oid) / current_setting('block_size')::int END::text,
       c.relispartition::text, array_to_string(ARRAY(SELECT inhparent FROM pg_inherits WHERE inhrelid = c.oid), ' ')
FROM family f JOIN pg_class c USING (oid) JOIN pg_namespace n ON n.oid = c.relnamespace
WHERE c.relpersistence <> 't')";
constexpr size_t family_columns = 12;

const std::string forebears_sql = R"(
WITH RECURSIVE line AS (
  SELECT unnest($1::oid[]) AS oid
  UNION
  SELECT i.inhparent FROM line l JOIN pg_inherits i ON i.inhrelid = l.oid
)
SELECT c.oid::text, n.nspname::text, c.relname::text, c.relkind::text,
       array_to_string(ARRAY(SELECT inhparent FROM pg_inherits WHERE inhrelid = c.oid), ' ')
FROM line JOIN pg_class c USING (oid) JOIN pg_namespace n ON n.oid = c.relnamespace)";
constexpr size_t forebear_columns = 5;

const std::string schema_sql = R"(
SELECT c.relname::text, CASE c.relkind WHEN 'S' THEN has_table_privilege(c.oid, 'SELECT')::text END
FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
WHERE n.nspname = $1 AND c.relkind IN ('r', 'p', 'S') AND NOT c.relispartition
ORDER BY c.relname)";

class Collector : public fetch::RowSink {
 public:
  explicit Collector(size_t statements) : results(statements) {}

  void receive(size_t statement, fetch::Fields row) override {
    Names& values = results[statement].emplace_back();
    for (const fetch::Field& field : row) {
      values.push_back(field.length < 0 ? std::string() : std::string(field.data, field.length));
    }
  }

  std::vector<TextRows> results;
};

int64 number(const std::string& text) { return text.empty() ? 0 : std::stoll(text); }

std::vector<Oid> oids_in(const std::string& list) {
  std::istringstream oids(list);
  return {std::istream_iterator<Oid>(oids), std::istream_iterator<Oid>()};
}

Member member_from(const Names& row) {
  return {.oid = static_cast<Oid>(number(row[1])),
          .schema = row[2],
          .name = row[3],
          .parents = oids_in(row[11]),
          .is_top = row[4] == "true",
          .is_partition = row[10] == "true",
          .has_storage = row[5] == "r" || row[5] == "m",
          .is_foreign = row[5] == "f",
          .has_block_ranges = row[6] == "true",
          .statistics = {static_cast<double>(number(row[7])), number(row[8]), number(row[9])}};
}

std::vector<Member> ancestors_by_inheritance(const std::vector<std::vector<Member>>& families,
                                             const fetch::Source& source, const fetch::Access& access) {
  Names oids;
  for (const std::vector<Member>& family : families) {
    for (const Member& member : family) {
      if (member.parents.size() > 1) {
        oids.push_back(cat(member.oid));
      }
    }
  }
  if (oids.empty()) {
    return {};
  }
  const fetch::Statement statement =
      question(forebears_sql, forebear_columns, "reading the parents of the tables", {cat("{", join(oids, ","), "}")});
  const std::vector<TextRows> answers = ask(source, access, {&statement, 1});
  std::vector<Member> forebears;
  for (const Names& row : answers.front()) {
    forebears.push_back({.oid = static_cast<Oid>(number(row[0])),
                         .schema = row[1],
                         .name = row[2],
                         .parents = oids_in(row[4]),
                         .is_foreign = row[3] == "f",
                         .statistics = {}});
  }
  return forebears;
}

}  // namespace

fetch::Statement question(std::string sql, size_t columns, std::string context, Names parameters) {
  fetch::Statement statement;
  statement.sql = std::move(sql);
  statement.parameters = std::move(parameters);
  statement.result_types.assign(columns, TEXTOID);
  statement.context = std::move(context);
  return statement;
}

std::vector<TextRows> ask(const fetch::Source& source, const fetch::Access& access,
                          std::span<const fetch::Statement> statements) {
  Collector collector(statements.size());
  if (source.kind == fetch::SourceKind::foreign) {
    std::vector<TextRows> results;
    for (const fetch::Statement& statement : statements) {
      fetch::read_locally(source, access, statement, collector);
      results.push_back(std::exchange(collector.results.front(), {}));
    }
    return results;
  }
  std::vector<const fetch::Statement*> flight;
  for (const fetch::Statement& statement : statements) {
    flight.push_back(&statement);
  }
  if (!flight.empty()) {
    fetch::Transaction(source, access).read(flight, collector);
  }
  return std::move(collector.results);
}

Survey survey(const fetch::Source& source, std::span<const fetch::Origin> origins,
              const std::optional<std::string>& whole_schema) {
  std::vector<std::string_view> schemas;
  std::vector<std::string_view> tables;
  for (const fetch::Origin& origin : origins) {
    schemas.emplace_back(origin.schema);
    tables.emplace_back(origin.table);
  }
  std::vector statements{question(families_sql, family_columns, "reading the sizes of the tables",
                                  {fetch::array_literal(schemas), fetch::array_literal(tables)})};
  if (whole_schema) {
    statements.push_back(question(schema_sql, 2, "listing the schema", {*whole_schema}));
  }
  fetch::Access access;
  access.search_path = "pg_catalog, pg_temp";
  access.lifts_timeouts = true;
  std::vector<TextRows> answers = ask(source, access, statements);
  answers.resize(2);

  Survey result;
  result.families.resize(origins.size());
  for (const Names& row : answers[0]) {
    result.families.at(number(row[0])).push_back(member_from(row));
  }
  result.forebears = ancestors_by_inheritance(result.families, source, access);
  for (const Names& row : answers[1]) {
    if (row[1].empty()) {
      result.tables.push_back(row[0]);
    } else {
      result.sequences.push_back({row[0], row[1] == "true"});
    }
  }
  std::ranges::sort(result.sequences, {}, &SourceSequence::name);
  return result;
}

}  // namespace lu::load

// What a load asks a PostgreSQL source besides rows: where to slice its tables, and what else its schema holds.
//
// The slices of a table must cover each row exactly once, whatever happens to the table after they are chosen. So the
// first and the last are open-ended. The number of round trips does not depend on the number of tables.
#include "plan/load_plan.hpp"
#include "source_pg/postgres_source.hpp"

namespace lu::source_pg {
namespace {

// The first slice also takes the rows where `value` is NULL.
template <typename Literal>
Names conditions(const std::string& value, const std::vector<int64>& bounds, bool may_be_null, Literal literal) {
  if (bounds.empty()) {
    return {"true"};
  }
  const auto below = [&](int64 bound) { return cat(value, " OPERATOR(pg_catalog.<) ", literal(bound)); };
  const auto from = [&](int64 bound) { return cat(value, " OPERATOR(pg_catalog.>=) ", literal(bound)); };
  Names slices{may_be_null ? cat("(", below(bounds.front()), " OR ", value, " IS NULL)") : below(bounds.front())};
  for (size_t i = 1; i < bounds.size(); ++i) {
    slices.push_back(cat(from(bounds[i - 1]), " AND ", below(bounds[i])));
  }
  slices.push_back(from(bounds.back()));
  return slices;
}

// A grant on columns does not cover ctid.
bool has_block_ranges(const source::Slicing& table) {
  return table.selection->from->may_select && std::ranges::all_of(*table.members, [](const Relative& member) {
           return member.has_block_ranges || !member.has_storage();
         });
}

// The same range is read of each partition.
Names slices_by_block(const source::Slicing& table) {
  int64 blocks = 0;
  for (const Relative& member : *table.members) {
    blocks = std::max(blocks, member.blocks);
  }
  return conditions("ctid", plan::slice_bounds(0, blocks - 1, table.count), false,
                    [](int64 block) { return cat("'(", block, ",0)'::pg_catalog.tid"); });
}

// An indexed integer column, the target's key if possible. Empty if there is none.
std::string slicing_column(const Selection& selection) {
  const std::vector<Names>& keys = selection.map->target->keys;
  std::string best;
  for (const transform::ColumnMap::Item& item : selection.map->items) {
    const Column& column = selection.source_column(item.column);
    const bool is_key = !keys.empty() && keys.front().front() == column.name;
    if (column.indexed && rows::is_integer(column.base_type) && (best.empty() || is_key)) {
      best = sql_name(column.name);
    }
  }
  return best;
}

Access catalog_access() {
  Access access;
  access.qualifies_names = true;
  access.lifts_timeouts = true;
  return access;
}

// A row for each, in their order.
Statement find_sequences(std::span<const source::SequenceName> sequences) {
  using Name = source::SequenceName;
  Names parameters;
  for (const auto part : {&Name::schema, &Name::name, &Name::table, &Name::column}) {
    Names values;
    std::ranges::transform(sequences, std::back_inserter(values), part);
    parameters.push_back(array_literal(values));
  }
  return source::question(R"(
      SELECT found.relname::text, found.is_readable::text
      FROM unnest($1::name[], $2::name[], $3::name[], $4::name[]) WITH ORDINALITY w(schema, name, owner, part, position)
      LEFT JOIN LATERAL (
        SELECT c.relname, has_table_privilege(c.oid, 'SELECT') AND has_schema_privilege(n.oid, 'USAGE') AS is_readable
        FROM pg_namespace n, LATERAL (
          SELECT d.objid, true FROM pg_class t JOIN pg_attribute a ON a.attrelid = t.oid AND a.attname = w.part
          JOIN pg_depend d ON (d.refclassid, d.refobjid, d.refobjsubid) = ('pg_class'::regclass, t.oid, a.attnum)
          WHERE t.relname = w.owner AND t.relnamespace = n.oid AND d.classid = 'pg_class'::regclass
          UNION ALL
          SELECT oid, false FROM pg_class WHERE relname = w.name AND relnamespace = n.oid) candidate(oid, is_owned),
          LATERAL (SELECT * FROM pg_class WHERE oid = candidate.oid AND relkind = 'S' OFFSET 0) c
        WHERE n.nspname = w.schema ORDER BY is_owned DESC, c.relname <> w.name, c.oid LIMIT 1) found ON true
      ORDER BY position)",
                          2, "looking for sequences", std::move(parameters));
}

constexpr std::string_view found_row_state = "LU001";

// A block that fails with the key of the first row whose value this database's encoding cannot take.
Statement find_unconvertible_row(const Selection& selection, const transform::ColumnMap::Item& item) {
  const std::string key = join(selection.map->key, ", ", [&](size_t part) {
    return cat("pg_catalog.concat(", selection.column_sql(selection.map->items[part].column), ")");
  });
  const std::string block = cat(
      "#variable_conflict use_column\nDECLARE lu_key pg_catalog.text; lu_value pg_catalog.text; BEGIN\n"
      "FOR lu_key, lu_value IN SELECT pg_catalog.concat_ws(', ', ",
      key, "), pg_catalog.concat(", selection.column_sql(item.column), ")", from_where(selection, "true"),
      " LOOP\nlu_value := pg_catalog.length(pg_catalog.convert_to(lu_value, '", GetDatabaseEncodingName(),
      "')); END LOOP;\nEXCEPTION WHEN character_not_in_repertoire OR untranslatable_character THEN RAISE SQLSTATE '",
      found_row_state, "' USING MESSAGE = lu_key; END");
  return source::question(cat("DO ", sql_literal(block)), 0, {});
}

// As it follows a column in an error's context. Empty if the source does not tell, as for a key that is at fault
// itself.
std::string name_row(const transform::ColumnMap& map, const std::function<void()>& find_row) {
  try {
    if (!map.key.empty()) {
      find_row();
    }
  } catch (const Error& answer) {
    if (answer.sqlstate == found_row_state) {
      return cat(", in row (", join(map.key, ", ", [&](size_t part) { return map.items[part].column->name; }), ")=(",
                 answer.message, ")");
    }
  }
  return {};
}

}  // namespace

std::vector<Names> PostgresSource::slice(std::span<const source::Slicing> tables, const Access& access) const {
  std::vector<Names> slices(tables.size(), {"true"});
  std::vector<size_t> by_key;
  std::vector<Statement> ranges;
  for (size_t table = 0; table < tables.size(); ++table) {
    if (has_block_ranges(tables[table])) {
      slices[table] = slices_by_block(tables[table]);
    } else if (const std::string column = slicing_column(*tables[table].selection); !column.empty()) {
      by_key.push_back(table);
      ranges.push_back(select_summary(*tables[table].selection,
                                      {cat("pg_catalog.min(", column, ")"), cat("pg_catalog.max(", column, ")")}));
    }
  }
  const auto answers = ask(access, ranges);
  for (size_t i = 0; i < by_key.size(); ++i) {
    const source::Slicing& table = tables[by_key[i]];
    if (const Names& range = answers[i].at(0); !range[0].empty()) {
      slices[by_key[i]] = conditions(slicing_column(*table.selection),
                                     plan::slice_bounds(std::stoll(range[0]), std::stoll(range[1]), table.count), true,
                                     [](int64 key) { return cat("'", key, "'::pg_catalog.int8"); });
    }
  }
  return slices;
}

source::SchemaContents PostgresSource::list_schemas(const source::Schemas& schemas,
                                                    std::span<const source::SequenceName> sequences) const {
  std::vector<Statement> statements{source::question(R"(
      SELECT c.relkind::text, c.relname::text, n.nspname::text
      FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
      WHERE (n.nspname = ANY ($1::name[]) OR $2 AND n.nspname !~ '^pg_' AND n.nspname NOT IN ('information_schema', 'lu'))
        AND c.relkind IN ('r', 'p', 'S') AND NOT c.relispartition
        AND (c.relkind <> 'S' OR NOT EXISTS (
               SELECT FROM pg_depend WHERE classid = 'pg_class'::regclass AND objid = c.oid AND deptype IN ('a', 'i', 'e')))
      UNION ALL
      SELECT 'large objects', '', '' WHERE EXISTS (SELECT FROM pg_largeobject_metadata))",
                                                     3, "listing the schema",
                                                     {array_literal(schemas.names), schemas.are_all ? "t" : "f"})};
  if (!sequences.empty()) {
    statements.push_back(find_sequences(sequences));
  }
  const auto answers = ask(catalog_access(), statements);
  source::SchemaContents contents;
  for (const Names& row : answers.front()) {
    if (row[1].empty()) {
      contents.has_large_objects = true;
    } else {
      (row[0] == "S" ? contents.sequences : contents.tables).emplace_back(row[2], row[1]);
    }
  }
  for (size_t i = 0; i < sequences.size(); ++i) {
    contents.found.push_back({answers.back().at(i)[0], answers.back()[i][1] == "true"});
  }
  return contents;
}

std::vector<source::SequenceState> PostgresSource::read_sequences(const Names& sequences) const {
  std::vector<Statement> statements;
  for (const std::string& sequence : sequences) {
    statements.push_back(source::question(cat("SELECT last_value::text, is_called::text FROM ", sequence), 2,
                                          cat("reading sequence ", sequence)));
  }
  std::vector<source::SequenceState> states;
  for (const std::vector<Names>& answer : ask(catalog_access(), statements)) {
    states.push_back({std::stoll(answer.at(0)[0]), answer.at(0)[1] == "true"});
  }
  return states;
}

Error PostgresSource::missing_tables(const Names& labels) const {
  return Error(sqlstate::undefined_table, cat("server ", in_quotes(server.name), " has no table ", short_list(labels)))
      .with_hint("Leave local tables out with exclude, or name the source's schema with source_schema.");
}

// The source does not say which column and row hold a character that this database cannot take, so this looks for them.
void PostgresSource::explain(const Error& error, const Selection& selection, const Access& access) const {
  if (error.sqlstate != "22021" && error.sqlstate != "22P05") {
    return;
  }
  std::vector<Statement> probes;
  for (const transform::ColumnMap::Item& item : selection.map->items) {
    if (!pg::call(get_typbyval, item.wire_type())) {
      const std::string converted = cat("pg_catalog.convert_to(pg_catalog.concat(", sql_name(item.column->name), "), '",
                                        GetDatabaseEncodingName(), "')");
      probes.emplace_back(select_summary(selection, {cat("pg_catalog.count(", converted, ")")})).context = item.context;
    }
  }
  try {
    std::ignore = ask(access, probes);
  } catch (Error& found) {
    if (found.sqlstate != error.sqlstate) {
      return;
    }
    const auto item = std::ranges::find_if(selection.map->items, [&](const transform::ColumnMap::Item& one) {
      return found.context.ends_with(one.context);
    });
    if (item == selection.map->items.end()) {
      return;
    }
    found.context += name_row(
        *selection.map, [&] { std::ignore = ask(access, std::vector{find_unconvertible_row(selection, *item)}); });
    if (item->mask != nullptr) {
      throw transform::without_values(found);
    }
    found.hint = "Correct the value on the source, or leave the column out with lu.skip_column.";
    throw;
  }
}

}  // namespace lu::source_pg

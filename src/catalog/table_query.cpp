#include "catalog/table_query.hpp"

#include <sstream>

#include "catalog/fact.hpp"
#include "catalog/recast.hpp"
#include "catalog/type_shapes.hpp"

namespace lu::catalog {
namespace {

// Each row starts with the position of its table among those that were asked for, and the kind of fact that it holds.
// OFFSET 0 keeps the planner to one index lookup for each table, however large the catalogs are.

std::string family_sql(int version) {
  return cat(R"(, family (position, top, oid) AS (
  SELECT position, oid, oid FROM wanted
  UNION
  SELECT position, top, inhrelid FROM family f JOIN pg_inherits ON inhparent = f.oid)",
             version >= 140000 ? " AND NOT inhdetachpending" : "", R"(
), ancestors (position, oid) AS (
  SELECT position, oid FROM family f WHERE (SELECT count(*) FROM pg_inherits WHERE inhrelid = f.oid) > 1
  UNION
  SELECT position, inhparent FROM ancestors a JOIN pg_inherits ON inhrelid = a.oid
), foreign_keys (position, oid) AS (
  -- No index of pg_constraint leads with the referenced table, but a foreign key depends on both its ends.
  SELECT DISTINCT position, objid FROM family f, LATERAL (
    SELECT objid FROM pg_depend
    WHERE refclassid = 'pg_class'::regclass AND refobjid = f.oid AND classid = 'pg_constraint'::regclass OFFSET 0) d
  WHERE f.oid = top OR pg_partition_root(f.oid) IS NOT NULL))");
}

constexpr std::string_view tables_sql = R"(
SELECT ARRAY[position, 'table', c.oid, nspname, relname, relkind, relnatts, has_schema_privilege(n.oid, 'USAGE'),
             has_table_privilege(c.oid, 'SELECT'), has_any_column_privilege(c.oid, 'INSERT'),
             has_any_column_privilege(c.oid, 'UPDATE'), has_table_privilege(c.oid, 'DELETE'),
             row_security_active(c.oid)]::text[]
FROM wanted w, LATERAL (SELECT * FROM pg_class WHERE oid = w.oid OFFSET 0) c,
     LATERAL (SELECT * FROM pg_namespace WHERE oid = relnamespace OFFSET 0) n)";

// Before version 14, a condition on ctid scans the whole table.
std::string relatives_sql(int version, bool is_remote, bool with_sizes) {
  const auto blocks_of = [&](std::string_view relation) {
    return with_sizes ? cat("CASE WHEN role = 'member' AND relkind IN ('r', 'm') THEN pg_relation_size(", relation,
                            ") / current_setting('block_size')::int END")
                      : "0";
  };
  return cat(R"(
SELECT ARRAY[position, role, c.oid, (SELECT nspname FROM pg_namespace WHERE oid = relnamespace), relname, relkind,
             relispartition, )",
             version >= 140000 ? "relam = (SELECT oid FROM pg_am WHERE amname = 'heap')" : "false", R"(,
             array_to_string(ARRAY(SELECT inhparent FROM pg_inherits WHERE inhrelid = c.oid), ' '),
             reltuples::int8, relpages, CASE WHEN reltuples > 0 THEN reltuples::int8 ELSE )",
             is_remote ? "pg_stat_get_live_tuples(c.oid)" : "0", " END, ", blocks_of("c.oid"), ", ",
             blocks_of("reltoastrelid"),
             R"(]::text[]
FROM (SELECT position, oid, 'member', top FROM family UNION ALL SELECT *, 'ancestor', oid FROM ancestors)
       r(position, oid, role, top),
     LATERAL (SELECT * FROM pg_class WHERE oid = r.oid AND (relpersistence <> 't' OR oid = top) OFFSET 0) c)");
}

std::string columns_sql(bool is_remote) {
  return cat(R"(
SELECT ARRAY[position, 'column', attname, attnum, atttypid, atttypmod, base.oid, attcollation, attgenerated <> '',
             attnotnull, attidentity = 'a', )",
             is_remote ? "format_type(base.oid, -1)" : "''", R"(]::text[]
FROM wanted w,
     LATERAL (SELECT * FROM pg_attribute WHERE attrelid = w.oid AND attnum > 0 AND NOT attisdropped OFFSET 0) a,
     LATERAL (WITH RECURSIVE chain AS (
                SELECT oid, typbasetype FROM pg_type WHERE oid = atttypid
                UNION ALL
                SELECT t.* FROM chain, LATERAL (
                  SELECT oid, typbasetype FROM pg_type WHERE oid = chain.typbasetype OFFSET 0) t)
              SELECT oid FROM chain WHERE typbasetype = 0) base)");
}

// Each key column comes last, with its name, collation and type. An expression has no name, and an operator class with
// an equality of its own no type.
std::string indexes_sql(int version, std::string_view tables) {
  return cat(R"(
SELECT ARRAY[position, 'index', indexrelid, indrelid, indisvalid AND indpred IS NULL,
             indisunique AND NOT indisexclusion AND indexprs IS NULL, indisprimary, indimmediate, )",
             version >= 150000 ? "indnullsnotdistinct" : "false", R"(]::text[] ||
       ARRAY(SELECT ARRAY[(SELECT attname FROM pg_attribute WHERE attrelid = indrelid AND attnum = indkey[part]),
                          indcollation[part],
                          (SELECT opcintype FROM pg_opclass
                           WHERE oid = indclass[part] AND (opcdefault OR opcname ~ '(^varchar|_pattern)_ops$'))]::text[]
             FROM generate_series(0, indnkeyatts - 1) part ORDER BY part)::text
FROM )",
             tables, " t, LATERAL (SELECT * FROM pg_index WHERE indrelid = t.oid OFFSET 0) i");
}

std::string column_names_sql(std::string_view table, std::string_view numbers) {
  return cat("ARRAY(SELECT (SELECT attname FROM pg_attribute WHERE attrelid = ", table,
             " AND attnum = part) FROM unnest(", numbers, ") WITH ORDINALITY p(part, place) ORDER BY place)::text");
}

std::string key_end_sql(std::string_view table, std::string_view columns) {
  const auto is_readable = [](std::string_view relation) {
    return cat("has_table_privilege(", relation, ".oid, 'SELECT') AND has_schema_privilege(", relation,
               ".relnamespace, 'USAGE') AND NOT row_security_active(", relation, ".oid)");
  };
  return cat("(SELECT ARRAY[c.oid, ", column_names_sql("c.oid", columns), R"(,
               root.oid, (SELECT nspname FROM pg_namespace WHERE oid = root.relnamespace), root.relname,
               c.oid::regclass, c.relkind = 'p', )",
             is_readable("c"), ", ", is_readable("root"), R"(,
               has_any_column_privilege(c.oid, 'UPDATE')]::text[]
  FROM pg_class c,
       LATERAL (SELECT * FROM pg_class WHERE oid = (SELECT coalesce(pg_partition_root(c.oid), c.oid)) OFFSET 0) root
  WHERE c.oid = )",
             table, ")");
}

// Every built-in operator that is named = is the equality of its types.
constexpr std::string_view comparisons_sql = R"(ARRAY(
  SELECT ARRAY[oprleft, oprright, format_type(oprleft, -1), format_type(oprright, -1),
               format('OPERATOR(%s.%s)', oprnamespace::regnamespace, oprname),
               CASE WHEN o.oid < 16384 THEN oprname = '=' ELSE EXISTS (
                 SELECT FROM pg_amop JOIN pg_opclass ON opcfamily = amopfamily
                 WHERE amopopr = o.oid AND opcdefault OFFSET 0) END,
               CASE WHEN theirs <> own THEN (
                 SELECT format('%s.%I', collnamespace::regnamespace, collname) FROM pg_collation
                 WHERE oid = theirs
                   AND NOT (collisdeterministic AND (SELECT collisdeterministic FROM pg_collation WHERE oid = own)))
               END]::text[]
  FROM generate_subscripts(conkey, 1) part, LATERAL (
    SELECT oid, oprname, oprnamespace, oprleft, oprright,
           (SELECT attcollation FROM pg_attribute WHERE attrelid = confrelid AND attnum = confkey[part]) AS theirs,
           (SELECT attcollation FROM pg_attribute WHERE attrelid = conrelid AND attnum = conkey[part]) AS own
    FROM pg_operator WHERE oid = conpfeqop[part] OFFSET 0) o
  ORDER BY part)::text)";

std::string foreign_keys_sql(int version) {
  return cat(R"(
SELECT ARRAY[position, 'foreign key', k.oid, conname, confmatchtype = 'f', convalidated, )",
             version >= 180000 ? "conenforced, conperiod" : "true, false", ", confdeltype, confupdtype, ",
             version >= 150000 ? column_names_sql("conrelid", "confdelsetcols") : "'{}'", ", ", comparisons_sql,
             "]::text[] || ", key_end_sql("conrelid", "conkey"), " || ", key_end_sql("confrelid", "confkey"), R"(
FROM foreign_keys f,
     LATERAL (SELECT * FROM pg_constraint WHERE oid = f.oid AND contype = 'f' AND conparentid = 0 OFFSET 0) k)");
}

constexpr std::string_view unvalidated_checks_sql = R"(
SELECT ARRAY[position, 'unvalidated check', oid, conrelid, conname, pg_get_constraintdef(oid),
             (SELECT attname FROM pg_attribute WHERE contype = 'n' AND attrelid = conrelid AND attnum = conkey[1])]::text[]
FROM (SELECT position, k.* FROM family f, LATERAL (
        SELECT * FROM pg_constraint WHERE conrelid = f.oid AND contype IN ('c', 'n') AND NOT convalidated OFFSET 0) k
      UNION ALL
      SELECT position, k.* FROM wanted w, LATERAL (
        WITH RECURSIVE types (oid) AS (
          SELECT atttypid FROM pg_attribute WHERE attrelid = w.oid AND atttypid >= 16384
          UNION
          SELECT (SELECT nullif(typbasetype, 0) FROM pg_type WHERE oid = types.oid) FROM types)
        TABLE types) t, LATERAL (SELECT * FROM pg_constraint WHERE contypid = t.oid AND NOT convalidated OFFSET 0) k) k)";

// Nothing depends on a built-in function.
constexpr std::string_view user_checks_sql = R"(
SELECT ARRAY[position, 'user check']::text[]
FROM family f, LATERAL (SELECT oid FROM pg_constraint WHERE conrelid = f.oid AND contype = 'c' OFFSET 0) k, LATERAL (
  SELECT FROM pg_depend
  WHERE classid = 'pg_constraint'::regclass AND objid = k.oid AND refclassid = 'pg_proc'::regclass LIMIT 1) d)";

constexpr std::string_view column_types_sql = R"(
SELECT atttypid FROM wanted w, LATERAL (SELECT atttypid FROM pg_attribute WHERE attrelid = w.oid OFFSET 0) a)";

std::string table_query(std::string_view wanted, int version, bool is_remote, bool with_sizes) {
  Names facts{std::string(tables_sql),   relatives_sql(version, is_remote, with_sizes),
              columns_sql(is_remote),    indexes_sql(version, is_remote ? "family" : "wanted"),
              foreign_keys_sql(version), std::string(unvalidated_checks_sql)};
  facts.push_back(is_remote ? RemoteTypes::query(version, column_types_sql) : std::string(user_checks_sql));
  return cat("WITH RECURSIVE wanted (position, oid) AS (", wanted, ")", family_sql(version),
             join(facts, "\nUNION ALL"));
}

struct IndexFact {
  Oid oid;
  Oid table;
  bool is_whole;  // valid, and not partial
  bool is_key;
  bool is_primary;
  bool is_immediate;
  bool nulls_are_equal;
  Names columns{};
  std::vector<Oid> collations{};
  std::vector<Oid> types{};
  std::vector<Column> recast_columns{};
};

IndexFact parse_index(Fact& fact) {
  IndexFact index{fact.oid(), fact.oid(), fact.flag(), fact.flag(), fact.flag(), fact.flag(), fact.flag()};
  const Names parts = fact.list();
  for (Fact part(parts); part.has_more();) {
    index.columns.push_back(part.text());
    index.collations.push_back(part.oid());
    index.types.push_back(part.oid());
    index.is_key = index.is_key && index.types.back() != InvalidOid;
  }
  return index;
}

void parse_table(Fact& fact, TableDef& table) {
  table.exists = true;
  table.oid = fact.oid();
  table.schema = fact.text();
  table.name = fact.text();
  table.label = pg::call(quote_qualified_identifier, table.schema.c_str(), table.name.c_str());
  table.from_sql = sql_name(table.schema, table.name);
  const char kind = fact.text().front();
  table.partitioned = kind == RELKIND_PARTITIONED_TABLE;
  table.is_table = table.partitioned || kind == RELKIND_RELATION;
  table.width = fact.integer();
  table.may_use_schema = fact.flag();
  table.may_select = fact.flag();
  table.may_insert = fact.flag();
  table.may_update = fact.flag();
  table.may_delete = fact.flag();
  table.has_row_security = fact.flag();
}

std::vector<Oid> parse_oids(const std::string& list) {
  std::istringstream oids(list);
  return {std::istream_iterator<Oid>(oids), std::istream_iterator<Oid>()};
}

// The elements of a braced list are evaluated in order.
Relative parse_relative(Fact& fact) {
  return {fact.oid(),
          fact.text(),
          fact.text(),
          fact.text().front(),
          fact.flag(),
          fact.flag(),
          parse_oids(fact.text()),
          fact.number(),
          fact.number(),
          fact.number(),
          fact.number(),
          fact.number()};
}

Column parse_column(Fact& fact) {
  return {fact.text(), fact.integer() - 1, fact.oid(),  fact.integer(), fact.oid(),
          fact.oid(),  fact.flag(),        fact.flag(), fact.flag(),    fact.text()};
}

ForeignKey parse_foreign_key(Fact& fact) {
  ForeignKey key;
  key.oid = fact.oid();
  key.name = fact.text();
  for (bool* const flag : {&key.match_full, &key.validated, &key.enforced, &key.has_period}) {
    *flag = fact.flag();
  }
  key.on_delete = fact.text().front();
  key.on_update = fact.text().front();
  const auto acts = [](char action) {
    return action != FKCONSTR_ACTION_NOACTION && action != FKCONSTR_ACTION_RESTRICT;
  };
  key.clears_on_delete = key.on_delete == FKCONSTR_ACTION_SETNULL || key.on_delete == FKCONSTR_ACTION_SETDEFAULT;
  key.has_action = acts(key.on_delete) || acts(key.on_update);
  key.cleared_columns = fact.list();
  const Names comparisons = fact.list();
  for (Fact part(comparisons); part.has_more();) {
    key.comparisons.push_back(
        {part.oid(), part.oid(), part.text(), part.text(), part.text(), part.flag(), part.text()});
  }
  const auto parse_end = [&](Oid& table, Names& columns, ForeignKey::End& end) {
    table = fact.oid();
    columns = fact.list();
    end = {fact.oid(), fact.text(), fact.text(), fact.text(), fact.flag(), fact.flag(), fact.flag(), fact.flag()};
  };
  parse_end(key.child, key.child_columns, key.child_table);
  parse_end(key.parent, key.parent_columns, key.parent_table);
  return key;
}

void recast_columns(const TableDef& table, IndexFact& index) {
  for (size_t part = 0; const Column* column : table.find_all(index.columns)) {
    if (std::optional<Column> stand_in = recast(*column, index.types[part], index.collations[part])) {
      index.recast_columns.push_back(std::move(*stand_in));
    }
    ++part;
  }
}

void set_keys(TableDef& table, std::vector<IndexFact> indexes, bool is_local) {
  std::erase_if(indexes,
                [&](const IndexFact& index) { return index.table != table.oid || !index.is_whole || !index.is_key; });
  for (size_t i = 0; is_local && i < indexes.size(); ++i) {
    recast_columns(table, indexes[i]);
  }
  std::ranges::sort(indexes, {}, [&](const IndexFact& index) {
    const bool is_nullable = !std::ranges::all_of(table.find_all(index.columns), &Column::not_null);
    return std::tuple(!index.is_primary, is_nullable, !index.recast_columns.empty(), index.oid);
  });
  table.has_primary_key = !indexes.empty() && indexes.front().is_primary;
  for (IndexFact& index : indexes) {
    if (index.nulls_are_equal) {
      table.keys_with_equal_nulls.push_back(index.columns);
    }
    if (std::ranges::count(table.keys, index.columns) > 0) {
      continue;
    }
    if (!index.recast_columns.empty()) {
      table.recast_keys.emplace(index.columns, std::move(index.recast_columns));
    }
    table.keys.push_back(std::move(index.columns));
  }
}

// An empty partition needs no index, unless all are empty.
void set_leaves(TableDef& table, const std::vector<IndexFact>& indexes) {
  std::set<Oid> filled;
  for (const Relative& member : table.family) {
    if (table.partitioned ? member.kind != RELKIND_PARTITIONED_TABLE : member.oid == table.oid) {
      table.leaves.push_back(member.oid);
      table.estimated_rows += static_cast<double>(member.estimated_rows);
      if (member.estimated_rows > 0) {
        filled.insert(member.oid);
      }
    }
  }
  if (filled.empty()) {
    filled.insert(table.leaves.begin(), table.leaves.end());
  }
  std::map<std::string, std::set<Oid>> leaves_by_column;
  for (const IndexFact& index : indexes) {
    if (index.is_whole && filled.contains(index.table)) {
      leaves_by_column[index.columns.front()].insert(index.table);
    }
  }
  for (Column& column : table.columns) {
    column.indexed = !filled.empty() && leaves_by_column[column.name] == filled;
  }
}

void complete(TableDef& table, std::vector<IndexFact> indexes, bool is_local) {
  std::ranges::sort(table.columns, {}, &Column::position);
  std::ranges::sort(table.family, {}, &Relative::oid);
  std::ranges::sort(table.foreign_keys, {}, [](const ForeignKey& key) { return std::tie(key.name, key.child); });
  table.inherited = !table.partitioned && table.family.size() > 1;
  table.has_deferrable_index = !std::ranges::all_of(indexes, &IndexFact::is_immediate);
  set_leaves(table, indexes);
  set_keys(table, std::move(indexes), is_local);
}

}  // namespace

std::string table_query_by_name(int server_version, bool with_sizes) {
  return table_query(R"(
  SELECT position - 1, c.oid FROM unnest($1::name[], $2::name[]) WITH ORDINALITY w(schema, name, position), LATERAL (
    SELECT oid FROM pg_class
    WHERE relname = name AND relnamespace = (SELECT oid FROM pg_namespace WHERE nspname = schema)
      AND relkind IN ('r', 'p', 'v', 'm', 'f') OFFSET 0) c)",
                     server_version, true, with_sizes);
}

std::string table_query_by_oid() {
  return table_query("SELECT position - 1, oid FROM unnest($1) WITH ORDINALITY w(oid, position)", PG_VERSION_NUM, false,
                     false);
}

std::string foreign_key_query() {
  return cat("WITH foreign_keys (position, oid) AS (SELECT 0, oid FROM pg_constraint WHERE contype = 'f')",
             foreign_keys_sql(PG_VERSION_NUM));
}

std::vector<TableDef> parse_tables(size_t count, const std::vector<Names>& answer, bool is_local) {
  TableDef missing;
  missing.exists = false;
  std::vector<TableDef> tables(count, missing);
  std::vector<std::vector<IndexFact>> indexes(count);
  RemoteTypes types;
  for (const Names& row : answer) {
    pg::check_for_interrupts();
    Fact fact(row);
    const size_t position = fact.number();
    TableDef& table = tables.at(position);
    if (const std::string& kind = fact.text(); kind == "table") {
      parse_table(fact, table);
    } else if (kind == "column") {
      table.columns.push_back(parse_column(fact));
    } else if (kind == "index") {
      indexes[position].push_back(parse_index(fact));
    } else if (kind == "unvalidated check") {
      table.unvalidated_checks.push_back({fact.oid(), fact.oid(), fact.text(), fact.text(), fact.text()});
    } else if (kind == "type part") {
      types.add(row);
    } else if (kind == "user check") {
      table.has_user_checks = true;
    } else if (kind == "foreign key") {
      table.foreign_keys.push_back(parse_foreign_key(fact));
    } else {
      (kind == "member" ? table.family : table.ancestors).push_back(parse_relative(fact));
    }
  }
  for (size_t position = 0; position < count; ++position) {
    for (Column& column : tables[position].columns) {
      column.shape = is_local ? std::nullopt : std::optional(types.shape_of(column.type, column.typmod));
    }
    complete(tables[position], std::move(indexes[position]), is_local);
  }
  return tables;
}

}  // namespace lu::catalog

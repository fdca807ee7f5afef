// Reads the definitions with the same queries under the same settings on both sides, so equal things have equal text.
//
// Versions differ in their keywords. So the servers quote every name, and the quotes that this one does not need are
// taken off here. OFFSET 0 keeps the planner to index lookups, however wrong its idea of the catalogs' sizes is.
#include "migrate/definitions.hpp"

#include "catalog/fact.hpp"

namespace lu::migrate {
namespace {

using catalog::Fact;

constexpr std::array<std::pair<const char*, const char*>, 11> shared_settings{{{"search_path", "pg_catalog, pg_temp"},
                                                                               {"array_nulls", "on"},
                                                                               {"bytea_output", "hex"},
                                                                               {"datestyle", "ISO, YMD"},
                                                                               {"extra_float_digits", "3"},
                                                                               {"intervalstyle", "postgres"},
                                                                               {"jit", "off"},
                                                                               {"quote_all_identifiers", "off"},
                                                                               {"row_security", "off"},
                                                                               {"standard_conforming_strings", "on"},
                                                                               {"transform_null_equals", "off"}}};

// A default that is evaluated for the stored rows needs the caller's time zone, so this is for reading only.
constexpr std::array<std::pair<const char*, const char*>, 2> reading_settings{
    {{"quote_all_identifiers", "on"}, {"timezone", "UTC"}}};

constexpr std::string_view common_sql = R"(
WITH schemas AS MATERIALIZED (
  SELECT oid, nspname FROM pg_namespace WHERE nspname !~ '^pg_' AND nspname NOT IN ('information_schema', 'lu')
), tables AS MATERIALIZED (
  SELECT * FROM pg_class WHERE relkind IN ('r', 'p') AND relnamespace = ANY (ARRAY(SELECT oid FROM schemas))))";

constexpr std::string_view schemas_sql = "SELECT ARRAY[nspname]::text[]::text FROM schemas";

constexpr std::string_view tables_sql = R"(
SELECT ARRAY[oid, (SELECT nspname FROM pg_namespace WHERE oid = relnamespace), relname, oid::regclass,
             ARRAY(SELECT inhparent::regclass FROM pg_inherits WHERE inhrelid = t.oid)::text, bound,
             CASE WHEN bound <> 'DEFAULT' THEN pg_get_partition_constraintdef(oid) END,
             CASE relkind WHEN 'p' THEN pg_get_partkeydef(oid) END,
             relhassubclass AND EXISTS (SELECT FROM pg_inherits WHERE inhparent = t.oid OFFSET 0), reloftype <> 0,
             has_table_privilege(oid, 'SELECT') AND has_schema_privilege(relnamespace, 'USAGE'),
             EXISTS (SELECT FROM pg_depend WHERE classid = 'pg_class'::regclass AND objid = t.oid AND deptype = 'e'
                     OFFSET 0)]::text[]::text
FROM tables t, pg_get_expr(relpartbound, oid) bound)";

// The objects that two rows of the catalogs depend on.
std::string uses_sql(std::string_view first, std::string_view second) {
  const auto of = [](std::string_view row) {
    return cat("SELECT ARRAY[refclassid, refobjid] FROM pg_depend WHERE (classid, objid, objsubid) = (", row,
               ") AND deptype = 'n' AND refobjid >= 16384");
  };
  return cat("ARRAY(", of(first), " UNION ALL ", of(second), ")::text");
}

std::string columns_sql() {
  return cat(R"(
SELECT ARRAY[t.oid, attname, quote_ident(attname), format_type(atttypid, atttypmod),
             (SELECT format(' COLLATE %s.%I', collnamespace::regnamespace, collname) FROM pg_collation
              WHERE oid = attcollation AND attcollation <> typcollation),
             CASE WHEN is_array THEN typelem ELSE atttypid END, is_array, atttypmod, typtype = 'd',
             typnotnull AND typdefaultbin IS NULL, attnotnull,
             attnotnull AND (attidentity <> '' OR EXISTS (
               SELECT FROM pg_index WHERE indrelid = t.oid AND (indisprimary OR indisreplident)
                                      AND attnum = ANY (indkey[:indnkeyatts - 1]) OFFSET 0)),
             pg_get_expr(adbin, t.oid), CASE attgenerated WHEN 's' THEN 'STORED' WHEN 'v' THEN 'VIRTUAL' END,
             CASE attidentity WHEN 'a' THEN 'ALWAYS' WHEN 'd' THEN 'BY DEFAULT' END, attinhcount > 0, attislocal,
             seqrelid::regclass, seqtypid,
             format('START %s INCREMENT %s MINVALUE %s MAXVALUE %s CACHE %s%s', seqstart, seqincrement, seqmin, seqmax,
                    seqcache, CASE WHEN seqcycle THEN ' CYCLE' END), )",
             uses_sql("'pg_class'::regclass, t.oid, attnum", "'pg_attrdef'::regclass, d.oid, 0"), R"(]::text[]::text
FROM tables t,
     LATERAL (SELECT * FROM pg_attribute WHERE attrelid = t.oid AND attnum > 0 AND NOT attisdropped OFFSET 0) a
     CROSS JOIN LATERAL (SELECT *, typlen = -1 AND typelem <> 0 AS is_array FROM pg_type WHERE oid = atttypid OFFSET 0) y
     LEFT JOIN LATERAL (SELECT * FROM pg_attrdef WHERE atthasdef AND (adrelid, adnum) = (t.oid, attnum) OFFSET 0) d ON true
     LEFT JOIN LATERAL (
       SELECT s.* FROM pg_depend, LATERAL (SELECT * FROM pg_sequence WHERE seqrelid = objid OFFSET 0) s
       WHERE (refclassid, refobjid, refobjsubid) = ('pg_class'::regclass, t.oid, attnum)
         AND classid = 'pg_class'::regclass LIMIT 1) s ON true
ORDER BY t.oid, attnum)");
}

// NOT NULL is a column's own on every version. A foreign key's copies for partitions follow from the key itself.
std::string parts_sql() {
  return cat(R"(
SELECT ARRAY[t.oid, coalesce(k.tableoid, c.tableoid), coalesce(k.oid, c.oid), coalesce(contype, 'i'),
             quote_ident(coalesce(conname, c.relname)),
             coalesce(pg_get_constraintdef(k.oid), substr(pg_get_indexdef(c.oid), 1 + length(format(
               'CREATE %sINDEX %I ON %s%s ', CASE WHEN indisunique THEN 'UNIQUE ' END, c.relname,
               CASE c.relkind WHEN 'I' THEN 'ONLY ' END, t.oid::regclass)))),
             coalesce(convalidated, indisvalid OR c.relkind = 'I'), coalesce(c.relispartition, coninhcount > 0),
             nullif(confrelid, 0)::regclass, nullif(coalesce(conindid, c.oid), 0)::regclass, indisunique, indisexclusion,
             CASE WHEN indisunique THEN to_jsonb(i) ->> 'indnullsnotdistinct' END,
             ARRAY(SELECT concat(pg_get_indexdef(c.oid, n, false), (
                     SELECT format(' COLLATE %s.%I', collnamespace::regnamespace, collname) FROM pg_collation
                     WHERE oid = indcollation[n - 1]))
                   FROM generate_series(1, indnkeyatts) n WHERE indisunique ORDER BY n)::text,
             pg_get_expr(indpred, t.oid),
             (ARRAY(SELECT pg_get_indexdef(c.oid, n, false) FROM generate_series(1, indnkeyatts) n
                    WHERE indkey[n - 1] = 0 ORDER BY n) ||
              array_remove(ARRAY[pg_get_expr(coalesce(conbin, indpred), t.oid)], NULL))::text, )",
             uses_sql("k.tableoid, k.oid, 0", "c.tableoid, c.oid, 0"), R"(]::text[]::text
FROM tables t, LATERAL (
       SELECT oid, CASE WHEN contype <> 'f' THEN conindid END FROM pg_constraint
       WHERE conrelid = t.oid AND (contype IN ('c', 'p', 'u', 'x') OR contype = 'f' AND conparentid = 0)
       UNION ALL
       SELECT NULL, indexrelid FROM pg_index WHERE indrelid = t.oid AND NOT EXISTS (
         SELECT FROM pg_constraint WHERE conrelid = t.oid AND conindid = indexrelid AND contype <> 'f' OFFSET 0)
       OFFSET 0) p(key, index)
     LEFT JOIN LATERAL (SELECT tableoid, * FROM pg_constraint WHERE oid = key OFFSET 0) k ON true
     LEFT JOIN LATERAL (SELECT * FROM pg_index WHERE indexrelid = index OFFSET 0) i ON true
     LEFT JOIN LATERAL (SELECT tableoid, * FROM pg_class WHERE oid = index OFFSET 0) c ON true
ORDER BY t.oid, coalesce(conname, c.relname))");
}

constexpr std::string_view enums_sql = R"(
SELECT ARRAY[t.oid::regtype, t.oid, nspname,
             ARRAY(SELECT enumlabel FROM pg_enum WHERE enumtypid = t.oid ORDER BY enumsortorder)::text,
             ARRAY(SELECT oid FROM pg_enum WHERE enumtypid = t.oid ORDER BY enumsortorder)::text]::text[]::text
FROM pg_type t JOIN schemas s ON s.oid = typnamespace
WHERE typtype = 'e' AND NOT EXISTS (
  SELECT FROM pg_depend WHERE classid = 'pg_type'::regclass AND objid = t.oid AND deptype = 'e' OFFSET 0))";

std::string objects_sql() {
  Names catalogs{"SELECT tableoid, oid, false FROM pg_namespace WHERE oid IN (SELECT oid FROM schemas)",
                 "SELECT tableoid, oid, false FROM pg_class WHERE relnamespace IN (SELECT oid FROM schemas)",
                 "SELECT tableoid, oid, false FROM pg_type WHERE typnamespace IN (SELECT oid FROM schemas)",
                 "SELECT tableoid, oid, prosecdef FROM pg_proc WHERE pronamespace IN (SELECT oid FROM schemas)"};
  for (const char* const name : {"am", "collation", "extension", "language", "opclass", "operator", "opfamily",
                                 "ts_config", "ts_dict", "ts_parser", "ts_template"}) {
    catalogs.push_back(cat("SELECT tableoid, oid, false FROM pg_", name, " WHERE oid >= 16384"));
  }
  return cat(R"(
SELECT ARRAY[catalog, o.oid, type, identity, refclassid, refobjid, is_definer]::text[]::text
FROM ()",
             join(catalogs, " UNION ALL "), R"( OFFSET 0) o(catalog, oid, is_definer)
     CROSS JOIN pg_identify_object(catalog, o.oid, 0) LEFT JOIN LATERAL (
       SELECT * FROM pg_depend WHERE (classid, objid, objsubid) = (catalog, o.oid, 0) AND deptype IN ('i', 'e')
       LIMIT 1) d ON true)");
}

// In the order in which parse_definitions() takes their answers.
Names definition_queries() {
  Names queries{std::string(schemas_sql),
                std::string(tables_sql),
                columns_sql(),
                parts_sql(),
                std::string(enums_sql),
                objects_sql()};
  for (std::string& query : queries) {
    query = cat(common_sql, query);
  }
  return queries;
}

bool is_bare(char letter) { return std::isalnum(static_cast<unsigned char>(letter)) != 0 || letter == '_'; }

// The string, name or other character that the text starts with.
std::string_view first_token(std::string_view text) {
  const char first = text.front();
  size_t end = 1;
  if (first == '\'' || first == '"') {
    // A doubled quote reads as two such tokens that touch.
    for (end = 0; end < text.size() && text[end] == first;) {
      end = std::min(text.find(first, end + 1), text.size() - 1) + 1;
    }
  }
  while (is_bare(first) && end < text.size() && is_bare(text[end])) {
    ++end;
  }
  return text.substr(0, end);
}

std::string requoted(std::string_view text) {
  std::string result;
  while (!text.empty()) {
    const std::string_view token = first_token(text);
    const std::string_view inside = token.size() > 2 && token.front() == '"' ? token.substr(1, token.size() - 2) : "";
    if (!inside.empty() && std::ranges::all_of(inside, is_bare)) {
      result += pg::identifier(std::string(inside));
    } else if (token.size() > 2 && token.front() == '\'' && text.substr(token.size()).starts_with("::\"reg")) {
      result += cat('\'', requoted(token.substr(1, token.size() - 2)), '\'');  // a regclass or its like
    } else {
      result += token;
    }
    text.remove_prefix(token.size());
  }
  return result;
}

Names requoted_list(Fact& fact) {
  Names texts = fact.list();
  std::ranges::transform(texts, texts.begin(), requoted);
  return texts;
}

std::vector<Object> parse_objects(Fact& fact) {
  std::vector<Object> objects;
  const Names numbers = fact.list();
  for (Fact number(numbers); number.has_more();) {
    objects.push_back({number.oid(), number.oid()});
  }
  return objects;
}

// The elements of a braced list are evaluated in order.
Table parse_table(Fact& fact) {
  const auto sql = [&] { return requoted(fact.text()); };
  Table table{fact.oid(),  fact.text(), fact.text(), sql(),       requoted_list(fact),
              sql(),       sql(),       sql(),       fact.flag(), fact.flag(),
              fact.flag(), fact.flag(), {},          {},          {}};
  std::ranges::sort(table.parents);
  return table;
}

ColumnDefinition parse_column(Fact& fact) {
  const auto sql = [&] { return requoted(fact.text()); };
  return {fact.text(), sql(),       sql(),       sql(),       fact.oid(),  fact.flag(),        fact.integer(),
          fact.flag(), fact.flag(), fact.flag(), fact.flag(), sql(),       fact.text(),        fact.text(),
          fact.flag(), fact.flag(), sql(),       fact.oid(),  fact.text(), parse_objects(fact)};
}

Part parse_part(Fact& fact) {
  const auto sql = [&] { return requoted(fact.text()); };
  return {{fact.oid(), fact.oid()},
          fact.text().front(),
          sql(),
          sql(),
          fact.flag(),
          fact.flag(),
          sql(),
          sql(),
          fact.flag(),
          fact.flag(),
          fact.flag(),
          requoted_list(fact),
          sql(),
          requoted_list(fact),
          parse_objects(fact)};
}

void parse_enum(Fact& fact, Definitions& definitions) {
  EnumType& type = definitions.enums[requoted(fact.text())];
  type = {fact.oid(), fact.text(), fact.list(), {}};
  const Names oids = fact.list();
  for (Fact oid(oids); oid.has_more();) {
    type.label_oids.push_back(oid.oid());
  }
}

void parse_named_object(Fact& fact, Definitions& definitions) {
  const Object object{fact.oid(), fact.oid()};
  NamedObject named{fact.text(), requoted(fact.text()), {fact.oid(), fact.oid()}, fact.flag()};
  definitions.names.emplace(object.catalog, named.name);
  definitions.objects.emplace(object, std::move(named));
}

void trace_line(const Definitions& definitions, Table& table) {
  table.line = {table.name};
  for (size_t i = 0; i < table.line.size(); ++i) {
    const Table* const member = definitions.find(table.line[i]);
    for (const std::string& parent : member == nullptr ? Names{} : member->parents) {
      if (std::ranges::count(table.line, parent) == 0) {
        table.line.push_back(parent);
      }
    }
  }
}

// Each row has one column: the text of an array.
Definitions parse_definitions(std::span<const std::vector<Names>> answers) {
  const auto next_answer = [&](const std::function<void(Fact&)>& parse) {
    for (const Names& row : std::exchange(answers, answers.subspan(1)).front()) {
      pg::check_for_interrupts();
      const pg::ScratchMemory memory;
      const Names values = pg::Value::parse(TEXTARRAYOID, row.front()).texts();
      Fact fact(values);
      parse(fact);
    }
  };
  Definitions definitions;
  std::unordered_map<Oid, Table> tables;
  next_answer([&](Fact& fact) { definitions.raw_schemas.push_back(fact.text()); });
  next_answer([&](Fact& fact) {
    Table table = parse_table(fact);
    tables.emplace(table.oid, std::move(table));
  });
  next_answer([&](Fact& fact) { tables[fact.oid()].columns.push_back(parse_column(fact)); });
  next_answer([&](Fact& fact) { tables[fact.oid()].parts.push_back(parse_part(fact)); });
  next_answer([&](Fact& fact) { parse_enum(fact, definitions); });
  next_answer([&](Fact& fact) { parse_named_object(fact, definitions); });
  for (auto& [oid, table] : tables) {
    definitions.tables.emplace(table.name, std::move(table));
  }
  for (auto& [name, table] : definitions.tables) {
    trace_line(definitions, table);
  }
  return definitions;
}

std::vector<std::vector<Names>> ask_here() {
  pg::LocalSettings settings;
  for (const auto& [name, value] : reading_settings) {
    settings.set(name, value);
  }
  const pg::HeldSnapshot snapshot = pg::HeldSnapshot::latest();
  std::vector<std::vector<Names>> answers;
  for (const std::string& query : definition_queries()) {
    const pg::ScratchMemory memory;
    answers.emplace_back();
    for (const pg::Row& row : pg::query(query, {}, snapshot.get())) {
      answers.back().push_back({row.front().text()});
    }
  }
  return answers;
}

}  // namespace

const ColumnDefinition* Table::find(std::string_view column) const {
  const auto found = std::ranges::find(columns, column, &ColumnDefinition::name);
  return found == columns.end() ? nullptr : &*found;
}

const Table* Definitions::find(const std::string& table) const {
  const auto found = tables.find(table);
  return found == tables.end() ? nullptr : &found->second;
}

DefinitionSettings::DefinitionSettings() {
  for (const auto& [name, value] : shared_settings) {
    settings_.set(name, value);
  }
}

Definitions read_local_definitions() { return parse_definitions(ask_here()); }

Definitions read_source_definitions(const source::Source& source) {
  const auto set = [](const auto& setting) {
    return cat("set_config('", setting.first, "', '", setting.second, "', true)");
  };
  const std::string context = "reading the definitions";
  std::vector statements{source::question(cat("SELECT ", join(shared_settings, " || ", set)), 1, context),
                         source::question(cat("SELECT ", join(reading_settings, " || ", set)), 1, context)};
  const size_t first_answer = statements.size();
  for (std::string& query : definition_queries()) {
    statements.push_back(source::question(std::move(query), 1, context));
  }
  source::Access access;
  access.qualifies_names = true;
  access.lifts_timeouts = true;
  std::vector<std::vector<Names>> answers;
  pg::with_retries({Retry::stale_source}, [&](Retry) {
    answers = source.ask(access, statements);
    return pg::Outcome::keep;
  });
  return parse_definitions(std::span(answers).subspan(first_answer));
}

std::set<std::string> columns_named_in(const Names& texts) {
  std::set<std::string> names;
  for (std::string_view text : texts) {
    for (char before = 0; !text.empty();) {
      const std::string_view token = first_token(text);
      text.remove_prefix(token.size());
      if (before != ':' && before != '.' && !text.starts_with('(') && !text.starts_with('.')) {
        names.emplace(token);
      }
      before = token.front();
    }
  }
  return names;
}

}  // namespace lu::migrate

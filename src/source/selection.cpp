#include "source/selection.hpp"

#include "catalog/type_shapes.hpp"
#include "source/dialect.hpp"
#include "transform/link_values.hpp"

namespace lu::source {
namespace {

// concat() calls the type's output function, which a cast to text may not. IS NULL would look inside a composite.
std::string as_text_sql(const std::string& value, const std::string& name) {
  return cat("CASE WHEN pg_catalog.num_nulls(", value, ") OPERATOR(pg_catalog.=) 0 THEN pg_catalog.concat(", value,
             ") END AS ", sql_name(name));
}

// The table and those of its children whose rows are wanted, each by itself.
std::string members_sql(const Selection& selection) {
  const TableDef& from = *selection.from;
  const std::string columns =
      from.may_select
          ? cat("ctid, ", join(from.columns, ", ", [](const Column& column) { return sql_name(column.name); }))
          : join(selection.map->items, ", ",
                 [](const transform::ColumnMap::Item& item) { return sql_name(item.column->name); });
  Names members;
  for (const Relative& member : from.family) {
    if ((member.kind != RELKIND_PARTITIONED_TABLE || member.oid == from.oid) &&
        std::ranges::count(selection.other_relations, member.oid) == 0) {
      members.push_back(cat("SELECT ", columns, " FROM ONLY ", sql_name(member.schema, member.name)));
    }
  }
  return cat("(", join(members, " UNION ALL "), ")");
}

// A grant on columns does not cover tableoid, and a condition on it would not keep a foreign table from being read.
bool reads_by_member(const Selection& selection) {
  const TableDef& from = *selection.from;
  const auto is_unwanted_foreign = [&](const Relative& member) {
    return member.kind == RELKIND_FOREIGN_TABLE && std::ranges::count(selection.other_relations, member.oid) > 0;
  };
  return !selection.other_relations.empty() &&
         ((!from.may_select && !from.partitioned) || std::ranges::any_of(from.family, is_unwanted_foreign));
}

}  // namespace

std::string Selection::relation_sql() const {
  return reads_children() && !is_alone ? from->from_sql : cat("ONLY ", from->from_sql);
}

std::string Selection::column_sql(const Column* column) const {
  std::string sql = sql_name(map->target->name, column->name);
  if (!column->is_recast) {
    return sql;
  }
  const bool is_bytewise = column->collation == C_COLLATION_OID && source_column(column).collation != InvalidOid;
  return cat("(", sql, column->type_sql.empty() ? "" : "::", column->type_sql,
             is_bytewise ? R"( COLLATE pg_catalog."C"))" : ")");
}

Oid Selection::key_type(const Column* column) const {
  const Oid type = source_column(column).base_type;
  if (!column->is_list) {
    return type;
  }
  return catalog::is_built_in(type) ? pg::call(get_element_type, type) : InvalidOid;
}

std::string Selection::key_array_sql(const Column* column) const {
  return cat(source_column(column).type_sql, column->is_list ? "" : "[]");
}

// The index of a polymorphic key usually leads with the column that its filter tests.
bool Selection::is_indexed() const {
  const KeyFilter* const filter = key_filter_of(link);
  return from->is_table &&
         (std::ranges::any_of(link, [&](const Column* column) { return source_column(column).indexed; }) ||
          (filter != nullptr && !has_list(link) && from->indexes_any(filter->columns)));
}

void add_value_needs(Access& access, const Selection& selection) {
  access.qualifies_names = access.qualifies_names || selection.map->names_objects;
  const auto add_composite = [&](const TypeShape& shape) {
    if (shape.kind == TypeShape::Kind::composite) {
      Names fields;
      std::ranges::transform(shape.parts, std::back_inserter(fields), &TypeShape::name);
      if (std::pair composite(cat(shape.relation), array_literal(fields));
          std::ranges::count(access.composites, composite) == 0) {
        access.composites.push_back(std::move(composite));
      }
    }
    return false;
  };
  for (const transform::ColumnMap::Item& item : selection.map->items) {
    catalog::has_part(item.shape, add_composite);
  }
}

void read_alone(Access& access, Selection& selection) {
  const TableDef& from = *selection.from;
  selection.is_alone = selection.reads_children() && from.is_table && !from.partitioned && from.family.size() == 1;
  if (selection.is_alone) {
    access.inheritance_parents.emplace_back(from.from_sql, "alone");
  }
}

void add_access(Access& access, const Selection& selection) {
  add_value_needs(access, selection);
  if (selection.from->is_lockable()) {
    access.locked_tables.push_back(selection.relation_sql());
  } else {
    access.reads_unlocked_tables = true;
  }
}

std::string from_where(const Selection& selection, const std::string& condition) {
  if (selection.from->dialect != nullptr) {
    return cat(" FROM ", sql_name(given_rows), " AS ", sql_name(selection.map->target->name), " WHERE ", condition);
  }
  const bool reads_members = reads_by_member(selection);
  std::string sql = cat(" FROM ", reads_members ? members_sql(selection) : selection.relation_sql(), " AS ",
                        sql_name(selection.map->target->name), " WHERE ", condition, key_filter_sql(selection.link));
  for (const std::string& filter : selection.filters) {
    sql += cat(" AND (", filter, "\n)");
  }
  for (const Oid relation : reads_members ? std::vector<Oid>{} : selection.other_relations) {
    sql += cat(" AND tableoid OPERATOR(pg_catalog.<>) '", relation, "'::pg_catalog.oid");
  }
  return sql;
}

Statement in_dialect(Statement statement, const Selection& selection, const NeededRows& needed) {
  const Dialect* const dialect = selection.from->dialect.get();
  return dialect == nullptr ? std::move(statement) : dialect->select_over(std::move(statement), selection, needed);
}

namespace {

Statement select_items(const Selection& selection, const std::string& condition) {
  Statement statement;
  Names list;
  for (const transform::ColumnMap::Item& item : selection.map->items) {
    const std::string value = selection.column_sql(item.column);
    list.push_back(item.as_text ? as_text_sql(value, item.column->name)
                                : cat(value, item.is_amount ? "::pg_catalog.numeric" : ""));
    statement.result_types.push_back(item.wire_type());
    // Values that are not looked at fit the column only as long as the source's type does.
    statement.result_typmods.push_back(item.as_text ? -1 : item.shape.typmod);
  }
  statement.table = selection.from->oid;
  statement.reads_children = selection.from->partitioned || (selection.from->inherited && selection.reads_children());
  statement.sql = cat("SELECT ", join(list), from_where(selection, condition));
  statement.context = selection.context;
  return statement;
}

}  // namespace

Statement select_where(const Selection& selection, const std::string& condition) {
  const Dialect* const dialect = selection.from->dialect.get();
  return dialect == nullptr ? select_items(selection, condition) : dialect->select_where(selection, condition);
}

Statement select_summary(const Selection& selection, const Names& values) {
  const std::string list = join(values, ", ", [](const std::string& value) { return value + "::pg_catalog.text"; });
  return in_dialect(question(cat("SELECT ", list, from_where(selection, "true")), values.size(), selection.context),
                    selection, {.are_only_counted = values == Names{"pg_catalog.count(*)"}});
}

Statement select_first_keys(const Selection& selection, int64 limit, std::optional<int64> seed) {
  const std::string columns = join(selection.link, ", ", std::bind_front(&Selection::column_sql, &selection));
  Statement statement = select_items(selection, cat("(", columns, ") IS NOT NULL"));
  const std::string order =
      seed ? cat("pg_catalog.hashtextextended(pg_catalog.concat(", columns, "), '", *seed, "')") : columns;
  statement.sql += cat(" GROUP BY ", columns, " ORDER BY ", order, " LIMIT ", limit);
  return in_dialect(std::move(statement), selection, {.lowest_keys = seed ? INT64_MAX : limit});
}

std::vector<uint32> matchable(const Selection& selection, const rows::KeySet& keys, std::span<const uint32> numbers) {
  std::vector<uint32> result(numbers.begin(), numbers.end());
  for (size_t i = 0; i < selection.link.size(); ++i) {
    const Oid source_type = selection.key_type(selection.link[i]);
    if (rows::is_integer(source_type) && rows::is_integer(keys.types()[i].type())) {
      std::erase_if(result,
                    [&](uint32 number) { return !rows::fits_integer(DatumGetInt64(keys[number][i]), source_type); });
    }
  }
  return result;
}

std::string key_array(const Selection& selection, const rows::KeySet& keys, std::span<const uint32> numbers,
                      size_t column) {
  const Oid source_type = selection.key_type(selection.link[column]);
  const rows::KeyType& type = keys.types()[column];
  const bool needs_no_quotes = rows::is_integer(type.type());
  const auto element = [&](uint32 number) {
    pg::check_for_interrupts();
    const std::string text = transform::key_text(type, keys[number][column], source_type);
    return needs_no_quotes ? text : array_element(text);
  };
  return cat("{", join(numbers, ",", element), "}");
}

Names key_parameters(const Selection& selection, const rows::KeySet& keys, std::span<const uint32> numbers) {
  const std::vector<uint32> wanted = matchable(selection, keys, numbers);
  Names parameters;
  for (size_t column = 0; column < selection.link.size(); ++column) {
    parameters.push_back(key_array(selection, keys, wanted, column));
  }
  return parameters;
}

std::string equals_any(const Selection& selection, const Column* column, const std::string& array) {
  const Column& source = selection.source_column(column);
  const std::string value = selection.column_sql(column);
  if (!column->is_list) {
    return cat(value, " ", source.equals_sql, " ANY (", array, ")");
  }
  // Only an overlap can use an index. Without one it would compare each element with each key, where ANY hashes them.
  return source.indexed ? cat(value, "::", source.type_sql, " OPERATOR(pg_catalog.&&) ", array)
                        : cat("EXISTS (SELECT FROM pg_catalog.unnest(", value, R"() AS "lu key" WHERE "lu key" )",
                              source.equals_sql, " ANY (", array, "))");
}

std::string equals_key(const Selection& selection, const Column* column, const std::string& key, bool casts) {
  const Column& source = selection.source_column(column);
  if (column->is_list) {
    return cat(selection.column_sql(column), "::", source.type_sql, " OPERATOR(pg_catalog.&&) ARRAY[", key,
               "]::", source.type_sql);
  }
  return cat(selection.column_sql(column), " ", source.equals_sql, " ", key, casts ? cat("::", source.type_sql) : "");
}

std::string key_filter_sql(const Columns& columns) {
  const KeyFilter* const filter = key_filter_of(columns);
  return filter == nullptr ? "" : cat(" AND (", filter->sql, "\n)");
}

}  // namespace lu::source

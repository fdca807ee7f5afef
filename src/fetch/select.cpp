#include "fetch/select.hpp"

#include "fetch/link_values.hpp"

namespace lu::fetch {
namespace {

// Few enough keys that the plan for "some keys" is right for them.
constexpr size_t max_keys_for_generic_plan = 100;
constexpr size_t keys_per_statement = 20'000;
constexpr size_t odd_keys_per_statement = 500;

const SourceColumn& source_column(const Selection& selection, const Column* column) {
  return *selection.shape->find(column->name);
}

std::string column_sql(const Selection& selection, const Column* column) {
  return sql_name(selection.projection->table->name, column->name);
}

std::string from_where(const Selection& selection, const std::string& condition) {
  std::string sql =
      cat(" FROM ", relation_sql(selection), " AS ", sql_name(selection.projection->table->name), " WHERE ", condition);
  for (const std::string& filter : selection.filters) {
    sql += cat(" AND (", filter, "\n)");
  }
  return sql;
}

bool is_indexed(const Selection& selection) {
  return selection.shape->is_table && std::ranges::any_of(selection.link, [&](const Column* column) {
           return source_column(selection, column).indexed;
         });
}

// There are no arrays of arrays.
bool takes_key_array(const Selection& selection) {
  return selection.link.size() == 1 && pg::call(get_element_type, selection.link[0]->base_type) == InvalidOid;
}

std::string equals_any(const Selection& selection, const Column* column, const std::string& array) {
  return cat(column_sql(selection, column), " ", source_column(selection, column).equals_sql, " ANY (", array, ")");
}

template <typename Part>
std::string for_each_link_column(const Selection& selection, std::string_view separator, Part part) {
  size_t number = 0;
  return join(selection.link, separator, [&](const Column* column) { return part(column, ++number); });
}

// Compares in the local type. The bounds are for an index.
std::string converts_to_key(const Selection& selection, const Column* column, const std::string& key) {
  const std::string value = column_sql(selection, column);
  const int32 precision = rows::base_typmod(*column);
  const std::string local_type = cat("::pg_catalog.", column->base_type == TIMESTAMPOID ? "timestamp" : "timestamptz",
                                     precision < 0 ? "" : cat("(", precision, ")"));
  const auto bound = [&](std::string_view comparison, std::string_view sign) {
    return cat(" AND ", value, " OPERATOR(pg_catalog.", comparison, ") (", key,
               "::", source_column(selection, column).type_sql, " OPERATOR(pg_catalog.", sign,
               ") '3 hours'::pg_catalog.interval)");
  };
  return cat(value, local_type, " OPERATOR(pg_catalog.=) ", key, local_type, bound(">=", "-"), bound("<=", "+"));
}

std::string exists_in(const Selection& selection, const std::string& keys, bool cast_keys) {
  const std::string names = for_each_link_column(selection, ", ", [](auto, size_t n) { return cat("k", n); });
  const std::string matches = for_each_link_column(selection, " AND ", [&](const Column* column, size_t n) {
    const SourceColumn& source = source_column(selection, column);
    const std::string key = cat(R"("lu keys".k)", n);
    if (cast_keys && converts_by_time_zone(source.type, *column)) {
      return converts_to_key(selection, column, key);
    }
    return cat(column_sql(selection, column), " ", source.equals_sql, " ", key,
               cast_keys ? cat("::", source.type_sql) : "");
  });
  return cat("EXISTS (SELECT FROM ", keys, R"( AS "lu keys" ()", names, ") WHERE ", matches, ")");
}

// A key that does not fit the source's narrower integer column matches nothing there.
bool can_match(std::span<const Oid> source_types, const rows::KeySet& keys, uint32 number) {
  for (size_t i = 0; i < source_types.size(); ++i) {
    if (rows::is_integer(source_types[i]) && rows::is_integer(keys.types()[i].type()) &&
        !rows::fits_integer(DatumGetInt64(keys[number][i]), source_types[i])) {
      return false;
    }
  }
  return true;
}

std::vector<uint32> matchable(const Selection& selection, const rows::KeySet& keys, std::span<const uint32> numbers) {
  std::vector<Oid> source_types;
  for (const Column* column : selection.link) {
    source_types.push_back(source_column(selection, column).type);
  }
  std::vector<uint32> result;
  std::ranges::copy_if(numbers, std::back_inserter(result),
                       [&](uint32 number) { return can_match(source_types, keys, number); });
  return result;
}

bool is_plain(const rows::KeyType& type, Datum value) {
  const std::string text = type.text(value);
  return type.type() != BOOLOID && !text.empty() && pg_strcasecmp(text.c_str(), "null") != 0 &&
         std::ranges::all_of(text, [](unsigned char c) {
           return (c >= '0' && c <= '9') || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '-' || c == '_' ||
                  c == '.' || c == '@';
         });
}

std::string array_literal(const Selection& selection, const rows::KeySet& keys, std::span<const uint32> numbers,
                          size_t column) {
  const Oid source_type = source_column(selection, selection.link[column]).type;
  const rows::KeyType& type = keys.types()[column];
  const bool needs_no_quotes = rows::is_integer(type.type());
  return cat("{",
             join(numbers, ",",
                  [&](uint32 number) {
                    pg::check_for_interrupts();
                    const std::string text = key_text(type, keys[number][column], source_type);
                    return needs_no_quotes ? text : array_element(text);
                  }),
             "}");
}

// Wrappers pass on only constants. Each column is restricted by itself, which is all that they understand of a list.
std::string constant_lists_condition(const Selection& selection, const rows::KeySet& keys,
                                     std::span<const uint32> numbers) {
  return for_each_link_column(selection, " AND ", [&](const Column* column, size_t n) {
    return equals_any(selection, column,
                      cat(sql_literal(array_literal(selection, keys, numbers, n - 1)),
                          "::", source_column(selection, column).type_sql, "[]"));
  });
}

std::string constant_keys_condition(const Selection& selection, const rows::KeySet& keys,
                                    std::span<const uint32> numbers) {
  return cat("(",
             join(numbers, " OR ",
                  [&](uint32 number) {
                    return for_each_link_column(selection, " AND ", [&](const Column* column, size_t n) {
                      const SourceColumn& source = source_column(selection, column);
                      return cat(column_sql(selection, column), " ", source.equals_sql, " ",
                                 sql_literal(key_text(keys.types()[n - 1], keys[number][n - 1], source.type)),
                                 "::", source.type_sql);
                    });
                  }),
             ")");
}

template <typename Make>
void add_in_chunks(std::vector<Statement>& statements, std::span<const uint32> numbers, size_t size, Make make) {
  for (size_t start = 0; start < numbers.size(); start += size) {
    statements.push_back(make(numbers.subspan(start, std::min(size, numbers.size() - start))));
  }
}

// mysql_fdw takes the text of an array apart by hand, and gets quotes, commas and booleans in it wrong. So only plain
// keys go into lists, and the others are spelled out.
std::vector<Statement> select_by_constants(const Selection& selection, const rows::KeySet& keys,
                                           std::vector<uint32> numbers) {
  const auto odd = std::stable_partition(numbers.begin(), numbers.end(), [&](uint32 number) {
    for (size_t i = 0; i < selection.link.size(); ++i) {
      if (selection.kind == SourceKind::foreign ? !is_plain(keys.types()[i], keys[number][i])
                                                : pg::call(get_element_type, keys.types()[i].type()) != InvalidOid) {
        return false;
      }
    }
    return true;
  });
  std::vector<Statement> statements;
  const size_t size = selection.kind == SourceKind::foreign ? keys_per_statement : numbers.size();
  add_in_chunks(statements, {numbers.begin(), odd}, size, [&](std::span<const uint32> chunk) {
    return select_where(selection, constant_lists_condition(selection, keys, chunk));
  });
  add_in_chunks(statements, {odd, numbers.end()}, odd_keys_per_statement, [&](std::span<const uint32> chunk) {
    return select_where(selection, constant_keys_condition(selection, keys, chunk));
  });
  return statements;
}

}  // namespace

std::string relation_sql(const Selection& selection) {
  const Shape& shape = *selection.shape;
  const bool only = selection.projection->table->inherited && shape.is_table && !shape.partitioned;
  return only ? cat("ONLY ", shape.from_sql) : shape.from_sql;
}

std::vector<Statement> select_by_keys(const Selection& selection, const rows::KeySet& keys,
                                      std::span<const uint32> numbers) {
  std::vector<uint32> wanted = matchable(selection, keys, numbers);
  if (selection.kind != SourceKind::postgres) {
    return select_by_constants(selection, keys, std::move(wanted));
  }
  // Without an index each statement scans everything, so there is only one.
  const bool indexed = is_indexed(selection);
  const std::string condition = given_keys_condition(selection);
  std::vector<Statement> statements;
  add_in_chunks(statements, wanted, indexed ? keys_per_statement : wanted.size(), [&](std::span<const uint32> chunk) {
    Statement statement = select_where(selection, condition);
    statement.parameters = key_parameters(selection, keys, chunk);
    statement.reusable = indexed && chunk.size() <= max_keys_for_generic_plan;
    return statement;
  });
  return statements;
}

std::vector<std::string> key_parameters(const Selection& selection, const rows::KeySet& keys,
                                        std::span<const uint32> numbers) {
  const std::vector<uint32> wanted = matchable(selection, keys, numbers);
  std::vector<std::string> parameters;
  for (size_t column = 0; column < selection.link.size(); ++column) {
    parameters.push_back(array_literal(selection, keys, wanted, column));
  }
  return parameters;
}

std::string given_keys_condition(const Selection& selection) {
  const SourceColumn& first = source_column(selection, selection.link[0]);
  if (takes_key_array(selection) && !converts_by_time_zone(first.type, *selection.link[0])) {
    return equals_any(selection, selection.link[0], cat("$1::", first.type_sql, "[]"));
  }
  const std::string arrays = for_each_link_column(
      selection, ", ", [](auto, size_t n) { return cat("pg_catalog.unnest($", n, "::pg_catalog.text[])"); });
  return exists_in(selection, cat("ROWS FROM (", arrays, ")"), true);
}

std::string chained_condition(const Selection& selection, std::span<const std::string> key_queries) {
  const std::string keys = join(key_queries, " UNION ALL ");
  // An array gives one index scan. Without an index it would be searched once for each row, where a join hashes.
  if (takes_key_array(selection) && is_indexed(selection)) {
    return equals_any(selection, selection.link[0], cat("ARRAY(", keys, ")"));
  }
  return exists_in(selection, cat("(", keys, ")"), false);
}

std::string key_query(const Selection& selection, const std::string& condition, const rows::Columns& columns) {
  // The default collation gives way to that of the column which the keys are compared with.
  const std::string list = join(columns, ", ", [&](const Column* column) {
    return cat(column_sql(selection, column),
               source_column(selection, column).collatable ? R"( COLLATE pg_catalog."default")" : "");
  });
  return cat("SELECT ", list, from_where(selection, condition));
}

Statement select_where(const Selection& selection, const std::string& condition) {
  Statement statement;
  statement.sql = cat("SELECT ", selection.projection->select_list, from_where(selection, condition));
  statement.result_types = selection.projection->result_types;
  statement.context = selection.context;
  return statement;
}

Statement select_first_keys(const Selection& selection, int64 limit, std::optional<int64> seed) {
  const std::string column = column_sql(selection, selection.link.front());
  Statement statement = select_where(selection, cat(column, " IS NOT NULL"));
  const std::string order =
      seed ? cat("pg_catalog.hashtextextended(pg_catalog.concat(", column, "), '", *seed, "')") : column;
  statement.sql += cat(" GROUP BY ", column, " ORDER BY ", order, " LIMIT ", limit);
  return statement;
}

bool can_chain(const Selection& parent, const rows::Columns& parent_columns, const Selection& child) {
  const auto is_text = [](Oid type) { return type == TEXTOID || type == VARCHAROID; };
  for (size_t i = 0; i < parent_columns.size(); ++i) {
    const SourceColumn* const from = parent.shape->find(parent_columns[i]->name);
    const Oid to = source_column(child, child.link[i]).type;
    if (from == nullptr || !(from->type == to || (rows::is_integer(from->type) && rows::is_integer(to)) ||
                             (is_text(from->type) && is_text(to)))) {
      return false;
    }
  }
  return true;
}

}  // namespace lu::fetch

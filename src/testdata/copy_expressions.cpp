#include "testdata/copy_expressions.hpp"

#include "generator/generate.hpp"
#include "pg/user_sql.hpp"

namespace lu::testdata {

CopyExpressions::CopyExpressions(const target_remote::Database& database, const KeyEdges& edges,
                                 const std::string& json)
    : database_(database) {
  if (json.empty()) {
    return;
  }
  const unit::Model& model = database.model;
  for (const auto& [table, own, label, sql] : generator::read_expressions(model, pg::Value::parse(JSONBOID, json))) {
    const Column* const column = database.tables[table].find(own->name);
    if (model.owning_links[table].empty() || own->generated || edges.follows(table, *column)) {
      throw Error(sqlstate::invalid_parameter, cat(label, " cannot have an expression"))
          .with_hint(model.owning_links[table].empty() ? "The rows of its table are shared, not copied."
                                                       : "It is generated, or holds the key of another row.");
    }
    Item& item = items.emplace_back(Item{table, column, sql, cat("the expression for ", label)});
    // The compiled form lacks what its copy's number has ruled out.
    for (const std::string& name : pg::columns_named_in(sql)) {
      if (const Column* const read = model.tables[table].find(name)) {
        item.read.push_back(read);
      }
    }
  }
}

Expr* CopyExpressions::compile(const Item& item, int32 copy_number) const {
  const TableDef& table = database_.model.tables[item.table];
  const std::string sql = pg::with_columns_replaced(item.sql, [&](const std::string& name) {
    return name == "copy_number" ? cat("(", copy_number, ")") : sql_name(name);
  });
  return pg::compile_row_expression(table.oid, sql, table.find(item.column->name)->base_type, -1);
}

// The row is in the types in which the environment's values are compared, and the expression reads the store's.
std::optional<std::string> CopyExpressions::evaluate(Item& item, rows::Row row, int32 copy_number) {
  const TableDef& table = database_.model.tables[item.table];
  const pg::ErrorContext context(item.label);
  if (!item.compiled || std::exchange(item.compiled_for, copy_number) != copy_number) {
    const pg::UseMemory use(memory_);
    item.compiled.emplace(compile(item, item.compiled_for = copy_number), rows::layout_of(table.columns, table.width));
  }
  rows::RowBuffer stored(table.width);
  for (const Column* column : item.read) {
    const Oid type = database_.tables[item.table].find(column->name)->type;
    const std::optional<Datum> value =
        row.nulls[column->position] ? std::nullopt
                                    : rows::convert_exactly(row.values[column->position], type, column->base_type);
    stored.set(column->position, {value.value_or(0), !value});
  }
  const NullableDatum result = item.compiled->evaluate(stored.row());
  const pg::PortableValues portable;
  return result.isnull ? std::nullopt
                       : std::optional(pg::Value(table.find(item.column->name)->base_type, result.value).text());
}

}  // namespace lu::testdata

// The copies that this database keeps of a column that has just been masked.
#include "define/edit.hpp"

#include "catalog/tables.hpp"
#include "transform/row_expression.hpp"
#include "unit/versions.hpp"

namespace lu::define {
namespace {

using Cell = unit::Cells::value_type;

// Null if the version was made without the column.
Cell* find_cell(const Names& names, std::span<Cell> cells, const std::string& column) {
  const auto found = std::ranges::find(names, column);
  return found == names.end() ? nullptr : &cells[found - names.begin()];
}

// Computes a generated column again from the other cells of a version's row.
class ComputedCell {
 public:
  ComputedCell(const write::LocalTable& table, const Column& column)
      : column_(column),
        expression_(reinterpret_cast<Expr*>(pg::call(build_column_default, table.relation(), column.position + 1)),
                    table.layout()),
        row_(table.layout()->natts) {
    for (const Column& input : table.table().columns) {
      if (std::ranges::count(catalog::columns_computed_from(table.table().oid, input.name), column.name) > 0) {
        inputs_.push_back(&input);
      }
    }
  }

  void update(const Names& names, std::span<Cell> cells) {
    Cell* const own = find_cell(names, cells, column_.name);
    if (own == nullptr) {
      return;
    }
    const pg::PortableValues portable;
    for (const Column* input : inputs_) {
      const Cell* const cell = find_cell(names, cells, input->name);
      const bool is_null = cell == nullptr || !cell->has_value();
      row_.nulls[input->position] = is_null;
      row_.values[input->position] = is_null ? 0 : pg::Value::parse(input->type, *cell, input->typmod).datum();
    }
    const NullableDatum result = expression_.evaluate(row_.row());
    *own = result.isnull ? std::nullopt : Cell(pg::Value(column_.type, result.value).text());
  }

 private:
  const Column& column_;
  transform::RowExpression expression_;
  rows::MergedRow row_;
  std::vector<const Column*> inputs_;
};

}  // namespace

Names with_computed_columns(Oid table, const std::string& column) {
  Names names = catalog::columns_computed_from(table, column);
  names.insert(names.begin(), column);
  return names;
}

void mask_versions(const write::LocalTable& table, const std::string& column, transform::Masker& masker) {
  std::vector<ComputedCell> computed;
  for (const std::string& name : catalog::columns_computed_from(table.table().oid, column)) {
    computed.emplace_back(table, *table.table().find(name));
  }
  unit::rewrite_in_versions(table.table().oid, column, [&](const Names& names, std::span<Cell> cells) {
    if (Cell& cell = *find_cell(names, cells, column)) {
      cell = masker.apply_to_text(*cell);
      for (ComputedCell& other : computed) {
        masker.discreetly([&] { other.update(names, cells); });
      }
    }
  });
}

void forget_statistics(const TableDef& table, const std::string& column) {
  std::set<Oid> relations(table.leaves.begin(), table.leaves.end());
  relations.insert(table.oid);
  for (const Oid relation : relations) {
    for (const std::string& name : with_computed_columns(relation, column)) {
      pg::call(RemoveStatistics, relation, pg::call(get_attnum, relation, name.c_str()));
    }
  }
  pg::call([]() noexcept { CommandCounterIncrement(); });
}

void analyze_family(const std::vector<TableDef>& family) {
  std::set<Oid> tables;
  for (const TableDef& member : family) {
    tables.insert(member.oid);
    std::ranges::copy(catalog::ancestors_by_inheritance(member.oid), std::inserter(tables, tables.end()));
  }
  for (const Oid table : tables) {
    const pg::RunAs as_owner(catalog::table_owner(table), catalog::current_search_path());
    pg::query(cat("ANALYZE ", catalog::table_label(table)));
  }
}

}  // namespace lu::define

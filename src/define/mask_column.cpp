// Adds and removes masks.
//
// When the call that adds a mask commits, the column's raw values have left the stored rows, the versions and the
// statistics. A column by which rows are found, as a key or a link, cannot be masked.
#include "define/define.hpp"

#include "catalog/names.hpp"
#include "catalog/tables.hpp"
#include "transform/row_expression.hpp"
#include "unit/versions.hpp"
#include "write/change_writer.hpp"

namespace lu::define {
namespace {

using pg::Value;
using transform::Mask;
using transform::Method;

[[noreturn]] void refuse_mask(const TableDef& table, const std::string& column, std::string detail, std::string hint) {
  throw Error(sqlstate::invalid_definition, cat("cannot mask column ", in_quotes(column), " of table ", table.label))
      .with_detail(std::move(detail))
      .with_hint(std::move(hint));
}

// In any unique index of the table or its partitions: also a partial one, or one on an expression or on a
// generated column that is computed from it.
bool is_in_unique_index(const TableDef& table, const Column& column) {
  const catalog::AsExtensionOwner as_owner;
  return !pg::query(R"(
      SELECT FROM pg_index JOIN pg_attribute ON attrelid = indrelid AND attname = ANY ($2)
      WHERE indrelid = ANY ($1) AND indisunique
        AND (attnum = ANY (indkey[:indnkeyatts - 1]) OR indexprs IS NOT NULL AND EXISTS (
               SELECT FROM pg_depend WHERE classid = 'pg_class'::regclass AND objid = indexrelid
                                       AND refobjid = indrelid AND refobjsubid = attnum)))",
                    {Value::of(table.leaves), Value::of(with_computed_columns(table.oid, column.name))})
              .empty();
}

// Why the column must keep the source's values, if it must.
std::string use_as_key(const TableDef& table, const Column& column) {
  if (!table.keys.empty() && std::ranges::count(table.keys.front(), column.name) > 0) {
    return table.has_primary_key ? "It is in the primary key." : "It is in the key by which rows are matched.";
  }
  const write::References references({&table, 1});
  for (const write::Reference& reference : references.all) {
    if (std::ranges::count(reference.child.columns, &column) + std::ranges::count(reference.parent.columns, &column) >
        0) {
      return cat("Foreign key ", in_quotes(reference.key.name), " uses it.");
    }
  }
  return {};
}

void check_is_no_key(const TableDef& table, const Column& column) {
  for (const std::string& name : with_computed_columns(table.oid, column.name)) {
    if (const std::string use = use_as_key(table, *table.find(name)); !use.empty()) {
      refuse_mask(table, column.name,
                  name == column.name ? use : cat("Column ", in_quotes(name), " is computed from it. ", use),
                  "Rows are found by their keys and links, so these keep the source's values.");
    }
  }
  if (column.generated) {
    refuse_mask(table, column.name, "It is generated.", "Mask the columns that it is computed from.");
  }
}

Mask parse_method(const TableDef& table, const Column& column, std::string_view given,
                  const std::optional<std::string>& value) {
  std::string word = trimmed(given);
  std::ranges::transform(word, word.begin(), [](char letter) {
    return letter == ' ' || letter == '-' ? '_' : static_cast<char>(pg_ascii_tolower(letter));
  });
  const auto found = std::ranges::find(transform::method_names, word);
  const bool is_known = found != transform::method_names.end();
  Mask mask{table.oid, column.name,
            is_known ? static_cast<Method>(found - transform::method_names.begin()) : Method::function,
            value.value_or(""), is_in_unique_index(table, column)};
  transform::choose_key(mask);
  if (is_known && value.has_value() != (mask.method == Method::constant || mask.method == Method::function)) {
    throw Error(sqlstate::invalid_parameter, cat("method '", word, value ? "' takes no value" : "' needs a value"))
        .with_hint("value is the constant for method 'constant', and the function's name for method 'function'.");
  }
  if (mask.method == Method::function) {
    const std::string name = is_known ? mask.value : std::string(given);
    mask.value = is_known || !value ? transform::find_mask_function(name, column) : "";
    if (mask.value.empty()) {
      throw Error(is_known ? sqlstate::undefined_function : sqlstate::invalid_parameter,
                  cat(in_quotes(name), " is no masking method, and no function of one ", pg::type_name(column.type)))
          .with_hint(cat("Use one of ", join(transform::method_names, ", ", sql_literal), "."));
    }
  }
  return mask;
}

// The column has to take what the mask gives for every value.
void check_fixed_result(const TableDef& table, const Column& column, const Mask& mask) {
  if (mask.method == Method::null && column.not_null) {
    refuse_mask(table, column.name, "It is NOT NULL.", "Use method 'constant' instead of 'null'.");
  }
  if (mask.method == Method::null || mask.method == Method::constant) {
    const std::string line = cat("the mask of column ", in_quotes(column.name), " of table ", table.label);
    const pg::ErrorContext context(line);
    const pg::PortableValues portable;
    pg::Value::parse(column.type, mask.method == Method::null ? std::nullopt : std::optional(mask.value),
                     column.typmod);
  }
}

// All rows go and come back, since a masked value may be another row's raw one, or belong in another partition. No
// trigger sees a raw value. Returns whether there were any.
bool mask_stored_rows(const write::LocalTable& table, const Column& column, transform::Masker& masker) {
  const pg::HeldSnapshot snapshot = pg::HeldSnapshot::latest();
  write::RowReader reader(table, snapshot.get());
  bool has_rows = false;
  const auto for_each_raw_row = [&](CmdType command, write::Triggers triggers, const auto& change) {
    write::ChangeWriter writer(table, snapshot.get(), {.triggers = triggers});
    writer.begin(command);
    reader.scan_all([&](rows::Place place, rows::Row row, uint32) {
      if (!row.nulls[column.position]) {
        change(writer, place, row);
        has_rows = true;
      }
    });
    writer.end();
  };
  write::begin_after_triggers();
  for_each_raw_row(CMD_DELETE, write::Triggers::none,
                   [](write::ChangeWriter& writer, rows::Place place, rows::Row) { writer.remove(place); });
  if (has_rows) {
    rows::RowBuffer masked(table.layout()->natts);
    for_each_raw_row(CMD_INSERT, write::Triggers::replica,
                     [&](write::ChangeWriter& writer, rows::Place, rows::Row row) {
                       masked.assign(row);
                       masked.set(column.position, masker.apply({row.values[column.position], false}));
                       writer.insert(masked.row());
                     });
  }
  write::fire_after_triggers();
  return has_rows;
}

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
  Columns inputs_;
};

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

// ANALYZE keeps the old statistics of a table that is empty by now.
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

// A parent's statistics sample its children, so call this once all are masked. It covers their other parents too.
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

// Returns whether there were rows to mask.
bool mask_in(const TableDef& table, const Mask& mask) {
  const Column& column = *table.find(mask.column);
  if (IsolationUsesXactSnapshot() && !unit::task_tables_with_versions_of({table.oid}).empty()) {
    throw Error(sqlstate::not_supported,
                cat("cannot mask the versions of table ", table.label, " at this isolation level"))
        .with_detail("The transaction's snapshot could miss a version.")
        .with_hint("Add the mask in a READ COMMITTED transaction.");
  }
  transform::Masker masker(mask, table, column);
  transform::save_mask(mask);
  revise_units(table);
  for (const std::string& name : catalog::units_using_tables({table.oid})) {
    if (const std::optional<catalog::Definition> definition = catalog::read_definition(name)) {
      check_no_masked_link(definition->unit);
    }
  }
  check_fixed_result(table, column, mask);
  const write::LocalTable local(table);
  const bool has_rows = mask_stored_rows(local, column, masker);
  mask_versions(local, column.name, masker);
  forget_statistics(table, column.name);
  return has_rows;
}

bool is_masked(Oid table, const std::string& column) {
  return std::ranges::count(transform::masks_of(table), column, &Mask::column) > 0;
}

}  // namespace

std::optional<std::string> value_argument(const Mask& mask) {
  if (mask.method == Method::function) {
    return mask.value.substr(0, mask.value.rfind('('));  // it is stored as a call
  }
  return mask.method == Method::constant ? std::optional(mask.value) : std::nullopt;
}

void mask_column(Oid table, std::string_view column, std::string_view method, const std::optional<std::string>& value) {
  const auto is_this_one = [&](const Mask& mask) {
    return mask.column == column && transform::method_names.at(static_cast<size_t>(mask.method)) == method &&
           value_argument(mask).value_or("") == value.value_or("");
  };
  if (!is_own_table(table) && std::ranges::any_of(transform::masks_of(table), is_this_one)) {
    return;
  }
  const std::vector<TableDef> family = lock_family(table);
  const std::string name = catalog::find_column(family.front(), column, "").name;
  // All are compared before any is saved, since the others would inherit it.
  std::vector<std::pair<const TableDef*, Mask>> changes;
  for (const TableDef& member : family) {
    for (const Oid leaf : member.leaves) {
      pg::call(LockRelationOid, leaf, ExclusiveLock);
      // A deferred check passes over a row that has been deleted, as each is about to be.
      if (pg::call(AfterTriggerPendingOnRel, leaf)) {
        refuse_mask(member, name, "It has pending trigger events.", "Run SET CONSTRAINTS ALL IMMEDIATE first.");
      }
    }
    Mask mask = parse_method(member, *member.find(name), method, value);
    check_is_no_key(member, *member.find(name));
    if (std::ranges::count(transform::masks_of(member.oid), mask) == 0) {
      changes.emplace_back(&member, std::move(mask));
    }
  }
  bool has_rows = false;
  for (const auto& [member, mask] : changes) {
    // The table's owner chooses what its indexes and constraints run.
    const pg::RunAs as_owner(catalog::table_owner(member->oid), catalog::current_search_path());
    has_rows = mask_in(*member, mask) || has_rows;
  }
  if (has_rows) {
    analyze_family(family);
  }
}

void unmask_column(Oid table, std::string_view column) {
  const std::vector<TableDef> family = lock_family(table);
  Names masked;
  for (const Mask& mask : transform::masks_of(table)) {
    masked.push_back(mask.column);
  }
  const std::optional<std::string> known = match_name(masked, column);
  const std::string name = known ? *known : catalog::find_column(family.front(), column, "").name;
  std::vector<TableDef> members;
  std::ranges::copy_if(family, std::back_inserter(members),
                       [&](const auto& member) { return is_masked(member.oid, name); });
  for (const TableDef& member : members) {
    transform::delete_mask(member.oid, name);
    revise_units(member);
  }
  if (is_masked(table, name)) {
    throw Error(sqlstate::invalid_definition,
                cat("column ", in_quotes(name), " of table ", family.front().label, " is masked by inheritance"))
        .with_hint("Unmask it in the parent table. The view lu.masked_columns shows which.");
  }
}

}  // namespace lu::define

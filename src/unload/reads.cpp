// Decides which columns of a source's table go into its files, and as which types.
//
// A ColumnMap needs a table to map to, so each gets a stand-in. That has the OID of its local counterpart, by which
// the map finds the masks and the guard. A masked column keeps its local type, for which the mask was checked. Every
// other one takes the source's, or text where this database may lack that.
#include "unload/phases.hpp"

#include "catalog/definitions.hpp"
#include "catalog/tables.hpp"
#include "catalog/type_shapes.hpp"
#include "load/table_reads.hpp"
#include "transform/guard.hpp"
#include "transform/masks.hpp"

namespace lu::unload {
namespace {

constexpr const char* counterpart_hint =
    "Make the local tables with lu.clone(source, rows => false) or lu.migrate(source), and mask or skip what they "
    "need. Or leave them out with exclude.";

// Money is written as its amount, since its text is that of a locale.
void take_type_of(const Column& from, Column& column) {
  const TypeShape shape = catalog::shape_of(from);
  const bool has_money = catalog::has_part(shape, [](const TypeShape& part) { return part.type == MONEYOID; });
  const bool is_kept = !has_money && transform::has_portable_binary(from.base_type);
  column.type = column.base_type = is_kept ? from.base_type : from.base_type == MONEYOID ? NUMERICOID : TEXTOID;
  column.typmod = is_kept ? shape.typmod : -1;
  column.collation = pg::call(get_typcollation, column.type);
}

bool has_parent(const TableDef& from) {
  const auto own = std::ranges::find(from.family, from.oid, &Relative::oid);
  return own != from.family.end() && !own->parents.empty();
}

// Nothing tells whether a table without a counterpart holds what is masked in another, or skipped in its parent.
void refuse_unknown_tables(std::span<const ChosenTable> tables) {
  const Names skipped = pg::query("SELECT ARRAY(SELECT column_name::pg_catalog.text FROM lu.skipped_column_definition)",
                                  {}, pg::HeldSnapshot::latest().get())
                            .at(0)[0]
                            .texts();
  const bool has_masks = transform::any_mask_exists();
  Names labels;
  for (const ChosenTable& table : tables) {
    const auto has_column = [&](const std::string& name) { return table.from->find(name) != nullptr; };
    if (table.counterpart == InvalidOid &&
        (has_masks || (has_parent(*table.from) && std::ranges::any_of(skipped, has_column)))) {
      labels.emplace_back(pg::call(quote_qualified_identifier, table.schema.c_str(), table.name.c_str()));
    }
  }
  if (!labels.empty()) {
    throw Error(sqlstate::wrong_state, cat(labels.size() == 1 ? "source table " : "source tables ", short_list(labels),
                                           labels.size() == 1 ? " has" : " have", " no local counterpart"))
        .with_detail(has_masks ? "This database has masks, and such a table could hold what they keep out."
                               : "A partition or an inheritance child could hold a column that is skipped here.")
        .with_hint(counterpart_hint);
  }
}

// Its columns are in the source's order, and those that only the counterpart has come last.
TableDef stand_in(const ChosenTable& chosen, TableDef table, bool takes_unknown_columns) {
  const auto masks = transform::masks_by_column(table);
  std::vector<Column> columns;
  for (const Column& from : chosen.from->columns) {
    if (const Column* const local = table.find(from.name)) {
      columns.push_back(*local);
      if (masks[local - table.columns.data()] == nullptr) {
        take_type_of(from, columns.back());
      }
    } else if (takes_unknown_columns) {
      take_type_of(from, columns.emplace_back(Column{.name = from.name, .position = table.width++}));
    }
  }
  std::ranges::copy_if(table.columns, std::back_inserter(columns),
                       [&](const Column& local) { return chosen.from->find(local.name) == nullptr; });
  table.columns = std::move(columns);
  table.schema = chosen.schema;
  table.name = chosen.name;
  table.inherited = chosen.from->inherited;
  table.recast_keys.clear();
  if (table.oid == InvalidOid) {
    table.label = pg::call(quote_qualified_identifier, chosen.schema.c_str(), chosen.name.c_str());
    table.keys = chosen.from->keys;
  }
  return table;
}

// A source with names and types of its own gives its columns those of the local ones, as in a load.
void describe_for_counterparts(const load::Plan& plan, std::span<ChosenTable> chosen,
                               std::span<const TableDef> locals) {
  std::vector<ChosenTable*> tables;
  std::vector<source::Origin> origins;
  for (ChosenTable& table : chosen) {
    if (table.from->dialect != nullptr && table.counterpart != InvalidOid) {
      tables.push_back(&table);
      origins.emplace_back(table.origin).target =
          &*std::ranges::lower_bound(locals, table.counterpart, {}, &TableDef::oid);
    }
  }
  for (size_t i = 0; auto& from : plan.source->describe(origins, load::no_search_path, true)) {
    if (ChosenTable& table = *tables[i++]; from->exists) {
      table.from = std::move(from);
    }
  }
}

void make_stand_ins(load::Plan& plan, std::span<ChosenTable> chosen) {
  std::set<Oid> counterparts;
  std::ranges::transform(chosen, std::inserter(counterparts, counterparts.end()), &ChosenTable::counterpart);
  counterparts.erase(InvalidOid);
  const std::vector<Oid> oids(counterparts.begin(), counterparts.end());
  const std::vector<TableDef> locals = catalog::read_tables(oids);
  plan.skipped_columns = catalog::read_skipped_columns(oids);
  describe_for_counterparts(plan, chosen, locals);
  for (const ChosenTable& table : chosen) {
    pg::check_for_interrupts();
    const auto local = std::ranges::lower_bound(locals, table.counterpart, {}, &TableDef::oid);
    // A column that only the source has may be a masked or skipped one under a new name.
    const bool withholds = transform::any_mask_exists() ||
                           std::ranges::count(plan.skipped_columns, table.counterpart, &SkippedColumn::table) > 0;
    plan.tables.push_back(stand_in(table, table.counterpart == InvalidOid ? TableDef{} : *local, !withholds));
  }
}

load::TableRead select_table(load::Plan& plan, size_t number, const ChosenTable& chosen) {
  const TableDef& table = plan.tables[number];
  load::TableRead read{table, plan.table_plans[number], chosen.origin};
  transform::ColumnChoice choice{.skipped = plan.skipped_columns};
  for (const Column& column : table.columns) {
    if (column.generated && !is_withheld(table, column, plan.skipped_columns)) {
      choice.generated.push_back(&column);
    }
  }
  source::Selection& selection = read.plan.selection;
  selection = plan.source->select(chosen.from, table, choice, chosen.origin.context);
  selection.other_relations = chosen.excluded_partitions;
  load::refuse_row_security(plan, *chosen.from);
  read_alone(plan.access, selection);
  add_access(plan.access, selection);
  std::ranges::copy_if(chosen.from->family, std::back_inserter(read.members), [&](const Relative& member) {
    return table.inherited ? member.oid == chosen.from->oid
                           : !std::ranges::binary_search(chosen.excluded_partitions, member.oid);
  });
  read.plan.method = load::Method::bulk;
  return read;
}

void remark_on_columns(load::Plan& plan) {
  Names unknown;
  Names computed;
  for (const load::TablePlan& table_plan : plan.table_plans) {
    const transform::ColumnMap& map = *table_plan.selection.map;
    for (const Column& from : table_plan.selection.from->columns) {
      if (const Column* const column = map.target->find(from.name);
          column == nullptr || (column->generated && !map.reads({column}))) {
        (column == nullptr ? unknown : computed).push_back(cat(map.target->label, ".", pg::identifier(from.name)));
      }
    }
  }
  add_remark(plan, "These source columns have no local column, which masks and skips call for: ", unknown);
  add_remark(plan, "These generated columns are computed from a masked or skipped one: ", computed);
}

}  // namespace

bool is_withheld(const TableDef& table, const Column& column, std::span<const SkippedColumn> skipped) {
  return std::ranges::any_of(skipped, [&](const SkippedColumn& one) {
    return one.table == table.oid &&
           (one.column == column.name ||
            (column.generated &&
             std::ranges::count(catalog::columns_computed_from(table.oid, one.column), column.name) > 0));
  });
}

TableDef table_in_files(const transform::ColumnMap& map) {
  TableDef table = *map.target;
  table.columns.clear();
  for (const transform::ColumnMap::Item& item : map.items) {
    table.columns.push_back(*item.column);
  }
  return table;
}

void plan_reads(load::Plan& plan, const Request& request) {
  load::plan_access(plan, [&] {
    std::vector<ChosenTable> chosen = choose_tables(request, *plan.source);
    refuse_unknown_tables(chosen);
    make_stand_ins(plan, chosen);
    plan.table_plans.resize(chosen.size());
    std::vector<load::TableRead> reads;
    std::vector<const transform::ColumnMap*> maps;
    plan::LoadGroup& all = plan.groups.emplace_back();
    for (size_t table = 0; table < chosen.size(); ++table) {
      reads.push_back(select_table(plan, table, chosen[table]));
      maps.push_back(plan.table_plans[table].selection.map.get());
      all.tables.push_back(table);
    }
    transform::check_guards(maps);
    apply_filters(plan, chosen, request.choice);
    measure_reads(plan, reads);
    slice_reads(plan, reads);
    remark_on_columns(plan);
  });
}

}  // namespace lu::unload

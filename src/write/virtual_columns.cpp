#include "write/virtual_columns.hpp"

namespace lu::write {
namespace {

bool is_virtual(const TableDef& table, const Column& column) {
  return column.generated && pg::call(get_attgenerated, table.oid, static_cast<AttrNumber>(column.position + 1)) !=
                                 ATTRIBUTE_GENERATED_STORED;
}

int position_in_leaf(const LocalTable::Leaf& leaf, int position) {
  return leaf.from_leaf == nullptr ? position : leaf.from_leaf->attnums[position] - 1;
}

}  // namespace

VirtualColumns::VirtualColumns(const LocalTable& table) : table_(table) {
  for (const Column& column : table.table().columns) {
    if (is_virtual(table.table(), column)) {
      positions_.push_back(column.position);
    }
  }
  if (!positions_.empty()) {
    row_.emplace(table.table().width);
  }
}

void VirtualColumns::prepare(const LocalTable::Leaf& source, Leaf& leaf) const {
  const pg::UseMemory use(memory_);
  leaf.context = pg::call([&]() noexcept {
    ExprContext* const context = CreateStandaloneExprContext();
    // A copy of the descriptor is not reference-counted, so the slot needs no release.
    context->ecxt_scantuple =
        MakeSingleTupleTableSlot(CreateTupleDescCopy(RelationGetDescr(source.relation)), &TTSOpsVirtual);
    return context;
  });
  for (const int position : positions_) {
    leaf.expressions.push_back(pg::call([&]() noexcept {
      const int in_leaf = position_in_leaf(source, position);
      const FormData_pg_attribute* const column = TupleDescAttr(RelationGetDescr(source.relation), in_leaf);
      Var* const value = makeVar(1, column->attnum, column->atttypid, column->atttypmod, column->attcollation, 0);
      Node* const expression = pg::compat::expand_virtual_columns(reinterpret_cast<Node*>(value), source.relation);
      return ExecInitExpr(expression_planner(reinterpret_cast<Expr*>(expression)), nullptr);
    }));
  }
}

rows::Row VirtualColumns::complete(rows::Place place, rows::Row stored) {
  if (!row_) {
    return stored;
  }
  const LocalTable::Leaf& source = table_.leaves()[place.leaf];
  Leaf& leaf = leaves_[place.leaf];
  if (leaf.context == nullptr) {
    prepare(source, leaf);
  }
  rows::RowBuffer& row = *row_;
  row.assign(stored);
  pg::call([&]() noexcept {
    TupleTableSlot* const slot = ExecStoreAllNullTuple(leaf.context->ecxt_scantuple);
    slot->tts_tableOid = RelationGetRelid(source.relation);
    for (const Column& column : table_.table().columns) {
      slot->tts_values[position_in_leaf(source, column.position)] = stored.values[column.position];
      slot->tts_isnull[position_in_leaf(source, column.position)] = stored.nulls[column.position];
    }
    for (size_t i = 0; i < positions_.size(); ++i) {
      row.values[positions_[i]] = ExecEvalExpr(leaf.expressions[i], leaf.context, &row.nulls[positions_[i]]);
    }
  });
  return row.row();
}

void refuse_virtual_link(const TableDef& table, const Columns& columns, const std::string& subject) {
  for (const Column* column : columns) {
    if (is_virtual(table, *column)) {
      throw Error(sqlstate::not_supported, cat(subject, " cannot be linked by virtual column ", in_quotes(column->name),
                                               " of table ", table.label))
          .with_detail("No row holds its value, so no index can find rows by it.")
          .with_hint("Make it a STORED generated column.");
    }
  }
}

}  // namespace lu::write

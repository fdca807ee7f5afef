// Decides which values of an entity's owned rows each copy gets for itself.
//
// A copied row has to differ from all others in each unique key, and in the columns by which it owns rows, or it would
// own another's. Where a key holds that of a copied parent, it does so already. Otherwise one of its columns is
// renewed.
#include "testdata/translation.hpp"

namespace lu::testdata {
namespace {

// Whether the key has all columns of a reference to another owned row, whose own key will change.
bool holds_owned_row(const EntityGraph& graph, uint32 row, const Columns& key) {
  return std::ranges::any_of(graph.rows[row].leaving, [&](const EntityGraph::Arc& arc) {
    return arc.edge->is_reference && arc.row != row && graph.rows[arc.row].is_owned &&
           std::ranges::all_of(arc.edge->from_columns,
                               [&](auto* column) { return has_position(key, column->position); });
  });
}

bool has_null_in(const EntityGraph::Row& row, const Columns& columns) {
  return std::ranges::any_of(columns, [&](const Column* column) { return row.values.nulls[column->position]; });
}

Error cannot_renew(const TableDef& table, const Columns& key) {
  Error error =
      Error(sqlstate::not_supported, cat(key.size() == 1 ? "column " : "columns ", join(names_of(key), ", ", in_quotes),
                                         " of table ", table.label, " cannot get a new value"))
          .with_detail(
              "A copy needs its own. It can have a new number, uuid, text, date or timestamp, in a column that "
              "does not point at a shared row.")
          .with_hint("Give the column an expression, or let the unit own the row that it points at.");
  error.schema = table.schema;
  error.table = table.name;
  error.column = key.front()->name;
  return error;
}

}  // namespace

// The first is the one by which rows are matched, and may have no columns.
std::vector<Columns> Translation::keys_of(size_t table) const {
  const TableDef& there = database_.tables[table];
  std::vector<Columns> keys{there.find_all(names_of(there.first_key()))};
  const auto add = [&](const Columns& key) {
    if (const Columns own = there.find_all(names_of(key)); std::ranges::count(keys, own) == 0) {
      keys.push_back(own);
    }
  };
  if (table == model_.root) {
    add(model_.id_columns());
  }
  for (const size_t link : model_.owning_links_below[table]) {
    add(model_.links[link].parent_columns);
  }
  std::ranges::for_each(translator_.values.unique_keys(table), add);
  // A key that is made to differ may do so for the wider ones that contain it.
  std::stable_sort(keys.begin() + 1, keys.end(),
                   [](const Columns& a, const Columns& b) { return a.size() < b.size(); });
  return keys;
}

bool Translation::is_free(const EntityGraph::Row& row, const Column& column) const {
  return !row.values.nulls[column.position] && translator_.values.kind_of(row.table, column) != Kind::none &&
         !translator_.edges.follows(row.table, column);
}

// The row's own id if the key has one. Else the last, but rather not a time, nor what looks like another row's id.
const Column* Translation::column_to_renew(const EntityGraph::Row& row, const Columns& key) const {
  const auto rank = [&](const Column* column) {
    if (column->name == "id" || column->name == cat(database_.tables[row.table].name, "_id")) {
      return 3;
    }
    return translator_.values.kind_of(row.table, *column) == Kind::time ? 0 : column->name.ends_with("_id") ? 1 : 2;
  };
  const Column* best = nullptr;
  for (const Column* column : key) {
    if (is_free(row, *column) && (best == nullptr || key.size() == 1 || rank(column) >= rank(best))) {
      best = column;
    }
  }
  return best;
}

// Equal values of a column get the same new one, unless an expression gives each row its own.
void Translation::add_slot(Entity& entity, uint32 row, const Column& column, CopyExpressions::Item* expression) {
  const EntityGraph::Row& own = entity.graph.rows[row];
  const TableDef& table = database_.tables[own.table];
  const bool is_row_key = has_position(keys_[own.table].front(), column.position);
  if (entity.graph.differs_by_copy(row, {&column})) {
    return;
  }
  const uint64 of_value =
      expression != nullptr || own.values.nulls[column.position]
          ? ~target_remote::name_row(InvalidOid, table, own.values).hash
          : target_remote::name_key(InvalidOid, {&column}, &own.values.values[column.position]).hash;
  const std::string name = cat(table.label, ".", column.name);
  const auto hash = static_cast<int64>(hash_bytes_extended(reinterpret_cast<const unsigned char*>(name.data()),
                                                           static_cast<int>(name.size()), of_value));
  const auto [slot, is_new] = entity.slot_by_hash.try_emplace(hash, entity.slots.size());
  if (is_new) {
    const bool needs_old = expression == nullptr && translator_.values.kind_of(own.table, column) == Kind::variant;
    entity.slots.push_back({row, &column, hash, needs_old ? text_at(own, column) : "", expression, is_row_key});
  }
  entity.graph.patch({row, Form::copied}, {column.position, rows::absent, slot->second, true});
}

void Translation::renew(Entity& entity) {
  EntityGraph& graph = entity.graph;
  rows::RowMemory memory;
  const auto for_each_owned = [&](const std::function<void(uint32, const EntityGraph::Row&)>& visit) {
    for (uint32 row = 0; row < graph.rows.size(); ++row, memory.next_row()) {
      if (graph.rows[row].is_owned) {
        visit(row, graph.rows[row]);
      }
    }
  };
  const auto make_differ = [&](uint32 row, const Columns& key) {
    if (!graph.differs_by_copy(row, key) && !holds_owned_row(graph, row, key)) {
      if (const Column* const column = column_to_renew(graph.rows[row], key)) {
        add_slot(entity, row, *column);
      }
    }
  };
  for_each_owned([&](uint32 number, const EntityGraph::Row& row) {
    for (CopyExpressions::Item& item : expressions_.items) {
      if (item.table == row.table && std::ranges::count(*row.given, item.column->position) > 0) {
        add_slot(entity, number, *item.column, &item);
      }
    }
    for (const Column& column : database_.tables[row.table].columns) {
      if (translator_.values.kind_of(row.table, column) == Kind::sequence && is_free(row, column)) {
        add_slot(entity, number, column);
      }
    }
  });
  for_each_owned([&](uint32 number, const EntityGraph::Row& row) { make_differ(number, keys_[row.table].front()); });
  for_each_owned([&](uint32 number, const EntityGraph::Row& row) {
    std::for_each(keys_[row.table].begin() + 1, keys_[row.table].end(), std::bind_front(make_differ, number));
  });
  // Rows that have each other's keys as their own have left it to each other.
  if (const Columns id = database_.id_columns(); !graph.differs_by_copy(entity.root, id) &&
                                                 holds_owned_row(graph, entity.root, id) &&
                                                 translator_.values.kind_of(model_.root, *id.back()) != Kind::none) {
    add_slot(entity, entity.root, *id.back());
  }
  for_each_owned([&](uint32 number, const EntityGraph::Row&) { check_renewed(graph, number, number == entity.root); });
}

// Any other unique key that stays as it is, the environment may accept.
void Translation::check_renewed(const EntityGraph& graph, uint32 row, bool is_root) const {
  const EntityGraph::Row& own = graph.rows[row];
  const auto check = [&](const Columns& key) {
    if (!key.empty() && !has_null_in(own, key) && !graph.differs_by_copy(row, key)) {
      throw cannot_renew(database_.tables[own.table], key);
    }
  };
  check(keys_[own.table].front());
  check(is_root ? model_.id_columns() : Columns{});
  for (const size_t number : model_.owning_links_below[own.table]) {
    // Only some rows have a key for a link with a filter or a list, and the others may point at shared rows.
    if (const unit::Link& link = model_.links[number];
        !(link.is_required && !link.population->filter.empty()) && link.declared_key != unit::Pointing::parent) {
      check(link.parent_columns);
    }
  }
}

}  // namespace lu::testdata

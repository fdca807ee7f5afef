// The store as the source of a task: decides which of its rows make up each entity.
//
// An entity is the rows that it owns, with every row of the unit that its links and foreign keys need. So a target that
// holds them is closed under the unit's keys.
#include "testdata/task.hpp"

#include "transform/guard.hpp"
#include "unit/row_graph.hpp"
#include "unit/stored_rows.hpp"
#include "write/local_objects.hpp"
#include "write/virtual_columns.hpp"

namespace lu::testdata {
namespace {

// The links that add rows, and then one for each foreign or declared key that none of those follows.
std::vector<unit::Link> entity_links(const unit::Model& model) {
  std::vector<unit::Link> links = model.links_where(&Population::adds_rows);
  const auto add = [&](const unit::Link& key) {
    if (std::ranges::none_of(links, [&](const unit::Link& link) {
          return !link.owns() && link.parent_columns == key.parent_columns && link.columns == key.columns;
        })) {
      links.push_back(key);
    }
  };
  for (const write::Reference& key : model.references.all) {
    if (key.child.table != write::outside && key.parent.table != write::outside) {
      add({nullptr, key.parent.table, key.child.table, key.parent.columns, key.child.columns});
    }
  }
  std::ranges::for_each(model.key_links, add);
  return links;
}

// Nothing is owned through a referenced row, and an owned row need not look for the only parent that it can have.
bool leads_on(const unit::Model& model, const unit::Link& via, const unit::Link& next) {
  const bool leads_back = model.owning_links[via.table].size() == 1 && next.population == nullptr &&
                          next.parent_columns == via.columns && next.columns == via.parent_columns &&
                          !has_list(via.columns);
  return via.owns() ? !leads_back : !next.owns();
}

// One table's way from the store to the target.
struct TableCopier {
  TableCopier(const write::LocalTable& from, Snapshot snapshot, const TableDef& to)
      : reader(from, snapshot),
        virtual_columns(from),
        map(transform::Input::stored, from.table(), to, {.only = to.all_columns()}),
        mapper(map),
        object_columns(rows::object_columns(from.table())) {}

  void copy(rows::Place place, size_t table, write::Scope scope, write::Target& target, rows::EntityObjects& objects) {
    const rows::Row row = virtual_columns.complete(place, reader.read(place));
    if (!object_columns.empty()) {
      rows::for_each_oid(row, object_columns, [&](Oid oid) { objects.named[scope.entity].insert(oid); });
    }
    target.add(table, mapper.map(row), scope);
  }

  write::RowReader reader;
  write::VirtualColumns virtual_columns;
  transform::ColumnMap map;
  transform::RowMapper mapper;
  Columns object_columns;
};

}  // namespace

void check_stored_words(const unit::Model& model) {
  for (const TableDef& table : model.tables) {
    Columns words;
    for (const Column& column : table.columns) {
      if (transform::holds_tsvector(column)) {
        words.push_back(&column);
      }
    }
    if (!words.empty()) {
      const transform::ColumnMap map(transform::Input::fetched, table, table, {.only = words});
      transform::check_guards(std::array{&map});
    }
  }
}

Names copy_stored_entities(const unit::Model& model, StoreView& view, std::span<const std::string> ids,
                           write::Target& target) {
  const pg::ScratchMemory memory;
  const pg::HeldSnapshot& snapshot = view.snapshot;
  const std::vector<unit::Link> links = entity_links(model);
  unit::StoredRows store(model, links, snapshot.get(), &view.memos);
  std::deque<TableCopier> copiers;
  for (size_t table = 0; table < model.tables.size(); ++table) {
    write::Rights(model.tables[table]).require_read();
    copiers.emplace_back(store.table(table), snapshot.get(), target.table(table));
  }
  unit::RowGraph graph(links, store, [&](size_t via, size_t next) { return leads_on(model, links[via], links[next]); });
  graph.start(unit::id_set(model, ids));
  graph.finish();

  Names missing;
  rows::EntityObjects objects;
  rows::RowMemory row_memory;
  for (uint32 entity = 0; entity < ids.size(); ++entity) {
    const std::vector<uint32> owned = graph.owned_by(entity);
    std::vector<uint32> referenced;
    graph.spread(entity, owned, false, referenced);
    graph.spread(entity, referenced, false, referenced);
    if (owned.empty()) {
      missing.push_back(ids[entity]);
    }
    for (const bool is_owned : {true, false}) {
      for (const uint32 number : is_owned ? owned : referenced) {
        const unit::RowGraph::Node& node = graph.nodes[number];
        if (!view.takes || view.takes(node.table, node.place)) {
          copiers[node.table].copy(node.place, node.table, {entity, is_owned}, target, objects);
        }
        row_memory.next_row();
      }
    }
  }
  if (!objects.named.empty()) {
    objects.source = write::stored_objects(snapshot.get());
    target.add_objects(objects);
  }
  return missing;
}

}  // namespace lu::testdata

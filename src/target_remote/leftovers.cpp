#include "target_remote/leftovers.hpp"

#include "target_remote/row_groups.hpp"
#include "unit/instances.hpp"
#include "unit/row_graph.hpp"

namespace lu::target_remote {
namespace {

// By table: whether the role can see all that may need its rows, and delete them.
std::vector<bool> removable_tables(const Database& database, DeliveredRows& delivered) {
  std::vector<bool> removable;
  for (const TableDef& table : database.described) {
    removable.push_back(table.may_delete && table.may_update &&
                        std::ranges::all_of(table.foreign_keys, [&](const ForeignKey& key) {
                          return key.parent_table.root != table.oid || !key.enforced ||
                                 (can_read(key.child_table) && key.obstacle().empty());
                        }));
  }
  // No foreign key tells which rows another unit's entities own, or reach by a declared link.
  for (const unit::TaskTables& other : delivered.sharing_units()) {
    if (other.unit == database.model.unit.name) {
      continue;
    }
    const std::shared_ptr<unit::Model> model = unit::consult_model(other.unit);
    for (const unit::Link& link : model->links) {
      const size_t table = database.model.table_number(model->tables[link.table].oid);
      if (table != unit::none && (link.owns() || !link.is_required)) {
        removable[table] = false;
      }
    }
  }
  return removable;
}

// One removal. Every row that the walk has found goes, until there is a reason to keep it.
class Sweep {
 public:
  Sweep(Database& database, DeliveredRows& delivered, ReleasedObjects& objects)
      : database_(database),
        delivered_(delivered),
        objects_(objects),
        is_removable_(removable_tables(database, delivered)),
        tables_(database.tables.begin(), database.tables.end()),
        links_(links_of(database.needs, database.tables)),
        finder_(database, tables_, links_, false),
        graph_(links_, finder_, [this](size_t, size_t next) { return is_removable_[links_[next].table]; }) {}

  // The record spares a lookup of the keys that name their rows.
  void start_at(size_t need, const rows::KeySet& keys) {
    const unit::Link& link = links_[need];
    if (!is_removable_[link.table]) {
      return;
    }
    std::vector<RowName> names;
    const bool is_key = names_of(link.columns) == names_of(database_.tables[link.table].first_key());
    for (uint32 key = 0; is_key && key < keys.size(); ++key) {
      names.push_back(name_key(database_.model.tables[link.table].oid, link.columns, keys[key]));
    }
    const DeliveredRows::Records records = delivered_.find(names);
    for (uint32 key = 0; key < keys.size(); ++key) {
      if (!is_key || may_go(records, names[key])) {
        graph_.want(need, keys[key]);
      }
    }
  }

  Names run(const Leftovers::ReleaseRoots& release_roots) {
    database_.begin_writing(Database::Company::alone);
    graph_.finish();
    const RowGroups found = groups_of(leaving());
    found.recognize(delivered_);
    keep_foreign_rows();
    const Names released = release_roots(root_ids());
    if (!released.empty()) {
      keep_foreign_rows();  // a task that held one of them may have committed just now
    }
    keep_roots_but(released);
    keep_needed_rows();
    Names removed_roots = root_ids();
    groups_of(staying()).record(delivered_, found);
    delete_rows();
    return removed_roots;
  }

 private:
  static constexpr uint32 keeper = 0;  // the "entity" that takes the nodes which stay

  static bool may_go(const DeliveredRows::Records& records, RowName name) {
    const auto found = records.find(name);
    return found != records.end() && found->second.is_removable;
  }

  rows::Row row_of(uint32 node) { return tables_[graph_.nodes[node].table].read(graph_.nodes[node].place); }

  // With all that the rows need.
  void keep(std::vector<uint32> nodes) {
    for (const uint32 node : nodes) {
      graph_.nodes[node].taken_by = keeper;
    }
    graph_.spread(keeper, nodes, false, nodes);
  }

  [[nodiscard]] std::vector<uint32> leaving(size_t table = unit::none) const {
    std::vector<uint32> nodes;
    for (uint32 node = 0; node < graph_.nodes.size(); ++node) {
      if (graph_.nodes[node].taken_by != keeper && (table == unit::none || graph_.nodes[node].table == table)) {
        nodes.push_back(node);
      }
    }
    return nodes;
  }

  [[nodiscard]] std::vector<uint32> staying() const {
    std::vector<uint32> nodes;
    for (uint32 node = 0; node < graph_.nodes.size(); ++node) {
      if (graph_.nodes[node].taken_by == keeper) {
        nodes.push_back(node);
      }
    }
    return nodes;
  }

  RowGroups groups_of(std::span<const uint32> nodes) {
    RowGroups groups(database_);
    for (const uint32 node : nodes) {
      if (groups.concerns(graph_.nodes[node].table)) {
        groups.add(graph_.nodes[node].table, row_of(node));
      }
    }
    return groups;
  }

  Match match_nodes(Command& command, size_t table, std::span<const uint32> nodes) const {
    std::vector<rows::Place> places;
    std::ranges::transform(nodes, std::back_inserter(places), [&](uint32 node) { return graph_.nodes[node].place; });
    return match_places(command, database_.tables[table], places);
  }

  std::vector<RowName> names_of_nodes(std::span<const uint32> nodes) {
    std::vector<RowName> names;
    rows::RowMemory memory;
    for (const uint32 node : nodes) {
      memory.next_row();
      names.push_back(database_.name_of(graph_.nodes[node].table, row_of(node)));
    }
    return names;
  }

  Names root_ids() {
    rows::KeySet ids(database_.model.id_columns());
    rows::KeyReader id_of(database_.id_columns(), database_.model.id_columns());
    for (const uint32 node : leaving(database_.model.root)) {
      ids.insert(id_of.read(row_of(node)));
    }
    return unit::id_texts(ids);
  }

  void keep_foreign_rows() {
    const std::vector<uint32> nodes = leaving();
    const std::vector<RowName> names = names_of_nodes(nodes);
    const DeliveredRows::Records records = delivered_.find(names);
    std::vector<uint32> foreign;
    for (size_t i = 0; i < nodes.size(); ++i) {
      if (!may_go(records, names[i])) {
        foreign.push_back(nodes[i]);
      }
    }
    keep(std::move(foreign));
  }

  void keep_roots_but(const Names& released) {
    const rows::KeySet ids = unit::id_set(database_.model, released);
    rows::KeyReader id_of(database_.id_columns(), database_.model.id_columns());
    std::vector<uint32> nodes = leaving(database_.model.root);
    std::erase_if(nodes, [&](uint32 node) { return ids.find(id_of.read(row_of(node))) != rows::absent; });
    keep(std::move(nodes));
  }

  // Selects the positions of those of the nodes that a row needs which is not leaving itself.
  Command select_needed(const write::Reference& reference, const std::vector<uint32>& nodes,
                        std::vector<uint32>& asked) {
    rows::KeySet keys(reference.parent.columns);
    rows::KeyReader reader(reference.parent.columns);
    std::vector<uint32> numbers;
    for (const uint32 node : nodes) {
      if (const rows::Key key = reader.read(row_of(node)); key != nullptr) {
        numbers.push_back(keys.insert(key).first);
        asked.push_back(node);
      }
    }
    Command command;
    const Match match = match_end(command, reference, true, reference.parent.columns, keys, numbers);
    ArrayText places;
    for (const uint32 node :
         reference.child.table == write::outside ? std::vector<uint32>{} : leaving(reference.child.table)) {
      const rows::Place place = graph_.nodes[node].place;
      places.add(cat(database_.tables[reference.child.table].leaves[place.leaf], tid_text(place)));
    }
    command.sql = cat("SELECT k.number - 1 FROM ", match.rows, " WHERE EXISTS (SELECT FROM ",
                      end_sql(reference.key, true), " t WHERE ", match.condition,
                      " AND pg_catalog.concat(t.tableoid, t.ctid) NOT IN (SELECT ", command.unnest(places), "))");
    return command;
  }

  // The locks come first, so that no row gains a child after it has been looked at. A row that cannot be locked at once
  // is in use.
  void keep_needed_rows() {
    std::vector<Command> commands;
    std::vector<std::vector<uint32>> asked;  // by command
    for (size_t table = 0; table < tables_.size(); ++table) {
      if (std::vector<uint32> nodes = leaving(table); !nodes.empty()) {
        Command& command = commands.emplace_back();
        select_matching(command, database_.relation_sql(table), match_nodes(command, table, nodes));
        command.sql += " FOR UPDATE OF t SKIP LOCKED";
        asked.push_back(std::move(nodes));
      }
    }
    const size_t locks = commands.size();
    for (const Need& need : database_.needs) {
      if (const std::vector<uint32> nodes = leaving(need.reference.parent.table); !nodes.empty()) {
        commands.push_back(select_needed(need.reference, nodes, asked.emplace_back()));
      }
    }
    const Results answers = commands.empty() ? Results{} : database_.session.run(commands);
    for (size_t i = 0; i < answers.size(); ++i) {
      keep(i < locks ? not_locked(asked[i], answers[i]) : answered(asked[i], answers[i]));
    }
  }

  static std::vector<uint32> answered(const std::vector<uint32>& nodes, const source_pg::Result& answer) {
    std::vector<uint32> found(PQntuples(answer.get()));
    for (int row = 0; uint32 & node : found) {
      node = nodes.at(key_position(answer, row++));
    }
    return found;
  }

  // A row that has been changed since it was read counts as not locked.
  std::vector<uint32> not_locked(std::vector<uint32> nodes, const source_pg::Result& answer) {
    std::set<uint64> locked;
    for (int row = 0; row < PQntuples(answer.get()); ++row) {
      locked.insert(tables_[graph_.nodes[nodes.front()].table].place_of(answer, row).number());
    }
    std::erase_if(nodes, [&](uint32 node) { return locked.contains(graph_.nodes[node].place.number()); });
    return nodes;
  }

  // In one statement, since the rows may reference each other in a cycle.
  void delete_rows() {
    Command command;
    Names steps;
    for (size_t table = 0; table < tables_.size(); ++table) {
      if (const std::vector<uint32> nodes = leaving(table); !nodes.empty()) {
        const Match match = match_nodes(command, table, nodes);
        steps.push_back(cat("step_", table, " AS (DELETE FROM ", database_.relation_sql(table), " t USING ", match.rows,
                            " WHERE ", match.condition, ")"));
      }
    }
    if (!steps.empty()) {
      command.sql = cat("WITH ", join(steps), " SELECT");
      for (const uint32 node : leaving()) {
        objects_.note(graph_.nodes[node].table, row_of(node));
      }
      delivered_.forget(names_of_nodes(leaving()));
      database_.session.commit({command});
    }
  }

  Database& database_;
  DeliveredRows& delivered_;
  ReleasedObjects& objects_;
  std::vector<bool> is_removable_;  // by table
  std::deque<RemoteTable> tables_;
  std::vector<unit::Link> links_;
  RemoteRows finder_;
  unit::RowGraph graph_;
};

}  // namespace

Leftovers::Leftovers(Database& database, DeliveredRows& delivered)
    : objects(database), database_(database), delivered_(delivered) {
  for (const Need& need : database.needs) {
    keys_.emplace_back(need.reference.parent.columns);
  }
}

Names Leftovers::remove(const ReleaseRoots& release_roots) {
  const pg::ScratchMemory memory;
  Sweep sweep(database_, delivered_, objects);
  for (size_t need = 0; need < keys_.size(); ++need) {
    sweep.start_at(need, keys_[need]);
  }
  return sweep.run(release_roots);
}

}  // namespace lu::target_remote

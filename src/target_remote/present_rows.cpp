// Decides which of an environment's rows are the entities' own, and matches the wanted rows with those that are there.
//
// The first round asks every link for the keys that the wanted rows have, since the environment most likely has the
// same. That only saves round trips: a row is an entity's if the owning links lead to it from that entity's root row.
#include "target_remote/environment_target.hpp"
#include "unit/instances.hpp"

namespace lu::target_remote {
namespace {

// The links of the walk. Only the owning ones lead on. The others find the rows that the wanted ones have to be
// compared with.
struct Route {
  Route(const Database& database, const std::deque<rows::StagedTable>& staged)
      : links(database.owning_links()), asked_by(staged.size()) {
    for (size_t link = 0, owning = links.size(); link < owning; ++link) {
      if (const unit::Link own = links[link]; !own.is_root()) {
        asked_by[own.parent].push_back(link);
        if (!own.needs_parent) {
          orphans.emplace_back(link, add(own.parent, own.parent_columns));
        }
      }
    }
    for (size_t table = 0; table < staged.size(); ++table) {
      if (!staged[table].key_columns().empty()) {
        add(table, staged[table].key_columns());
      }
    }
    // Referenced rows without a key can only be among the rows that the same link reaches.
    for (const unit::Link& link : database.model.links) {
      if (!link.owns() && link.population->adds_rows() && staged[link.table].has_keyless_rows()) {
        add(link.table, database.link_there(link).columns);
      }
    }
  }

  // A link from a table's wanted rows to the present ones that have the same values in the columns.
  size_t add(size_t table, const Columns& columns) {
    asked_by[table].push_back(links.size());
    links.push_back({nullptr, table, unit::none, columns, {}});
    return links.size() - 1;
  }

  std::vector<unit::Link> links;
  std::vector<std::vector<size_t>> asked_by;  // by table: the links that its wanted rows are followed through
  // An owning link that no foreign key backs, and the link that finds its parent rows.
  std::vector<std::pair<size_t, size_t>> orphans;
};

// Without a foreign key, rows may be left of a parent that has gone and is about to come back. They are not its rows
// if another parent row there has the same link value.
void take_orphans(unit::RowGraph& graph, uint32 entity, std::pair<size_t, size_t> links, rows::Row parent,
                  std::vector<uint32>& owned) {
  const auto is_own = [&](uint32 node) { return graph.nodes[node].taken_by == entity; };
  if (std::ranges::all_of(graph.nodes_at(links.second, graph.follow(links.second, parent)), is_own)) {
    std::vector<uint32> found;
    graph.take(entity, links.first, graph.follow(links.first, parent), found);
    graph.spread(entity, found, true, found);
    owned.insert(owned.end(), found.begin(), found.end());
  }
}

}  // namespace

void EnvironmentTarget::find_present_rows() {
  const Route route(database_, staged_);
  RemoteRows finder(database_, present_, route.links, true);
  unit::RowGraph graph(route.links, finder, [&](size_t via, size_t) { return route.links[via].owns(); });
  graph.start(unit::id_set(model_, ids_of(entities_)));
  for (size_t table = 0; table < staged_.size(); ++table) {
    write::for_each_final_row(staged_[table], present_[table], [&](rows::Row row, const rows::Verdict& verdict) {
      for (const size_t link : route.asked_by[table]) {
        if (verdict.owned || !route.links[link].owns()) {
          graph.follow(link, row);
        }
      }
    });
  }
  graph.finish();

  std::vector<uint32> entries;  // by node
  for (const unit::RowGraph::Node& node : graph.nodes) {
    entries.push_back(staged_[node.table].add_local(node.place, present_[node.table].read(node.place)));
  }
  for (uint32 entity = 0; entity < entities_.size(); ++entity) {
    std::vector<uint32> owned = graph.owned_by(entity);
    for (const auto& links : route.orphans) {
      rows::StagedTable& parents = staged_[route.links[links.first].parent];
      rows::MergedRow parent(parents.width());
      for (const WantedRow& row : rows_[entity].wanted) {
        if (row.is_owned && &staged_[row.table] == &parents) {
          parents.merge(row.entry, parent);
          take_orphans(graph, entity, links, parent.row(), owned);
        }
      }
    }
    for (const uint32 node : owned) {
      staged_[graph.nodes[node].table][entries[node]].locally_owned = true;
      rows_[entity].present.push_back({graph.nodes[node].table, graph.nodes[node].place});
    }
  }
  for (size_t table = 0; table < staged_.size(); ++table) {
    write::match_by_value(staged_[table], present_[table]);
  }
}

// The holder may be using them, so these rows are not locked.
std::map<std::pair<size_t, uint64>, std::string> EnvironmentTarget::find_reserved_rows() {
  const std::vector<unit::Link> links = database_.owning_links();
  RemoteRows finder(database_, present_, links, false);
  unit::RowGraph graph(links, finder, [](size_t, size_t) { return true; });
  const rows::KeySet ids = unit::id_set(model_, reserved_);
  const Names texts = unit::id_texts(ids);
  graph.start(ids);
  graph.finish();
  std::map<std::pair<size_t, uint64>, std::string> holders;
  for (uint32 entity = 0; entity < ids.size(); ++entity) {
    for (const uint32 node : graph.owned_by(entity)) {
      holders.try_emplace({graph.nodes[node].table, graph.nodes[node].place.number()}, texts[entity]);
    }
  }
  return holders;
}

}  // namespace lu::target_remote

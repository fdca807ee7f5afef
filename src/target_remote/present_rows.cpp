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
  Route(const Database& database, const std::deque<rows::StagedTable>& staged, Care care)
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
      for (const Names& key : care == Care::none ? std::vector<Names>{} : database.described[table].keys) {
        if (key != names_of(staged[table].key_columns()) && database.has_columns(table, key) &&
            database.model.owning_links[table].empty()) {
          unique.push_back(add(table, database.tables[table].find_all(key)));
        }
      }
    }
    // Referenced rows without a key can only be among the rows that the same link reaches.
    for (const unit::Link& link : database.model.links) {
      if (!link.owns() && link.population->adds_rows() && staged[link.table].has_keyless_rows()) {
        const size_t number = add(link.table, database.link_there(link).columns);
        if (link.population->filter.empty()) {  // or else it also finds rows that were never wanted
          keyless.push_back(number);
        }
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
  // Links that find rows which may be in the way: by another unique key, and as referenced rows without a key.
  std::vector<size_t> unique;
  std::vector<size_t> keyless;
};

}  // namespace

// Without a foreign key, rows may be left of a parent that has gone and is about to come back. They are not its rows
// if another parent row there has the same link value: then the two have them in common.
void EnvironmentTarget::find_orphans(unit::RowGraph& graph, uint32 entity, std::pair<size_t, size_t> links,
                                     const unit::Link& link, std::vector<uint32>& owned, std::vector<uint32>& common) {
  const auto is_own = [&](uint32 node) { return graph.nodes[node].taken_by == entity; };
  rows::MergedRow parent(staged_[link.parent].width());
  for (const WantedRow& row : rows_[entity].wanted) {
    if (!row.is_owned || row.table != link.parent) {
      continue;
    }
    staged_[link.parent].merge(row.entry, parent);
    const bool is_alone = std::ranges::all_of(graph.follow(links.second, parent.row()), [&](uint32 key) {
      return std::ranges::all_of(graph.nodes_at(links.second, key), is_own);
    });
    for (const uint32 key : graph.follow(links.first, parent.row())) {
      if (is_alone) {
        std::vector<uint32> found;
        graph.take(entity, links.first, key, found);
        graph.spread(entity, found, true, found);
        owned.insert(owned.end(), found.begin(), found.end());
      } else {
        std::ranges::copy(graph.nodes_at(links.first, key), std::back_inserter(common));
      }
    }
  }
}

void EnvironmentTarget::find_present_rows() {
  const Route route(database_, staged_, care_);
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

  for (const unit::RowGraph::Node& node : graph.nodes) {
    staged_[node.table].add_local(node.place, present_[node.table].read(node.place));
    if (present_groups_.concerns(node.table)) {
      present_groups_.add(node.table, present_[node.table].read(node.place));
    }
  }
  present_groups_.recognize(destination_.delivered);
  for (size_t table = 0; table < staged_.size(); ++table) {
    write::match_by_value(staged_[table], present_[table]);
  }
  for (uint32 entity = 0; entity < entities_.size(); ++entity) {
    std::vector<uint32> owned = owned_nodes(graph, route.links, entity);
    std::vector<uint32> common;
    for (const auto& links : route.orphans) {
      if (!database_.is_secondary(route.links[links.first])) {
        find_orphans(graph, entity, links, route.links[links.first], owned, common);
      }
    }
    for (const uint32 node : owned) {
      const PresentRow& row =
          rows_[entity].present.emplace_back(PresentRow{graph.nodes[node].table, graph.nodes[node].place});
      staged_[row.table][entry_at(row)].locally_owned = true;
    }
    graph.spread(entity, common, true, common);
    for (const uint32 node : common) {
      rows_[entity].common.push_back({graph.nodes[node].table, graph.nodes[node].place});
    }
  }
  if (!database_.secondary_tables.empty()) {
    leave_others_rows();
  }
  settle_referenced_rows();
  for (const std::vector<size_t>* links : {&route.unique, &route.keyless}) {
    for (const size_t link : *links) {
      displace_stale_rows(route.links[link].table, route.links[link].columns, links == &route.unique);
    }
  }
}

// It is seldom needed, and takes round trips. The holder may be using the rows, so they are not locked.
const EnvironmentTarget::Holders& EnvironmentTarget::reserved_rows() {
  if (reserved_rows_) {
    return *reserved_rows_;
  }
  const std::vector<unit::Link> links = database_.owning_links();
  RemoteRows finder(database_, present_, links, false);
  unit::RowGraph graph(links, finder, [](size_t, size_t) { return true; });
  const rows::KeySet ids = unit::id_set(model_, destination_.reserved);
  const Names texts = unit::id_texts(ids);
  graph.start(ids);
  graph.finish();
  Holders& holders = reserved_rows_.emplace();
  for (uint32 entity = 0; entity < ids.size(); ++entity) {
    for (const uint32 node : graph.owned_by(entity)) {
      holders.try_emplace({graph.nodes[node].table, graph.nodes[node].place.number()}, texts[entity]);
    }
  }
  return holders;
}

}  // namespace lu::target_remote

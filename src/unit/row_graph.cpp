#include "unit/row_graph.hpp"

namespace lu::unit {

RowGraph::RowGraph(std::span<const Link> links, RowFinder& finder, const std::function<bool(size_t, size_t)>& follows)
    : links_(links),
      walker_(links, finder, std::bind_front(&RowGraph::visit, this)),
      next_links_(links.size()),
      nodes_by_key_(links.size()) {
  for (size_t via = 0; via < links.size(); ++via) {
    for (size_t next = 0; next < links.size(); ++next) {
      if (links[next].parent == links[via].table && follows(via, next)) {
        next_links_[via].push_back(next);
      }
    }
  }
}

void RowGraph::start(const rows::KeySet& ids) {
  for (size_t link = 0; link < links_.size(); ++link) {
    Assert(walker_.keys(link) == nullptr);
    for (uint32 id = 0; links_[link].is_root() && id < ids.size(); ++id) {
      walker_.want(link, ids[id]);
    }
  }
}

std::vector<uint32> RowGraph::follow(size_t link, rows::Row row) {
  std::vector<uint32> keys;
  walker_.follow(link, row, [&](uint32 key) { keys.push_back(key); });
  return keys;
}

std::vector<uint32> RowGraph::owned_by(uint32 entity) {
  std::vector<uint32> owned;
  for (size_t link = 0; link < links_.size(); ++link) {
    if (links_[link].is_root()) {
      take(entity, link, entity, owned);
    }
  }
  spread(entity, owned, true, owned);
  return owned;
}

void RowGraph::visit(size_t link, uint32 key, rows::Place place, rows::Row row) {
  const auto [found, is_new] = nodes_by_place_[links_[link].table].try_emplace(place.number(), nodes.size());
  if (is_new) {
    nodes.push_back({links_[link].table, place});
  }
  nodes_by_key_[link].resize(walker_.keys(link)->size());
  nodes_by_key_[link][key].push_back(found->second);
  auto& exits = nodes[found->second].exits;
  for (const size_t next : next_links_[link]) {
    if (std::ranges::count(exits, next, &std::pair<uint32, uint32>::first) == 0) {
      walker_.follow(next, row, [&](uint32 exit) { exits.emplace_back(next, exit); });
    }
  }
}

std::span<const uint32> RowGraph::nodes_at(size_t link, uint32 key) const {
  return key < nodes_by_key_[link].size() ? nodes_by_key_[link][key] : std::span<const uint32>();
}

void RowGraph::take(uint32 entity, size_t link, uint32 key, std::vector<uint32>& into) {
  for (const uint32 node : nodes_at(link, key)) {
    if (std::exchange(nodes[node].taken_by, entity) != entity) {
      into.push_back(node);
    }
  }
}

void RowGraph::spread(uint32 entity, const std::vector<uint32>& from, bool owning, std::vector<uint32>& into) {
  for (size_t i = 0; i < from.size(); ++i) {  // NOLINT(modernize-loop-convert): `from` may grow
    pg::check_for_interrupts();
    for (const auto& [link, key] : nodes[from[i]].exits) {
      if (links_[link].owns() == owning) {
        take(entity, link, key, into);
      }
    }
  }
}

}  // namespace lu::unit

#include "sync/owners.hpp"

namespace lu::sync {
namespace {

constexpr Owners::Node no_node = rows::absent;

std::vector<unit::Link> reversed_links(const unit::Model& model) {
  std::vector<unit::Link> links;
  std::ranges::transform(model.links, std::back_inserter(links), &unit::Link::reversed);
  return links;
}

}  // namespace

Owners::Owners(const unit::Model& model, Snapshot snapshot)
    : model_(model),
      snapshot_(snapshot),
      upwards_(reversed_links(model)),
      downwards_(model, model.links, snapshot),
      finder_(model, upwards_, snapshot),
      walker_(upwards_, finder_,
              [this](size_t link, uint32 key, rows::Place, rows::Row parent) {
                for (const size_t above : model_.owning_links[upwards_[link].table]) {
                  attach(above, parent, nodes_[link][key]);
                }
              }),
      ids_(model.id_columns()),
      id_of_(model.id_columns()),
      nodes_(model.links.size()) {}

Owners::Node Owners::new_node(size_t link) {
  link_by_node_.push_back(static_cast<uint32>(link));
  return link_by_node_.size() - 1;
}

Owners::Node Owners::add(size_t table, rows::Row row) {
  const Node node = new_node(rows::absent);
  for (const size_t link : model_.owning_links[table]) {
    attach(link, row, node);
  }
  return node;
}

Owners::Node Owners::add_through(size_t link, rows::Row row) {
  const Node node = new_node(rows::absent);
  attach(link, row, node);
  return node;
}

void Owners::attach(size_t link, rows::Row row, Node owned) {
  if (!downwards_.passes(link, row)) {
    return;
  }
  const bool is_root = model_.links[link].parent == unit::none;
  const uint32 key = is_root ? ids_.insert(id_of_.read(row)).first : walker_.follow(link, row);
  if (key == rows::absent) {
    return;
  }
  nodes_[link].resize(std::max<size_t>(nodes_[link].size(), key + 1), no_node);
  if (nodes_[link][key] == no_node) {
    nodes_[link][key] = new_node(link);
  }
  edges_.push_back({nodes_[link][key], owned});
}

std::vector<unit::Instance> Owners::climb() {
  walker_.finish();
  std::ranges::sort(edges_, {}, &Edge::owner);
  return unit::read_instances(model_, ids_, snapshot_);
}

std::vector<bool> Owners::owned_by(const std::function<bool(uint32)>& is_chosen,
                                   const std::function<bool(size_t)>& counts) const {
  std::vector<bool> owned(link_by_node_.size());
  std::vector<Node> pending;
  const auto reach = [&](Node node) {
    if (!owned[node] && (link_by_node_[node] == rows::absent || !counts || counts(link_by_node_[node]))) {
      owned[node] = true;
      pending.push_back(node);
    }
  };
  for (const size_t link : model_.owning_links[model_.root]) {
    for (uint32 id = 0; id < nodes_[link].size(); ++id) {
      if (nodes_[link][id] != no_node && is_chosen(id)) {
        reach(nodes_[link][id]);
      }
    }
  }
  while (!pending.empty()) {
    pg::check_for_interrupts();
    const Node owner = pending.back();
    pending.pop_back();
    for (auto edge = std::ranges::lower_bound(edges_, owner, {}, &Edge::owner);
         edge != edges_.end() && edge->owner == owner; ++edge) {
      reach(edge->owned);
    }
  }
  return owned;
}

}  // namespace lu::sync

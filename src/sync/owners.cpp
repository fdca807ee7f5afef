#include "sync/owners.hpp"

namespace lu::sync {
namespace {

constexpr Owners::Node no_node = rows::absent;

}  // namespace

std::vector<unit::Link> reversed_links(const unit::Model& model) {
  std::vector<unit::Link> links;
  std::ranges::transform(model.links, std::back_inserter(links), &unit::Link::reversed);
  return links;
}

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
  const auto add_edge = [&](uint32 key) {
    nodes_[link].resize(std::max<size_t>(nodes_[link].size(), key + 1), no_node);
    if (nodes_[link][key] == no_node) {
      nodes_[link][key] = new_node(link);
    }
    edges_.push_back({nodes_[link][key], owned});
  };
  if (model_.links[link].parent == unit::none) {
    id_of_.for_each(row, [&](rows::Key id) { add_edge(ids_.insert(id).first); });
  } else {
    walker_.follow(link, row, add_edge);
  }
}

std::vector<unit::Instance> Owners::climb() {
  walker_.finish();
  std::ranges::sort(edges_, {}, &Edge::owner);
  return unit::read_instances(model_, ids_, snapshot_);
}

void Owners::descend(uint32 id, const std::function<bool(size_t)>& counts,
                     const std::function<bool(Node)>& reach) const {
  std::vector<Node> pending;
  const auto offer = [&](Node node) {
    if ((link_by_node_[node] == rows::absent || !counts || counts(link_by_node_[node])) && reach(node)) {
      pending.push_back(node);
    }
  };
  for (const size_t link : model_.owning_links[model_.root]) {
    if (id < nodes_[link].size() && nodes_[link][id] != no_node) {
      offer(nodes_[link][id]);
    }
  }
  while (!pending.empty()) {
    pg::check_for_interrupts();
    const Node owner = pending.back();
    pending.pop_back();
    for (auto edge = std::ranges::lower_bound(edges_, owner, {}, &Edge::owner);
         edge != edges_.end() && edge->owner == owner; ++edge) {
      offer(edge->owned);
    }
  }
}

std::vector<bool> Owners::owned_by(const std::function<bool(uint32)>& is_chosen,
                                   const std::function<bool(size_t)>& counts) const {
  std::vector<bool> owned(link_by_node_.size());
  const std::function<bool(Node)> reach = [&](Node node) {
    const bool is_new = !owned[node];
    owned[node] = true;
    return is_new;
  };
  for (uint32 id = 0; id < ids_.size(); ++id) {
    if (is_chosen(id)) {
      descend(id, counts, reach);
    }
  }
  return owned;
}

// A sync always updates its instance's row. One that was inserted has been restored from a dump, as its rows have.
std::vector<write::Moment> Owners::last_syncs(const std::vector<unit::Instance>& instances,
                                              const std::function<bool(size_t)>& counts) const {
  const write::LocalTable table(model_.instance_table);
  std::vector<std::pair<write::Moment, uint32>> syncs;
  for (uint32 id = 0; id < instances.size(); ++id) {
    if (instances[id].is_stored) {
      const write::RowVersion version = write::version_at(table, instances[id].place);
      syncs.emplace_back(version.is_update ? version.written_at : INT64_MAX, id);
    }
  }
  std::ranges::sort(syncs, std::greater());
  std::vector<write::Moment> last(link_by_node_.size(), write::long_ago);
  for (const auto& sync : syncs) {
    descend(sync.second, counts,
            [&](Node node) { return std::exchange(last[node], std::max(last[node], sync.first)) < sync.first; });
  }
  return last;
}

}  // namespace lu::sync

#include "unit/ancestry.hpp"

#include "write/row_expression.hpp"

namespace lu::unit {

struct Ancestry::Branch {
  Branch(const Link& link, const write::LocalTable& table)
      : keys(link.columns), own(link.columns), filter(table, *link.population) {}

  rows::KeySet keys;
  std::vector<Node> nodes;  // by key
  uint32 climbed = 0;
  rows::KeyReader own;
  write::RowFilter filter;
};

Ancestry::Ancestry(const Model& model, Snapshot snapshot)
    : model_(model),
      snapshot_(snapshot),
      tables_(model.tables.size()),
      branches_(model.links.size()),
      ids_(model.id_columns()) {}

Ancestry::~Ancestry() = default;

const write::LocalTable& Ancestry::table(size_t table) {
  if (tables_[table] == nullptr) {
    const pg::UseMemory use(memory_);
    tables_[table] = std::make_unique<write::LocalTable>(model_.tables[table]);
  }
  return *tables_[table];
}

Ancestry::Branch& Ancestry::branch(size_t link) {
  if (branches_[link] == nullptr) {
    const pg::UseMemory use(memory_);
    branches_[link] = std::make_unique<Branch>(model_.links[link], table(model_.links[link].table));
  }
  return *branches_[link];
}

Ancestry::Node Ancestry::new_node(size_t link) {
  link_by_node_.push_back(static_cast<uint32>(link));
  return link_by_node_.size() - 1;
}

Ancestry::Node Ancestry::add(size_t table, rows::Row row) {
  const Node node = new_node(rows::absent);
  for (const size_t link : model_.owning_links[table]) {
    attach(link, row, node);
  }
  return node;
}

Ancestry::Node Ancestry::add_through(size_t link, rows::Row row) {
  const Node node = new_node(rows::absent);
  attach(link, row, node);
  return node;
}

void Ancestry::attach(size_t link, rows::Row row, Node owned) {
  Branch& above = branch(link);
  const rows::Key key = above.own.read(row);
  if (key == nullptr || !above.filter.passes(row)) {
    return;
  }
  const auto [number, is_new] = above.keys.insert(key);
  if (is_new) {
    above.nodes.push_back(new_node(link));
    if (model_.links[link].parent == none) {
      roots_.emplace_back(ids_.insert(key).first, above.nodes.back());
    }
  }
  edges_.push_back({above.nodes[number], owned});
}

bool Ancestry::climb(size_t link) {
  const Link& own = model_.links[link];
  Branch* const below = branches_[link].get();
  if (own.parent == none || below == nullptr || below->climbed == below->keys.size()) {
    return false;
  }
  const pg::Memory memory;
  const pg::UseMemory use(memory);
  rows::KeySet keys(own.parent_columns);
  rows::KeyReader to_parent(own.columns, own.parent_columns);
  std::vector<Node> nodes;
  for (; below->climbed < below->keys.size(); ++below->climbed) {
    const rows::Key key = to_parent.convert(below->keys[below->climbed]);
    if (key != nullptr && keys.insert(key).second) {
      nodes.push_back(below->nodes[below->climbed]);
    }
  }
  write::RowReader(table(own.parent), snapshot_)
      .scan(own.parent_columns, keys, [&](rows::Place, rows::Row row, uint32 key) {
        for (const size_t above : model_.owning_links[own.parent]) {
          attach(above, row, nodes[key]);
        }
      });
  return true;
}

void Ancestry::climb() {
  for (bool found = true; std::exchange(found, false);) {
    for (size_t link = branches_.size(); link-- > 0;) {
      found = climb(link) || found;
    }
  }
  std::ranges::sort(edges_, {}, &Edge::owner);
}

std::vector<bool> Ancestry::owned_by(const std::function<bool(uint32)>& is_chosen,
                                     const std::function<bool(size_t)>& counts) const {
  std::vector<bool> owned(link_by_node_.size());
  std::vector<Node> pending;
  const auto reach = [&](Node node) {
    if (!owned[node] && (link_by_node_[node] == rows::absent || counts(link_by_node_[node]))) {
      owned[node] = true;
      pending.push_back(node);
    }
  };
  for (const auto& [id, node] : roots_) {
    if (is_chosen(id)) {
      reach(node);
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

}  // namespace lu::unit

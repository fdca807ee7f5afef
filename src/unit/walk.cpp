#include "unit/walk.hpp"

#include "write/row_expression.hpp"

namespace lu::unit {
namespace {

constexpr uint32 keys_per_advance = 256;

}  // namespace

struct Walk::Branch {
  Branch(const Link& link, const write::LocalTable& table)
      : keys(link.columns),
        from_parent(link.parent == none ? link.columns : link.parent_columns, link.columns),
        filter(table, *link.population) {}

  rows::KeySet keys;
  uint32 walked = 0;
  uint32 parent_keys_seen = 0;
  rows::KeyReader from_parent;
  write::RowFilter filter;
};

Walk::Walk(const Model& model, write::Targets& targets, std::vector<bool> keeping)
    : model_(model), targets_(targets), keeping_(std::move(keeping)), branches_(model.links.size()) {}

Walk::~Walk() = default;

Walk::Branch& Walk::branch(size_t link) {
  if (branches_[link] == nullptr) {
    const pg::UseMemory use(memory_);
    branches_[link] = std::make_unique<Branch>(model_.links[link], targets_[model_.links[link].table].local);
  }
  return *branches_[link];
}

void Walk::start(const rows::KeySet& ids) {
  for (std::unique_ptr<Branch>& branch : branches_) {
    branch.reset();
  }
  kept_rows_.clear();
  for (write::Target& target : targets_.tables) {
    for (uint32 entry = 0; entry < target.staged.size(); ++entry) {
      target.staged[entry].locally_owned = target.staged[entry].kept = false;
    }
  }
  for (const size_t link : model_.owning_links[model_.root]) {
    for (uint32 id = 0; model_.links[link].parent == none && id < ids.size(); ++id) {
      branch(link).keys.insert(ids[id]);
    }
  }
}

void Walk::add_parent_keys(size_t link, const rows::KeySet& keys) {
  const Link& own = model_.links[link];
  rows::StagedTable& parents = targets_[own.parent].staged;
  const bool can_tell = own.needs_parent && own.parent_columns == parents.key_columns();
  rows::KeyReader to_parent(own.columns, own.parent_columns);
  Branch& below = branch(link);
  for (; below.parent_keys_seen < keys.size(); ++below.parent_keys_seen) {
    const rows::Key key = can_tell ? to_parent.convert(keys[below.parent_keys_seen]) : nullptr;
    const uint32 parent = key == nullptr ? rows::absent : parents.keys().find(key);
    if (parent == rows::absent || (parents[parent].place.exists() && !parents[parent].locally_owned)) {
      below.keys.insert(keys[below.parent_keys_seen]);
    }
  }
}

bool Walk::advance() {
  for (size_t tried = 0; tried < branches_.size(); ++tried, current_ = (current_ + 1) % branches_.size()) {
    Branch* const next = branches_[current_].get();
    if (next != nullptr && next->walked < next->keys.size()) {
      const Link& link = model_.links[current_];
      const auto visit_row = [&](rows::Place place, rows::Row row, uint32) { visit(current_, place, row); };
      next->walked = write::RowReader(targets_[link.table].local, targets_.snapshot)
                         .scan(link.columns, next->keys, visit_row, next->walked, keys_per_advance);
      return true;
    }
  }
  return false;
}

void Walk::finish() {
  while (advance()) {
  }
}

void Walk::visit(size_t link, rows::Place place, rows::Row row) {
  if (!branches_[link]->filter.passes(row)) {
    return;
  }
  const size_t table = model_.links[link].table;
  rows::StagedTable& staged = targets_[table].staged;
  const uint32 number = staged.add_local(place, row);
  rows::Entry& entry = staged[number];
  if (keeping_[link]) {
    entry.kept = true;
    kept_rows_.emplace_back(link, number);
  }
  if (entry.locally_owned) {
    return;
  }
  entry.locally_owned = true;
  for (const size_t child : model_.owning_links_below[table]) {
    Branch& below = branch(child);
    if (const rows::Key key = below.from_parent.read(row); key != nullptr) {
      below.keys.insert(key);
    }
  }
}

}  // namespace lu::unit

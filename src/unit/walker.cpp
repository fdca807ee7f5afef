#include "unit/walker.hpp"

namespace lu::unit {

Walker::Frontier& Walker::add_frontier(size_t link) {
  const Link& own = links_[link];
  const pg::UseMemory use(memory_);
  frontiers_[link] = std::make_unique<Frontier>(
      Frontier{rows::KeySet(own.columns), {own.parent == none ? own.columns : own.parent_columns, own.columns}});
  return *frontiers_[link];
}

bool Walker::advance() {
  pg::check_for_interrupts();
  std::vector<Lookup> lookups;
  for (size_t link = 0; link < links_.size(); ++link) {
    if (has_open_keys(link)) {
      Frontier& own = *frontiers_[link];
      const uint32 from = std::exchange(own.next, own.keys.size());
      lookups.push_back({link, own.keys, from, own.keys.size(), from});
    }
  }
  if (lookups.empty()) {
    return false;
  }
  finder_.find(lookups, visit_);
  for (const Lookup& lookup : lookups) {
    Assert(lookup.from <= lookup.done && lookup.done <= lookup.to);
    rewind(lookup.link, lookup.done);
  }
  return std::ranges::any_of(lookups, [](const Lookup& lookup) { return lookup.done > lookup.from; });
}

void Walker::finish() {
  while (advance()) {
  }
}

}  // namespace lu::unit

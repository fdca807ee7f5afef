#include "unit/stored_rows.hpp"

namespace lu::unit {

const write::LocalTable& StoredRows::table(size_t table) {
  if (store_ != nullptr) {
    return (*store_)[table].local;
  }
  if (tables_[table] == nullptr) {
    const pg::UseMemory use(memory_);
    tables_[table] = std::make_unique<write::LocalTable>(model_.tables[table]);
  }
  return *tables_[table];
}

bool StoredRows::passes(size_t link, rows::Row row) {
  const Population* const population = links_[link].population;
  if (population == nullptr || population->filter.empty()) {
    return true;
  }
  if (!filters_[link]) {
    const pg::UseMemory use(memory_);
    filters_[link].emplace(table(links_[link].table).layout(), *population);
  }
  return filters_[link]->passes(row);
}

// One link's rows add to the keys of the next ones, so each of those is then scanned once for all of them. Every
// round lists all open links, so where those are many it takes a share of them, up to one whose keys have grown.
void StoredRows::find(std::span<Lookup> lookups, const RowVisitor& visit) {
  constexpr size_t rounds_per_pass = 16;
  auto due = std::ranges::lower_bound(lookups, turn_, {}, &Lookup::link);
  due = due == lookups.end() ? lookups.begin() : due;
  for (size_t taken = 0; taken <= lookups.size() / rounds_per_pass; ++taken, ++due) {
    if (due == lookups.end() || due->to != due->keys.size()) {
      return;
    }
    scan(*due, visit);
    if (due->done < due->to) {
      return;
    }
  }
}

void StoredRows::scan(Lookup& lookup, const RowVisitor& visit) {
  constexpr uint32 few_keys = 256;
  const Link& link = links_[lookup.link];
  const auto visit_row = [&](rows::Place place, rows::Row row, uint32 key) {
    if (passes(lookup.link, row)) {
      visit(lookup.link, key, place, row);
    }
  };
  lookup.done = write::RowReader(table(link.table), snapshot_, memos_)
                    .scan(link.columns, lookup.keys, visit_row, lookup.from, store_ == nullptr ? UINT32_MAX : few_keys);
  turn_ = lookup.link + static_cast<size_t>(lookup.done == lookup.to);
}

}  // namespace lu::unit

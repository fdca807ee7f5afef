#include "sync/firm_rows.hpp"

#include "unit/stored_rows.hpp"

namespace lu::sync {
namespace {

// Finds a walk's rows among those that have been fetched as owned.
class FetchedOwnedRows final : public unit::RowFinder {
 public:
  FetchedOwnedRows(const unit::Model& model, write::LocalTarget& store, unit::StoredRows& filters)
      : model_(model), store_(store), filters_(filters) {}

  void find(std::span<unit::Lookup> lookups, const unit::RowVisitor& visit) override {
    for (unit::Lookup& lookup : lookups) {
      const Index& index = index_of(lookup.link);
      rows::StagedTable& staged = store_[model_.links[lookup.link].table].staged;
      rows::MergedRow merged(staged.width());
      rows::RowMemory memory;
      for (; lookup.done < lookup.to; ++lookup.done) {
        const auto [first, end] = index.entries.equal_range(index.keys.find(lookup.keys[lookup.done]));
        for (auto entry = first; entry != end; ++entry) {
          memory.next_row();
          staged.merge(entry->second, merged);
          visit(lookup.link, lookup.done, {}, merged.row());
        }
      }
    }
  }

 private:
  struct Index {
    rows::KeySet keys;
    std::multimap<uint32, uint32> entries;  // by key
  };

  const Index& index_of(size_t link) {
    const Columns& columns = model_.links[link].columns;
    if (const auto known = indexes_.find(link); known != indexes_.end()) {
      return known->second;
    }
    Index& index = indexes_.emplace(link, Index{rows::KeySet(columns), {}}).first->second;
    rows::StagedTable& staged = store_[model_.links[link].table].staged;
    rows::KeyReader reader(columns);
    rows::MergedRow merged(staged.width());
    rows::RowMemory memory;
    for (uint32 entry = 0; entry < staged.size(); ++entry) {
      memory.next_row();
      if (staged.merge(entry, merged).owned && filters_.passes(link, merged.row())) {
        reader.for_each(merged.row(),
                        [&](rows::Key key) { index.entries.emplace(index.keys.insert(key).first, entry); });
      }
    }
    return index;
  }

  const unit::Model& model_;
  write::LocalTarget& store_;
  unit::StoredRows& filters_;
  std::map<size_t, Index> indexes_;  // by link
};

}  // namespace

std::set<std::pair<size_t, uint64>> find_firm_rows(const unit::Model& model, write::LocalTarget& store,
                                                   const rows::KeySet& ids, const std::vector<bool>& is_firm) {
  const pg::ScratchMemory memory;
  const auto follow = [&](unit::Walker& walker, size_t link, rows::Row row) {
    for (const size_t below : model.owning_links_below[model.links[link].table]) {
      if (is_firm[below]) {
        walker.follow(below, row);
      }
    }
  };
  std::set<std::pair<size_t, uint64>> places;
  unit::StoredRows stored_rows(model, store);
  unit::Walker stored(model.links, stored_rows, [&](size_t link, uint32, rows::Place place, rows::Row row) {
    places.emplace(model.links[link].table, place.number());
    follow(stored, link, row);
  });
  FetchedOwnedRows fetched_rows(model, store, stored_rows);
  unit::Walker fetched(model.links, fetched_rows, [&](size_t link, uint32, rows::Place, rows::Row row) {
    follow(fetched, link, row);
    follow(stored, link, row);
  });
  for (const size_t link : model.owning_links[model.root]) {
    for (uint32 id = 0; id < ids.size(); ++id) {
      fetched.want(link, ids[id]);
      stored.want(link, ids[id]);
    }
  }
  fetched.finish();
  stored.finish();
  return places;
}

}  // namespace lu::sync

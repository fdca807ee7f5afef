// Finds a walk's rows in the store, one link at a time and in turn.
#pragma once

#include "unit/walker.hpp"
#include "write/local_target.hpp"

namespace lu::unit {

class StoredRows final : public RowFinder, NonCopyable {
 public:
  // It opens the tables as they are needed. `memos` are for several walks with one snapshot.
  StoredRows(const Model& model, std::span<const Link> links, Snapshot snapshot, write::ScanMemos* memos = nullptr)
      : model_(model),
        links_(links),
        snapshot_(snapshot),
        memos_(memos == nullptr ? &own_memos_ : memos),
        tables_(model.tables.size()),
        filters_(links.size()) {}
  // For a walk beside other work: where an index makes that no slower, a round takes only a few keys.
  StoredRows(const Model& model, write::LocalTarget& store) : StoredRows(model, model.links, store.snapshot) {
    store_ = &store;
  }

  void find(std::span<Lookup> lookups, const RowVisitor& visit) override;
  bool passes(size_t link, rows::Row row);
  const write::LocalTable& table(size_t table);

 private:
  void scan(Lookup& lookup, const RowVisitor& visit);

  const Model& model_;
  std::span<const Link> links_;
  Snapshot snapshot_;
  write::ScanMemos own_memos_;
  write::ScanMemos* memos_;
  write::LocalTarget* store_ = nullptr;
  MemoryContext memory_ = CurrentMemoryContext;
  std::vector<std::unique_ptr<write::LocalTable>> tables_;
  std::vector<std::optional<transform::RowFilter>> filters_;  // by link
  size_t turn_ = 0;
};

}  // namespace lu::unit

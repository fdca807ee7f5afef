// A unit's tables in this database, as the target of a sync, a deletion or the generator.
#pragma once

#include "unit/model.hpp"
#include "write/local_target.hpp"

namespace lu::unit {

class Store final : public write::LocalTarget {
 public:
  // It takes its snapshot now. `keys` is by table.
  Store(const Model& model, const std::vector<Columns>& keys, std::span<const rows::Supplier> suppliers);

  // For a call that only deletes.
  explicit Store(const Model& model);

  // After write(): brings the provenance and the marks of root rows up to date.
  void record(const std::vector<write::Changes>& changes, const write::Written& written);
  // A referenced root row that equals the source's is as good as written, so a later sync may update it.
  void mark_equal_roots();

 private:
  void renew_updated_rows(size_t table, const write::Changes& changes, std::span<const rows::Place> removed);
  void record_roots(const write::Changes& root_changes);

  const Model& model_;
};

// In running order.
std::vector<write::Counts> summarize(const Model& model, const std::vector<write::Changes>& changes);

}  // namespace lu::unit

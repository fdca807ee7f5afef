// A unit's tables in this database, as the target of a sync, a deletion or the generator.
#pragma once

#include "unit/model.hpp"
#include "write/local_target.hpp"

namespace lu::unit {

class Store final : public write::LocalTarget {
 public:
  // It takes its snapshot now. `keys` is by table.
  Store(const Model& model, const std::vector<Columns>& keys, std::span<const rows::Supplier> suppliers);

  // After write(). `still_here` are further root rows that a sync wrote and no stored instance owns.
  void record_roots(const write::Changes& root_changes, rows::KeySet still_here);

 private:
  const Model& model_;
};

// In running order.
std::vector<write::Counts> summarize(const Model& model, const std::vector<write::Changes>& changes);

}  // namespace lu::unit

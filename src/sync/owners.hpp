// Decides which instances own some local rows, by following a unit's owning links upwards to the root rows.
//
// It keeps the ways that it took, so that one walk answers for any choice of instances and links.
#pragma once

#include "unit/instances.hpp"
#include "unit/stored_rows.hpp"
#include "write/row_versions.hpp"

namespace lu::sync {

// By link.
std::vector<unit::Link> reversed_links(const unit::Model& model);

class Owners {
 public:
  // A starting row, or all the rows that one link reaches with one key.
  using Node = uint32;

  Owners(const unit::Model& model, Snapshot snapshot);

  // Starts from a row, through all of its table's owning links or through one.
  Node add(size_t table, rows::Row row);
  Node add_through(size_t link, rows::Row row);
  // Returns what is recorded for each of ids().
  std::vector<unit::Instance> climb();

  // The ids of the root rows that were reached.
  [[nodiscard]] const rows::KeySet& ids() const { return ids_; }
  // By node: whether one of the chosen ids owns it, through the links that count, which are all by default.
  [[nodiscard]] std::vector<bool> owned_by(const std::function<bool(uint32 id)>& is_chosen,
                                           const std::function<bool(size_t link)>& counts = nullptr) const;
  // By node: when the last sync of a stored instance that owns it ended. `instances` are those that climb() returned.
  [[nodiscard]] std::vector<write::Moment> last_syncs(const std::vector<unit::Instance>& instances,
                                                      const std::function<bool(size_t link)>& counts = nullptr) const;

 private:
  struct Edge {
    Node owner;
    Node owned;
  };

  Node new_node(size_t link);
  // Goes down from the id's root row as far as `reach` returns true, which it must do only once for a node.
  void descend(uint32 id, const std::function<bool(size_t link)>& counts, const std::function<bool(Node)>& reach) const;
  void attach(size_t link, rows::Row row, Node owned);

  const unit::Model& model_;
  Snapshot snapshot_;
  std::vector<unit::Link> upwards_;  // by the link that each reverses
  unit::StoredRows downwards_;       // for the filters
  unit::StoredRows finder_;
  unit::Walker walker_;
  rows::KeySet ids_;
  rows::KeyReader id_of_;
  std::vector<std::vector<Node>> nodes_;  // by link, and by key or id
  std::vector<uint32> link_by_node_;
  std::vector<Edge> edges_;  // sorted by owner once the climb is over
};

}  // namespace lu::sync

#pragma once

#include "rows/key_set.hpp"
#include "unit/model.hpp"
#include "write/row_reader.hpp"

namespace lu::unit {

// Finds the root rows that own some local rows, by following a unit's owning links upwards.
class Ancestry {
 public:
  using Node = uint32;

  Ancestry(const Model& model, Snapshot snapshot);
  ~Ancestry();
  Ancestry(const Ancestry&) = delete;
  Ancestry& operator=(const Ancestry&) = delete;

  // Starts from a row, through all of its table's owning links or through one.
  Node add(size_t table, rows::Row row);
  Node add_through(size_t link, rows::Row row);
  void climb();

  // The ids of the root rows that were reached.
  [[nodiscard]] const rows::KeySet& ids() const { return ids_; }
  // By node: whether one of the chosen ids owns it, through the links that count.
  [[nodiscard]] std::vector<bool> owned_by(const std::function<bool(uint32 id)>& is_chosen,
                                           const std::function<bool(size_t link)>& counts) const;

 private:
  // A node is a starting row, or all the rows that one link reaches with one key.
  struct Branch;
  struct Edge {
    Node owner;
    Node owned;
  };

  Branch& branch(size_t link);
  const write::LocalTable& table(size_t table);
  Node new_node(size_t link);
  void attach(size_t link, rows::Row row, Node owned);
  bool climb(size_t link);

  const Model& model_;
  Snapshot snapshot_;
  pg::Memory memory_;
  std::vector<std::unique_ptr<write::LocalTable>> tables_;
  std::vector<std::unique_ptr<Branch>> branches_;  // by link
  std::vector<uint32> link_by_node_;
  std::vector<Edge> edges_;  // sorted by owner once the climb is over
  rows::KeySet ids_;
  std::vector<std::pair<uint32, Node>> roots_;  // id and node
};

}  // namespace lu::unit

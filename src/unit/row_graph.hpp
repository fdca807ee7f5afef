// Walks for many entities at once, and then tells them apart.
//
// The rows are read as a set, so one that several entities share is read once. What is kept of the walk is which key of
// which link leads to which rows, and that is enough to find each entity's own.
#pragma once

#include "unit/walker.hpp"

namespace lu::unit {

class RowGraph {
 public:
  struct Node {
    size_t table;
    rows::Place place;
    std::vector<std::pair<uint32, uint32>> exits = {};  // the links that have been followed, each with its key
    uint32 taken_by = rows::absent;
  };

  // `follows` says whether a row that the first link has found leads on through the second, which leaves its table.
  RowGraph(std::span<const Link> links, RowFinder& finder, const std::function<bool(size_t via, size_t next)>& follows);

  // Has the root links asked for these entities, whose numbers must come first among their keys.
  void start(const rows::KeySet& ids);
  uint32 want(size_t link, rows::Key key) { return walker_.want(link, key); }
  // Returns the numbers of the keys that the row holds for the link.
  std::vector<uint32> follow(size_t link, rows::Row row);
  void finish() { walker_.finish(); }

  // The numbers of the nodes that the key leads to.
  [[nodiscard]] std::span<const uint32> nodes_at(size_t link, uint32 key) const;
  // The root rows of one of the entities, and all below them.
  std::vector<uint32> owned_by(uint32 entity);
  // These add nodes to an entity's list, unless it has them already. Entities take their turns one after another.
  void take(uint32 entity, size_t link, uint32 key, std::vector<uint32>& into);
  // All that owning links lead to from `from`, or else all that the other links do. The lists may be the same.
  void spread(uint32 entity, const std::vector<uint32>& from, bool owning, std::vector<uint32>& into);

  std::vector<Node> nodes;

 private:
  void visit(size_t link, uint32 key, rows::Place place, rows::Row row);

  std::span<const Link> links_;
  Walker walker_;
  std::vector<std::vector<size_t>> next_links_;                          // by link
  std::vector<std::vector<std::vector<uint32>>> nodes_by_key_;           // by link
  std::map<size_t, std::unordered_map<uint64, uint32>> nodes_by_place_;  // by table
};

}  // namespace lu::unit

// The one link walker: follows links from rows to further rows until nothing is new.
//
// Each link keeps the distinct keys that it has been asked for, and has each looked up once. So a walk ends whatever
// cycles the links have, and takes time in proportion to the rows. The walker does not know where the rows are: a
// RowFinder looks for them, in a source, the store or an environment. Whoever visits a row says which links to follow.
#pragma once

#include "unit/model.hpp"

namespace lu::unit {

// The keys of one link that have yet to be looked up, which are those from number `from` up to `to`.
struct Lookup {
  size_t link;
  const rows::KeySet& keys;  // may grow while rows are visited
  uint32 from;
  uint32 to;
  uint32 done;  // up to which the finder has looked
};

// `key` is a number among the link's keys. A row of a source has no place.
using RowVisitor = std::function<void(size_t link, uint32 key, rows::Place place, rows::Row row)>;

class RowFinder {
 public:
  virtual ~RowFinder() = default;

  // Does as much of the lookups, which are in the order of their links, as suits one round. What it leaves is offered
  // again. It visits only rows that pass their link's filter.
  virtual void find(std::span<Lookup> lookups, const RowVisitor& visit) = 0;
};

class Walker {
 public:
  // It lives in the memory context that is current now.
  Walker(std::span<const Link> links, RowFinder& finder, RowVisitor visit)
      : links_(links), finder_(finder), visit_(std::move(visit)), frontiers_(links.size()) {}

  // Returns the key's number, or `absent` if a part of it is NULL. The key is in the types of the link's columns.
  uint32 want(size_t link, rows::Key key) {
    return key == nullptr ? rows::absent : frontier(link).keys.insert(key).first;
  }
  // Wants each key that the row holds for the link, and tells its number.
  template <typename Tell>
  void follow(size_t link, rows::Row parent_row, const Tell& tell) {
    Frontier& own = frontier(link);
    own.from_parent.for_each(parent_row, [&](rows::Key key) { tell(own.keys.insert(key).first); });
  }
  void follow(size_t link, rows::Row parent_row) {
    follow(link, parent_row, [](uint32) {});
  }
  // Has the keys from this number on offered again.
  void rewind(size_t link, uint32 key) { frontier(link).next = std::min(frontier(link).next, key); }

  // Does one round. Returns false if the finder had nothing to do.
  bool advance();
  void finish();

  // Null if the link has never been asked for a key.
  [[nodiscard]] const rows::KeySet* keys(size_t link) const {
    return frontiers_[link] == nullptr ? nullptr : &frontiers_[link]->keys;
  }
  [[nodiscard]] bool has_open_keys(size_t link) const {
    return frontiers_[link] != nullptr && frontiers_[link]->next < frontiers_[link]->keys.size();
  }

 private:
  struct Frontier {
    rows::KeySet keys;
    rows::KeyReader from_parent;
    uint32 next = 0;
  };

  Frontier& frontier(size_t link) { return frontiers_[link] != nullptr ? *frontiers_[link] : add_frontier(link); }
  Frontier& add_frontier(size_t link);

  std::span<const Link> links_;
  RowFinder& finder_;
  RowVisitor visit_;
  MemoryContext memory_ = CurrentMemoryContext;
  std::vector<std::unique_ptr<Frontier>> frontiers_;  // by link
};

}  // namespace lu::unit

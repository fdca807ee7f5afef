// Writes a difference.
#pragma once

#include "write/diff.hpp"
#include "write/sequences.hpp"
#include "write/triggers.hpp"

namespace lu::write {

struct WriteOptions {
  Triggers triggers = Triggers::replica;
  bool is_trial = false;  // always rolled back, so keys need not hold
  // Avoids unique violations, at some cost: a row whose unique values change is deleted and inserted again, and each
  // insert first looks for a row in its way.
  bool careful = false;
  int64 below_order = rows::StagedTable::every_order;
};

// A local row that the call does not write, and that holds a unique value which one of its rows needs.
struct Blocker {
  size_t target;
  uint32 entry;
  Error error;  // to report if the row has to stay as it is
};

struct Applied {
  std::vector<Blocker> blockers;  // if there are any, the write is incomplete and must be rolled back
  std::vector<Sequences> sequences;
};

// `changes` is by target. Targets are in OID order, which is the order in which all calls take their locks.
Applied apply(Targets& targets, std::span<Changes> changes, const WriteOptions& options);

}  // namespace lu::write

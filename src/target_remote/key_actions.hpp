// Does what SET NULL and SET DEFAULT declare, while the triggers that would do it are suppressed.
//
// The statements run after the write, when only rows outside the entities still hold the lost keys.
#pragma once

#include "target_remote/statements.hpp"

namespace lu::target_remote {

class KeyActions {
 public:
  // For some of the keys, whose parent rows are deleted, or else updated.
  void add(const write::Reference& reference, bool is_delete, const rows::KeySet& keys,
           std::span<const uint32> numbers);
  void append_to(std::vector<Command>& commands) const;

 private:
  // The environment checks every key of a row that is updated a second time, so the NULLs have to come first.
  std::vector<Command> nulls_;
  std::vector<Command> defaults_;
};

}  // namespace lu::target_remote

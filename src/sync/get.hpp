#pragma once

#include "rows/key_set.hpp"
#include "unit/model.hpp"

namespace lu::sync {

enum class GetMode : std::uint8_t { off, on, force };

struct GetOptions {
  GetMode mode = GetMode::on;
  bool serves_stored_on_source_error = false;
};

// The instance's document, in `memory`, after a sync of what is due. The model is open for reading only, so that a
// fresh instance can be read on a standby. `open_for_writing` gives the one to sync with.
Datum get(const unit::Model& model, const rows::KeySet& id, const GetOptions& options,
          const std::function<unit::Model&()>& open_for_writing, MemoryContext memory);

}  // namespace lu::sync

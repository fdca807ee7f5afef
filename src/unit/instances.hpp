// The rows of a unit's instance table.
#pragma once

#include "rows/key_set.hpp"
#include "rows/staged_table.hpp"
#include "unit/model.hpp"

extern "C" {
#include "datatype/timestamp.h"
#include "utils/snapshot.h"
}

namespace lu::unit {

inline constexpr uint32 max_ids_per_call = 1'000'000;

void check_id_count(const Model& model, int64 count);

struct Instance {
  // When the population, as it is linked now, last ran for this instance.
  [[nodiscard]] std::optional<TimestampTz> last_sync(const Population& population) const;
  // Made here without a source, so no sync touches it.
  [[nodiscard]] bool is_generated() const { return is_stored && synced_at == DT_NOEND; }

  rows::Place place;
  bool is_stored = false;
  bool root_was_written = false;  // by a sync of other instances, as a referenced row
  TimestampTz synced_at = 0;
  int64 revision = 0;
  std::vector<std::pair<int, TimestampTz>> lagging;
};

// Makes other calls for these instances wait until this transaction ends. An id that has no row yet is given one.
std::vector<Instance> lock_instances(Model& model, const rows::KeySet& ids);

// By id.
std::vector<Instance> read_instances(const Model& model, const rows::KeySet& ids, Snapshot snapshot);
rows::KeySet read_stored_ids(const Model& model);

enum class Ending : std::uint8_t { synced, left_alone, deleted };

// Ends the turn of locked instances. `endings` is by id.
void record_instances(const Model& model, const rows::KeySet& ids, const std::vector<Instance>& instances,
                      const std::vector<Ending>& endings, const std::vector<Duty>& duties, TimestampTz now);

void record_generated(const Model& model, const rows::KeySet& ids);

// Notes which root rows are here because a sync wrote them, though they are no stored instance's.
void mark_written_roots(const Model& model, const rows::KeySet& written, const rows::KeySet& deleted);

}  // namespace lu::unit

// A unit's stored instances: their table, their ids, and whether they are due.
#pragma once

#include "rows/staged_table.hpp"
#include "transform/key_masks.hpp"
#include "unit/model.hpp"

namespace lu::unit {

// In instance_table.cpp.

// Its columns, by position. The further parts of a composite id come last, as id_2 and so on.
enum InstanceColumn : int {
  instance_id,            // of the root's id type and collation
  instance_stored,        // false marks a root row that a sync wrote only as a referenced row
  instance_synced_at,     // timestamptz; infinity for a generated instance
  instance_revision,      // bigint: the unit's, at that sync; its complement once a load has replaced the rows
  instance_lagging,       // integer[]: the ids of the populations that did not run then, or NULL
  instance_lagging_since  // timestamptz[]: when each of them last ran, or -infinity
};

// Makes it in schema lu, with the primary key (id, ..., stored). It goes with the extension.
Oid create_instance_table(const Unit& unit, const Columns& id_columns);

// The names of its columns that hold an id of so many parts.
Names stored_id_names(size_t parts);

// Follows a change of the id columns' types or collations.
void retype_instance_table(const Unit& unit, const Columns& id_columns);

void drop_instance_table(const Unit& unit);

// Calls `receive` with the id as text, the time and the revision of each stored instance that the statement can see.
void scan_stored_instances(Oid table, const std::function<void(const pg::Row&)>& receive);

// In instances.cpp.

inline constexpr uint32 max_ids_per_call = 1'000'000;

void check_id_count(const Model& model, int64 count);

// The instance table's columns that hold the id.
Columns stored_id_columns(const Model& model);

// A follower marks the instances that it syncs, and any other sync takes the mark away. So it finds those whose rows
// may have missed a change, and lu.get knows which ones it vouches for. The mark is -1 as the first of
// instance_lagging, with -infinity if the source lacks the instance.
struct FollowMark {
  std::vector<bool> is_fed;  // by link: the feed names every change of its rows. The others are listed as lagging.
};

struct Instance {
  // Whether its rows of the population are as current as the unit's follower.
  [[nodiscard]] bool is_fed(const Population& population) const;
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

// Ends the turn of locked instances. `endings` is by id, and the rest is for those that were synced.
void record_instances(const Model& model, const rows::KeySet& ids, const std::vector<Instance>& instances,
                      const std::vector<Ending>& endings, const std::vector<Duty>& duties = {}, TimestampTz now = 0,
                      const FollowMark* mark = nullptr);

void record_generated(const Model& model, const rows::KeySet& ids);

// Notes which root rows are here because a sync wrote them, though they are no stored instance's.
void mark_written_roots(const Model& model, const rows::KeySet& written, const rows::KeySet& deleted);

// The stored instances that have no follower's mark. With an index, the cost depends only on their number.
rows::KeySet read_unmarked_ids(const Model& model);
// Makes that index, unless that would have to wait. Returns whether it is there. The model must not be open.
bool index_unmarked_ids(const Model& model);

// In ids.cpp.

// The engine knows only masked ids. A caller gives and gets them as the source has them.
transform::KeyMasks id_masks(const Model& model);
Names masked_ids(const Model& model, Names raw);
Names raw_ids(const Model& model, Names masked);

// The text that jobs and tasks keep, which does not depend on the session's settings.
Names id_texts(const rows::KeySet& ids);
// The lowest `limit` of them in order, as this session writes them.
Names sorted_ids(const rows::KeySet& ids, int64 limit = INT64_MAX);
// `numbers`, if given, gets each text's number in the set.
rows::KeySet id_set(const Model& model, std::span<const std::string> texts, std::vector<uint32>* numbers = nullptr);
// One datum for each id column. A composite id is a row literal.
std::vector<Datum> parse_id(const Model& model, const std::string& text);

// `SELECT` of the ids in the parameters that id_arrays() gives, which are the first.
std::string select_ids_sql(const Model& model);
pg::Row id_arrays(const rows::KeySet& ids);
// A condition on the source's root table that holds for these ids.
std::string has_id_sql(const Model& model, std::span<const std::string> ids);

// In freshness.cpp.

const Freshness& freshness_of(const Model& model, const Link& link);

// By link, or nothing if no population is due. With `force`, only a decision function can hold one back.
// `followed_as_of` is the moment that the unit's follower has reached, if it has one.
std::optional<std::vector<Duty>> due_duties(const Model& model, rows::Key id, const Instance& instance, bool force,
                                            TimestampTz followed_as_of = 0);

}  // namespace lu::unit

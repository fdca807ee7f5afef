// Test-data tasks. The caller has opened the model for writing, and acts as the unit's owner.
#pragma once

#include "jobs/kind.hpp"
#include "plan/task_policy.hpp"
#include "testdata/placements.hpp"
#include "unit/instances.hpp"
#include "unit/versions.hpp"
#include "write/scan_memos.hpp"

namespace lu::testdata {

inline constexpr int32 max_copies = 1'000'000;  // of all entities of a task

// A call of lu.run_task. An empty string or a NULL means "not given".
struct Request {
  plan::TaskShape shape;
  Oid caller = InvalidOid;
  Names ids;  // as unit::id_texts() gives them
  std::string query;
  int64 count = 0;
  std::string condition;
  std::string environment;
  std::string version;
  pg::Value expires_in = pg::Value::null(INTERVALOID);
  pg::Value note = pg::Value::null(TEXTOID);
  int64 seed = 0;  // a random one if none was given
  pg::Value counts = pg::Value::null(JSONBOID);
  pg::Value expressions = pg::Value::null(JSONBOID);
  int32 copies = 0;
};

struct Result {
  [[nodiscard]] bool is_done() const { return reason.empty(); }

  std::string id;
  bool repopulated = false;
  std::string reason;    // why it was rejected
  std::string triggers;  // what became of the environment's, if it was written
  std::string new_id{};
  size_t entity = 0;  // its position among the task's. Each of an entity's copies has a result.
};

// In task.cpp.

std::vector<Result> run_task(unit::Model& model, const Request& request);

bool is_generating(const Request& request);

// Makes the checks that the task would begin with, and returns the ids that it is about, unless it generates them.
Names prepare_task(unit::Model& model, const Request& request);

// Extends the caller's reservations of `request.ids` by `request.expires_in`, or releases them if that is NULL.
std::vector<Result> change_reservations(const unit::Model& model, const Request& request);

// The rows of lu.tasks.
std::vector<pg::Row> list_tasks(const unit::TaskTables& tables);

// In task_job.cpp.

inline constexpr std::string_view task_kind = "task";

// For the current role. `request.ids` are those that prepare_task() returned.
int64 start_task_job(const std::string& unit, const Request& request, int workers, int chunk_size);

std::unique_ptr<jobs::Kind> make_task_job(const jobs::Job& job, const jobs::JobSpec& spec);

// In choose.cpp.

// `placements` and `version` are null for a task that has none.
Names choose_ids(unit::Model& model, const Request& request, const Placements* placements,
                 const unit::Version* version);

// Equal ids may differ as text, as 1.0 and 1.00 do. Those that are known take the known spelling.
Names spelled_as_known(const unit::Model& model, Names ids, const std::function<Names()>& known_ids);

// Those of `ids` that the source's root table has.
Names ids_on_source(unit::Model& model, const Names& ids);

// In entities.cpp.

// Tasks work on this many at a time, which bounds their memory.
inline constexpr size_t entities_per_batch = 200;

// The store at one moment. A task's batches share it, or each would scan the tables whose links have no index.
struct StoreView {
  pg::HeldSnapshot snapshot = pg::HeldSnapshot::of_statement();
  write::ScanMemos memos;
  std::function<bool(size_t table, rows::Place place)> takes;  // if it is set, the only rows to copy
};

// Stored rows may be older than their table's masks, and then a tsvector still has the raw words.
void check_stored_words(const unit::Model& model);

// Adds the rows of each entity in turn, numbered as in `ids`. Returns the ids of those that have no root row.
Names copy_stored_entities(const unit::Model& model, StoreView& view, std::span<const std::string> ids,
                           write::Target& target);

// In repopulate.cpp.

inline constexpr const char* not_stored = "it is not stored";
std::string not_on_source(const unit::Model& model);

// Brings the store's copies to where the task needs them, and rejects the entities that cannot have one. Returns the
// ids of the generated ones.
std::set<std::string> repopulate(unit::Model& model, const plan::TaskShape& task, std::span<Result* const> entities);

}  // namespace lu::testdata

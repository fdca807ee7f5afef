// Syncing, reading and deleting instances. The caller has opened the model, and acts as the unit's owner.
#pragma once

#include "jobs/kind.hpp"
#include "unit/instances.hpp"
#include "unit/store.hpp"

namespace lu::sync {

// In trace.cpp.

struct ReadPlan;

// It describes the last attempt. The time of a read is shared out: a statement gets what passed since the one before
// it ended, so the times add up even where statements run at once.
class Trace {
 public:
  using Clock = std::chrono::steady_clock;

  struct Step {
    Names statements;  // the first few that differ
    std::int64_t rows = 0;
    Clock::duration time{};
    std::int64_t reads = 0;      // in how many it took part
    std::int64_t last_read = 0;  // the number of the last of them
  };

  void start_attempt(std::shared_ptr<const ReadPlan> read_plan, size_t step_count);
  void start_read();
  void add_statement(size_t step, const source::Statement& statement);
  void end_statement(size_t step);

  std::shared_ptr<const ReadPlan> plan;
  std::vector<Step> steps;  // as in the plan
  Clock::duration write_time{};

 private:
  std::int64_t reads_ = 0;
  Clock::time_point last_end_;
};

// In attempt.cpp.

enum class OnMissing : std::uint8_t { error, skip, remove };

inline const std::vector<std::string_view> on_missing_names{"error", "skip", "delete"};

// A snapshot that the caller has exported, and that is read instead of a new one of that source.
struct GivenSnapshot {
  [[nodiscard]] std::string name_for(const std::string& server) const { return server == source ? name : ""; }

  std::string source;
  std::string name;
};

// Rows of the store, by table and place.
using LocalRows = std::vector<std::pair<size_t, rows::Place>>;

// What a follower's sync has beside its ids. Its transaction has one local snapshot, which is older than the source's.
struct Followed {
  GivenSnapshot snapshot;
  unit::FollowMark mark;
  const rows::KeySet* new_ids = nullptr;  // are synced although they are not stored
  LocalRows referenced_rows = {};         // are read again by key
  LocalRows lost_rows = {};               // are pruned, if the source lacks them
  std::set<size_t> whole_tables = {};     // are read, if the unit keeps them whole
};

struct SyncOptions {
  OnMissing on_missing = OnMissing::error;
  bool adopt = false;
  bool dry_run = false;
  bool only_stored = false;  // leaves out the instances that were deleted while the call waited for its turn
  bool prunes = false;       // then removes the rows that a sync brought, that the source has lost and nothing needs
  rows::KeySet* skipped = nullptr;  // if set, it gets the ids that OnMissing::skip left alone
  Trace* trace = nullptr;
  bool only_compares = false;  // so what would stop a write is no error
  std::optional<int64> max_rows = std::nullopt;
  const Followed* followed = nullptr;
};

struct Synced {
  std::vector<write::Counts> tables;
  std::vector<unit::Ending> endings;  // by id
};

Error missing_ids_error(const unit::Model& model, const Names& ids);

// It runs in a subtransaction of its own, with the instances locked. `instances` is by id.
Synced attempt_sync(const unit::Model& model, const ReadPlan& plan, const rows::KeySet& ids,
                    const std::vector<unit::Instance>& instances, const SyncOptions& options);

// In sync.cpp.

// Decides, once the instances are locked, what each population does. Nothing means that the call has no work.
using ChooseDuties = std::function<std::optional<std::vector<unit::Duty>>(const std::vector<unit::Instance>&)>;

std::vector<write::Counts> sync(unit::Model& model, const rows::KeySet& ids, const SyncOptions& options,
                                const ChooseDuties& choose_duties = nullptr);

// In delete.cpp.

// Removes stored instances and their owned rows, without reading a source.
std::vector<write::Counts> delete_instances(unit::Model& model, const rows::KeySet& ids);

// In prune.cpp.

// Removes the rows that a sync brought and that nothing here needs, without reading a source.
std::vector<write::Counts> prune(unit::Model& model, bool dry_run);
// Only those of them that the source has lost. Without `among`, it looks at all.
std::vector<write::Counts> prune_lost_rows(unit::Model& model, const GivenSnapshot& snapshot = {},
                                           const LocalRows* among = nullptr);

// In get.cpp.

// unit::due_duties(), with what the unit's follower vouches for.
std::optional<std::vector<unit::Duty>> duties_now(const unit::Model& model, rows::Key id,
                                                  const unit::Instance& instance, bool force);

enum class GetMode : std::uint8_t { off, on, force };

struct GetOptions {
  GetMode mode = GetMode::on;
  bool serves_stored_on_source_error = false;
};

// The instance's document, in `memory`, after a sync of what is due. The model is open for reading only, so that a
// fresh instance can be read on a standby. `open_for_writing` gives the one to sync with.
Datum get(const unit::Model& model, const rows::KeySet& id, const GetOptions& options,
          const std::function<unit::Model&()>& open_for_writing, MemoryContext memory);

// In source_ids.cpp.

// The ids of the source's root rows that match `condition`, in their order there. `percent` keeps a share of them that
// depends on nothing but each id and the seed. Without it, a seed makes `max_count` keep random ids instead of the
// lowest.
Names source_ids(unit::Model& model, const std::string& condition, std::optional<int64> max_count,
                 std::optional<int64> seed = std::nullopt, std::optional<double> percent = std::nullopt);

// Those of `among`, or else of all, whose root rows match `condition` in the snapshot.
rows::KeySet matching_ids(unit::Model& model, const std::string& condition, const GivenSnapshot& snapshot,
                          const rows::KeySet* among);

// Accepts one SELECT that gives ids. `caller` must own the unit, with whose rights it runs.
std::string checked_id_query(const unit::Model& model, Oid caller, std::string_view sql);

// Lists each id once, in memory that does not grow with their number.
void list_query_ids(const unit::Model& model, const std::string& checked_query,
                    const std::function<void(std::string)>& add);

// In batch_job.cpp.

inline constexpr std::string_view batch_kind = "batch";

// An empty query stands for the stored instances, unless the job is started with its items.
jobs::Arguments batch_arguments(const std::string& id_query, const SyncOptions& options);
std::unique_ptr<jobs::Kind> make_batch(const jobs::Job& job, const jobs::JobSpec& spec);

}  // namespace lu::sync

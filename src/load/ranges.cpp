// Decides how finely the rows of each table are hashed, and when reading them is the cheaper way on.
//
// Each round splits the rows that are still in doubt into ranges, and keeps those whose sums differ. It takes one round
// trip for many tables, and this side hashes while the source does.
#include "load/ranges.hpp"

#include "pg/parallel_query.hpp"
#include "source/row_hash.hpp"
#include "source/session_settings.hpp"

namespace lu::load {
namespace {

using source::RangeSum;

// A range costs 20 bytes on the network.
constexpr int64 rows_per_range = 64;
constexpr int64 min_ranges = 127;
constexpr int64 max_ranges = 65'521;
constexpr uint32 max_ranges_per_flight = 250'000;
// Reading is quicker than hashing if more than about three rows of a thousand differ.
constexpr int sample_rows = 4096;
constexpr uint32 sample_ranges = 67;
constexpr size_t max_differing_sample_ranges = 10;

// A prime, so that keys with a common stride still spread over all ranges.
uint32 range_count_for(int64 rows) {
  auto count = static_cast<uint32>(std::clamp(rows / rows_per_range, min_ranges, max_ranges));
  for (uint32 divisor = 2; divisor * divisor <= count; ++divisor) {
    if (count % divisor == 0) {
      ++count;
      divisor = 1;
    }
  }
  return count;
}

// What one round has found.
struct RangeTally {
  RangeTally(const std::vector<RangeSum>& there, const std::vector<RangeSum>& here) {
    auto source = there.begin();
    auto local = here.begin();
    while (source != there.end() || local != here.end()) {
      const uint32 range =
          std::min(source == there.end() ? UINT32_MAX : source->range, local == here.end() ? UINT32_MAX : local->range);
      const RangeSum first = source != there.end() && source->range == range ? *source++ : RangeSum{};
      const RangeSum second = local != here.end() && local->range == range ? *local++ : RangeSum{};
      if (first == second) {
        equal_rows += first.rows;
      } else {
        differing.push_back(range);
        doubtful_rows += std::min(first.rows, second.rows);
        surplus_rows += std::abs(first.rows - second.rows);
      }
    }
  }

  std::vector<uint32> differing;
  int64 equal_rows = 0;
  int64 doubtful_rows = 0;  // the most that could still prove equal
  int64 surplus_rows = 0;   // that one side has more in a range, and that no hash can spare
};

// The same columns and filters on the local table. What the selection says about the source's children stays behind.
source::Selection local_side(const TableDef& table, const TablePlan& plan) {
  const std::shared_ptr<const TableDef> borrowed(std::shared_ptr<const TableDef>(), &table);
  Names filters = plan.selection.filters;
  std::erase(filters, plan.share);
  return {.from = borrowed, .map = plan.selection.map, .context = plan.selection.context, .filters = filters};
}

// Two source rows with one key may lie in different ranges, and the local row of the one that is proven equal must then
// not be paired with the other. Under a filter, it could not be told from a row that merely fails the filter here.
bool could_hide_repeated_key(const TablePlan& plan) {
  const auto has_one_spelling = [](const Column* column) { return rows::is_integer(column->base_type); };
  const bool is_key_there = std::ranges::count(plan.selection.from->keys, names_of(plan.key)) > 0;
  return !plan.filter.empty() &&
         (!plan.leaf_keys.empty() || !(is_key_there || std::ranges::all_of(plan.key, has_one_spelling)));
}

// The search in one table.
class RangeSearch {
 public:
  RangeSearch(const TableDef& table, const TablePlan& plan, bool recodes, Hashing hashing, DifferingRanges& result)
      : plan_(plan), hash_(plan.selection, plan.key, recodes), local_(local_side(table, plan)), result_(result) {
    if (hashing == Hashing::spares_time) {
      is_sample_ = !plan.key.empty() && plan.selection.source_column(plan.key.front()).indexed;
      split_into(is_sample_ ? sample_ranges : range_count_for(plan.estimated_rows.value_or(0)));
    }
  }

  [[nodiscard]] const source::Selection& selection() const { return plan_.selection; }
  [[nodiscard]] uint32 ranges() const { return count_; }
  [[nodiscard]] bool has_ended() const { return has_ended_; }
  [[nodiscard]] std::string source_sql() const { return sql_for(plan_.selection); }
  [[nodiscard]] std::string local_sql() const { return sql_for(local_); }

  void take(const RangeTally& tally) {
    if (std::exchange(is_sample_, false)) {
      has_ended_ = tally.differing.size() > max_differing_sample_ranges;
      split_into(range_count_for(plan_.estimated_rows.value_or(0)));
      return;
    }
    result_.equal_rows += tally.equal_rows;
    if (tally.differing.empty()) {
      result_.condition = "false";
    } else if (tally.equal_rows > 0) {
      const std::string condition = source::in_ranges_sql(range_, count_, tally.differing);
      result_.condition = result_.is_all() ? condition : cat(result_.condition, " AND ", condition);
    }
    // A further round has to have much to gain, and this one must have halved the rows, which ends the search in time.
    const bool was_split = count_ > 1;
    has_ended_ =
        tally.doubtful_rows <= std::max(tally.surplus_rows, std::ssize(tally.differing) * rows_per_range * 4) ||
        (was_split && tally.equal_rows < tally.doubtful_rows);
    depth_ += static_cast<int>(was_split);
    split_into(range_count_for(tally.doubtful_rows));
  }

 private:
  void split_into(uint32 count) {
    count_ = count;
    range_ = hash_.range_sql(count, depth_);
  }

  [[nodiscard]] std::string sql_for(const source::Selection& side) const {
    std::string rows = source::from_where(side, result_.condition);
    if (is_sample_) {
      const auto stored_column = [&](const Column* column) { return sql_name(side.map->target->name, column->name); };
      rows += cat(" ORDER BY ", join(plan_.key, ", ", stored_column), " LIMIT ", sample_rows);
    }
    return hash_.sums_sql(rows, range_);
  }

  const TablePlan& plan_;
  source::RowHash hash_;
  source::Selection local_;
  DifferingRanges& result_;
  uint32 count_ = 1;
  std::string range_;
  int depth_ = 0;
  bool is_sample_ = false;
  bool has_ended_ = false;
};

// One round of some searches.
class HashFlight final : private pool::Receiver {
 public:
  HashFlight(std::span<RangeSearch* const> searches, const source::Access& access, Snapshot snapshot)
      : searches_(searches), access_(access), snapshot_(snapshot) {}

  void run(pool::Readers& readers, size_t source) {
    std::vector<pool::Read> reads;
    for (const RangeSearch* search : searches_) {
      const source::Selection& selection = search->selection();
      // The hashes rest on the columns' types, which the source confirms only for a result.
      reads.push_back({source, source::select_where(selection, "false"), pool::Reader::caller});
      reads.push_back({source, {search->source_sql(), {}, {BYTEAOID}, selection.context}, pool::Reader::caller});
    }
    readers.read(reads, *this);
    while (use_idle_time()) {
    }
    for (size_t i = 0; i < searches_.size(); ++i) {
      searches_[i]->take(RangeTally(there_.at(i), here_.at(i)));
    }
  }

 private:
  void receive(size_t /*read*/, rows::Fields row) override {
    there_.push_back(source::sums_in({row[0].data, static_cast<size_t>(std::max(row[0].length, 0))}));
  }

  bool use_idle_time() override {
    if (here_.size() == searches_.size()) {
      return false;
    }
    const RangeSearch& search = *searches_[here_.size()];
    const pg::ScratchMemory memory;
    const pg::ErrorContext context(search.selection().context);
    const SourceSettings settings(access_);
    const char* const bytes = DatumGetPointer(pg::parallel_query(search.local_sql(), snapshot_).at(0).at(0).datum());
    here_.push_back(source::sums_in({VARDATA_ANY(bytes), VARSIZE_ANY_EXHDR(bytes)}));
    return true;
  }

  std::span<RangeSearch* const> searches_;
  const source::Access& access_;
  Snapshot snapshot_;
  std::vector<std::vector<RangeSum>> there_;  // by search
  std::vector<std::vector<RangeSum>> here_;
};

bool has_other_encoding(pool::Readers& readers, size_t source) {
  struct Answer final : pool::Receiver {
    void receive(size_t /*read*/, rows::Fields row) override { name = row[0].data; }
    std::string name;
  } answer;
  const pool::Read read{source, source::question("SELECT pg_catalog.getdatabaseencoding()::pg_catalog.text", 1, ""),
                        pool::Reader::caller};
  readers.read({&read, 1}, answer);
  return answer.name != GetDatabaseEncodingName();
}

// As many of the searches that go on as one flight has room for.
std::vector<RangeSearch*> next_flight(std::deque<RangeSearch>& searches) {
  std::vector<RangeSearch*> flight;
  uint32 ranges = 0;
  for (RangeSearch& search : searches) {
    if (!search.has_ended() && ranges < max_ranges_per_flight) {
      flight.push_back(&search);
      ranges += search.ranges();
    }
  }
  return flight;
}

}  // namespace

SourceSettings::SourceSettings(const source::Access& access) {
  settings_.set("search_path", access.search_path.value_or("pg_catalog, pg_temp"));
  settings_.set("datestyle", "ISO");
  for (const auto& [name, value] : source::session_settings) {
    settings_.set(name, value);
  }
}

std::vector<DifferingRanges> find_differing_ranges(const Plan& plan, std::span<const size_t> tables,
                                                   pool::Readers& readers, size_t source, Snapshot snapshot,
                                                   Hashing hashing) {
  std::vector<DifferingRanges> results(tables.size());
  const auto is_hashed = [&](size_t table) {
    const TablePlan& table_plan = plan.table_plans[table];
    return plan.source->can.hashes_rows && !table_plan.needs_sieve && source::can_hash(table_plan.selection) &&
           !could_hide_repeated_key(table_plan);
  };
  const bool recodes = std::ranges::any_of(tables, is_hashed) && has_other_encoding(readers, source);
  std::deque<RangeSearch> searches;
  for (size_t i = 0; i < tables.size(); ++i) {
    if (is_hashed(tables[i])) {
      searches.emplace_back(plan.tables[tables[i]], plan.table_plans[tables[i]], recodes, hashing, results[i]);
    }
  }
  for (std::vector<RangeSearch*> flight; !(flight = next_flight(searches)).empty();) {
    HashFlight(flight, plan.access, snapshot).run(readers, source);
  }
  return results;
}

}  // namespace lu::load

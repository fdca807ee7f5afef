// Local tables as the target of a load: it clears them, writes rows as they come, and then indexes and analyzes them.
//
// Every table is cleared before any is filled, and the foreign keys are checked only after the last row. So the order
// in which tables arrive matters only to the user's own code.
#include "load/load_target.hpp"

#include "pg/progress.hpp"

namespace lu::load {
namespace {

using Clock = std::chrono::steady_clock;

void refuse(const write::Violation& violation) {
  throw violation.error(cat("a row of table ", violation.reference.key.child_table.label))
      .with_hint("Load both tables together, or correct the row. No referential action runs.");
}

}  // namespace

LoadTarget::LoadTarget(const Plan& plan)
    : plan_(plan),
      finder_(plan.tables, plan.references, nullptr),
      keys_(plan.references, finder_, refuse),
      tables_(plan.tables.size()) {
  choose_proofs();
  clear_tables(plan, keys_);
}

void LoadTarget::choose_proofs() {
  static const TablePlan untouched;
  // The user's own code could change rows behind the load's back.
  const bool sees_every_row = std::ranges::none_of(plan_.table_plans, &TablePlan::waits_for_parents);
  for (size_t number = 0; number < plan_.references.all.size(); ++number) {
    const write::Reference& reference = plan_.references.all[number];
    const TablePlan& child =
        reference.child.table == write::outside ? untouched : plan_.table_plans[reference.child.table];
    const TablePlan& parent =
        reference.parent.table == write::outside ? untouched : plan_.table_plans[reference.parent.table];
    // Rows that were there may break a key that is NOT VALID.
    if (child.has_only_new_rows() || (parent.replaces_rows && reference.key.validated)) {
      keys_.prove_by_join(number);
    }
    if (sees_every_row && child.method == Method::bulk && parent.method == Method::bulk) {
      keys_.prove_by_integers(number);
    }
  }
}

void LoadTarget::begin_table(size_t table) {
  Table& own = tables_[table];
  Assert(own.open == nullptr && plan_.table_plans[table].copies());
  own.start = Clock::now();
  const pg::UseMemory use(own.memory.emplace(memory_));
  own.open = std::make_unique<OpenTable>(plan_, table, keys_);
  const Method method = plan_.table_plans[table].method;
  own.sink = (method == Method::bulk ? bulk_sink : method == Method::merge ? merge_sink : insert_sink)(*own.open);
}

void LoadTarget::end_table(size_t table) {
  Table& own = tables_[table];
  {
    const pg::UseMemory use(*own.memory);
    own.sink->finish();
  }
  sequences_.push_back(std::move(own.open->sequences));
  own.sink.reset();
  own.open.reset();
  own.memory.reset();
  to_analyze_.push_back(table);
}

// The workers read on meanwhile, and get their next slices between two plans. ANALYZE goes first, since it can use
// only one core, while some index builds can also use those that the readers leave at the end.
bool LoadTarget::use_idle_time() {
  if (to_analyze_.empty() && to_index_.empty()) {
    return false;
  }
  const size_t table = to_analyze_.empty() ? to_index_.front().first : to_analyze_.front();
  pg::progress::enter(pg::progress::Phase::indexing, plan_.tables[table].oid);
  if (to_analyze_.empty()) {
    build_index(plan_.tables[table], to_index_.front().second, index_builder_);
    to_index_.pop_front();
  } else {
    analyze_table(plan_.tables[table], plan_.table_plans[table]);
    to_analyze_.pop_front();
    for (const Oid index : indexes_to_build(plan_.tables[table], plan_.table_plans[table])) {
      to_index_.emplace_back(table, index);
    }
  }
  pg::progress::enter(pg::progress::Phase::copying);
  tables_[table].elapsed = std::chrono::ceil<std::chrono::microseconds>(Clock::now() - tables_[table].start);
  return true;
}

std::vector<write::Counts> LoadTarget::finish() {
  Assert(to_analyze_.empty() && to_index_.empty());  // the checks need the indexes
  pg::progress::enter(pg::progress::Phase::checking_keys);
  keys_.run();
  return {};
}

void LoadTarget::advance_sequences() const {
  for (const write::Sequences& sequences : sequences_) {
    sequences.advance();
  }
}

}  // namespace lu::load

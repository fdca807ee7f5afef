// Decides which instances a comparison is about, and of which tables it can be certain.
//
// A sync shows a local population the rows of the lower orders by writing them. A comparison cannot, so wherever that
// write would have changed something, it does not know what the population gives.
#include "sync/compare.hpp"

#include "catalog/tables.hpp"
#include "sync/read_plan.hpp"

namespace lu::sync {
namespace {

// A generated instance has no source.
rows::KeySet synced_ids(const unit::Model& model) {
  const rows::KeySet stored = unit::read_stored_ids(model);
  rows::KeySet ids(model.id_columns());
  for (uint32 id = 0;
       const unit::Instance& instance : unit::read_instances(model, stored, pg::HeldSnapshot::of_statement().get())) {
    if (const rows::Key key = stored[id++]; instance.is_stored && !instance.is_generated()) {
      ids.insert(key);
    }
  }
  return ids;
}

// Whether what one step gives can change the keys that another is asked for.
bool may_change_keys(const ReadPlan& plan, size_t step, size_t below) {
  const unit::Link& link = plan.steps[below].link;
  const rows::Supplier& supplier = plan.suppliers[step];
  const auto is_updated = [&](const Column* column) {
    return std::ranges::count(supplier.positions, column->position) > 0 &&
           std::ranges::count(plan.keys[link.parent], column->position, &Column::position) == 0;
  };
  return link.parent == plan.steps[step].link.table &&
         (supplier.mode != Mode::update || std::ranges::any_of(link.parent_columns, is_updated));
}

void report_uncertain_tables(const std::vector<write::Comparison>& comparisons) {
  Names tables;
  for (const write::Comparison& comparison : comparisons) {
    if (!comparison.is_certain) {
      tables.push_back(catalog::table_label(comparison.table));
    }
  }
  if (!tables.empty()) {
    pg::report(NOTICE, Error(sqlstate::success, cat("could not tell whether a sync would change ", short_list(tables)))
                           .with_detail("A local population reads rows that a sync would write first.")
                           .with_hint("lu.refresh with dry_run => true writes them, counts, and rolls back."));
  }
}

}  // namespace

void ChangeCounter::check_input(const std::vector<size_t>& steps, const write::LocalTarget::TableFilter& is_read) {
  const std::vector<write::Changes> changes = store_.diff(plan_.suppliers[steps.front()].order, is_read);
  std::vector<size_t> affected;
  for (size_t table = 0; table < store_.size(); ++table) {
    if (!changes[table].empty() || (is_uncertain_[table] && is_read(store_.table(table)))) {
      affected = steps;
    }
  }
  for (size_t i = 0; i < affected.size(); ++i) {
    is_uncertain_[plan_.steps[affected[i]].link.table] = true;
    for (size_t below = 0; below < plan_.duties.size(); ++below) {
      if (may_change_keys(plan_, affected[i], below) && std::ranges::count(affected, below) == 0) {
        affected.push_back(below);
      }
    }
  }
}

std::vector<write::Comparison> ChangeCounter::count(const std::vector<write::Changes>& changes) const {
  std::vector<write::Comparison> comparisons;
  for (const write::Counts& listed : unit::summarize(model_, changes)) {
    const size_t table = model_.table_number(listed.table);
    comparisons.push_back(count(table, changes[table]));
  }
  return comparisons;
}

write::Comparison ChangeCounter::count(size_t table, const write::Changes& changes) const {
  rows::StagedTable& staged = store_[table].staged;
  write::DifferenceCounter counter(staged.table(), staged.key_columns());
  write::RowReader present = store_.reader(table);
  rows::MergedRow merged(staged.width());
  rows::RowMemory memory;
  for (const uint32 entry : changes.inserts) {
    memory.next_row();
    staged.merge(entry, merged);
    counter.add(write::Difference::missing, merged.row(), merged.given);
  }
  for (const auto& [difference, entries] :
       {std::pair(write::Difference::extra, &changes.deletes), {write::Difference::different, &changes.updates}}) {
    for (const uint32 entry : *entries) {
      memory.next_row();
      counter.add_local(difference, present.read(staged[entry].place));
    }
  }
  write::Comparison comparison =
      counter.result(std::ssize(changes.inserts) + std::ssize(changes.updates) + changes.unchanged);
  comparison.is_certain = !is_uncertain_[table];
  return comparison;
}

std::vector<write::Comparison> compare(unit::Model& model) {
  std::vector<write::Comparison> comparisons;
  unit::with_retries(model, [&] {
    comparisons = attempt_comparison(model, *plan_reads(model, full_duties(model)), synced_ids(model));
  });
  report_uncertain_tables(comparisons);
  return comparisons;
}

}  // namespace lu::sync

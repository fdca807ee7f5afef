#include "sync/sync.hpp"

#include "pool/readers.hpp"

namespace lu::sync {
namespace {

// Only the root populations are planned, so no other source has to be reachable.
std::vector<unit::Duty> root_duties(const unit::Model& model) {
  std::vector<unit::Duty> duties = full_duties(model);
  std::optional<int> lowest;
  for (size_t link = 0; link < duties.size(); ++link) {
    const Population& population = *model.links[link].population;
    if (population.is_root() && population.enabled && population.adds_rows() &&
        population.order == lowest.value_or(population.order)) {
      lowest = population.order;
    } else {
      duties[link] = unit::Duty::disabled;
    }
  }
  return duties;
}

void read_ids(unit::Model& model, const std::string& condition, int64 limit, std::optional<int64> seed,
              rows::KeySet& ids) {
  const std::shared_ptr<const ReadPlan> plan = plan_reads(model, root_duties(model));
  for (const Step& step : plan->steps) {
    if (!step.takes_ids || !step.selection) {
      continue;
    }
    const auto source = unit::find_source(plan->sources[step.source].name);
    source::Selection selection = *step.selection;
    selection.map = source->select(selection.from, model.tables[model.root], {.only = model.id_columns()}, "").map;
    if (!condition.empty()) {
      selection.filters.push_back(condition);
    }
    source::Access access = plan->sources[step.source].access;
    access.search_path = model.unit.search_path;
    pool::read_rows(source, std::move(access), select_first_keys(selection, limit, seed), *selection.map,
                    [&](rows::Row row) { ids.insert(&row.values[model.id->position]); });
  }
}

}  // namespace

Names source_ids(unit::Model& model, const std::string& condition, std::optional<int64> max_count,
                 std::optional<int64> seed) {
  const int64 limit = std::min<int64>(max_count.value_or(INT64_MAX), unit::max_ids_per_call + 1);
  rows::KeySet ids(model.id_columns());
  unit::with_retries(model, [&] {
    ids.clear();
    read_ids(model, condition, limit, seed, ids);
  });
  unit::check_id_count(model, std::min<int64>(ids.size(), limit));
  return unit::sorted_ids(ids, limit);
}

}  // namespace lu::sync

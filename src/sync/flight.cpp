// Decides which steps a flight covers. A flight must return every row that asking link by link would, so a step is
// chained only where the source compares its keys as we do.
#include "sync/read_plan.hpp"

#include "plan/flight.hpp"

namespace lu::sync {
namespace {

// The source plans every leg, with all that feeds it, also where no row leads to it. Beyond this that costs more than
// the round trips, in which only the links that have keys are asked.
constexpr size_t max_legs = 256;

bool is_on(const ReadPlan& plan, const Step& step, size_t source) {
  return step.source == source && step.selection && plan.sources[source].can.pipelines &&
         plan.sources[source].can.exact_keys;
}

std::vector<Oid> id_type(const Step& root) {
  std::vector<Oid> types;
  for (const Column* column : root.link.columns) {
    types.push_back(root.selection ? root.selection->source_column(column).base_type : InvalidOid);
  }
  return types;
}

std::vector<plan::FlightStep> flight_steps(const ReadPlan& plan, const Step& first) {
  std::vector<bool> has_owned_rows(plan.keys.size());
  for (size_t number = 0; number < plan.duties.size(); ++number) {
    const unit::Link& link = plan.steps[number].link;
    has_owned_rows[link.table] = has_owned_rows[link.table] || link.population->owns_rows();
  }
  std::vector<plan::FlightStep> steps;
  for (size_t number = 0; number < plan.duties.size(); ++number) {
    const Step& step = plan.steps[number];
    // All legs share one parameter, so all that take the ids must take them as one type.
    const bool takes_other_ids = step.takes_ids && id_type(step) != id_type(first);
    // A key that points back into the instance nearly always finds a row that is there already.
    const bool is_key = step.link.is_required || step.link.declared_key == unit::Pointing::parent;
    const bool points_back = !plan.suppliers[number].owned && is_key && has_owned_rows[step.link.table];
    steps.push_back({.takes_ids = step.takes_ids,
                     .can_fly = is_on(plan, step, first.source) && !takes_other_ids,
                     .is_optional = points_back || !step.selection || step.is_local(),
                     .table = step.link.table,
                     .parent = step.link.parent});
  }
  return steps;
}

// A chained statement reads its parent again, which must be cheap and must give the same rows.
bool can_feed(const source::Source& source, const Step& parent, const Step& child, size_t child_number) {
  return parent.selection && child.selection && parent.selection->from->is_table &&
         parent.link.population->source_filter.empty() && std::ranges::count(parent.children, child_number) > 0 &&
         source.can_chain(*parent.selection, child.link.parent_columns, *child.selection);
}

// Such a leg takes the ids themselves, which spares the source a scan of the root for it and for each leg below it.
bool is_linked_by_id(const ReadPlan& plan, const std::vector<plan::Leg>& legs, const plan::Leg& leg) {
  const Step& step = plan.steps[leg.step];
  const Step& parent = plan.steps[legs[leg.feeders.front()].step];
  return leg.feeders.size() == 1 && parent.takes_ids && step.link.parent_columns == parent.link.columns &&
         id_type(step) == id_type(parent) &&
         std::ranges::equal(step.link.columns, parent.link.columns, {}, &Column::base_type, &Column::base_type) &&
         std::ranges::count_if(plan.steps, &Step::takes_ids) == 1;
}

}  // namespace

std::vector<FlightLeg> plan_flight(const ReadPlan& plan) {
  const auto first = std::ranges::find_if(plan.steps, &Step::takes_ids);
  if (first == plan.steps.end() || !is_on(plan, *first, first->source)) {
    return {};
  }
  const std::shared_ptr<const source::Source> source = unit::find_source(plan.sources[first->source].name);
  const std::vector<plan::Leg> legs = plan::plan_flight(flight_steps(plan, *first), [&](size_t parent, size_t child) {
    return can_feed(*source, plan.steps[parent], plan.steps[child], child);
  });
  if (legs.size() > max_legs) {
    return {};
  }
  std::vector<FlightLeg> flight;
  std::vector<source::Leg> chain;
  for (const plan::Leg& leg : legs) {
    const Step& step = plan.steps[leg.step];
    for (const size_t feeder : leg.feeders) {
      flight[feeder].covered.push_back(leg.step);
    }
    const bool takes_ids = step.takes_ids || is_linked_by_id(plan, legs, leg);
    chain.push_back({&*step.selection, takes_ids ? std::vector<size_t>{} : leg.feeders, step.link.parent_columns});
    flight.push_back({leg.step, {}, {}});
  }
  for (size_t leg = 0; source::Statement & statement : source->select_chained(chain)) {
    flight[leg++].statement = std::move(statement);
  }
  return flight;
}

bool is_whole(const ReadPlan& plan, const std::vector<FlightLeg>& flight) {
  if (flight.empty() || plan.sources.size() > 1 || plan.revises) {
    return false;
  }
  const std::vector<plan::FlightStep> steps = flight_steps(plan, plan.steps[flight.front().step]);
  return std::ranges::all_of(flight, [&](const FlightLeg& leg) {
    const Step& step = plan.steps[leg.step];
    return step.selection && step.selection->from->is_table && std::ranges::all_of(step.children, [&](size_t child) {
             return child >= steps.size() || (steps[child].is_optional && steps[child].can_fly) ||
                    std::ranges::count(leg.covered, child) > 0;
           });
  });
}

}  // namespace lu::sync

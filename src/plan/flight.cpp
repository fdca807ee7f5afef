#include "plan/flight.hpp"

namespace lu::plan {
namespace {

// A leg repeats the scans of all its feeders on the source, and diamonds of links would double them at each level.
constexpr size_t max_scans_per_leg = 24;
constexpr size_t max_passes = 4;

class Planner {
 public:
  Planner(std::span<const FlightStep> steps, const std::function<bool(size_t, size_t)>& can_feed)
      : steps_(steps), can_feed_(can_feed), legs_seen_(steps.size()) {}

  std::vector<Leg> run() && {
    for (size_t pass = 0; pass < max_passes; ++pass) {
      for (size_t step = 0; step < steps_.size(); ++step) {
        if (steps_[step].is_optional) {
          continue;
        }
        if (!steps_[step].can_fly) {
          return std::move(legs_);
        }
        if (!steps_[step].takes_ids) {
          add_chained(step);
        } else if (pass == 0) {
          add({step, {}}, {step});
        }
      }
    }
    return std::move(legs_);
  }

 private:
  void add_chained(size_t step) {
    const std::vector<size_t>& candidates = legs_by_table_[steps_[step].parent];
    Leg leg{step, {}};
    std::vector<size_t> scans{step};
    for (size_t& seen = legs_seen_[step]; seen < candidates.size(); ++seen) {
      const size_t feeder = candidates[seen];
      const std::vector<size_t>& needed = scans_[feeder];
      if (scans.size() + needed.size() <= max_scans_per_leg && std::ranges::count(needed, step) == 0 &&
          can_feed_(legs_[feeder].step, step)) {
        leg.feeders.push_back(feeder);
        scans.insert(scans.end(), needed.begin(), needed.end());
      }
    }
    if (!leg.feeders.empty()) {
      add(std::move(leg), std::move(scans));
    }
  }

  void add(Leg leg, std::vector<size_t> scans) {
    legs_by_table_[steps_[leg.step].table].push_back(legs_.size());
    legs_.push_back(std::move(leg));
    scans_.push_back(std::move(scans));
  }

  std::span<const FlightStep> steps_;
  const std::function<bool(size_t, size_t)>& can_feed_;
  std::vector<Leg> legs_;
  std::vector<std::vector<size_t>> scans_;  // by leg: the steps that its statement holds
  std::map<size_t, std::vector<size_t>> legs_by_table_;
  std::vector<size_t> legs_seen_;  // by step: how many of its parent's legs were considered
};

}  // namespace

std::vector<Leg> plan_flight(std::span<const FlightStep> steps, const std::function<bool(size_t, size_t)>& can_feed) {
  return Planner(steps, can_feed).run();
}

}  // namespace lu::plan

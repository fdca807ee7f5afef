// Which reads can go to a source together, each taking its keys from the rows of earlier ones.
#pragma once

#include "core/base.hpp"

namespace lu::plan {

struct FlightStep {
  bool takes_ids = false;    // restricted by the instance ids rather than by a parent
  bool can_fly = false;      // runs on the flight's source
  bool is_optional = false;  // seldom finds anything new, so it is left for a later round
  size_t table = 0;
  size_t parent = 0;
};

struct Leg {
  size_t step = 0;
  std::vector<size_t> feeders;  // earlier legs; none if the step takes the ids

  bool operator==(const Leg&) const = default;
};

// `steps` are in running order, and so are the legs, up to the first step that cannot fly. After a complete pass, steps
// fly again for the rows that later ones add. A cycle is followed once. Whatever is left out is fetched in later
// rounds.
std::vector<Leg> plan_flight(std::span<const FlightStep> steps,
                             const std::function<bool(size_t parent_step, size_t child_step)>& can_feed);

}  // namespace lu::plan

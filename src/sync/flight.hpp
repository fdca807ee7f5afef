#pragma once

#include "sync/read_plan.hpp"

namespace lu::sync {

// The statements that fetch a few instances in one round trip, by chaining their keys on the source.
std::vector<FlightLeg> plan_flight(const ReadPlan& plan);
bool is_whole(const ReadPlan& plan, const std::vector<FlightLeg>& flight);

}  // namespace lu::sync

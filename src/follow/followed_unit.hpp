// Following the stored instances of a unit.
#pragma once

#include "follow/followed.hpp"
#include "sync/sync.hpp"

namespace lu::follow {

struct UnitRequest {
  std::string unit;
  std::string condition;  // root rows that match it become instances; empty for none
  sync::OnMissing on_missing = sync::OnMissing::remove;
};

// Takes the names and the condition as the user has typed them. A notice names the populations that no feed covers.
int64 start_unit_follow(const FeedRequest& feed, const UnitRequest& request);

}  // namespace lu::follow

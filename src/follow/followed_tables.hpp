// Following whole tables.
#pragma once

#include "follow/followed.hpp"
#include "load/load.hpp"

namespace lu::follow {

int64 start_table_follow(const FeedRequest& feed, const load::Request& request);

// Moves the sequences of the request's tables and schemas as far as the source's have come.
void move_sequences(load::Request request);

}  // namespace lu::follow

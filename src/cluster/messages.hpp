// What a router and a node say to each other during a load.
//
// When one node dies, PL/Proxy drops the answers of all, while the others go on. So no answer depends on that call: a
// node commits its outcome together with its rows, and the router then fetches it from each node by itself.
#pragma once

#include "jobs/arguments.hpp"

namespace lu::cluster {

namespace step {
inline constexpr std::string_view begin = "begin";  // answers with a random pad
inline constexpr std::string_view load = "load";    // takes an order, and does nothing once the call has ended
inline constexpr std::string_view end = "end";      // waits for the load, and answers with its outcome, if it has one
}  // namespace step

// An order has the arguments of a load's job, and those that are set in router.cpp.
std::string order_text(const jobs::Arguments& order);
jobs::Arguments parse_order(const std::string& text);

struct Outcome {
  static Outcome parse(const std::string& text);
  [[nodiscard]] std::string text() const;

  std::vector<std::pair<std::string, int64>> rows = {};  // by table
  std::optional<Error> failure = {};
};

// A node may log an order, but no answer. So the masking key travels under the node's pad, which also takes it off.
// Empty if it is not a key of ours.
std::string under_pad(const std::string& key, const std::string& pad);
// Equal for equal keys, and of no use without the pad.
std::string key_proof(const std::string& key, const std::string& pad);

}  // namespace lu::cluster

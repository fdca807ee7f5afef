// A router's calls to its nodes, through PL/Proxy. No node's failure is an error here.
#pragma once

#include "cluster/messages.hpp"

namespace lu::cluster {

// The node of each partition. It refuses a cluster that the current role may not use.
std::vector<int> partitions_of(const std::string& cluster);

// Has these nodes carry out their orders at the same time. `order_for` gets a node's number and its pad.
std::map<int, Outcome> run_orders(const std::string& cluster, const std::set<int>& nodes,
                                  const std::function<jobs::Arguments(int, const std::string&)>& order_for);

}  // namespace lu::cluster

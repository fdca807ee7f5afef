// One load on all nodes of a PL/Proxy cluster. It is the ordinary load on each, of the rows in that node's share.
#pragma once

#include "load/distribution.hpp"
#include "load/load.hpp"

namespace lu::cluster {

struct Request {
  std::string cluster;
  load::Request load;  // of the router's tables
  load::DistributionRules rules;
  bool has_workers = false;  // or else each node uses its own default, as with the next
  bool has_slices = false;
};

struct PlannedTable {
  Oid table = InvalidOid;
  plan::Model model = plan::Model::replicate;
  Names columns;  // that are hashed, or that reference the parent
  Oid parent = InvalidOid;
  int64 bytes = 0;
  std::string reason;
};

// A table on one node, or else the node's failure.
struct NodeReport {
  int node = 0;
  Oid table = InvalidOid;
  plan::Model model = plan::Model::replicate;
  int64 rows = 0;
  std::optional<Error> failure = {};
};

// In router.cpp. Both refuse a distribution that breaks a key, and report tables by wave.

std::vector<PlannedTable> explain(const Request& request);
std::vector<NodeReport> load(const Request& request);

// In node.cpp.

// One of the steps in cluster/messages.hpp.
std::string serve(std::string_view step, const std::string& call, const std::string& order, int default_workers);

}  // namespace lu::cluster

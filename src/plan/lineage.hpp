// Which local table gets the rows of a source's partition or inheritance child.
#pragma once

#include "plan/graph.hpp"

namespace lu::plan {

// A source table that has a local table.
struct Counterpart {
  std::pair<std::string, std::string> name;  // with its schema, on the source
  bool takes_children = true;                // it is read without ONLY
};

struct Lineage {
  Edges parents;
  std::map<Oid, Counterpart> counterparts;

  // The table itself if it has a counterpart. Else, among its nearest ancestors that have one, the first by name that
  // takes children. What is being loaded plays no part, so separate loads agree.
  [[nodiscard]] std::optional<Oid> read_through(Oid table) const;
};

}  // namespace lu::plan

// Writes the conditions under which a source's row belongs on a node. Each row meets that of exactly one node.
#pragma once

#include "cluster/routing_hash.hpp"
#include "load/distribution.hpp"
#include "load/load.hpp"

namespace lu::cluster {

// How the tables of a plan are spread. It refuses keys that cannot hold.
struct Distribution {
  Distribution(const load::Plan& load_plan, const load::DistributionRules& rules);

  const load::Plan& load;
  std::vector<load::SourcedTable> tables;
  std::vector<plan::TableToPlace> facts;
  std::vector<plan::Placement> placements;
};

class Shares {
 public:
  // `partitions` says for each whether the node has it. With `recodes`, the source has another encoding.
  Shares(const Distribution& distribution, std::vector<bool> partitions, bool recodes)
      : all_(distribution), partitions_(std::move(partitions)), recodes_(recodes) {}

  // For the table's selection. Empty if it is replicated.
  [[nodiscard]] std::string condition(size_t table) const;
  // Answers "true" if one of the node's rows references, by this key, a row of another node.
  [[nodiscard]] source::Statement stray_question(size_t table, size_t key) const;

 private:
  // A table in a statement. Only the outermost has its own name.
  struct Place {
    size_t table;
    int depth = 0;
  };

  [[nodiscard]] std::string alias(Place place) const;
  [[nodiscard]] std::string column(Place place, const std::string& name) const;
  [[nodiscard]] bool never_null(size_t table, const Names& columns) const;
  [[nodiscard]] std::string has_values(Place place, const Names& columns) const;
  [[nodiscard]] std::string hash(Place place, const Names& columns) const;
  [[nodiscard]] std::string spread(Place place) const;
  [[nodiscard]] std::string is_here(const std::string& hash) const;
  [[nodiscard]] const ForeignKey* source_key(size_t table, const plan::Reference& key) const;
  [[nodiscard]] std::string parent_exists(Place place, const plan::Reference& key, bool on_this_node) const;
  [[nodiscard]] std::string has_parent(Place place, const plan::Reference& key) const;
  [[nodiscard]] std::string belongs_here(Place place) const;

  const Distribution& all_;
  std::vector<bool> partitions_;
  bool recodes_;
};

}  // namespace lu::cluster

// What a clone copies into the objects that it has created.
#pragma once

#include "clone/scope.hpp"

namespace lu::clone {

class Contents {
 public:
  // Refuses what the source's role cannot read.
  Contents(const Request& request, source::Snapshot& snapshot, const Outline& outline, const Choice& choice,
           const Scope& scope);

  // In this order.
  [[nodiscard]] std::vector<load::TableReport> load_rows() const;
  void set_sequences(const source::Source& source) const;
  void describe_large_objects() const;
  void refresh_views() const;

  Names unread;  // what stays empty, although the source's is not

 private:
  void drop_unused_extension_tables();
  void check_large_objects() const;
  bool plan_refresh(const Graph& graph, Object object, std::map<Object, bool>& can_be_read);

  const Request& request_;
  source::Snapshot& snapshot_;
  const Outline& outline_;
  const Choice& choice_;
  Relations tables_;
  Relations absent_;             // partitions and inheritance children that are left out
  Relations unlogged_children_;  // that a standby cannot read
  Relations sequences_;
  Relations views_;  // materialized, each after those that it reads
};

}  // namespace lu::clone

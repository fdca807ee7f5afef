// What a follow remembers from one worker to the next. It is stored among the job's arguments, and commits with the
// rows.
#pragma once

#include "follow/survey.hpp"

namespace lu::follow {

// A source table as it was when its rows were last made equal.
struct KnownTable {
  std::string signature;
  Names columns;  // names and types in turn

  bool operator==(const KnownTable&) const = default;
};

struct State {
  explicit State(const jobs::Arguments& stored);
  void store(jobs::Arguments& stored) const;

  // A restored copy of the job must leave the original's slot alone.
  [[nodiscard]] bool owns_slot() const;
  void claim_slot();

  std::string slot_owner;                    // the database that has made the lasting slot
  bool has_copied = false;                   // ever
  bool may_resume = false;                   // the lasting slot has every change since the last commit
  std::map<std::string, KnownTable> tables;  // by label
};

FeedRequest feed_request(const jobs::Arguments& stored);
void save_arguments(const jobs::Job& job, const jobs::Arguments& arguments);

// Refuses a source table whose columns have changed since they were `known`, unless the local ones have followed.
void refuse_drift(const std::string& source, const Watched& watched, const Names& known, const Names& columns);

}  // namespace lu::follow

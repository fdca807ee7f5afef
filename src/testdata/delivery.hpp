// Decides which entities go to an environment in one transaction, so that one that fails does not stop the others.
//
// Entities that the target rejects are taken out, and the rest is sent again. After an error that their rows may have
// caused, they are halved until the one at fault is alone. Each entity is replaced whole, or stays as it is.
#pragma once

#include "testdata/environments.hpp"
#include "testdata/translation.hpp"

namespace lu::testdata {

class Delivery {
 public:
  // Adds the rows of entities to a target, and returns the ids of those that it cannot supply.
  using Supply = std::function<Names(std::span<const std::string> ids, write::Target& target)>;

  // Connects, and refuses a database that must not be written.
  Delivery(const unit::Model& model, const Environment& environment, const unit::TaskTables& tables, Oid caller);

  // Replaces them batch by batch, and gives those that it rejects their reasons. Unless `has_rows`, it deletes them.
  void deliver(std::span<Copy> all, bool has_rows, const Supply& supply);

  // Removes the referenced rows and large objects that the replaced ones were the last to need, and returns the ids of
  // the root rows among them. The entities are done by then, so what the environment refuses is only a notice.
  Names remove_leftovers(const target_remote::Leftovers::ReleaseRoots& release_roots);
  // For entities that have been deleted.
  void forget_entities(const Names& ids) const;

  target_remote::Database database;
  Copies copies;
  bool adopts = false;
  Names reserved;          // the ids there of the entities that other roles hold
  Names referenced_roots;  // ids of root rows that were added for other entities' sake

 private:
  // Raises the errors that would otherwise stop a task halfway: values that run out, and ambiguous matches.
  void rehearse(Translator& translator, std::span<Copy* const> batch, const Supply& supply);
  void replace(std::vector<Copy*> batch, const Supply& supply);
  // After a batch of this size. Where each batch scans a table there, they grow as far as their bytes allow.
  size_t next_batch_size(size_t size);
  void write(std::span<Copy* const> batch, const Supply& supply, target_remote::Care care);
  std::optional<Error> attempt(std::span<Copy* const> batch, const Supply& supply, target_remote::Care care);
  std::optional<Error> attempt_with_care(std::span<Copy* const> batch, const Supply& supply);
  [[nodiscard]] std::string advice_on(const Error& error) const;

  std::optional<Translator> translator_;
  target_remote::DeliveredRows delivered_;
  target_remote::Leftovers leftovers_;
  size_t bytes_before_batch_ = 0;
};

inline constexpr const char* no_root_row = "its root row has been deleted from the store";

}  // namespace lu::testdata

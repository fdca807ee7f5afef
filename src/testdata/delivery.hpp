// Decides which entities go to an environment in one transaction, so that one that fails does not stop the others.
//
// Entities that the target rejects are taken out, and the rest is sent again. After an error that their rows may have
// caused, they are halved until the one at fault is alone. Each entity is replaced whole, or stays as it is.
#pragma once

#include "target_remote/environment_target.hpp"
#include "testdata/environments.hpp"

namespace lu::testdata {

class Delivery {
 public:
  // Adds the rows of entities to a target, and returns the ids of those that it cannot supply.
  using Supply = std::function<Names(std::span<const std::string> ids, write::Target& target)>;

  // Connects, and refuses a database that must not be written.
  Delivery(const unit::Model& model, const Environment& environment, const unit::TaskTables& tables, Oid caller);

  void replace(std::vector<target_remote::Entity> entities, const Supply& supply);
  // After a batch of this size. Where each batch scans a table there, they grow as far as their bytes allow.
  size_t next_batch_size(size_t size);

  // Removes the referenced rows and large objects that the replaced ones were the last to need, and returns the ids of
  // the root rows among them. The entities are done by then, so what the environment refuses is only a notice.
  Names remove_leftovers(const target_remote::Leftovers::ReleaseRoots& release_roots);
  // For entities that have been deleted.
  void forget_entities(const Names& ids) const;

  target_remote::Database database;
  Names reserved;                                 // ids of the entities that other roles hold
  std::map<std::string, std::string> rejections;  // id to reason
  Names referenced_roots;                         // ids of root rows that were added for other entities' sake

 private:
  std::optional<Error> attempt(std::span<const target_remote::Entity> entities, const Supply& supply,
                               target_remote::Care care);
  std::optional<Error> attempt_with_care(std::span<const target_remote::Entity> entities, const Supply& supply);
  [[nodiscard]] std::string_view advice_on(const Error& error) const;

  target_remote::DeliveredRows delivered_;
  target_remote::Leftovers leftovers_;
  size_t bytes_before_batch_ = 0;
};

inline constexpr const char* no_root_row = "its root row has been deleted from the store";

}  // namespace lu::testdata

// What tasks have loaded into an environment, and who holds it.
#pragma once

#include "unit/task_tables.hpp"

namespace lu::testdata {

struct Placement {
  std::string loaded_into;  // the identity of the database; empty if no task has loaded it
  Oid holder = InvalidOid;  // none once the reservation has expired
  std::string expires_at;

  // Why another role may not have it.
  [[nodiscard]] std::string reservation_text() const;
};

class Placements {
 public:
  Placements(const unit::TaskTables& tables, const std::string& environment)
      : tables_(tables), environment_(pg::Value::of(environment)) {}

  // Makes other tasks for these entities wait until this transaction ends. Call tidy() with them at the end.
  std::map<std::string, Placement> lock(const Names& ids) const;  // NOLINT(modernize-use-nodiscard)
  // The same for those of the entities that are neither reserved nor in another task, which it returns.
  [[nodiscard]] Names lock_unclaimed(const Names& ids) const;
  void tidy(const Names& ids) const;

  // These two count the entities that are there only as copies.
  [[nodiscard]] Names all_ids() const { return ids_where(or_copied("true")); }
  [[nodiscard]] Names loaded_ids() const { return ids_where(or_copied("loaded_into IS NOT NULL")); }
  [[nodiscard]] Names held_ids(Oid except_by) const;

  void mark_loaded(const Names& ids, const std::string& identity) const;
  void mark_deleted(const Names& ids) const;
  // For those that stay reserved, since a copy is left.
  void mark_unloaded(const Names& ids) const { update(ids, "loaded_into = NULL"); }
  // A holder's note stays unless a new one is given.
  void reserve(const Names& ids, Oid holder, const pg::Value& lifetime, const pg::Value& note) const;
  void extend(const Names& ids, const pg::Value& by) const { update(ids, "expires_at = expires_at + $3", {by}); }
  void release(const Names& ids) const;

 private:
  void update(const Names& ids, std::string_view assignments, pg::Row values = {}) const;
  [[nodiscard]] Names ids_where(std::string_view condition, pg::Row values = {}) const;
  [[nodiscard]] std::string or_copied(std::string_view condition) const {
    return cat(condition, " UNION SELECT id FROM ", tables_.copies, " WHERE environment = $1");
  }

  const unit::TaskTables& tables_;
  pg::Value environment_;
};

// The rows of lu.reservations.
std::vector<pg::Row> list_reservations(const unit::TaskTables& tables);

}  // namespace lu::testdata

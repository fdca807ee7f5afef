#include "testdata/placements.hpp"

namespace lu::testdata {

using pg::Value;

namespace {

constexpr std::string_view is_held = unit::is_held_sql;
constexpr std::string_view no_reservation = "holder = NULL, reserved_at = NULL, expires_at = NULL, note = NULL";

}  // namespace

std::string Placement::reservation_text() const {
  return cat("it is reserved by role ", in_quotes(pg::role_name(holder)), " until ", expires_at);
}

// In a fixed order, so that tasks cannot deadlock. The update returns a row as the task before has left it.
std::map<std::string, Placement> Placements::lock(const Names& ids) const {
  std::map<std::string, Placement> placements;
  for (const pg::Row& row : tables_.query(cat("INSERT INTO ", tables_.placements, R"( AS p (environment, id)
                         SELECT $1, id FROM unnest($2) AS id ORDER BY id COLLATE "C"
                         ON CONFLICT (environment, id) DO UPDATE SET note = p.note
                         RETURNING id, loaded_into, CASE WHEN )",
                                              is_held, " THEN holder::oid END, date_trunc('second', expires_at)"),
                                          {environment_, Value::of(ids)})) {
    placements[row[0].text()] = {row[1].text(), row[2].oid(), row[3].text()};
  }
  return placements;
}

void Placements::tidy(const Names& ids) const {
  tables_.query(cat("DELETE FROM ", tables_.placements,
                    " WHERE environment = $1 AND id = ANY ($2) AND loaded_into IS NULL AND ", is_held, " IS NOT TRUE"),
                {environment_, Value::of(ids)});
}

Names Placements::ids_where(std::string_view condition, pg::Row values) const {
  values.insert(values.begin(), environment_);
  return unit::first_texts(
      tables_.query(cat("SELECT id FROM ", tables_.placements, " WHERE environment = $1 AND ", condition), values));
}

Names Placements::held_ids(Oid except_by) const {
  return ids_where(cat(is_held, " AND holder::oid <> $2"), {Value::of(except_by)});
}

Names Placements::lock_unclaimed(const Names& ids) const {
  return ids.empty()
             ? ids
             : ids_where(cat("id = ANY ($2) AND ", is_held, " IS NOT TRUE FOR UPDATE SKIP LOCKED"), {Value::of(ids)});
}

void Placements::update(const Names& ids, std::string_view assignments, pg::Row values) const {
  values.insert(values.begin(), {environment_, Value::of(ids)});
  tables_.query(cat("UPDATE ", tables_.placements, " SET ", assignments, " WHERE environment = $1 AND id = ANY ($2)"),
                values);
}

void Placements::mark_loaded(const Names& ids, const std::string& identity) const {
  tables_.query(cat("INSERT INTO ", tables_.placements, R"( (environment, id, loaded_into)
                    SELECT DISTINCT $1, unnest($2), $3 ON CONFLICT (environment, id) DO UPDATE SET loaded_into = $3)"),
                {environment_, Value::of(ids), Value::of(identity)});
}

void Placements::mark_deleted(const Names& ids) const { update(ids, cat("loaded_into = NULL, ", no_reservation)); }

void Placements::reserve(const Names& ids, Oid holder, const Value& lifetime, const Value& note) const {
  update(ids,
         cat("holder = $3, expires_at = clock_timestamp() + coalesce($4, interval '7 days'), reserved_at = CASE WHEN ",
             is_held, " THEN reserved_at ELSE clock_timestamp() END, note = coalesce($5, CASE WHEN ", is_held,
             " THEN note END)"),
         {Value::of(holder), lifetime, note});
}

void Placements::release(const Names& ids) const { update(ids, no_reservation); }

std::vector<pg::Row> list_reservations(const unit::TaskTables& tables) {
  return tables.query(cat("SELECT environment::text, id::text, holder::regrole, reserved_at::timestamptz, ",
                          "expires_at::timestamptz, note::text FROM ", tables.placements, " WHERE ", is_held));
}

}  // namespace lu::testdata

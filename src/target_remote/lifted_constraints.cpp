#include "target_remote/lifted_constraints.hpp"

#include "target_remote/statements.hpp"

namespace lu::target_remote {
namespace {

// The statements that drop, add and comment on the constraint that $1 is, or is inherited from. There are none unless
// the role may run them, and all that inherits from the constraint comes back the same.
constexpr const char* statements_sql = R"(
WITH RECURSIVE above AS (
  SELECT oid, conname, conrelid, coninhcount FROM pg_constraint WHERE oid = $1::oid
  UNION
  SELECT k.oid, k.conname, k.conrelid, k.coninhcount FROM above a JOIN pg_inherits ON inhrelid = a.conrelid
  JOIN pg_constraint k ON k.conrelid = inhparent AND k.conname = a.conname WHERE a.coninhcount > 0
), top AS (
  SELECT * FROM pg_constraint WHERE oid = (SELECT min(oid::int8)::oid FROM above WHERE coninhcount = 0)
), below AS (
  SELECT oid, conname, conrelid, NOT convalidated AS comes_back FROM top
  UNION
  SELECT k.oid, k.conname, k.conrelid,
         NOT (k.convalidated OR k.conislocal) AND k.coninhcount = 1 AND obj_description(k.oid, 'pg_constraint') IS NULL
  FROM below b JOIN pg_inherits ON inhparent = b.conrelid
  JOIN pg_constraint k ON k.conrelid = inhrelid AND k.conname = b.conname AND k.coninhcount > 0
)
SELECT format('ALTER %s %s DROP CONSTRAINT %I', kind, name, conname),
       format('ALTER %s %s ADD CONSTRAINT %I %s', kind, name, conname, pg_get_constraintdef(top.oid)),
       format('COMMENT ON CONSTRAINT %I ON %s %s IS %L', conname, nullif(kind, 'TABLE'), name,
              obj_description(top.oid, 'pg_constraint'))
FROM top, LATERAL (SELECT 'TABLE', conrelid::regclass::text WHERE conrelid <> 0
                   UNION ALL SELECT 'DOMAIN', contypid::regtype::text WHERE contypid <> 0) holder(kind, name)
WHERE (SELECT bool_and(comes_back AND pg_has_role(coalesce(relowner, (SELECT typowner FROM pg_type WHERE oid = contypid)),
                                                  'USAGE'))
       FROM below LEFT JOIN pg_class c ON c.oid = below.conrelid)
  AND (confrelid = 0 OR has_table_privilege(confrelid, 'REFERENCES')))";

// An error about a domain names no table.
bool is_about(const Error& error, const TableDef& table, Oid member) {
  if (member == InvalidOid) {
    return error.table.empty();
  }
  const auto found = std::ranges::lower_bound(table.family, member, {}, &Relative::oid);
  return found != table.family.end() && found->schema == error.schema && found->name == error.table;
}

Oid tolerated_constraint_of(const Error& error, const TableDef& table, const write::Tolerated& tolerated) {
  for (const UnvalidatedCheck& check : table.unvalidated_checks) {
    const bool is_broken =
        check.not_null_column.empty()
            ? error.sqlstate == sqlstate::check_violation && error.constraint == check.name
            : error.sqlstate == sqlstate::not_null_violation && error.column == check.not_null_column;
    if (is_broken && is_about(error, table, check.table) && tolerated.has(check)) {
      return check.oid;
    }
  }
  // A task has made sure that no row loses its parent, but it leaves a SET NULL to the key.
  for (const ForeignKey& key : table.foreign_keys) {
    const auto is_holder = [&](const Relative& member) { return is_about(error, table, member.oid); };
    if (error.sqlstate == sqlstate::foreign_key_violation && error.constraint == key.name && tolerated.has(key) &&
        !clears(key.on_delete) && !clears(key.on_update) && key.obstacle().empty() && can_read(key.child_table) &&
        std::ranges::any_of(table.family, is_holder)) {
      return key.oid;
    }
  }
  return InvalidOid;
}

}  // namespace

Oid tolerated_constraint(const Error& error, std::span<const TableDef> tables, const write::Tolerated& tolerated) {
  Oid constraint = InvalidOid;
  for (size_t table = 0; constraint == InvalidOid && table < tables.size(); ++table) {
    constraint = tolerated_constraint_of(error, tables[table], tolerated);
  }
  return constraint;
}

bool LiftedConstraints::lift(const Error& error, std::span<const TableDef> tables, const write::Tolerated& tolerated,
                             Session& session) {
  const Oid constraint = tolerated_constraint(error, tables, tolerated);
  if (constraint == InvalidOid) {
    return false;
  }
  const Results results = session.read([&](source_pg::Connection& connection) {
    connection.query(statements_sql, Names{cat(constraint)}, false, {.kind = source_pg::Expect::Kind::result});
  });
  const auto statement = [&](int column) { return std::string(text_at(results.front(), 0, column)); };
  return PQntuples(results.front().get()) > 0 &&
         restoring_by_drop_.try_emplace(statement(0), Names{statement(1), statement(2)}).second;
}

void LiftedConstraints::surround(std::vector<Command>& writes) const {
  if (restoring_by_drop_.empty()) {
    return;
  }
  writes.push_back({"SET CONSTRAINTS ALL IMMEDIATE"});  // ALTER TABLE refuses a table with waiting triggers
  for (const auto& [drop, restoring] : restoring_by_drop_) {
    writes.insert(writes.begin(), {drop});
    for (const std::string& sql : restoring) {
      writes.push_back({sql});
    }
  }
}

}  // namespace lu::target_remote

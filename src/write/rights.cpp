#include "write/rights.hpp"

extern "C" {
#include "utils/rls.h"
}

namespace lu::write {
namespace {

std::string current_role() { return in_quotes(pg::role_name(GetUserId())); }

bool has_table_privilege(const TableDef& table, AclMode privilege) {
  return pg::call(pg_class_aclcheck, table.oid, GetUserId(), privilege) == ACLCHECK_OK;
}

bool may_select(const TableDef& table) {
  return has_table_privilege(table, ACL_SELECT) ||
         pg::call(pg_attribute_aclcheck_all, table.oid, GetUserId(), AclMode{ACL_SELECT}, ACLMASK_ALL) == ACLCHECK_OK;
}

bool has_row_security(const TableDef& table) {
  return pg::call(check_enable_rls, table.oid, InvalidOid, true) == RLS_ENABLED;
}

Error denied(const TableDef& table, std::string_view privilege) {
  return Error(sqlstate::insufficient_privilege, cat("permission denied for table ", table.label))
      .with_hint(cat("Grant ", privilege, " on it to role ", current_role(), ", which owns the unit."));
}

}  // namespace

bool may_read(const TableDef& table) { return may_select(table) && !has_row_security(table); }

void check_may_read(const TableDef& table) {
  if (!may_select(table)) {
    throw denied(table, "SELECT");
  }
  if (has_row_security(table)) {
    throw Error(sqlstate::insufficient_privilege, cat("row security on table ", table.label, " applies to role ",
                                                      current_role(), ", which owns the unit"))
        .with_hint("Let a role that bypasses the table's row security own the unit.");
  }
}

void check_may_delete(const TableDef& table) {
  if (!has_table_privilege(table, ACL_DELETE)) {
    throw denied(table, "DELETE");
  }
}

WriteRights::WriteRights(const TableDef& table, AclMode privilege)
    : table_(table), privilege_(privilege), on_whole_table_(has_table_privilege(table, privilege)) {}

void WriteRights::check(std::span<const int> positions) const {
  const auto is_granted = [&](int position) {
    return pg::call(pg_attribute_aclcheck, table_.oid, static_cast<AttrNumber>(position + 1), GetUserId(),
                    privilege_) == ACLCHECK_OK;
  };
  if (!on_whole_table_ && (positions.empty() || !std::ranges::all_of(positions, is_granted))) {
    throw denied(table_, privilege_ == ACL_INSERT ? "INSERT" : "UPDATE");
  }
}

}  // namespace lu::write

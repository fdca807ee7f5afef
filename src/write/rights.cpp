#include "write/rights.hpp"

namespace lu::write {

bool Rights::has(AclMode privilege) const {
  return pg::call(pg_class_aclcheck, table_.oid, GetUserId(), privilege) == ACLCHECK_OK;
}

void Rights::require(AclMode privilege) const {
  if (!has(privilege)) {
    throw denied(privilege);
  }
}

void Rights::require(AclMode privilege, std::span<const int> positions) {
  if ((on_whole_table_ & privilege) != 0 || has(privilege)) {
    on_whole_table_ |= privilege;
    return;
  }
  const auto is_granted = [&](int position) {
    return pg::call(pg_attribute_aclcheck, table_.oid, static_cast<AttrNumber>(position + 1), GetUserId(), privilege) ==
           ACLCHECK_OK;
  };
  if (positions.empty() || !std::ranges::all_of(positions, is_granted)) {
    throw denied(privilege);
  }
}

void Rights::require_any_column(AclMode privilege) const {
  if (!has(privilege) &&
      pg::call(pg_attribute_aclcheck_all, table_.oid, GetUserId(), privilege, ACLMASK_ANY) != ACLCHECK_OK) {
    throw denied(privilege);
  }
}

bool Rights::may_select() const {
  return has(ACL_SELECT) ||
         pg::call(pg_attribute_aclcheck_all, table_.oid, GetUserId(), AclMode{ACL_SELECT}, ACLMASK_ALL) == ACLCHECK_OK;
}

bool Rights::has_row_security() const {
  return pg::call(check_enable_rls, table_.oid, InvalidOid, true) == RLS_ENABLED;
}

void Rights::require_no_row_security() const {
  if (has_row_security()) {
    const bool loads = acting_ == Acting::as_loader;
    throw Error(sqlstate::insufficient_privilege,
                cat("row security on table ", table_.label, " applies to role ", in_quotes(pg::role_name(GetUserId())),
                    loads ? "" : ", which owns the unit"))
        .with_hint(loads ? "Call as a role that bypasses its row security, or leave it out with exclude."
                         : "Let a role that bypasses the table's row security own the unit.");
  }
}

void Rights::require_read() const {
  if (!may_select()) {
    throw denied(ACL_SELECT);
  }
  require_no_row_security();
}

Error Rights::denied(AclMode privilege) const {
  const char* const name = privilege == ACL_SELECT   ? "SELECT"
                           : privilege == ACL_INSERT ? "INSERT"
                           : privilege == ACL_UPDATE ? "UPDATE"
                                                     : "DELETE";
  return Error(sqlstate::insufficient_privilege, cat("permission denied for table ", table_.label))
      .with_hint(cat("Grant ", name, " on it to role ", in_quotes(pg::role_name(GetUserId())),
                     acting_ == Acting::as_loader ? ", or leave it out with exclude." : ", which owns the unit."));
}

}  // namespace lu::write

// What a role other than the current one may do with a table. That decides whether it may hold up the table's owner.
#pragma once

#include "catalog/tables.hpp"

namespace lu::catalog {

inline bool acts_as_owner(Oid role, Oid table) { return pg::call(has_privs_of_role, role, table_owner(table)); }

// Whether it may insert into or update any column. Such a role could just as well keep the table locked.
inline bool may_write(Oid role, Oid table) {
  constexpr AclMode writes = ACL_INSERT | ACL_UPDATE;
  return role != InvalidOid && table_exists(table) &&
         (pg::call(pg_class_aclcheck, table, role, writes) == ACLCHECK_OK ||
          pg::call(pg_attribute_aclcheck_all, table, role, writes, ACLMASK_ANY) == ACLCHECK_OK);
}

}  // namespace lu::catalog

#include "define/masking_key.hpp"

#include "catalog/extension_schema.hpp"
#include "catalog/tables.hpp"
#include "define/masking.hpp"
#include "unit/versions.hpp"

namespace lu::define {
namespace {

std::vector<pg::Row> query_key(const char* sql, const pg::Row& parameters = {}, Snapshot snapshot = nullptr) {
  const catalog::AsExtensionOwner as_owner;
  return pg::query(sql, parameters, snapshot);
}

// As long as a random one, whatever the secret, and the same in any encoding.
pg::Value stored_form(const std::string& secret) {
  return query_key(R"(
      SELECT encode(sha256(convert_to($1, CASE getdatabaseencoding() WHEN 'SQL_ASCII' THEN 'SQL_ASCII' ELSE 'UTF8' END)),
                    'hex'))",
                   {pg::Value::of(secret)})
      .at(0)
      .at(0);
}

// With the children that inherit a mask. They stay locked, so no running sync or load can go on with the former key.
std::set<Oid> lock_masked_tables() {
  std::set<Oid> tables;
  for (const pg::Row& row :
       query_key("SELECT oid FROM pg_class WHERE oid IN (SELECT target FROM lu.masked_column_definition) ORDER BY 1",
                 {}, pg::HeldSnapshot::latest().get())) {
    lock_against_writes(row[0].oid());
    tables.insert(row[0].oid());
    std::ranges::copy(catalog::inheritance_children(row[0].oid()), std::inserter(tables, tables.end()));
  }
  return tables;
}

void check_has_no_masked_values(Oid oid) {
  const TableDef table = catalog::read_table(oid);
  for (const transform::Mask& mask : transform::masks_of(oid)) {
    if (mask.method == transform::Method::constant || mask.method == transform::Method::null ||
        table.find(mask.column) == nullptr) {
      continue;
    }
    const auto refuse = [&](const std::string& holder, std::string hint) {
      throw Error(sqlstate::wrong_state, cat(holder, " has rows that were masked with another key"))
          .with_detail(cat("Column ", in_quotes(mask.column), " of table ", table.label, " has a mask."))
          .with_hint(std::move(hint));
    };
    if (has_stored_value(table, mask.column)) {
      refuse(cat("table ", table.label),
             "Set the key before the first sync or load, or empty the masked tables first.");
    }
    check_versions_are_visible(table);
    if (const std::optional<std::string> version = unit::version_with_column(oid, mask.column)) {
      refuse(*version, "Remove it with lu.drop_version first.");
    }
  }
}

}  // namespace

void set_masking_key(const std::string& secret) {
  if (!pg::call(has_privs_of_role, GetUserId(), Oid{ROLE_PG_DATABASE_OWNER})) {
    throw Error(sqlstate::insufficient_privilege, "permission denied to set the masking key")
        .with_hint("Only superusers and the database's owner can set it.");
  }
  if (trimmed(secret).empty()) {
    throw Error(sqlstate::invalid_parameter, "the secret is empty")
        .with_hint("Give a long random text, such as the output of: openssl rand -hex 32");
  }
  // lu.mask_column writes to this table, so no mask is being added meanwhile.
  pg::call(LockRelationOid, catalog::table_in_our_schema("masking_key"), ExclusiveLock);
  const pg::Value key = stored_form(secret);
  if (!query_key("SELECT FROM lu.masking_key WHERE key = $1", {key}, pg::HeldSnapshot::latest().get()).empty()) {
    return;
  }
  std::ranges::for_each(lock_masked_tables(), check_has_no_masked_values);
  query_key("INSERT INTO lu.masking_key (key) VALUES ($1) ON CONFLICT (only_row) DO UPDATE SET key = $1", {key});
  // No value depends on the names that the masks have kept from former owners, and another database has only these.
  query_key(R"(
      UPDATE lu.masked_column_definition SET key_name = pg_get_userbyid(relowner) FROM pg_class WHERE oid = target)");
  pg::call(CacheInvalidateRelcacheByRelid, catalog::definitions_table());
  pg::call([]() noexcept { CommandCounterIncrement(); });
}

}  // namespace lu::define

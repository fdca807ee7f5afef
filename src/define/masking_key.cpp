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
    if (const std::string holder = mask.is_key() ? unit_with_ids_in(table, mask.column) : ""; !holder.empty()) {
      throw Error(sqlstate::wrong_state, "there are ids that were masked with another key")
          .with_detail(holder)
          .with_hint(std::string(drop_unit_hint));
    }
    check_versions_are_visible(table);
    if (const std::optional<std::string> version = unit::version_with_column(oid, mask.column)) {
      refuse(*version, "Remove it with lu.drop_version first.");
    }
  }
}

void check_owns_masking_key() {
  if (!owns_masking_key()) {
    throw Error(sqlstate::insufficient_privilege, "permission denied to set the masking key")
        .with_hint("Only superusers and the database's owner can set it.");
  }
}

void announce_new_keys() {
  pg::call(CacheInvalidateRelcacheByRelid, catalog::definitions_table());
  pg::call([]() noexcept { CommandCounterIncrement(); });
}

}  // namespace

bool owns_masking_key() { return pg::call(has_privs_of_role, GetUserId(), Oid{ROLE_PG_DATABASE_OWNER}); }

std::string masking_key() {
  return query_key("SELECT min(key) FROM lu.masking_key", {}, pg::HeldSnapshot::latest().get()).at(0)[0].text();
}

void set_masking_key(const std::string& secret) {
  check_owns_masking_key();
  if (trimmed(secret).empty()) {
    throw Error(sqlstate::invalid_parameter, "the secret is empty")
        .with_hint("Give a long random text, such as the output of: openssl rand -hex 32");
  }
  adopt_masking_key(stored_form(secret).text());
}

void adopt_masking_key(const std::string& key) {
  check_owns_masking_key();
  // lu.mask_column writes to this table, so no mask is being added meanwhile.
  pg::call(LockRelationOid, catalog::table_in_our_schema("masking_key"), ExclusiveLock);
  if (key == masking_key()) {
    return;
  }
  std::ranges::for_each(lock_masked_tables(), check_has_no_masked_values);
  query_key("INSERT INTO lu.masking_key (key) VALUES ($1) ON CONFLICT (only_row) DO UPDATE SET key = $1",
            {pg::Value::of(key)});
  // No value depends on the names that the masks have kept from former owners, and another database has only these.
  // Masked keys that share a name go on doing so, since they may be joined.
  query_key(R"(
      UPDATE lu.masked_column_definition AS mask SET key_name = (
          SELECT min(pg_get_userbyid(relowner)) FROM lu.masked_column_definition AS other JOIN pg_class ON oid = other.target
          WHERE other.target = mask.target AND other.column_name = mask.column_name
             OR mask.method = 'key' AND other.method = 'key' AND other.key_name = mask.key_name)
      WHERE target IN (SELECT oid FROM pg_class))");
  announce_new_keys();
}

// Whoever could choose a name could try out another owner's key.
void adopt_key_names(std::vector<KeyName> names) {
  std::erase_if(names, [](const KeyName& wanted) {
    return std::ranges::all_of(transform::masks_of(wanted.table), [&](const transform::Mask& mask) {
      return mask.column != wanted.column || mask.key_name == wanted.name;
    });
  });
  for (const KeyName& wanted : names) {
    if (!owns_masking_key()) {
      throw Error(sqlstate::insufficient_privilege,
                  cat("permission denied to mask table ", catalog::table_label(wanted.table), " with the key of role ",
                      in_quotes(wanted.name)))
          .with_hint("Give the table an owner of the same name in both databases, or act as the database's owner.");
    }
    std::vector<Oid> holders = catalog::ancestors_by_inheritance(wanted.table);
    holders.push_back(wanted.table);
    for (const Oid holder : holders) {
      lock_against_writes(holder);
      check_has_no_masked_values(holder);
    }
    query_key("UPDATE lu.masked_column_definition SET key_name = $3 WHERE target::oid = ANY ($1) AND column_name = $2",
              {pg::Value::of(holders), pg::Value::of(wanted.column), pg::Value::of(wanted.name)});
    announce_new_keys();
  }
}

}  // namespace lu::define

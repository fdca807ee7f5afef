#include "catalog/copied_columns.hpp"

#include "catalog/definitions.hpp"
#include "catalog/extension_schema.hpp"

namespace lu::catalog {

CopiedColumns read_copied_columns(const std::string& unit) {
  check_schema();
  const pg::ScratchMemory memory;
  const AsExtensionOwner as_owner;
  CopiedColumns copied;
  for (const pg::Row& row :
       pg::query("SELECT target, origin, columns, source_columns, xmin FROM lu.copied_columns WHERE unit = $1",
                 {pg::Value::of(unit)}, pg::HeldSnapshot::latest().get())) {
    const std::string origin = row[1].text();
    const Names columns = row[2].texts();
    const Names source_columns = row[3].texts();
    for (size_t i = 0; i < std::min(columns.size(), source_columns.size()); ++i) {
      copied.all.insert({row[0].oid(), origin, columns[i], source_columns[i]});
    }
    copied.is_committed =
        copied.is_committed && !TransactionIdIsCurrentTransactionId(DatumGetTransactionId(row[4].datum()));
  }
  return copied;
}

void add_copied_columns(const std::string& unit, std::span<const CopiedColumn> columns) {
  std::map<std::pair<Oid, std::string>, Names> by_origin;
  for (const CopiedColumn& column : columns) {
    Assert(column.column == column.source_column);
    by_origin[{column.table, column.origin}].push_back(column.column);
  }
  const pg::ScratchMemory memory;
  const AsExtensionOwner as_owner;
  pg::KeptStatement insert("INSERT INTO lu.copied_columns VALUES ($1, $2, $3, $4, $4)");
  for (const auto& [origin, names] : by_origin) {
    insert.run({pg::Value::of(unit), pg::Value::of(origin.first), pg::Value::of(origin.second), pg::Value::of(names)});
  }
}

void rename_copied_column(std::span<const Oid> tables, const std::string& old_name, const std::string& new_name) {
  if (!has_current_schema()) {
    return;
  }
  const AsExtensionOwner as_owner;
  pg::query(R"(
      UPDATE lu.copied_columns SET columns = array_replace(columns, $2, $3)
      WHERE target = ANY ($1) AND $2 = ANY (columns))",
            {pg::Value::of(tables), pg::Value::of(old_name), pg::Value::of(new_name)});
}

void forget_copied_tables(std::span<const Oid> tables) {
  if (!has_current_schema()) {
    return;
  }
  const AsExtensionOwner as_owner;
  pg::query("DELETE FROM lu.copied_columns WHERE target = ANY ($1)", {pg::Value::of(tables)});
}

}  // namespace lu::catalog

#include "target_remote/delivered_rows.hpp"

namespace lu::target_remote {
namespace {

using pg::Value;

constexpr std::array<std::string_view, 4> role_names{"owned", "referenced", "kept", "copied"};

// The notes `d` on the row `n`. OFFSET 0 keeps the planner to one index lookup for each row.
std::string notes_sql(const unit::TaskTables& tables, std::string_view locking = "") {
  return cat("(SELECT ctid, * FROM ", tables.deliveries,
             " WHERE (key_hash, target::oid, loaded_into) = (n.key_hash, n.target, $1) OFFSET 0", locking, ") d");
}

// The same in every session, since later tasks have to find the row by it.
std::string lasting_text(Oid type, Datum value) {
  std::optional<pg::LocalSettings> settings;
  if (type == BYTEAOID || type == BYTEAARRAYOID) {
    settings.emplace().set("bytea_output", "hex");
  }
  const pg::PortableValues portable;
  const pg::LocalValue<pg_tz*> zone(session_timezone, pg::call(pg_tzset, "GMT"));
  return Value(type, value).text();
}

class RowHasher {
 public:
  void add(const Column& column, Datum value) {
    add_text(rows::is_integer(column.type) ? cat(DatumGetInt64(value)) : lasting_text(column.type, value));
  }
  void add(const Columns& columns, rows::Row row) {
    for (const Column* column : columns) {
      row.nulls[column->position] ? add_text("\1") : add(*column, row.values[column->position]);
    }
  }
  void add_text(std::string_view text) {
    text_ += text;
    text_ += '\0';
  }
  [[nodiscard]] int64 hash() const {
    return static_cast<int64>(
        hash_bytes_extended(reinterpret_cast<const unsigned char*>(text_.data()), static_cast<int>(text_.size()), 0));
  }

 private:
  std::string text_;
};

// The table's statistics say little: one task can fill it, and another empty it.
std::vector<pg::Row> query_by_index(const unit::TaskTables& tables, const std::string& sql, const pg::Row& parameters) {
  pg::LocalSettings settings;
  settings.set("enable_seqscan", "off");
  settings.set("jit", "off");
  return tables.query(sql, parameters);
}

Columns value_columns(const TableDef& there) {
  Columns columns = there.all_columns();
  std::erase_if(columns, [](const Column* column) { return column->generated || column->type_sql.empty(); });
  return columns;
}

}  // namespace

bool has_naming_key(const TableDef& there, rows::Row row) {
  const Columns key = there.first_key();
  return !key.empty() && std::ranges::none_of(key, [&](auto* column) { return row.nulls[column->position]; });
}

RowName name_row(Oid table, const TableDef& there, rows::Row row) {
  Columns columns = there.first_key();
  if (!has_naming_key(there, row)) {
    columns = value_columns(there);
    // So a new column leaves the name as it is, unless it has a default.
    while (!columns.empty() && row.nulls[columns.back()->position]) {
      columns.pop_back();
    }
  }
  RowHasher hasher;
  hasher.add(columns, row);
  return {table, hasher.hash()};
}

std::array<RowName, 2> name_by_links(Oid table, const TableDef& there, const Columns& links, rows::Row row) {
  RowHasher hasher;
  hasher.add_text("\2");
  hasher.add(links, row);
  const RowName by_links{table, hasher.hash()};
  for (const Column* column : value_columns(there)) {
    hasher.add_text(cat(column->position, " ", column->type));
  }
  return {by_links, RowName{table, hasher.hash()}};
}

RowName name_group(RowName by_links, size_t rows) {
  RowHasher hasher;
  hasher.add_text(cat("\3", by_links.hash, " ", rows));
  return {by_links.table, hasher.hash()};
}

RowName name_key(Oid table, const Columns& columns, rows::Key key) {
  RowHasher hasher;
  for (size_t part = 0; part < columns.size(); ++part) {
    hasher.add(*columns[part], key[part]);
  }
  return {table, hasher.hash()};
}

const std::vector<unit::TaskTables>& DeliveredRows::sharing_units() {
  if (!sharing_units_) {
    sharing_units_ = unit::task_tables_sharing(own_.unit, environment_, identity_);
  }
  return *sharing_units_;
}

pg::Row DeliveredRows::parameters(std::span<const RowName> rows) const {
  std::vector<Oid> tables;
  std::vector<Datum> hashes;
  for (const RowName& row : rows) {
    tables.push_back(row.table);
    hashes.push_back(Int64GetDatum(row.hash));
  }
  return {Value::of(identity_), Value::of(tables), Value::array(INT8OID, hashes)};
}

DeliveredRows::Records DeliveredRows::find(std::span<const RowName> rows) {
  Records records;
  if (rows.empty()) {
    return records;
  }
  pg::Row values = parameters(rows);
  values.push_back(Value::of(caller_));
  for (const unit::TaskTables& tables : sharing_units()) {
    const std::string sql =
        cat("SELECT n.target, n.key_hash, d.role::text, d.entity::text, EXISTS (SELECT FROM ", tables.placements,
            " p WHERE (p.environment, p.id) = (d.environment, d.entity) AND ", unit::is_held_sql,
            " AND holder::oid <> $4) FROM unnest($2, $3) n(target, key_hash), LATERAL ", notes_sql(tables));
    for (const pg::Row& row : query_by_index(tables, sql, values)) {
      Record& record = records[{row[0].oid(), row[1].integer()}];
      record.is_removable = record.is_removable && row[2].text() == role_names[static_cast<size_t>(Role::referenced)];
      record.is_copied = record.is_copied || row[2].text() == role_names[static_cast<size_t>(Role::copied)];
      record.is_reserved = record.is_reserved || row[4].boolean();
      if (!row[3].is_null() && tables.unit == own_.unit) {
        record.owners.insert(row[3].text());
      } else if (!row[3].is_null()) {
        record.is_of_other_unit = true;
      }
    }
  }
  return records;
}

// No unique constraint stands in for the NOT EXISTS: it would make tasks that share a row wait for each other's commit.
void DeliveredRows::note(std::span<const Note> notes) const {
  if (notes.empty()) {
    return;
  }
  std::vector<RowName> rows;
  Names roles;
  Names entities;
  for (const Note& note : notes) {
    rows.push_back(note.row);
    roles.emplace_back(role_names.at(static_cast<size_t>(note.role)));
    entities.emplace_back(note.entity);
  }
  pg::Row values = parameters(rows);
  values.insert(values.end(), {Value::of(roles), Value::of(entities), Value::of(environment_)});
  query_by_index(
      own_,
      cat("INSERT INTO ", own_.deliveries, R"( (key_hash, target, loaded_into, environment, role, entity)
      SELECT DISTINCT key_hash, target, $1, $6, role, CASE role WHEN 'owned' THEN entity ELSE nullif(entity, '') END
      FROM unnest($2, $3, $4, $5) n(target, key_hash, role, entity)
      WHERE NOT EXISTS (SELECT FROM )",
          notes_sql(own_), " WHERE (d.environment, d.role, coalesce(d.entity, '')) = ($6, n.role, n.entity) OFFSET 0)"),
      values);
}

void DeliveredRows::disown(const Names& entities) const {
  own_.query(cat("UPDATE ", own_.deliveries, " SET role = 'kept', entity = NULL",
                 " WHERE environment = $1 AND entity IN (SELECT unnest($2))"),
             {Value::of(environment_), Value::of(entities)});
}

// A note that is locked is being deleted by another task.
void DeliveredRows::forget(std::span<const RowName> rows) {
  for (size_t i = 0; !rows.empty() && i < sharing_units().size(); ++i) {
    const unit::TaskTables& tables = sharing_units()[i];
    query_by_index(tables,
                   cat("DELETE FROM ", tables.deliveries,
                       " WHERE ctid = ANY (ARRAY(SELECT d.ctid FROM unnest($2, $3) n(target, key_hash), LATERAL ",
                       notes_sql(tables, " FOR UPDATE SKIP LOCKED"), "))"),
                   parameters(rows));
  }
}

}  // namespace lu::target_remote

#include "transform/guard.hpp"

#include "catalog/definitions.hpp"
#include "catalog/extension_schema.hpp"
#include "catalog/tables.hpp"
#include "catalog/type_shapes.hpp"
#include "rows/key_type.hpp"
#include "transform/column_map.hpp"
#include "transform/exact_cast.hpp"

namespace lu::transform {
namespace {

// Sessions read their units again, since their plans hold what the guards stop.
void change_guards(const char* sql, const pg::Row& parameters) {
  const catalog::AsExtensionOwner as_owner;
  pg::query(sql, parameters);
  pg::call(CacheInvalidateRelcacheByRelid, catalog::definitions_table());
  pg::call([]() noexcept { CommandCounterIncrement(); });
}

std::set<std::string> name_set(const pg::Value& array) {
  const Names names = array.texts();
  return {names.begin(), names.end()};
}

bool has_tsvector_part(const TypeShape& shape) {
  return catalog::has_part(shape, [](const TypeShape& part) { return part.type == TSVECTOROID; });
}

// A value that says nothing, for a column that cannot be NULL.
std::string blank_value(const Column& column) {
  switch (column.base_type) {
    case JSONOID:
    case JSONBOID:
      return "{}";
    case UUIDOID:
      return "00000000-0000-0000-0000-000000000000";
    case MACADDROID:
    case MACADDR8OID:
      return "00:00:00:00:00:00";
    case POINTOID:
      return "(0,0)";
    default:
      break;
  }
  switch (pg::call(TypeCategory, column.base_type)) {
    case TYPCATEGORY_ARRAY:
      return "{}";
    case TYPCATEGORY_DATETIME:
      return "2000-01-01 00:00";
    case TYPCATEGORY_NETWORK:
      return "0.0.0.0";
    case TYPCATEGORY_RANGE:
      return pg::call(type_is_range, column.base_type) ? "empty" : "{}";
    case TYPCATEGORY_BITSTRING:
      return cat(std::string(std::max(rows::base_typmod(column), 0), '0'));
    case TYPCATEGORY_ENUM: {
      const catalog::AsExtensionOwner as_owner;
      const auto labels = pg::query("SELECT enumlabel FROM pg_enum WHERE enumtypid = $1 ORDER BY enumsortorder",
                                    {pg::Value::of(column.base_type)});
      return labels.empty() ? "" : labels.front().front().text();
    }
    case TYPCATEGORY_NUMERIC:
    case TYPCATEGORY_BOOLEAN:
    case TYPCATEGORY_TIMESPAN:
      return "0";
    default:
      return "";
  }
}

// The arguments of lu.mask_column. Where the type has a method, that suits a unique column too, as a constant does not.
std::string method_for(const Column& column) {
  switch (column.base_type) {
    case UUIDOID:
      return "'uuid'";
    case INETOID:
    case CIDROID:
      return "'ip'";
    case DATEOID:
    case TIMESTAMPOID:
    case TIMESTAMPTZOID:
      return "'date_shift'";
    default:
      break;
  }
  if (is_string(column.base_type) || column.base_type == BYTEAOID) {
    return "'text'";
  }
  if (rows::is_exact_number(column.base_type)) {
    return "'digits'";
  }
  return column.not_null ? cat("'constant', ", sql_literal(blank_value(column))) : "'null'";
}

bool has_default(Oid table, const Column& column) {
  return pg::call([&]() noexcept {
    Relation relation = table_open(table, AccessShareLock);
    const bool has_one = build_column_default(relation, column.position + 1) != nullptr;
    table_close(relation, NoLock);
    return has_one;
  });
}

std::string statements_to_choose(const TableDef& table, const Column& column) {
  const std::string named = cat("_column(", sql_literal(table.label), ", ", sql_literal(column.name));
  const bool needs_fill = column.not_null && !has_default(table.oid, column);
  return cat("\nSELECT lu.mask", named, ", ", method_for(column), ");",  //
             "\nSELECT lu.skip", named, needs_fill ? cat(", fill => $$", sql_literal(blank_value(column)), "$$") : "",
             ");", "\nSELECT lu.allow", named, ");");
}

}  // namespace

bool is_guarded(Oid table) { return !masks_of(table).empty(); }

bool can_store_guards() { return catalog::table_in_our_schema("guard_definition") != InvalidOid; }

std::map<Oid, Guard> own_guards(std::span<const Oid> tables) {
  std::map<Oid, Guard> guards;
  if (!can_store_guards()) {
    return guards;
  }
  const pg::ScratchMemory memory;
  const catalog::AsExtensionOwner as_owner;
  static auto* const query =
      new pg::KeptStatement("SELECT target, known, allowed FROM lu.guard_definition WHERE target = ANY ($1)");
  for (const pg::Row& row : query->run({pg::Value::of(tables)}, pg::HeldSnapshot::latest().get())) {
    guards[row[0].oid()] = {name_set(row[1]), name_set(row[2])};
  }
  return guards;
}

Guard guard_of(Oid table) {
  std::vector<Oid> line = catalog::ancestors_by_inheritance(table);
  line.insert(line.begin(), table);
  const std::map<Oid, Guard> guards = own_guards(line);
  const auto nearest = std::ranges::find_if(line, [&](Oid holder) { return guards.contains(holder); });
  return nearest == line.end() ? Guard{copyable_columns(table), {}} : guards.at(*nearest);
}

void save_guard(Oid table, const Guard& guard) {
  if (!can_store_guards()) {
    return;
  }
  Names known;
  std::ranges::set_difference(guard.known, guard.allowed, std::back_inserter(known));
  change_guards(
      "INSERT INTO lu.guard_definition VALUES ($1, $2, $3) ON CONFLICT (target) DO UPDATE SET known = $2, allowed = $3",
      {pg::Value::of(table), pg::Value::of(known), pg::Value::of(Names(guard.allowed.begin(), guard.allowed.end()))});
}

void delete_guard(Oid table) {
  change_guards("DELETE FROM lu.guard_definition WHERE target = $1", {pg::Value::of(table)});
}

std::set<std::string> copyable_columns(Oid table) {
  const catalog::AsExtensionOwner as_owner;
  return name_set(pg::query(R"(
      SELECT ARRAY(SELECT attname::text FROM pg_attribute
                   WHERE attrelid = $1 AND attnum > 0 AND NOT attisdropped AND attgenerated = ''))",
                            {pg::Value::of(table)}, pg::HeldSnapshot::latest().get())
                      .at(0)
                      .at(0));
}

bool holds_tsvector(const Column& column) { return has_tsvector_part(catalog::shape_of(column)); }

Columns find_stopped_columns(const ColumnMap& map) {
  const Oid table = map.target->oid;
  if (table == InvalidOid || !is_guarded(table)) {
    return {};
  }
  const Guard guard = guard_of(table);
  Columns stopped;
  for (const ColumnMap::Item& item : map.items) {
    const Column& column = *item.column;
    if (item.mask == nullptr && !column.generated && !guard.allowed.contains(column.name) &&
        (!guard.known.contains(column.name) || holds_tsvector(column) || has_tsvector_part(item.shape))) {
      stopped.push_back(&column);
    }
  }
  // A local population may fill a skipped column.
  if (!stopped.empty()) {
    const std::vector<SkippedColumn> skipped = catalog::read_skipped_columns({&table, 1});
    std::erase_if(stopped, [&](const Column* column) { return is_skipped(skipped, table, column->name); });
  }
  return stopped;
}

void check_guards(std::span<const ColumnMap* const> maps) {
  Names labels;
  std::string statements;
  for (const ColumnMap* const map : maps) {
    for (const Column* const column : map->stopped) {
      std::string label = cat(in_quotes(column->name), " of table ", map->target->label);
      if (std::ranges::count(labels, label) == 0) {
        labels.push_back(std::move(label));
        statements += statements_to_choose(*map->target, *column);
      }
    }
  }
  if (!labels.empty()) {
    const bool is_one = labels.size() == 1;
    throw Error(sqlstate::wrong_state,
                cat(is_one ? "column " : "columns ", short_list(labels), " must be masked, skipped or allowed"))
        .with_detail("In a table that has a mask, a new column or a tsvector could bring in what the mask keeps out.")
        .with_hint(cat("As the table's owner, run one of these", is_one ? ":" : " for each column:", statements));
  }
}

}  // namespace lu::transform

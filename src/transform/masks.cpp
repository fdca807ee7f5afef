#include "transform/masks.hpp"

#include "catalog/definitions.hpp"
#include "catalog/tables.hpp"

namespace lu::transform {
namespace {

using pg::Value;

struct Known {
  std::vector<Mask> masks;
  Oid watched = InvalidOid;
  bool is_listening = false;
  bool is_valid = false;
  bool is_complete = false;
};

// Never destroyed, since the server calls back until it has exited.
Known& known() {
  static Known& masks = *new Known;
  return masks;
}

void invalidate(Datum /*argument*/, Oid table) {
  if (table == InvalidOid || table == known().watched) {
    known().is_valid = false;
  }
}

// HMAC hashes a key of this length, so nothing that one key gives tells anything about another.
std::string derived_key(const std::string& secret, const std::string& key_name) { return cat(secret, ':', key_name); }

// Whoever can mask values of their choice can learn a key's date shift and look up its results, so each owner has its
// own. It is named after the role. A role that was renamed, or took over from a dropped one, keeps the name that its
// masks have, and a new role with the old name does not get it.
std::string key_name_of(Oid owner) {
  return pg::query(R"(
      WITH used AS (SELECT key_name, relowner FROM lu.masked_column_definition JOIN pg_class ON oid = target)
      SELECT coalesce(
          (SELECT key_name FROM used
           WHERE relowner = $1 AND NOT EXISTS (SELECT FROM pg_roles WHERE rolname = key_name AND oid <> $1)
           ORDER BY key_name <> own.name, key_name LIMIT 1),
          CASE WHEN own.name IN (SELECT key_name FROM used) THEN concat(own.name, ' ', $1) ELSE own.name END)
      FROM (SELECT pg_get_userbyid($1)::text) AS own(name))",
                   {Value::of(owner)}, pg::HeldSnapshot::latest().get())
      .at(0)
      .at(0)
      .text();
}

std::vector<Mask> read_masks() {
  const pg::ScratchMemory memory;
  const catalog::AsExtensionOwner as_owner;
  std::vector<Mask> masks;
  // The table has no path until ALTER EXTENSION UPDATE. A column's paths come first, as they are applied first.
  for (const pg::Row& row : pg::query(R"(
           SELECT target, column_name, method, value, is_unique, (SELECT key FROM lu.masking_key), key_name,
                  (to_jsonb(mask) ->> 'path') COLLATE "C"
           FROM lu.masked_column_definition AS mask ORDER BY 8 DESC)",
                                      {}, pg::HeldSnapshot::latest().get())) {
    const size_t method = std::ranges::find(method_names, row[2].text()) - method_names.begin();
    if (row[5].is_null() || method == method_names.size()) {
      throw Error(sqlstate::wrong_state, "the masks are damaged, or their key is missing")
          .with_hint("Restore lu.masking_key and lu.masked_column_definition from a dump.");
    }
    masks.push_back({row[0].oid(), row[1].text(), static_cast<Method>(method), row[3].text(), row[4].boolean(),
                     row[6].text(), derived_key(row[5].text(), row[6].text()), row[7].text()});
  }
  return masks;
}

const std::vector<Mask>& current_masks() {
  Known& kept = known();
  if (!kept.is_listening) {
    pg::call(CacheRegisterRelcacheCallback, invalidate, Datum{0});
    kept.is_listening = true;
  }
  while (!kept.is_valid || !kept.is_complete) {
    kept.is_complete = false;
    kept.watched = catalog::definitions_table();
    kept.is_valid = true;
    kept.masks = read_masks();
    kept.is_complete = true;
  }
  return kept.masks;
}

// Sessions read their units again too, since their plans hold the masks.
void change_masks(const std::string& sql, const pg::Row& parameters) {
  const catalog::AsExtensionOwner as_owner;
  pg::query(sql, parameters);
  pg::call(CacheInvalidateRelcacheByRelid, catalog::definitions_table());
  pg::call([]() noexcept { CommandCounterIncrement(); });
}

// Rows reach a partition through its table, so only the table's masks apply to them. The DDL follower sees to it that
// a partition has no others, but it can be disabled, and version 0.1.0 did not.
void check_partitions(const TableDef& table) {
  for (const Mask& mask : current_masks()) {
    if (std::ranges::binary_search(table.family, mask.table, {}, &Relative::oid) &&
        !has_mask_over(own_masks_of(table.oid), mask)) {
      throw Error(sqlstate::wrong_state, cat("column ", in_quotes(mask.column), " is masked in partition ",
                                             catalog::table_label(mask.table), ", but not in table ", table.label))
          .with_hint("Mask it in the table, or remove the partition's mask with lu.unmask_column.");
    }
  }
}

}  // namespace

bool has_mask_at(const std::vector<Mask>& masks, const Mask& place) {
  return std::ranges::any_of(masks, [&](const Mask& mask) { return mask.has_place_of(place); });
}

bool has_mask_over(const std::vector<Mask>& masks, const Mask& place) {
  return has_mask_at(masks, place) || has_mask_at(masks, {.column = place.column, .value = ""});
}

bool any_mask_exists() { return !current_masks().empty(); }

bool any_masked_key_exists() { return std::ranges::any_of(current_masks(), &Mask::is_key); }

std::vector<Mask> own_masks_of(Oid table) {
  std::vector<Mask> masks;
  std::ranges::copy_if(current_masks(), std::back_inserter(masks),
                       [&](const Mask& mask) { return mask.table == table; });
  return masks;
}

std::vector<Mask> masks_of(Oid table) {
  std::vector<Mask> masks = own_masks_of(table);
  for (const Oid ancestor : any_mask_exists() ? catalog::ancestors_by_inheritance(table) : std::vector<Oid>{}) {
    for (Mask& mask : own_masks_of(ancestor)) {
      if (!has_mask_at(masks, mask)) {
        masks.emplace_back(std::move(mask)).table = table;
      }
    }
  }
  return masks;
}

std::vector<std::shared_ptr<const ColumnMasks>> masks_by_column(const TableDef& table) {
  std::vector<std::shared_ptr<const ColumnMasks>> masks(table.columns.size());
  // A worker's stand-in for a table has no OID, and is never made for a table with masks.
  if (table.oid == InvalidOid) {
    return masks;
  }
  if (table.partitioned) {
    check_partitions(table);
  }
  for (Mask& mask : masks_of(table.oid)) {
    const Column* const column = table.find(mask.column);
    if (column == nullptr) {
      throw Error(sqlstate::undefined_column,
                  cat("masked column ", in_quotes(mask.column), " of table ", table.label, " does not exist"))
          .with_hint("Remove the mask with lu.unmask_column, and mask the column again if it has a new name.");
    }
    std::shared_ptr<const ColumnMasks>& shared = masks[column - table.columns.data()];
    ColumnMasks extended = shared == nullptr ? ColumnMasks{} : *shared;
    extended.push_back(std::move(mask));
    shared = std::make_shared<const ColumnMasks>(std::move(extended));
  }
  return masks;
}

void choose_key(Mask& mask) {
  const catalog::AsExtensionOwner as_owner;
  // gen_random_uuid() draws 122 bits from the server's source of secrets.
  pg::query(R"(
      INSERT INTO lu.masking_key (key) VALUES (replace(concat(gen_random_uuid(), gen_random_uuid()), '-', ''))
      ON CONFLICT DO NOTHING)");
  const std::vector<Mask> masks = masks_of(mask.table);
  const auto former = std::ranges::find(masks, mask.column, &Mask::column);
  mask.key_name = former == masks.end() ? key_name_of(catalog::table_owner(mask.table)) : former->key_name;
  mask.key = derived_key(pg::query("SELECT key FROM lu.masking_key").at(0).at(0).text(), mask.key_name);
}

void save_mask(const Mask& mask) {
  const bool has_value = mask.method == Method::constant || mask.method == Method::function;
  // Only a path names that column, since the DDL follower also runs before ALTER EXTENSION UPDATE has added it.
  change_masks(
      cat("INSERT INTO lu.masked_column_definition VALUES ($1, $2, $3, $4, $5, $6", mask.path.empty() ? ")" : ", $7)",
          " ON CONFLICT ON CONSTRAINT masked_column_definition_pkey"
          " DO UPDATE SET method = $3, value = $4, is_unique = $5"),
      {Value::of(mask.table), Value::of(mask.column), Value::of(method_names.at(static_cast<size_t>(mask.method))),
       has_value ? Value::of(mask.value) : Value::null(TEXTOID), Value::of(mask.is_unique), Value::of(mask.key_name),
       Value::of(mask.path)});
}

void delete_mask(Oid table, const std::string& column, const std::optional<std::string>& path) {
  change_masks(cat("DELETE FROM lu.masked_column_definition WHERE target = $1 AND column_name = $2",
                   path ? " AND path = $3" : ""),
               {Value::of(table), Value::of(column), Value::of(path.value_or(""))});
}

// Data exceptions, failed domains, and what a function raises.
bool may_quote_value(std::string_view sqlstate) {
  return sqlstate.starts_with("22") || sqlstate.starts_with("23") || sqlstate.starts_with("38") ||
         sqlstate.starts_with("P0");
}

Error without_values(const Error& error) {
  const size_t ours = error.context.rfind("reading from server");
  const std::string context = ours == std::string::npos ? "" : error.context.substr(ours);
  // Our own errors about a file's layout name its table, as COPY's do not, and have values only in detail and context.
  if (error.sqlstate == "22P04" && !error.table.empty()) {
    return Error(error.sqlstate, error.message)
        .with_detail("The first line is withheld, because it could show a value that is masked here.")
        .with_hint(error.hint)
        .with_context(context);
  }
  return Error(error.sqlstate, cat("a value could not be read from the source (SQLSTATE ", error.sqlstate, ")"))
      .with_detail("The source's message is withheld, because it could show a value that is masked here.")
      .with_hint("Run the query on the source to see it.")
      .with_context(context);
}

}  // namespace lu::transform

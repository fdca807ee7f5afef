// Decides whether a mask can work on its table.
//
// Rows are found by their keys, placed by their partition keys and admitted by their constraints. Masking must change
// none of that, or it would lose rows or fail at some later sync.
#include "define/masking.hpp"

#include "catalog/names.hpp"
#include "catalog/rights.hpp"
#include "catalog/tables.hpp"
#include "define/declared_keys.hpp"
#include "transform/masker.hpp"

namespace lu::define {
namespace {

using pg::Value;
using transform::Mask;
using transform::Method;

// The table with its partitions, and what it is a partition of.
std::vector<Oid> partition_line(const TableDef& table) {
  std::vector<Oid> line{table.oid};
  if (table.partitioned) {
    line = pg::oids_in(pg::call(find_all_inheritors, table.oid, NoLock, nullptr));
  }
  if (pg::call(get_rel_relispartition, table.oid)) {
    std::ranges::copy(catalog::ancestors_by_inheritance(table.oid), std::back_inserter(line));
  }
  return line;
}

// The first two parameters are the tables of partition_line() and the names.
std::vector<pg::Row> ask_about_columns(const char* sql, const TableDef& table, const Names& columns) {
  const catalog::AsExtensionOwner as_owner;
  return pg::query(sql, {Value::of(partition_line(table)), Value::of(columns)}, pg::HeldSnapshot::latest().get());
}

// A unique or exclusion index that a mask on the column would affect.
struct GuardingIndex {
  std::string name;
  bool is_unique;
  bool is_exclusion;
  bool counts_nulls_as_equal;
  bool has_column_as_it_is;
  bool only_asks_if_equal;  // of the column
};

// Whether an index with these expressions picks keys of a document, of which none is the first on the mask's path.
bool picks_other_keys(const std::string& expressions, const Mask& mask) {
  const plan::JsonPath path = mask.path.empty() ? plan::JsonPath{} : transform::parse_mask_path(mask.path);
  const auto named = std::ranges::find(path, plan::JsonStep::Kind::key, &plan::JsonStep::kind);
  // SQL writes quotes and backslashes in other ways.
  return named != path.end() && named->key.find_first_of("'\"\\") == std::string::npos &&
         (expressions.find(" ->") != std::string::npos || expressions.find(" #>") != std::string::npos) &&
         expressions.find(named->key) == std::string::npos;
}

std::vector<GuardingIndex> guarding_indexes(const TableDef& table, const Mask& mask) {
  std::vector<GuardingIndex> indexes;
  for (const pg::Row& row : ask_about_columns(R"(
           SELECT indexrelid, indisunique, indisexclusion, indnullsnotdistinct,
                  attname = $2[1] AND is_key AND indexprs IS NULL,
                  CASE WHEN NOT is_key THEN pg_get_expr(indexprs, indrelid) END,
                  attname = $2[1] AND is_key AND NOT EXISTS (
                    SELECT FROM pg_constraint, unnest(conkey, conexclop) AS part(number, operator), pg_operator AS o
                    WHERE conindid = indexrelid AND number = attnum AND o.oid = operator AND oprname NOT IN ('=', '<>'))
           FROM pg_index JOIN pg_attribute ON attrelid = indrelid AND attname = ANY ($2),
                LATERAL (SELECT attnum = ANY (indkey[:indnkeyatts - 1])) AS place(is_key)
           WHERE indrelid = ANY ($1) AND (indisunique OR indisexclusion)
             AND (is_key OR (indexprs IS NOT NULL OR indisexclusion) AND EXISTS (
                    SELECT FROM pg_depend WHERE classid = 'pg_class'::regclass AND objid = indexrelid
                                            AND refobjid = indrelid AND refobjsubid = attnum))
           ORDER BY 1)",
                                              table, with_computed_columns(table.oid, mask.column))) {
    if (picks_other_keys(row[5].text(), mask)) {
      continue;
    }
    indexes.push_back({catalog::relation_name(row[0].oid()), row[1].boolean(), row[2].boolean(), row[3].boolean(),
                       row[4].boolean(), row[6].boolean()});
  }
  return indexes;
}

// Why the column must keep the source's values, if it must.
std::string use_as_key(const TableDef& table, const std::string& column, bool is_own) {
  // Rows can be matched by masked values, at some cost, which is all that another role's child may ask for.
  if (const Columns key = table.first_key(); is_own && std::ranges::count(key, column, &Column::name) > 0) {
    return table.has_primary_key ? "It is in the primary key." : "It is in the key by which rows are matched.";
  }
  const std::vector<pg::Row> keys = ask_about_columns(R"(
      SELECT conname FROM pg_constraint JOIN pg_attribute
        ON attrelid = conrelid AND attnum = ANY (conkey) OR attrelid = confrelid AND attnum = ANY (confkey)
      WHERE contype = 'f' AND attrelid = ANY ($1) AND attname = ANY ($2) ORDER BY conparentid, conname LIMIT 1)",
                                                      table, {column});
  if (!keys.empty()) {
    return cat("Foreign key ", in_quotes(keys.front().front().text()), " uses it.");
  }
  // Another role's key must not stand in the way of a mask on its parent.
  for (const catalog::DeclaredKey& key : keys_using(table.oid, column)) {
    if (has_say(catalog::table_owner(key.target), table)) {
      return cat("It is used by ", key_label(key), ".");
    }
  }
  for (const Oid member : partition_line(table)) {
    if (catalog::is_partition_key(member, column)) {
      return cat("It is in the partition key of table ", catalog::table_label(member), ".");
    }
  }
  return {};
}

bool is_hash_partitioned(Oid table) noexcept {
  Relation relation = relation_open(table, AccessShareLock);
  const PartitionKeyData* const key = RelationGetPartitionKey(relation);
  const bool is_hashed = key->strategy == PARTITION_STRATEGY_HASH;
  relation_close(relation, NoLock);
  return is_hashed;
}

// A masked key keeps nothing but its form, and which values are equal.
void check_key_fits(const TableDef& table, const std::string& column) {
  for (const Oid member : partition_line(table)) {
    if (catalog::is_partition_key(member, column) && !pg::call(is_hash_partitioned, member)) {
      refuse_mask(table, column, cat("It is in the partition key of table ", catalog::table_label(member), "."),
                  "Masked keys do not keep to ranges or lists. Partition the table here by hash, or not at all.");
    }
  }
  for (const catalog::DeclaredKey& key : keys_using(table.oid, column)) {
    if (has_say(catalog::table_owner(key.target), table) && std::ranges::count(partition_line(table), key.target) > 0 &&
        std::ranges::count(catalog::filter_columns(key), column) > 0) {
      refuse_mask(table, column, cat("It is in the filter of ", key_label(key), "."),
                  "A filter runs both here and on the source, which has other values.");
    }
  }
  // For a table that joins a masked one. Nothing tells whether its keys are the source's or masked already.
  if (has_stored_value(table, column)) {
    refuse_mask(table, column, "It has stored values, and method 'key' masks none.", "Empty the table first.");
  }
}

void check_is_no_key(const TableDef& table, const Column& column, const Mask& mask, bool is_own) {
  for (const std::string& name : with_computed_columns(table.oid, column.name)) {
    if (name == column.name && mask.is_key()) {
      check_key_fits(table, name);
    } else if (const std::string use = use_as_key(table, name, is_own); !use.empty()) {
      refuse_mask(table, column.name,
                  name == column.name ? use : cat("Column ", in_quotes(name), " is computed from it. ", use),
                  name == column.name && mask.path.empty()
                      ? "Rows are found by their keys and links, so only method 'key' can mask those."
                      : "Rows are found by their keys and links, so these keep the source's values.");
    }
  }
  if (column.generated) {
    refuse_mask(table, column.name, "It is generated.", "Mask the columns that it is computed from.");
  }
}

void check_indexes(const TableDef& table, const Mask& mask) {
  for (const GuardingIndex& index : guarding_indexes(table, mask)) {
    // A NULL conflicts with nothing, but an expression may make something of it, as a range does of its bounds.
    if (index.is_exclusion && !(mask.is_key() && index.only_asks_if_equal) &&
        !(mask.method == Method::null && mask.path.empty() && index.has_column_as_it_is)) {
      refuse_mask(table, mask.column,
                  cat("Exclusion constraint ", in_quotes(index.name), " uses it, and masked rows could violate that."),
                  "Drop the constraint in this database, or leave the column out with lu.skip_column.");
    }
    if (mask.method == Method::null &&
        (index.counts_nulls_as_equal || (index.has_column_as_it_is && !mask.path.empty()))) {
      refuse_mask(table, mask.column,
                  cat("Unique index ", in_quotes(index.name),
                      index.counts_nulls_as_equal ? " is NULLS NOT DISTINCT." : " compares whole documents."),
                  "Methods 'text' and 'digits' keep values of any length distinct.");
    }
  }
}

// The column has to take what the mask gives for every value.
void check_fixed_result(const TableDef& table, const Column& column, const Mask& mask) {
  if (mask.method == Method::null && column.not_null) {
    refuse_mask(table, column.name, "It is NOT NULL.", "Use method 'constant' instead of 'null'.");
  }
  if (mask.is_fixed()) {
    const std::string line = cat("the mask of column ", in_quotes(column.name), " of table ", table.label);
    const pg::ErrorContext context(line);
    const pg::PortableValues portable;
    pg::Value::parse(column.type, mask.method == Method::null ? std::nullopt : std::optional(mask.value),
                     column.typmod);
  }
}

void drop_foreign_key(Oid key, std::array<Oid, 2> ends) {
  pg::call([&]() noexcept {
    for (const Oid end : ends) {
      LockRelationOid(end, AccessExclusiveLock);
      const List* const family = find_all_inheritors(end, AccessExclusiveLock, nullptr);
      for (int i = 0; i < list_length(family); ++i) {
        Relation relation = relation_open(list_nth_oid(family, i), NoLock);
        CheckTableNotInUse(relation, "mask");  // a waiting check needs its trigger
        relation_close(relation, NoLock);
      }
    }
    if (SearchSysCacheExists1(CONSTROID, ObjectIdGetDatum(key))) {
      const ObjectAddress address{ConstraintRelationId, key, 0};
      performDeletion(&address, DROP_RESTRICT, 0);
      CommandCounterIncrement();
    }
  });
}

}  // namespace

void refuse_mask(const TableDef& table, const std::string& column, std::string detail, std::string hint) {
  throw Error(sqlstate::invalid_definition, cat("cannot mask column ", in_quotes(column), " of table ", table.label))
      .with_detail(std::move(detail))
      .with_hint(std::move(hint));
}

bool is_in_unique_index(const TableDef& table, const Mask& mask) {
  return std::ranges::any_of(guarding_indexes(table, mask), &GuardingIndex::is_unique);
}

bool has_say(Oid role, const TableDef& table) {
  return pg::call(has_privs_of_role, GetUserId(), role) || catalog::acts_as_owner(role, table.oid);
}

// The table's owner could do the same with DROP CONSTRAINT ... CASCADE, but would lose the unique constraint.
std::vector<Error> drop_strangers_keys(const TableDef& table, const std::string& column) {
  std::vector<Error> warnings;
  for (const pg::Row& key : ask_about_columns(R"(
           SELECT DISTINCT k.oid, conname, conrelid, confrelid, pg_get_constraintdef(k.oid)
           FROM pg_constraint k JOIN pg_attribute ON attrelid = confrelid AND attnum = ANY (confkey)
           WHERE contype = 'f' AND conparentid = 0 AND confrelid = ANY ($1) AND conrelid <> ALL ($1)
             AND attname = ANY ($2) ORDER BY conname, k.oid)",
                                              table, with_computed_columns(table.oid, column))) {
    const Oid holder = key[2].oid();
    if (has_say(catalog::table_owner(holder), table)) {
      continue;
    }
    warnings.push_back(
        Error(sqlstate::warning, cat("the mask of column ", in_quotes(column), " drops foreign key ",
                                     in_quotes(key[1].text()), " of table ", catalog::table_label(holder)))
            .with_detail(cat("That table is another role's, and keeps its values. The key was ", key[4].text(), ".")));
    drop_foreign_key(key[0].oid(), {key[3].oid(), holder});
  }
  return warnings;
}

void check_mask_fits(const TableDef& table, const Mask& mask) {
  const Column& column = *table.find(mask.column);
  const bool is_own = is_own_table(table.oid);
  // The table's owner chooses what its domains run.
  const pg::RunAs as_owner(catalog::table_owner(table.oid), catalog::current_search_path());
  check_is_no_key(table, column, mask, is_own);
  check_indexes(table, mask);
  if (mask.path.empty()) {
    check_fixed_result(table, column, mask);
  }
}

}  // namespace lu::define

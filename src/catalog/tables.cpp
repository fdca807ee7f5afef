#include "catalog/tables.hpp"

extern "C" {
#include "access/stratnum.h"
#include "access/sysattr.h"
#include "catalog/partition.h"
#include "catalog/pg_constraint.h"
#include "catalog/pg_depend.h"
}

namespace lu::catalog {
namespace {

std::vector<Oid> oids_of(const List* list) {
  std::vector<Oid> oids;
  oids.reserve(list_length(list));
  for (int i = 0; i < list_length(list); ++i) {
    oids.push_back(list_nth_oid(list, i));
  }
  return oids;
}

char kind_of(Oid table) { return pg::call(get_rel_relkind, table); }

// Empty for an object that was dropped meanwhile.
std::string text_or_empty(const char* text) { return text == nullptr ? "" : text; }

std::string schema_of(Oid table) {
  return text_or_empty(pg::call([&]() noexcept { return get_namespace_name(get_rel_namespace(table)); }));
}

std::vector<Column> read_columns(TupleDesc descriptor) {
  std::vector<Column> columns;
  for (int position = 0; position < descriptor->natts; ++position) {
    const FormData_pg_attribute* const attribute = TupleDescAttr(descriptor, position);
    if (!attribute->attisdropped) {
      columns.push_back({.name = NameStr(attribute->attname),
                         .position = position,
                         .type = attribute->atttypid,
                         .typmod = attribute->atttypmod,
                         .base_type = pg::call(getBaseType, attribute->atttypid),
                         .collation = attribute->attcollation,
                         .generated = attribute->attgenerated != '\0'});
    }
  }
  return columns;
}

enum class KeyRank : std::uint8_t { primary, not_null, nullable };
using RankedKey = std::pair<KeyRank, Names>;

std::optional<RankedKey> key_of(Relation index, TupleDesc columns) {
  const FormData_pg_index& form = *index->rd_index;
  if (!form.indisunique || !form.indisvalid || form.indisexclusion ||
      pg::call(RelationGetIndexPredicate, index) != nullptr) {
    return std::nullopt;
  }
  RankedKey key{form.indisprimary ? KeyRank::primary : KeyRank::not_null, {}};
  for (int i = 0; i < form.indnkeyatts; ++i) {
    if (form.indkey.values[i] <= 0) {
      return std::nullopt;
    }
    const FormData_pg_attribute* const column = TupleDescAttr(columns, form.indkey.values[i] - 1);
    key.first = column->attnotnull ? key.first : KeyRank::nullable;
    key.second.emplace_back(NameStr(column->attname));
  }
  return key;
}

void read_keys(Relation relation, TableDef& table) {
  std::vector<RankedKey> keys;
  for (const Oid oid : oids_of(pg::call(RelationGetIndexList, relation))) {
    Relation index = pg::call(index_open, oid, AccessShareLock);
    if (std::optional<RankedKey> key = key_of(index, RelationGetDescr(relation))) {
      keys.push_back(std::move(*key));
    }
    pg::call(index_close, index, NoLock);
  }
  std::ranges::stable_sort(keys, {}, &RankedKey::first);
  table.has_primary_key = !keys.empty() && keys.front().first == KeyRank::primary;
  for (auto& [rank, columns] : keys) {
    if (std::ranges::find(table.keys, columns) == table.keys.end()) {
      table.keys.push_back(std::move(columns));
    }
  }
}

std::vector<Oid> read_leaves(Oid partitioned_table) {
  std::vector<Oid> leaves = oids_of(pg::call(find_all_inheritors, partitioned_table, AccessShareLock, nullptr));
  std::erase_if(leaves, [](Oid table) { return kind_of(table) == RELKIND_PARTITIONED_TABLE; });
  std::ranges::sort(leaves);
  return leaves;
}

List* inheritance_parents(Oid table) noexcept {
  ScanKeyData key;
  ScanKeyInit(&key, Anum_pg_inherits_inhrelid, BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(table));
  Relation inherits = table_open(InheritsRelationId, AccessShareLock);
  SysScanDesc scan = systable_beginscan(inherits, InheritsRelidSeqnoIndexId, true, nullptr, 1, &key);
  List* parents = nullptr;
  while (HeapTuple tuple = systable_getnext(scan)) {
    parents = lappend_oid(parents, reinterpret_cast<Form_pg_inherits>(GETSTRUCT(tuple))->inhparent);
  }
  systable_endscan(scan);
  table_close(inherits, AccessShareLock);
  return parents;
}

std::vector<Oid> ancestors_of(Oid table) {
  return pg::call(get_rel_relispartition, table) ? oids_of(pg::call(get_partition_ancestors, table))
                                                 : std::vector<Oid>{};
}

// Nothing if one of its tables was dropped meanwhile.
std::optional<ForeignKey> foreign_key_of(HeapTuple tuple) {
  const auto& form = *reinterpret_cast<Form_pg_constraint>(GETSTRUCT(tuple));
  int count = 0;
  std::array<AttrNumber, INDEX_MAX_KEYS> child_columns{};
  std::array<AttrNumber, INDEX_MAX_KEYS> parent_columns{};
  pg::call(DeconstructFkConstraintRow, tuple, &count, child_columns.data(), parent_columns.data(), nullptr, nullptr,
           nullptr, nullptr, nullptr);
  ForeignKey key{.name = NameStr(form.conname),
                 .child = form.conrelid,
                 .parent = form.confrelid,
                 .child_columns = {},
                 .parent_columns = {},
                 .match_full = form.confmatchtype == FKCONSTR_MATCH_FULL,
                 .validated = form.convalidated,
                 .enforced = pg::compat::is_enforced(form),
                 .clears_on_delete =
                     form.confdeltype == FKCONSTR_ACTION_SETNULL || form.confdeltype == FKCONSTR_ACTION_SETDEFAULT};
  for (int i = 0; i < count; ++i) {
    key.child_columns.push_back(text_or_empty(pg::call(get_attname, key.child, child_columns.at(i), true)));
    key.parent_columns.push_back(text_or_empty(pg::call(get_attname, key.parent, parent_columns.at(i), true)));
    if (key.child_columns.back().empty() || key.parent_columns.back().empty()) {
      return std::nullopt;
    }
  }
  return key;
}

void add_if_foreign_key(HeapTuple constraint, std::vector<ForeignKey>& keys) {
  const auto& form = *reinterpret_cast<Form_pg_constraint>(GETSTRUCT(constraint));
  if (form.contype == CONSTRAINT_FOREIGN && form.conparentid == InvalidOid) {
    if (std::optional<ForeignKey> key = foreign_key_of(constraint)) {
      keys.push_back(std::move(*key));
    }
  }
}

std::vector<ForeignKey> sorted_by_name(std::vector<ForeignKey> keys) {
  std::ranges::sort(keys, {}, [](const ForeignKey& key) { return std::tie(key.name, key.child); });
  return keys;
}

std::vector<ForeignKey> all_foreign_keys() {
  std::vector<ForeignKey> keys;
  Relation constraints = pg::call(table_open, ConstraintRelationId, AccessShareLock);
  SysScanDesc scan = pg::call(systable_beginscan, constraints, InvalidOid, false, nullptr, 0, nullptr);
  while (HeapTuple tuple = pg::call(systable_getnext, scan)) {
    add_if_foreign_key(tuple, keys);
  }
  pg::call(systable_endscan, scan);
  pg::call(table_close, constraints, AccessShareLock);
  return sorted_by_name(std::move(keys));
}

// No index of pg_constraint leads with the referenced table, but a foreign key depends on the columns at both its ends.
std::set<Oid> constraints_depending_on(const std::set<Oid>& tables) {
  std::set<Oid> constraints;
  Relation dependencies = pg::call(table_open, DependRelationId, AccessShareLock);
  for (const Oid table : tables) {
    std::array<ScanKeyData, 2> keys{};
    SysScanDesc scan = pg::call([&]() noexcept {
      ScanKeyInit(&keys.front(), Anum_pg_depend_refclassid, BTEqualStrategyNumber, F_OIDEQ,
                  ObjectIdGetDatum(RelationRelationId));
      ScanKeyInit(&keys.back(), Anum_pg_depend_refobjid, BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(table));
      return systable_beginscan(dependencies, DependReferenceIndexId, true, nullptr, keys.size(), keys.data());
    });
    while (HeapTuple tuple = pg::call(systable_getnext, scan)) {
      const auto& form = *reinterpret_cast<Form_pg_depend>(GETSTRUCT(tuple));
      if (form.classid == ConstraintRelationId) {
        constraints.insert(form.objid);
      }
    }
    pg::call(systable_endscan, scan);
  }
  pg::call(table_close, dependencies, AccessShareLock);
  return constraints;
}

void add_family(plan::Schema& schema, Oid table) {
  if (schema.tables.contains(table)) {
    return;
  }
  pg::check_for_interrupts();
  const auto add = [&](Oid member) -> const plan::SchemaTable& {
    const std::vector<Oid> ancestors = ancestors_of(member);
    return schema.tables[member] = {.schema = schema_of(member),
                                    .name = text_or_empty(pg::call(get_rel_name, member)),
                                    .partition_root = ancestors.empty() ? InvalidOid : ancestors.back(),
                                    .heirs = inheritance_children(member)};
  };
  std::vector<Oid> relatives = add(table).heirs;
  relatives.push_back(schema.tables[table].partition_root);
  for (const Oid relative : relatives) {
    if (relative != InvalidOid && !schema.tables.contains(relative)) {
      add(relative);
    }
  }
}

}  // namespace

TableDef read_table(Oid table) {
  Relation relation = pg::call(table_open, table, NoLock);
  TableDef result;
  result.oid = table;
  result.schema = schema_of(table);
  result.name = RelationGetRelationName(relation);
  result.label = table_label(table);
  result.partitioned = relation->rd_rel->relkind == RELKIND_PARTITIONED_TABLE;
  result.inherited = !result.partitioned && pg::call(find_inheritance_children, table, NoLock) != nullptr;
  result.columns = read_columns(RelationGetDescr(relation));
  read_keys(relation, result);
  result.leaves = result.partitioned ? read_leaves(table) : std::vector<Oid>{table};
  pg::call(table_close, relation, NoLock);
  return result;
}

std::vector<ForeignKey> read_foreign_keys(std::span<const Oid> tables) {
  std::set<Oid> family(tables.begin(), tables.end());
  for (const Oid table : tables) {
    const std::vector<Oid> ancestors = ancestors_of(table);
    family.insert(ancestors.begin(), ancestors.end());
    if (kind_of(table) == RELKIND_PARTITIONED_TABLE) {
      const std::vector<Oid> partitions = oids_of(pg::call(find_all_inheritors, table, NoLock, nullptr));
      family.insert(partitions.begin(), partitions.end());
    }
  }
  std::vector<ForeignKey> keys;
  for (const Oid constraint : constraints_depending_on(family)) {
    if (HeapTuple tuple = pg::call(SearchSysCache1, CONSTROID, ObjectIdGetDatum(constraint))) {
      add_if_foreign_key(tuple, keys);
      ReleaseSysCache(tuple);
    }
  }
  return sorted_by_name(std::move(keys));
}

plan::Schema read_schema(std::span<const Oid> tables) {
  plan::Schema schema;
  schema.foreign_keys = all_foreign_keys();
  for (const ForeignKey& key : schema.foreign_keys) {
    add_family(schema, key.child);
    add_family(schema, key.parent);
  }
  for (const Oid table : tables) {
    add_family(schema, table);
  }
  return schema;
}

std::vector<Oid> inheritance_children(Oid table) {
  if (kind_of(table) != RELKIND_RELATION) {
    return {};
  }
  std::vector<Oid> heirs = oids_of(pg::call(find_all_inheritors, table, NoLock, nullptr));
  std::erase_if(heirs, [&](Oid heir) {
    return heir == table || kind_of(heir) != RELKIND_RELATION ||
           pg::call(get_rel_persistence, heir) == RELPERSISTENCE_TEMP;
  });
  return heirs;
}

std::vector<Oid> ancestors_by_inheritance(Oid table) {
  std::vector<Oid> line{table};
  for (size_t i = 0; i < line.size(); ++i) {
    for (const Oid parent : oids_of(pg::call(inheritance_parents, line[i]))) {
      if (std::ranges::count(line, parent) == 0) {
        line.push_back(parent);
      }
    }
  }
  return {line.begin() + 1, line.end()};
}

Names columns_computed_from(Oid table, const std::string& column) {
  Names names;
  Relation relation = pg::call(table_open, table, AccessShareLock);
  const int number = pg::call(get_attnum, table, column.c_str());
  for (int position = 0; position < RelationGetDescr(relation)->natts; ++position) {
    const FormData_pg_attribute* const attribute = TupleDescAttr(RelationGetDescr(relation), position);
    const auto reads_column = [&]() noexcept {
      Bitmapset* read = nullptr;
      pull_varattnos(build_column_default(relation, position + 1), 1, &read);
      return bms_is_member(number - FirstLowInvalidHeapAttributeNumber, read);
    };
    if (!attribute->attisdropped && attribute->attgenerated == ATTRIBUTE_GENERATED_STORED && pg::call(reads_column)) {
      names.emplace_back(NameStr(attribute->attname));
    }
  }
  pg::call(table_close, relation, NoLock);
  return names;
}

bool table_exists(Oid table) { return kind_of(table) != '\0'; }

bool table_exists(const std::string& schema, const std::string& name) {
  return pg::call(get_relname_relid, name.c_str(), pg::call(get_namespace_oid, schema.c_str(), true)) != InvalidOid;
}

Oid table_owner(Oid table) {
  return pg::call([&]() noexcept {
    HeapTuple tuple = SearchSysCache1(RELOID, ObjectIdGetDatum(table));
    if (tuple == nullptr) {
      return InvalidOid;
    }
    const Oid owner = reinterpret_cast<Form_pg_class>(GETSTRUCT(tuple))->relowner;
    ReleaseSysCache(tuple);
    return owner;
  });
}

std::string table_label(Oid table) {
  const std::string schema = schema_of(table);
  const char* const name = pg::call(get_rel_name, table);
  return name == nullptr ? std::to_string(table) : pg::call(quote_qualified_identifier, schema.c_str(), name);
}

}  // namespace lu::catalog

#include "catalog/tables.hpp"

#include "catalog/declared_keys.hpp"
#include "catalog/table_query.hpp"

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

// As committed by now, with this transaction's own changes: what the relcache has once the tables are locked.
std::vector<TableDef> run_table_query(pg::KeptStatement& query, const pg::Row& parameters, size_t count) {
  const pg::ScratchMemory memory;
  // Other roles may have lost the right to read the catalogs.
  const pg::RunAs as_superuser(BOOTSTRAP_SUPERUSERID, "pg_catalog, pg_temp");
  pg::LocalSettings settings;
  settings.set("enable_seqscan", "off");  // the plan is kept while the catalogs grow
  settings.set("jit", "off");
  std::vector<Names> answer;
  for (const pg::Row& row : query.run(parameters, pg::HeldSnapshot::latest().get())) {
    answer.push_back(row.front().texts());
  }
  return parse_tables(count, answer, true);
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

void add_family(plan::Schema& schema, Oid table) {
  if (schema.tables.contains(table)) {
    return;
  }
  pg::check_for_interrupts();
  const auto add = [&](Oid member) -> const plan::SchemaTable& {
    const List* const ancestors =
        pg::call(get_rel_relispartition, member) ? pg::call(get_partition_ancestors, member) : NIL;
    return schema.tables[member] = {.schema = schema_of(member),
                                    .name = relation_name(member),
                                    .partition_root = ancestors == NIL ? InvalidOid : llast_oid(ancestors),
                                    .children = inheritance_children(member)};
  };
  std::vector<Oid> relatives = add(table).children;
  relatives.push_back(schema.tables[table].partition_root);
  for (const Oid relative : relatives) {
    if (relative != InvalidOid && !schema.tables.contains(relative)) {
      add(relative);
    }
  }
}

// DDL that ran without the event triggers may have left keys that lead nowhere.
plan::Schema schema_with(std::vector<DeclaredKey> keys) {
  const auto has_columns = [](Oid table, const Names& columns) {
    return std::ranges::all_of(columns, [&](const std::string& column) {
      return pg::call(get_attnum, table, column.c_str()) > InvalidAttrNumber;
    });
  };
  std::erase_if(keys, [&](const DeclaredKey& key) {
    return key.columns.empty() || key.columns.size() != key.parent_columns.size() ||
           key.columns.size() > INDEX_MAX_KEYS || !has_columns(key.target, key.columns) ||
           !has_columns(key.parent, key.parent_columns);
  });
  plan::Schema schema{.tables = {}, .foreign_keys = {}, .declared_keys = std::move(keys)};
  for (const DeclaredKey& key : schema.declared_keys) {
    add_family(schema, key.target);
    add_family(schema, key.parent);
  }
  return schema;
}

}  // namespace

std::vector<TableDef> read_tables(std::span<const Oid> tables) {
  for (const Oid table : tables) {
    pg::call(LockRelationOid, table, AccessShareLock);
    if (kind_of(table) == RELKIND_PARTITIONED_TABLE) {
      pg::call(find_all_inheritors, table, AccessShareLock, nullptr);
    }
  }
  static auto* const query = new pg::KeptStatement(table_query_by_oid());
  std::vector<TableDef> found = run_table_query(*query, {pg::Value::of(tables)}, tables.size());
  if (const auto gone = std::ranges::find(found, false, &TableDef::exists); gone != found.end()) {
    throw no_such_table(tables[gone - found.begin()]);
  }
  return found;
}

Error no_such_table(Oid table) {
  return Error(sqlstate::undefined_table, cat("table with OID ", table, " does not exist"))
      .with_hint("It may have been dropped just now.");
}

plan::DeclaredKeys declared_links(std::vector<DeclaredKey> keys) {
  return plan::merge_declared_keys(schema_with(std::move(keys)));
}

plan::Schema read_schema(std::span<const Oid> tables) {
  plan::Schema schema = schema_with(read_declared_keys());
  static auto* const query = new pg::KeptStatement(foreign_key_query());
  schema.foreign_keys = std::move(run_table_query(*query, {}, 1).front().foreign_keys);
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
  std::vector<Oid> children = oids_of(pg::call(find_all_inheritors, table, NoLock, nullptr));
  std::erase_if(children, [&](Oid heir) {
    return heir == table || kind_of(heir) != RELKIND_RELATION ||
           pg::call(get_rel_persistence, heir) == RELPERSISTENCE_TEMP;
  });
  return children;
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

Oid partition_root(Oid table) {
  return pg::call([&]() noexcept {
    const List* const ancestors = get_rel_relispartition(table) ? get_partition_ancestors(table) : NIL;
    return ancestors == NIL ? table : llast_oid(ancestors);
  });
}

bool is_partition_key(Oid table, const std::string& column) {
  return pg::call([&]() noexcept {
    Relation relation = table_open(table, AccessShareLock);
    const int member = get_attnum(table, column.c_str()) - FirstLowInvalidHeapAttributeNumber;
    const bool is_key = has_partition_attrs(relation, bms_make_singleton(member), nullptr);
    table_close(relation, NoLock);
    return is_key;
  });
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
    if (!attribute->attisdropped && attribute->attgenerated != '\0' && pg::call(reads_column)) {
      names.emplace_back(NameStr(attribute->attname));
    }
  }
  pg::call(table_close, relation, NoLock);
  return names;
}

bool is_array_column(Oid table, const std::string& column) {
  return pg::call([&]() noexcept {
    const Oid type = get_atttype(table, get_attnum(table, column.c_str()));
    return type != InvalidOid && get_base_element_type(type) != InvalidOid;
  });
}

std::string relation_name(Oid relation) { return text_or_empty(pg::call(get_rel_name, relation)); }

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

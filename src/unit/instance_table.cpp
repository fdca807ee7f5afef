// The table that lists a unit's stored instances. It is an ordinary table of the unit's owner, so that other roles
// cannot read the ids and the owner's pg_dump can.
#include "unit/instances.hpp"

#include "catalog/definitions.hpp"
#include "catalog/private_tables.hpp"
#include "catalog/tables.hpp"

namespace lu::unit {
namespace {

using pg::Value;

// Saying that the typmod is given keeps `character` and `bit` from meaning a length of 1.
std::string type_sql(const Column& column) {
  return pg::call(format_type_extended, column.base_type, -1, FORMAT_TYPE_TYPEMOD_GIVEN | FORMAT_TYPE_FORCE_QUALIFY);
}

std::string collation_sql(const Column& column) {
  return column.collation == InvalidOid ? "" : cat(" COLLATE ", pg::call(generate_collation_name, column.collation));
}

// The table's owner can alter it, and its values are read without the executor's checks.
void check_layout(Relation table) {
  const auto has = [&](int position, Oid type) {
    return TupleDescAttr(RelationGetDescr(table), position)->atttypid == type;
  };
  if (table->rd_rel->relkind != RELKIND_RELATION || RelationGetDescr(table)->natts <= instance_revision ||
      has(instance_id, InvalidOid) || !has(instance_stored, BOOLOID) || !has(instance_synced_at, TIMESTAMPTZOID) ||
      !has(instance_revision, INT8OID)) {
    throw Error(sqlstate::wrong_state,
                cat("instance table ", catalog::table_label(RelationGetRelid(table)), " has been altered"))
        .with_hint("Remove its unit with lu.drop_unit, and create it again.");
  }
}

}  // namespace

Names stored_id_names(size_t parts) {
  Names names{"id"};
  while (names.size() < parts) {
    names.push_back(cat("id_", names.size() + 1));
  }
  return names;
}

Oid create_instance_table(const Unit& unit, const Columns& id_columns) {
  const catalog::AsExtensionOwner as_owner;  // under whose search path a collation is named with its schema
  const Names names = stored_id_names(id_columns.size());
  Names columns;
  for (size_t part = 0; part < names.size(); ++part) {
    columns.push_back(cat(names[part], " ", type_sql(*id_columns[part]), collation_sql(*id_columns[part])));
  }
  columns.insert(
      columns.begin() + instance_stored,
      "stored boolean, synced_at timestamptz, revision bigint, lagging integer[], lagging_since timestamptz[]");
  const Oid table = catalog::create_private_table(
      unit, "instances",
      cat("(", join(columns), ", PRIMARY KEY (", join(names), ", stored)) USING heap WITH (fillfactor = 70)"));
  catalog::tie_to_extension(table);
  return table;
}

void retype_instance_table(const Unit& unit, const Columns& id_columns) {
  // The casts may be the user's own.
  const pg::RunAs as_owner(unit.owner, "pg_catalog, pg_temp");
  const std::string line = cat("converting the stored ids of unit ", in_quotes(unit.name),
                               " to the id column's new type; if they no longer apply, create the unit again");
  const pg::ErrorContext context(line);
  Names changes;
  for (const std::string& name : stored_id_names(id_columns.size())) {
    const Column& column = *id_columns[changes.size()];
    const Oid old_type =
        pg::call(get_atttype, unit.instance_table, pg::call(get_attnum, unit.instance_table, name.c_str()));
    const bool has_cast =
        old_type == InvalidOid || pg::call(can_coerce_type, 1, &old_type, &column.base_type, COERCION_EXPLICIT);
    changes.push_back(cat("ALTER ", name, " TYPE ", type_sql(column), collation_sql(column), " USING ", name,
                          has_cast ? "::" : "::text::", type_sql(column)));
  }
  pg::query(cat("ALTER TABLE ", catalog::table_label(unit.instance_table), " ", join(changes)));
}

void drop_instance_table(const Unit& unit) {
  if (catalog::is_in_our_schema(unit.instance_table)) {
    const ObjectAddress table{RelationRelationId, unit.instance_table, 0};
    pg::call(performDeletion, &table, DROP_RESTRICT, PERFORM_DELETION_INTERNAL);
  }
}

void scan_stored_instances(Oid table, const std::function<void(const pg::Row&)>& receive) {
  Relation relation = pg::call(try_relation_open, table, AccessShareLock);
  if (relation == nullptr) {
    return;
  }
  check_layout(relation);
  TupleTableSlot* const slot = pg::call(table_slot_create, relation, nullptr);
  TableScanDesc scan = pg::call(table_beginscan, relation, GetActiveSnapshot(), 0, nullptr);
  const auto value = [&](int position) {
    return Value(TupleDescAttr(slot->tts_tupleDescriptor, position)->atttypid, slot->tts_values[position],
                 slot->tts_isnull[position]);
  };
  pg::Memory row_memory;
  while (pg::call(table_scan_getnextslot, scan, ForwardScanDirection, slot)) {
    pg::check_for_interrupts();
    pg::call(slot_getallattrs, slot);
    if (value(instance_stored).boolean()) {
      row_memory.reset();
      const pg::UseMemory use(row_memory);
      Names id{value(instance_id).text()};
      for (int position = instance_lagging_since + 1; position < slot->tts_tupleDescriptor->natts; ++position) {
        if (!slot->tts_isnull[position]) {
          id.push_back(value(position).text());
        }
      }
      receive({Value::of(id.size() == 1 ? id.front() : row_literal(id)), value(instance_synced_at),
               value(instance_revision)});
    }
  }
  pg::call(table_endscan, scan);
  pg::call(ExecDropSingleTupleTableSlot, slot);
  pg::call(relation_close, relation, AccessShareLock);
}

}  // namespace lu::unit

// Decides which sequences follow the source's: those that a filled table uses, wherever they are, and those of a loaded
// schema that belong to no table.
#include "load/phases.hpp"

#include "catalog/tables.hpp"
#include "write/sequences.hpp"

namespace lu::load {
namespace {

// The table is zero if there is none.
ObjectAddress owning_column(Oid sequence) {
  return pg::call([&]() noexcept {
    ObjectAddress column{};
    const bool is_owned = sequenceIsOwned(sequence, DEPENDENCY_AUTO, &column.objectId, &column.objectSubId) ||
                          sequenceIsOwned(sequence, DEPENDENCY_INTERNAL, &column.objectId, &column.objectSubId);
    return is_owned ? column : ObjectAddress{};
  });
}

// The sequences that it owns, and the relations that its defaults, or those of its columns' domains, mention.
List* relations_used_by(Oid table) noexcept {
  List* used = getOwnedSequences(table);
  Relation relation = relation_open(table, AccessShareLock);
  for (int position = 0; position < RelationGetNumberOfAttributes(relation); ++position) {
    const FormData_pg_attribute* const column = TupleDescAttr(RelationGetDescr(relation), position);
    if (!column->attisdropped && (column->atthasdef || column->atttypid >= FirstNormalObjectId)) {
      List* mentioned = NIL;
      List* functions = NIL;
      bool has_row_security = false;
      extract_query_dependencies(build_column_default(relation, position + 1), &mentioned, &functions,
                                 &has_row_security);
      used = list_concat(used, mentioned);
    }
  }
  relation_close(relation, NoLock);
  return used;
}

source::SequenceName name_on_source(Oid sequence, std::string schema) {
  source::SequenceName name{std::move(schema), catalog::relation_name(sequence)};
  if (const ObjectAddress column = owning_column(sequence); column.objectId != InvalidOid) {
    name.table = catalog::relation_name(column.objectId);
    name.column = pg::call(get_attname, column.objectId, static_cast<AttrNumber>(column.objectSubId), false);
  }
  return name;
}

// A sequence beside its table is expected beside the source's table.
void add_sequences_of(const Plan& plan, const TableDef& table, std::map<Oid, source::SequenceName>& sequences) {
  const pg::ScratchMemory memory;
  for (const Relative& member : table.family) {
    if (!table.partitioned && member.oid != table.oid) {
      continue;
    }
    for (const Oid used : pg::oids_in(pg::call(relations_used_by, member.oid))) {
      if (!sequences.contains(used) && pg::call(get_rel_relkind, used) == RELKIND_SEQUENCE) {
        const std::string schema = pg::call(get_namespace_name, pg::call(get_rel_namespace, used));
        sequences[used] = name_on_source(
            used, schema == table.schema ? source_schema_of(plan.request, table.oid, plan.source_schema) : schema);
      }
    }
  }
}

}  // namespace

std::map<Oid, source::SequenceName> sequences_of(const Plan& plan, const std::vector<Oid>& of_schema) {
  std::map<Oid, source::SequenceName> sequences;
  if (plan.request.is_clone) {
    return sequences;
  }
  for (const Oid sequence : of_schema) {
    if (owning_column(sequence).objectId == InvalidOid) {
      sequences[sequence] = name_on_source(sequence, source_schema_of(plan.request, sequence, plan.source_schema));
    }
  }
  for (size_t table = 0; table < plan.tables.size(); ++table) {
    if (plan.table_plans[table].method != Method::skip) {
      add_sequences_of(plan, plan.tables[table], sequences);
    }
  }
  return sequences;
}

void follow_sequences(const Plan& plan) {
  Names on_source;
  std::ranges::transform(plan.sequences, std::back_inserter(on_source), &FollowedSequence::source_sql);
  for (size_t i = 0; const source::SequenceState& state : plan.source->read_sequences(on_source)) {
    write::Sequences::catch_up(plan.sequences[i++].sequence, state.last_value, state.is_called);
  }
}

}  // namespace lu::load

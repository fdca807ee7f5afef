// Everything that differs between the supported versions of PostgreSQL and libpq. What may raise needs call.
#pragma once

#include <libpq-fe.h>

#include "pg/server.hpp"

namespace lu::pg::compat {

inline bool may_use_server(Oid server, Oid role) {
#if PG_VERSION_NUM >= 160000
  return object_aclcheck(ForeignServerRelationId, server, role, ACL_USAGE) == ACLCHECK_OK;
#else
  return pg_foreign_server_aclcheck(server, role, ACL_USAGE) == ACLCHECK_OK;
#endif
}

inline auto as_tree_walker(bool (*walker)(Node*, void*)) {
#if PG_VERSION_NUM >= 160000
  return walker;
#else
  return reinterpret_cast<bool (*)()>(reinterpret_cast<void (*)()>(walker));
#endif
}

inline bool walk_raw_tree(Node* node, bool (*walker)(Node*, void*), void* context) {
  return raw_expression_tree_walker(node, as_tree_walker(walker), context);
}

// Visits the children of a query or an expression.
inline bool walk_tree(Node* node, bool (*walker)(Node*, void*), void* context) {
  return IsA(node, Query) ? query_tree_walker(reinterpret_cast<Query*>(node), as_tree_walker(walker), context, 0)
                          : expression_tree_walker(node, as_tree_walker(walker), context);
}

// Replaces the table's virtual generated columns, which no row holds, with their expressions.
inline Node* expand_virtual_columns(Node* expression, [[maybe_unused]] Relation table) {
#if PG_VERSION_NUM >= 180000
  return expand_generated_columns_in_expr(expression, table, 1);
#else
  return expression;
#endif
}

inline std::span<config_generic*> all_settings() {
#if PG_VERSION_NUM >= 160000
  int count = 0;
  config_generic** const settings = get_guc_variables(&count);
  return {settings, static_cast<size_t>(count)};
#else
  return {get_guc_variables(), static_cast<size_t>(GetNumConfigOptions())};
#endif
}

// `number` counts from 1.
inline LocalPgBackendStatus* backend_status(int number) {
#if PG_VERSION_NUM >= 160000
  return pgstat_get_local_beentry_by_index(number);
#else
  return pgstat_fetch_stat_local_beentry(number);
#endif
}

// A wait set that no transaction owns.
inline WaitEventSet* create_session_wait_set(int events) {
#if PG_VERSION_NUM >= 170000
  return CreateWaitEventSet(nullptr, events);
#else
  return CreateWaitEventSet(TopMemoryContext, events);
#endif
}

// Has libpq return the next result in pieces of at most so many rows.
inline void return_rows_in_pieces(PGconn* connection, [[maybe_unused]] int rows) {
#ifdef LIBPQ_HAS_CHUNK_MODE
  PQsetChunkedRowsMode(connection, rows);
#else
  PQsetSingleRowMode(connection);
#endif
}

inline bool is_piece(ExecStatusType status) {
#ifdef LIBPQ_HAS_CHUNK_MODE
  return status == PGRES_TUPLES_CHUNK;
#else
  return status == PGRES_SINGLE_TUPLE;
#endif
}

inline AttrMap* attribute_map(TupleDesc from, TupleDesc to) {
#if PG_VERSION_NUM >= 160000
  return build_attrmap_by_name_if_req(from, to, false);
#else
  return build_attrmap_by_name_if_req(from, to);
#endif
}

inline IndexScanDesc begin_index_scan(Relation table, Relation index, Snapshot snapshot, int keys) {
#if PG_VERSION_NUM >= 180000
  return index_beginscan(table, index, snapshot, nullptr, keys, 0);
#else
  return index_beginscan(table, index, snapshot, keys, 0);
#endif
}

// Makes `table` entry 1 of the range table, with `written` as the columns that the statement sets.
inline void init_range_table(EState* state, Relation table, Bitmapset* written) {
  RangeTblEntry* const entry = makeNode(RangeTblEntry);
  entry->rtekind = RTE_RELATION;
  entry->relid = RelationGetRelid(table);
  entry->relkind = table->rd_rel->relkind;
  entry->rellockmode = RowExclusiveLock;
#if PG_VERSION_NUM >= 160000
  List* permissions = NIL;
  RTEPermissionInfo* const permission = addRTEPermissionInfo(&permissions, entry);
  permission->insertedCols = permission->updatedCols = written;
#if PG_VERSION_NUM >= 180000
  ExecInitRangeTable(state, lappend(NIL, entry), permissions, bms_make_singleton(1));
#else
  ExecInitRangeTable(state, lappend(NIL, entry), permissions);
#endif
#else
  entry->insertedCols = entry->updatedCols = written;
  ExecInitRangeTable(state, lappend(NIL, entry));
#endif
}

inline void init_row_recheck(EPQState* recheck, EState* state) {
#if PG_VERSION_NUM >= 160000
  EvalPlanQualInit(recheck, state, nullptr, NIL, -1, NIL);
#else
  EvalPlanQualInit(recheck, state, nullptr, NIL, -1);
#endif
}

inline void insert_index_entries(ResultRelInfo* table, TupleTableSlot* row, EState* state) {
#if PG_VERSION_NUM >= 160000
  ExecInsertIndexTuples(table, row, state, false, false, nullptr, NIL, false);
#else
  ExecInsertIndexTuples(table, row, state, false, false, nullptr, NIL);
#endif
}

// Compiles the table's checks as ExecConstraints would, but only those whose name `applies`.
template <typename Applies>
void prepare_checks(ResultRelInfo* table, EState* state, Applies applies) {
  const TupleConstr* const constraints = RelationGetDescr(table->ri_RelationDesc)->constr;
  const int count = constraints == nullptr ? 0 : constraints->num_check;
  auto* const compiled = static_cast<ExprState**>(palloc0(count * sizeof(void*)));
#if PG_VERSION_NUM >= 180000
  table->ri_CheckConstraintExprs = compiled;
  const auto is_enforced = [](const ConstrCheck& check) { return check.ccenforced; };
#else
  table->ri_ConstraintExprs = compiled;
  const auto is_enforced = [](const ConstrCheck&) { return true; };
#endif
  for (int i = 0; i < count; ++i) {
    if (const ConstrCheck& check = constraints->check[i]; is_enforced(check) && applies(check.ccname)) {
      Node* const test = expand_virtual_columns(static_cast<Node*>(stringToNode(check.ccbin)), table->ri_RelationDesc);
      compiled[i] = ExecPrepareExpr(reinterpret_cast<Expr*>(test), state);
    }
  }
}

// A private copy that is good for ExecConstraints only, which has no other way to leave out a NOT NULL.
inline ResultRelInfo* with_nullable_column(const ResultRelInfo* table, const char* column) {
  auto* const relation = static_cast<Relation>(palloc(sizeof(RelationData)));
  *relation = *table->ri_RelationDesc;
  relation->rd_att = CreateTupleDescCopyConstr(relation->rd_att);
  if (const int position = get_attnum(RelationGetRelid(relation), column) - 1; position >= 0) {
    TupleDescAttr(relation->rd_att, position)->attnotnull = false;
#if PG_VERSION_NUM >= 180000
    populate_compact_attribute(relation->rd_att, position);
#endif
  }
  ResultRelInfo* const copy = makeNode(ResultRelInfo);
  *copy = *table;
  copy->ri_RelationDesc = relation;
  return copy;
}

#if PG_VERSION_NUM >= 180000
inline void complete_and_check(ResultRelInfo* table, ResultRelInfo* checked, EState* state, TupleTableSlot* row) {
  if (RelationGetDescr(table->ri_RelationDesc)->constr->has_generated_stored) {
    ExecComputeStoredGenerated(table, state, row, CMD_INSERT);
  }
  ExecConstraints(checked, row, state);
  if (table->ri_RelationDesc->rd_rel->relispartition) {
    ExecPartitionCheck(table, row, state, true);
  }
}
#endif

// As logical replication writes a row, but with the constraints of `checked`. That differs from `table` only for a NOT
// NULL that is NOT VALID, which came with version 18.
inline void insert_row(ResultRelInfo* table, [[maybe_unused]] ResultRelInfo* checked, EState* state,
                       TupleTableSlot* row) {
#if PG_VERSION_NUM >= 180000
  if (checked != table) {
    const TriggerDesc* const triggers = table->ri_TrigDesc;
    if (triggers == nullptr || !triggers->trig_insert_before_row || ExecBRInsertTriggers(state, table, row)) {
      complete_and_check(table, checked, state, row);
      simple_table_tuple_insert(table->ri_RelationDesc, row);
      ExecARInsertTriggers(state, table, row,
                           ExecInsertIndexTuples(table, row, state, false, false, nullptr, NIL, false), nullptr);
    }
    return;
  }
#endif
  ExecSimpleRelationInsert(table, state, row);
}

inline void update_row(ResultRelInfo* table, [[maybe_unused]] ResultRelInfo* checked, EState* state, EPQState* recheck,
                       TupleTableSlot* old, TupleTableSlot* row) {
#if PG_VERSION_NUM >= 180000
  if (checked != table) {
    CheckCmdReplicaIdentity(table->ri_RelationDesc, CMD_UPDATE);
    const TriggerDesc* const triggers = table->ri_TrigDesc;
    if (triggers == nullptr || !triggers->trig_update_before_row ||
        ExecBRUpdateTriggers(state, recheck, table, &old->tts_tid, nullptr, row, nullptr, nullptr, false)) {
      complete_and_check(table, checked, state, row);
      TU_UpdateIndexes indexes = TU_None;
      simple_table_tuple_update(table->ri_RelationDesc, &old->tts_tid, row, state->es_snapshot, &indexes);
      List* const deferred = indexes == TU_None ? NIL
                                                : ExecInsertIndexTuples(table, row, state, true, false, nullptr, NIL,
                                                                        indexes == TU_Summarizing);
      ExecARUpdateTriggers(state, table, nullptr, nullptr, &old->tts_tid, nullptr, row, deferred, nullptr, false);
    }
    return;
  }
#endif
  ExecSimpleRelationUpdate(table, state, recheck, old, row);
}

// Whether `row` could be inserted without breaking one of `indexes`. Waits for the transactions that decide it.
inline bool passes_indexes(ResultRelInfo* table, TupleTableSlot* row, EState* state, List* indexes,
                           ItemPointer conflict) {
#if PG_VERSION_NUM >= 180000
  ItemPointerData no_row{};
  return ExecCheckIndexConstraints(table, row, state, conflict, &no_row, indexes);
#else
  return ExecCheckIndexConstraints(table, row, state, conflict, indexes);
#endif
}

inline bool holds_lock(const LOCKTAG* tag, LOCKMODE mode) {
#if PG_VERSION_NUM >= 170000
  return LockHeldByMe(tag, mode, false);
#else
  return LockHeldByMe(tag, mode);
#endif
}

inline bool owns_table(Oid table, Oid role) {
#if PG_VERSION_NUM >= 160000
  return object_ownercheck(RelationRelationId, table, role);
#else
  return pg_class_ownercheck(table, role);
#endif
}

// Gives the table a new, empty file. A rollback brings the old one back.
inline void set_new_file(Relation table) {
#if PG_VERSION_NUM >= 160000
  RelationSetNewRelfilenumber(table, table->rd_rel->relpersistence);
#else
  RelationSetNewRelfilenode(table, table->rd_rel->relpersistence);
#endif
}

inline void rebuild_indexes(Oid table) {
  ReindexParams parameters{};
#if PG_VERSION_NUM >= 170000
  reindex_relation(nullptr, table, REINDEX_REL_PROCESS_TOAST, &parameters);
#else
  reindex_relation(table, REINDEX_REL_PROCESS_TOAST, &parameters);
#endif
}

// It checks the index's unique or exclusion constraint.
inline void rebuild_index(Oid index) {
  ReindexParams parameters{};
#if PG_VERSION_NUM >= 170000
  reindex_index(nullptr, index, false, get_rel_persistence(index), &parameters);
#else
  reindex_index(index, false, get_rel_persistence(index), &parameters);
#endif
}

// The empty index that takes the place of an unlogged one after a crash.
inline void write_init_fork(Relation index) {
  smgrcreate(RelationGetSmgr(index), INIT_FORKNUM, false);
#if PG_VERSION_NUM >= 160000
  log_smgrcreate(&index->rd_locator, INIT_FORKNUM);
#else
  log_smgrcreate(&index->rd_node, INIT_FORKNUM);
#endif
  index->rd_indam->ambuildempty(index);
}

// Whether `on_error 'ignore'`, which file_fdw has from version 18, spared COPY an error in the row that it last read.
inline bool take_ignored_error([[maybe_unused]] CopyFromState copy) {
#if PG_VERSION_NUM >= 180000
  return copy->escontext != nullptr && std::exchange(copy->escontext->error_occurred, false);
#else
  return false;
#endif
}

// The one with which the server evaluates the expressions of an index that it builds.
inline const char* index_search_path() {
  return PG_VERSION_NUM >= 170000 ? "pg_catalog, pg_temp" : namespace_search_path;
}

inline CopyToState begin_copy_to(ParseState* parser, RawStmt* query, const char* path, List* options) {
#if PG_VERSION_NUM >= 160000
  return BeginCopyTo(parser, nullptr, query, InvalidOid, path, false, nullptr, NIL, options);
#else
  return BeginCopyTo(parser, nullptr, query, InvalidOid, path, false, NIL, options);
#endif
}

}  // namespace lu::pg::compat

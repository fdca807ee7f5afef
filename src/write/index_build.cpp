#include "write/index_build.hpp"

#include <cmath>

#include "pg/parallel_safety.hpp"

namespace lu::write {
namespace {

// As it is stored. The relation cache would evaluate its constant calls, with the rights of the current role.
Node* stored_expression(Relation index, AttrNumber column) noexcept {
  bool is_null = false;
  const Datum tree = SysCacheGetAttr(INDEXRELID, index->rd_indextuple, column, &is_null);
  return is_null ? nullptr : static_cast<Node*>(stringToNode(TextDatumGetCString(tree)));
}

template <typename Form, typename Change>
void update_catalog(Oid catalog, int cache, Oid row, Change change) noexcept {
  Relation table = table_open(catalog, RowExclusiveLock);
  HeapTuple tuple = SearchSysCacheCopy1(cache, ObjectIdGetDatum(row));
  if (tuple == nullptr) {
    elog(ERROR, "cache lookup failed for index %u", row);
  }
  change(*reinterpret_cast<Form>(GETSTRUCT(tuple)));
  CatalogTupleUpdate(table, &tuple->t_self, tuple);
  heap_freetuple(tuple);
  table_close(table, RowExclusiveLock);
}

void set_usable(Oid index, bool is_usable) noexcept {
  update_catalog<Form_pg_index>(IndexRelationId, INDEXRELID, index,
                                [&](FormData_pg_index& form) { form.indisvalid = form.indisready = is_usable; });
  CacheInvalidateRelcacheByRelid(IndexGetRelation(index, false));
  CommandCounterIncrement();
}

// Sorting runs that fit in the processor's cache, and merging them, is faster than one sort in much memory: by 40% for
// a million rows. A merge needs a buffer for each run, so this is about the least memory that merges in one pass.
int useful_kilobytes(Oid index, Relation table) noexcept {
  constexpr double min_kilobytes = 16 * 1024;
  constexpr double kilobytes_per_run = 512;
  if (temp_file_limit >= 0 || GetSysCacheOid1(RELOID, Anum_pg_class_relam, ObjectIdGetDatum(index)) != BTREE_AM_OID) {
    return INT_MAX;
  }
  const double table_kilobytes = static_cast<double>(RelationGetNumberOfBlocks(table)) * BLCKSZ / 1024;
  return static_cast<int>(std::max(min_kilobytes, std::sqrt(table_kilobytes * kilobytes_per_run)));
}

// A build judges each row's visibility under its page's lock. That of CREATE INDEX CONCURRENTLY takes the rows that a
// snapshot sees, a page at a time, and those are the same if all pages are visible to everybody.
IndexInfo* describe_build(Relation table, Relation index) noexcept {
  IndexInfo* const info = BuildIndexInfo(index);
  BlockNumber visible_pages = 0;
  visibilitymap_count(table, &visible_pages, nullptr);
  info->ii_Concurrent = visible_pages == RelationGetNumberOfBlocks(table);
  return info;
}

}  // namespace

// The check of an exclusion constraint is private to REINDEX. An extension's access method may start workers itself.
bool worker_can_build(Relation index) {
  constexpr std::array<Oid, 6> methods{BTREE_AM_OID, HASH_AM_OID, GIST_AM_OID, GIN_AM_OID, SPGIST_AM_OID, BRIN_AM_OID};
  const size_t functions = size_t{index->rd_indam->amsupport} * IndexRelationGetNumberOfKeyAttributes(index);
  return std::ranges::count(methods, index->rd_rel->relam) > 0 && !index->rd_index->indisexclusion &&
         std::all_of(index->rd_support, index->rd_support + functions,
                     [](Oid function) { return function == InvalidOid || pg::is_parallel_safe_function(function); }) &&
         pg::is_parallel_safe_expression(pg::call(stored_expression, index, AttrNumber{Anum_pg_index_indexprs})) &&
         pg::is_parallel_safe_expression(pg::call(stored_expression, index, AttrNumber{Anum_pg_index_indpred}));
}

void reset_index(Oid index) {
  pg::call([&]() noexcept {
    Relation opened = index_open(index, AccessExclusiveLock);
    pg::compat::set_new_file(opened);
    index_close(opened, NoLock);
    set_usable(index, false);
  });
}

IndexSize build_index(Oid index, int memory_kilobytes) {
  Relation table = pg::call(table_open, pg::call(IndexGetRelation, index, false), ShareLock);
  // As in REINDEX, the index's functions run as the table's owner, and leave no setting behind.
  const pg::RunAs as_owner(table->rd_rel->relowner, pg::compat::index_search_path());
  pg::LocalSettings settings;
  settings.set("maintenance_work_mem", cat(std::min(memory_kilobytes, pg::call(useful_kilobytes, index, table))));
  settings.set("synchronize_seqscans", "off");  // keys that are in order sort fastest
  return pg::call([&]() noexcept {
    Oid role = InvalidOid;
    int context = 0;
    GetUserIdAndSecContext(&role, &context);
    SetUserIdAndSecContext(role, context | SECURITY_RESTRICTED_OPERATION);
    Relation opened = index_open(index, RowExclusiveLock);
    const IndexBuildResult* const built = opened->rd_indam->ambuild(table, opened, describe_build(table, opened));
    if (opened->rd_rel->relpersistence == RELPERSISTENCE_UNLOGGED) {
      pg::compat::write_init_fork(opened);
    }
    const IndexSize size{RelationGetNumberOfBlocks(opened), built->index_tuples};
    index_close(opened, NoLock);
    table_close(table, NoLock);
    return size;
  });
}

void validate_index(Oid index) { pg::call(set_usable, index, true); }

void record_index_size(Oid index, IndexSize size) {
  pg::call([&]() noexcept {
    update_catalog<Form_pg_class>(RelationRelationId, RELOID, index, [&](FormData_pg_class& form) {
      form.relpages = static_cast<int32>(size.pages);
      form.reltuples = static_cast<float4>(size.entries);
    });
  });
}

}  // namespace lu::write

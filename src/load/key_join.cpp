// Lets parallel workers prove a foreign key of a large table.
//
// The server's own check takes a new snapshot, which no parallel worker may, and plans no parallel query. So the same
// join runs as a query of ours. It only ever proves a key: whatever it does not prove is left to the server's check,
// which also words the error.
#include "load/declared_links.hpp"

#include "pg/parallel_query.hpp"
#include "write/rights.hpp"

namespace lu::load {
namespace {

constexpr int64 min_bytes_for_parallel_join = int64{8} << 20U;
constexpr int max_parallel_join_kilobytes = 64 * 1024;
constexpr int min_work_kilobytes = 64;

std::string rows_of(const TableDef& table) { return cat(table.partitioned ? "" : "ONLY ", table.from_sql); }

std::string orphans_sql(const ForeignKey& key, const TableDef& child, const TableDef& parent) {
  Names has_value;
  Names matches;
  for (size_t part = 0; part < key.child_columns.size(); ++part) {
    const std::string value = cat("c.", pg::identifier(key.child_columns[part]));
    has_value.push_back(cat(value, " IS NOT NULL"));
    matches.push_back(key.comparisons.at(part).sql(cat("p.", pg::identifier(key.parent_columns[part])), value));
  }
  return cat("SELECT pg_catalog.count(*) OPERATOR(pg_catalog.=) 0 FROM ", rows_of(child), " c WHERE (",
             join(has_value, key.match_full ? " OR " : " AND "), ") AND NOT EXISTS (SELECT FROM ", rows_of(parent),
             " p WHERE ", join(matches, " AND "), ")");
}

bool is_proven_in_parallel(const Plan& plan, const write::Reference& reference) {
  if (plan.request.workers == 0 || !reference.child.is_whole || !reference.parent.is_whole ||
      plan.table_plans[reference.child.table].estimated_bytes < min_bytes_for_parallel_join ||
      !reference.key.obstacle().empty()) {
    return false;
  }
  const TableDef& child = plan.tables[reference.child.table];
  const TableDef& parent = plan.tables[reference.parent.table];
  if (!write::Rights(child).may_read() || !write::Rights(parent).may_read() ||
      !std::ranges::equal(child.find_all(reference.key.child_columns), parent.find_all(reference.key.parent_columns),
                          {}, &Column::collation, &Column::collation)) {
    return false;
  }
  const int kilobytes = std::min(maintenance_work_mem, max_parallel_join_kilobytes) / (plan.request.workers + 1);
  pg::LocalSettings settings;
  settings.set("max_parallel_workers_per_gather", cat(plan.request.workers));
  settings.set("work_mem", cat(std::max(kilobytes, min_work_kilobytes)));
  settings.set("hash_mem_multiplier", "1");
  settings.set("row_security", "off");
  settings.set("jit", "off");
  return pg::parallel_query(orphans_sql(reference.key, child, parent), pg::HeldSnapshot::latest().get())
      .at(0)
      .at(0)
      .boolean();
}

}  // namespace

void LoadKeyFinder::join(size_t reference, const RowVisitor& otherwise) {
  const pg::ScratchMemory memory;
  if (!is_proven_in_parallel(plan_, links_.references().all[reference])) {
    LocalKeyFinder::join(reference, otherwise);
  }
}

}  // namespace lu::load

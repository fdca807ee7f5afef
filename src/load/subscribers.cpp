// Decides how logical decoding learns that a replaced table's old rows have gone: by a TRUNCATE, or one by one.
//
// Every subscriber must be able to repeat the TRUNCATE. So each publication that takes the table's deletes has to take
// it, and it has to cover, in each publication, all tables that reference the table.
#include "load/phases.hpp"

namespace lu::load {
namespace {

List* publications_of(Oid leaf) noexcept {
  List* publications = GetAllTablesPublications();
  for (List* family = lappend_oid(get_rel_relispartition(leaf) ? get_partition_ancestors(leaf) : NIL, leaf);
       family != NIL; family = list_delete_last(family)) {
    publications = list_concat(publications, GetRelationPublications(llast_oid(family)));
    publications = list_concat(publications, GetSchemaPublications(get_rel_namespace(llast_oid(family))));
  }
  return publications;
}

struct Publishing {
  bool is_decoded = false;
  bool needs_deletes = false;
  std::set<Oid> truncating;  // publications
};

Publishing publishing_of(const TableDef& table) {
  const pg::ScratchMemory memory;
  Publishing publishing;
  for (const Oid leaf : table.leaves) {
    if (pg::call(get_rel_persistence, leaf) != RELPERSISTENCE_PERMANENT) {
      continue;
    }
    publishing.is_decoded = true;
    for (const Oid publication : pg::oids_in(pg::call(publications_of, leaf))) {
      const PublicationActions actions = pg::call(GetPublication, publication)->pubactions;
      publishing.needs_deletes = publishing.needs_deletes || (actions.pubdelete && !actions.pubtruncate);
      if (actions.pubtruncate) {
        publishing.truncating.insert(publication);
      }
    }
  }
  return publishing;
}

// By table. Of a partitioned table, only some partitions may be published. The TRUNCATE of a partition does not
// reach the subscribers of its root.
std::vector<bool> truncatable_tables(const Plan& plan, const std::vector<Publishing>& publishing) {
  std::vector<bool> can_truncate(plan.tables.size());
  for (size_t table = 0; table < can_truncate.size(); ++table) {
    can_truncate[table] = plan.table_plans[table].method == Method::bulk && !publishing[table].needs_deletes &&
                          !plan.request.parts.contains(plan.tables[table].oid);
  }
  const auto follows = [&](size_t child, size_t parent) {
    const std::set<Oid>& needed = publishing[parent].truncating;
    return child != write::outside && can_truncate[child] &&
           (needed.empty() ||
            (!plan.tables[child].partitioned && std::ranges::includes(publishing[child].truncating, needed)));
  };
  for (bool has_changed = true; std::exchange(has_changed, false);) {
    for (const write::Reference& key : plan.references.all) {
      const size_t parent = key.parent.table;
      if (parent != write::outside && can_truncate[parent] && !follows(key.child.table, parent)) {
        can_truncate[parent] = false;
        has_changed = true;
      }
    }
  }
  return can_truncate;
}

}  // namespace

void serve_subscribers(Plan& plan) {
  const auto is_truncated = [](const TablePlan& table) { return table.method == Method::bulk && table.had_rows; };
  plan.logged_truncates.clear();
  if (!XLogLogicalInfoActive() || std::ranges::none_of(plan.table_plans, is_truncated)) {
    return;
  }
  std::vector<Publishing> publishing;
  std::ranges::transform(plan.tables, std::back_inserter(publishing), publishing_of);
  const std::vector<bool> can_truncate = truncatable_tables(plan, publishing);
  bool is_logged = false;
  for (size_t table = 0; table < plan.tables.size(); ++table) {
    if (is_truncated(plan.table_plans[table]) && publishing[table].is_decoded) {
      is_logged = is_logged || can_truncate[table];
      plan.table_plans[table].method = can_truncate[table] ? Method::bulk : Method::insert;
      plan.table_plans[table].reason = can_truncate[table] ? "" : "a subscriber could not repeat a TRUNCATE";
    }
  }
  for (size_t table = 0; is_logged && table < plan.tables.size(); ++table) {
    if (can_truncate[table]) {
      plan.logged_truncates.push_back(table);
    }
  }
}

}  // namespace lu::load

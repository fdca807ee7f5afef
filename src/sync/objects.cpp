#include "sync/objects.hpp"

#include "pool/source_objects.hpp"
#include "write/local_objects.hpp"

namespace lu::sync {
namespace {

// A fetched value counts only if it is the one that the row ends up with.
void add_named_objects(rows::StagedTable& staged, const rows::Supplier& supplier, const Columns& columns,
                       write::NamedObjects& named) {
  const std::function<bool(const rows::Supplier&)> is_own = [&](const rows::Supplier& one) {
    return &one == &supplier;
  };
  const rows::OidVisitor add = [&](Oid oid) { named.try_emplace(oid, staged.table().oid); };
  rows::MergedRow merged(staged.width());
  rows::RowMemory memory;
  for (uint32 entry = 0; entry < staged.size(); ++entry) {
    memory.next_row();
    if (!staged.has_version(entry, is_own)) {
      continue;
    }
    const rows::Verdict verdict = staged.merge(entry, merged);
    const bool stays = staged[entry].place.exists() ? !write::is_leaving(staged[entry], verdict) : verdict.supplied;
    for (const Column* column : columns) {
      if (stays && std::ranges::count(merged.given, column->position) > 0) {
        rows::for_each_oid(merged.row(), {column}, add);
      }
    }
  }
}

}  // namespace

void copy_named_objects(const ReadPlan& plan, write::LocalTarget& store, Fetcher& fetcher) {
  std::map<size_t, write::NamedObjects> by_source;
  for (size_t number = 0; number < plan.steps.size(); ++number) {
    const Step& step = plan.steps[number];
    if (step.selection && store[step.link.table].staged.size() > 0) {
      const Columns columns = pool::copied_object_columns(plan.sources[step.source].can, *step.selection->map);
      if (!columns.empty()) {
        add_named_objects(store[step.link.table].staged, plan.suppliers[number], columns, by_source[step.source]);
      }
    }
  }
  for (const auto& [source, named] : by_source) {
    pool::SourceObjects objects(fetcher.readers(), source);
    write::copy_objects_here(objects, plan.sources[source].name, named, store.snapshot);
  }
}

}  // namespace lu::sync

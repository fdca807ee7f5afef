#include "load/table_reads.hpp"

#include "catalog/tables.hpp"
#include "load/phases.hpp"
#include "transform/masks.hpp"

namespace lu::load {
namespace {

double guessed_rows_per_block(const TableDef& table) {
  size_t width = MAXALIGN(SizeofHeapTupleHeader) + sizeof(ItemIdData);
  for (const Column& column : table.columns) {
    width += pg::call(get_typavgwidth, column.type, column.typmod);
  }
  return std::max(1.0, static_cast<double>(BLCKSZ - SizeOfPageHeaderData) / static_cast<double>(width));
}

// The source's partitions that are named like the chosen ones, if it has them all.
std::vector<Relative> members_to_estimate(const TableRead& read) {
  if (!read.plan.is_part || read.plan.needs_sieve) {
    return read.members;
  }
  std::set<std::string> names;
  std::ranges::transform(read.table.leaves, std::inserter(names, names.end()), catalog::relation_name);
  std::vector<Relative> namesakes;
  std::ranges::copy_if(read.members, std::back_inserter(namesakes),
                       [&](const Relative& member) { return member.has_storage() && names.contains(member.name); });
  return namesakes.size() == read.table.leaves.size() ? namesakes : read.members;
}

void estimate(const TableRead& read, double share) {
  const double guess = guessed_rows_per_block(read.table);
  int64 rows = 0;
  for (const Relative& member : members_to_estimate(read)) {
    rows +=
        plan::estimate_rows({static_cast<double>(member.analyzed_rows), member.analyzed_blocks, member.blocks}, guess);
    read.plan.estimated_bytes += member.blocks * BLCKSZ;
  }
  read.plan.estimated_rows = static_cast<int64>(static_cast<double>(rows) * share);
}

}  // namespace

void plan_access(Plan& plan, const std::function<void()>& plan_tables) {
  plan.access.lifts_timeouts = true;
  plan.access.snapshot = plan.request.snapshot;
  if (!plan.access.snapshot.empty() && !plan.source->can.has_snapshots) {
    throw Error(sqlstate::not_supported, cat("server ", in_quotes(plan.source->server.name), " has no snapshots"))
        .with_hint("Leave snapshot out.");
  }
  try {
    plan_tables();
  } catch (const Error& error) {
    // A filter that fails while rows are counted may quote a value.
    if (!plan.request.filters.empty() && transform::may_quote_value(error.sqlstate) && transform::any_mask_exists() &&
        error.context.find("reading from server") != std::string::npos) {
      throw transform::without_values(error);
    }
    throw;
  }
}

// The source would refuse too. A mirror would delete the rows that it cannot see.
void refuse_row_security(const Plan& plan, const TableDef& from) {
  if (from.has_row_security) {
    throw Error(sqlstate::insufficient_privilege, cat("row-level security may hide rows of table ", from.label,
                                                      " on server ", in_quotes(plan.source->server.name)))
        .with_hint("Read the source as a role that bypasses its row security, or leave the table out with exclude.");
  }
}

void measure_reads(const Plan& plan, std::span<const TableRead> reads) {
  for (const TableRead& read : reads) {
    if (read.has_known_size()) {
      estimate(read, read.plan.share.empty() ? 1 : plan.request.share_of_rows);
    }
  }
  std::vector<source::Statement> statements;
  const size_t counted = plan.request.exact_counts ? reads.size() : 0;
  statements.reserve(counted);
  for (size_t i = 0; i < counted; ++i) {
    statements.push_back(select_summary(reads[i].plan.selection, {"pg_catalog.count(*)"}));
  }
  for (const TableRead& read : reads) {
    const TableDef& from = *read.plan.selection.from;
    if ((from.oid != InvalidOid && !from.is_lockable()) || !read.plan.filter.empty()) {
      statements.push_back(select_where(read.plan.selection, "false"));
    }
  }
  if (statements.empty() && !plan.request.snapshot.empty()) {
    statements.push_back(source::question("SELECT ''::pg_catalog.text", 1, ""));
  }
  const auto answers = plan.source->ask(plan.access, statements);
  for (size_t i = 0; i < counted; ++i) {
    reads[i].plan.estimated_rows = std::stoll(answers[i].at(0).at(0));
  }
}

void slice_reads(const Plan& plan, std::span<const TableRead> reads) {
  std::vector<source::Slicing> large;
  std::vector<TablePlan*> plans;
  for (const TableRead& read : reads) {
    read.plan.slices = {"true"};
    const int count =
        plan::slice_count(weighted_rows(read.plan).value_or(0), plan.request.slices, plan.request.min_slice_rows);
    if (count > 1 && read.has_known_size()) {
      large.push_back({&read.plan.selection, &read.members, count});
      plans.push_back(&read.plan);
    }
  }
  for (size_t i = 0; Names & slices : plan.source->slice(large, plan.access)) {
    plans[i++]->slices = std::move(slices);
  }
}

}  // namespace lu::load

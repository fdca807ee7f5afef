#include "load/sizes.hpp"

extern "C" {
#include "storage/bufpage.h"
}

namespace lu::load {
namespace {

double guessed_rows_per_block(const TableDef& table) {
  size_t width = MAXALIGN(SizeofHeapTupleHeader) + sizeof(ItemIdData);
  for (const Column& column : table.columns) {
    width += pg::call(get_typavgwidth, column.type, column.typmod);
  }
  return std::max(1.0, static_cast<double>(BLCKSZ - SizeOfPageHeaderData) / static_cast<double>(width));
}

bool has_known_size(const Extent& extent, const Step& step) {
  return std::ranges::none_of(extent.members, &Member::is_foreign) &&
         (step.selection.shape->is_table || std::ranges::any_of(extent.members, &Member::has_storage));
}

void estimate(const TableDef& table, const Extent& extent, Step& step) {
  if (has_known_size(extent, step)) {
    const double guess = guessed_rows_per_block(table);
    int64 rows = 0;
    for (const Member& member : extent.members) {
      rows += plan::estimate_rows(member.statistics, guess);
      step.estimated_bytes += member.statistics.blocks * BLCKSZ;
    }
    step.estimated_rows = rows;
  }
}

// One row of text values, computed from all rows of the step's source table that meet the condition.
fetch::Statement summary(const Step& step, const Names& values, const std::string& condition) {
  fetch::Selection selection = step.selection;
  const auto projection = std::make_shared<fetch::Projection>(*selection.projection);
  projection->select_list = join(values, ", ", [](const std::string& value) { return value + "::pg_catalog.text"; });
  projection->result_types.assign(values.size(), TEXTOID);
  selection.projection = projection;
  return fetch::select_where(selection, condition);
}

// Locking proves that the other tables can be read.
void count_and_try(Plan& plan, const std::vector<Extent>& extents) {
  std::vector<fetch::Statement> statements;
  for (size_t i = 0; plan.request.exact_counts && i < extents.size(); ++i) {
    statements.push_back(summary(plan.steps[extents[i].table], {"pg_catalog.count(*)"}, "true"));
  }
  for (const Extent& extent : extents) {
    const fetch::Selection& selection = plan.steps[extent.table].selection;
    if (selection.kind == fetch::SourceKind::postgres && !selection.shape->lockable) {
      statements.push_back(fetch::select_where(selection, "false"));
    }
  }
  const std::vector<TextRows> answers = ask(plan.source, plan.access, statements);
  for (size_t i = 0; plan.request.exact_counts && i < extents.size(); ++i) {
    plan.steps[extents[i].table].estimated_rows = std::stoll(answers[i].at(0).at(0));
  }
}

// The first slice also takes the rows where `value` is NULL.
template <typename Literal>
Names conditions(const std::string& value, const std::vector<int64>& bounds, bool may_be_null, Literal literal) {
  if (bounds.empty()) {
    return {"true"};
  }
  const auto below = [&](int64 bound) { return cat(value, " OPERATOR(pg_catalog.<) ", literal(bound)); };
  const auto from = [&](int64 bound) { return cat(value, " OPERATOR(pg_catalog.>=) ", literal(bound)); };
  Names slices{may_be_null ? cat("(", below(bounds.front()), " OR ", value, " IS NULL)") : below(bounds.front())};
  for (size_t i = 1; i < bounds.size(); ++i) {
    slices.push_back(cat(from(bounds[i - 1]), " AND ", below(bounds[i])));
  }
  slices.push_back(from(bounds.back()));
  return slices;
}

bool has_block_ranges(const Extent& extent) {
  return std::ranges::all_of(extent.members,
                             [](const Member& member) { return member.has_block_ranges || !member.has_storage; });
}

// The same range is read of each partition.
Names slices_by_block(const Extent& extent, int count) {
  int64 blocks = 0;
  for (const Member& member : extent.members) {
    blocks = std::max(blocks, member.statistics.blocks);
  }
  return conditions("ctid", plan::slice_bounds(0, blocks - 1, count), false,
                    [](int64 block) { return cat("'(", block, ",0)'::pg_catalog.tid"); });
}

// An indexed integer column, the table's key if possible.
std::optional<std::string> slicing_column(const TableDef& table, const Step& step) {
  std::optional<std::string> best;
  for (const fetch::Projection::Item& item : step.selection.projection->items) {
    const fetch::SourceColumn& column = *step.selection.shape->find(item.column->name);
    const bool is_key = !table.keys.empty() && table.keys.front().front() == column.name;
    if (column.indexed && rows::is_integer(column.type) && (!best || is_key)) {
      best = sql_name(column.name);
    }
  }
  return best;
}

struct KeyedTable {
  Step* step;
  std::string column;
  int count;
};

void slice_by_key(const Plan& plan, const std::vector<KeyedTable>& tables) {
  std::vector<fetch::Statement> statements;
  statements.reserve(tables.size());
  for (const KeyedTable& table : tables) {
    statements.push_back(summary(
        *table.step, {cat("pg_catalog.min(", table.column, ")"), cat("pg_catalog.max(", table.column, ")")}, "true"));
  }
  const std::vector<TextRows> answers = ask(plan.source, plan.access, statements);
  for (size_t i = 0; i < tables.size(); ++i) {
    if (const Names& range = answers[i].at(0); !range[0].empty()) {
      tables[i].step->slices =
          conditions(tables[i].column, plan::slice_bounds(std::stoll(range[0]), std::stoll(range[1]), tables[i].count),
                     true, [](int64 key) { return cat("'", key, "'::pg_catalog.int8"); });
    }
  }
}

}  // namespace

void size_and_slice(Plan& plan, const std::vector<Extent>& extents) {
  for (const Extent& extent : extents) {
    estimate(plan.tables[extent.table], extent, plan.steps[extent.table]);
  }
  count_and_try(plan, extents);
  std::vector<KeyedTable> keyed;
  for (const Extent& extent : extents) {
    Step& step = plan.steps[extent.table];
    step.slices = {"true"};
    const int count =
        plan::slice_count(step.estimated_rows.value_or(0), plan.request.slices, plan.request.min_slice_rows);
    if (count == 1 || !has_known_size(extent, step)) {
      continue;
    }
    if (has_block_ranges(extent)) {
      step.slices = slices_by_block(extent, count);
    } else if (const std::optional<std::string> column = slicing_column(plan.tables[extent.table], step)) {
      keyed.push_back({&step, *column, count});
    }
  }
  slice_by_key(plan, keyed);
}

}  // namespace lu::load

// Decides which of a source table's rows a load reads: those that the user's filters and the chosen partitions admit.
//
// The filter of a table holds for all its inheritance children and partitions, whichever of them is loaded.
#include "load/phases.hpp"

#include "catalog/names.hpp"
#include "catalog/tables.hpp"
#include "load/parts.hpp"
#include "pg/user_sql.hpp"

namespace lu::load {
namespace {

std::string filter_of_partition(const Plan& plan, const source::Selection& selection, Oid partition) {
  const TableDef& table = *selection.map->target;
  const Part part{.named = {partition}};
  if (!source_knows_bounds(*plan.source, selection, part)) {
    throw Error(sqlstate::not_supported,
                cat("the source cannot tell which of its rows belong in partition ", catalog::table_label(partition)))
        .with_hint(cat("Give the filter to table ", table.label, " instead."));
  }
  return cat("(NOT (", bounds_sql(table, part), ") OR ",
             filter_for_relative(plan.request.filters.at(partition), catalog::relation_name(partition), selection),
             ")");
}

std::string filter_of(const Plan& plan, const source::Selection& selection) {
  const TableDef& table = *selection.map->target;
  const std::map<Oid, std::string>& filters = plan.request.filters;
  Names conditions;
  if (filters.contains(table.oid)) {
    conditions.push_back(pg::parenthesized(filters.at(table.oid)));
  }
  for (const Oid ancestor : catalog::ancestors_by_inheritance(table.oid)) {
    if (filters.contains(ancestor)) {
      conditions.push_back(filter_for_relative(filters.at(ancestor), catalog::relation_name(ancestor), selection));
    }
  }
  const auto part = plan.request.parts.find(table.oid);
  for (const Relative& member : table.family) {
    if (!member.is_partition || !filters.contains(member.oid)) {
      continue;
    }
    const bool holds_all_rows = part != plan.request.parts.end() && part->second.named == std::vector{member.oid};
    conditions.push_back(holds_all_rows ? filter_for_relative(filters.at(member.oid), member.name, selection)
                                        : filter_of_partition(plan, selection, member.oid));
  }
  return join(conditions, " AND ");
}

}  // namespace

std::string filter_for_relative(const std::string& filter, const std::string& name,
                                const source::Selection& selection) {
  const Names columns = pg::columns_qualified_by(filter, name);
  if (columns.empty()) {
    return pg::parenthesized(filter);
  }
  const std::string list =
      join(columns, ", ", [&](const std::string& column) { return sql_name(selection.map->target->name, column); });
  return cat("(SELECT ", pg::parenthesized(filter), " FROM (SELECT ", list, ") AS ", sql_name(name), ")");
}

// The slices of a load are read by several transactions, and a parent's rows must still fit its children's.
std::string checked_filter(std::string_view sql, const std::string& table_label) {
  return pg::with_fixed_now(pg::checked_expression(sql, cat("the filter of table ", table_label)));
}

void add_filter(Request& request, Oid table, std::string_view sql) {
  const std::string filter = checked_filter(sql, catalog::table_label(table));
  if (const auto [entry, is_new] = request.filters.try_emplace(table, filter); !is_new) {
    entry->second = cat(pg::parenthesized(entry->second), " AND ", pg::parenthesized(filter));
  }
}

void restrict_rows(Plan& plan, TablePlan& table_plan) {
  source::Selection& selection = table_plan.selection;
  const TableDef& table = *selection.map->target;
  table_plan.filter = plan.request.filters.empty() ? "" : filter_of(plan, selection);
  if (!table_plan.filter.empty()) {
    selection.filters.push_back(table_plan.filter);
    plan.access.search_path = catalog::current_search_path();
    plan.access.reads_unlocked_tables = true;  // a subquery may
  }
  if (const auto share = plan.request.shares.find(table.oid); share != plan.request.shares.end()) {
    selection.filters.push_back(table_plan.share = share->second);
    plan.access.search_path = catalog::current_search_path();  // for the filter of a declared key
    plan.access.reads_unlocked_tables = true;
  }
  if (const auto part = plan.request.parts.find(table.oid); part != plan.request.parts.end()) {
    table_plan.is_part = true;
    table_plan.needs_sieve = !source_knows_bounds(*plan.source, selection, part->second);
    if (!table_plan.needs_sieve) {
      selection.filters.push_back(bounds_sql(table, part->second));
      plan.access.qualifies_names = true;
    }
  }
}

}  // namespace lu::load

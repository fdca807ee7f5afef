// Gives each of the user's filters to the tables that it holds for: the one that it names, that one's inheritance
// children, or the table of which it names a partition.
#include "unload/phases.hpp"

#include "catalog/names.hpp"
#include "pg/user_sql.hpp"

namespace lu::unload {
namespace {

struct Filtered {
  size_t table = 0;
  const Relative* partition = nullptr;  // null for the table itself
};

Filtered find_filtered(std::span<const ChosenTable> tables, const std::string& given) {
  for (const catalog::QualifiedName& name : catalog::table_spellings(given)) {
    std::vector<Filtered> found;
    const auto is_meant = [&](const std::string& schema, const std::string& table) {
      return table == name.name && (name.schema.empty() || schema == name.schema);
    };
    for (size_t number = 0; const ChosenTable& table : tables) {
      if (is_meant(table.schema, table.name)) {
        found.push_back({number});
      }
      for (const Relative& member : table.from->family) {
        if (member.is_partition && member.oid != table.from->oid &&
            is_meant(member.schema == table.origin.schema ? table.schema : member.schema, member.name)) {
          found.push_back({number, &member});
        }
      }
      ++number;
    }
    if (found.size() > 1) {
      throw Error("42P09", cat("the name ", in_quotes(given), " in filters is ambiguous"))
          .with_hint("Write it with its schema.");
    }
    if (!found.empty()) {
      return found.front();
    }
  }
  throw Error(sqlstate::invalid_parameter,
              cat("table ", in_quotes(given), " has a filter, but is not among the selected tables"))
      .with_hint("Select the table too, or remove its filter.");
}

void add_condition(load::TablePlan& table_plan, std::string condition) {
  table_plan.selection.filters.push_back(std::move(condition));
  table_plan.filter = join(table_plan.selection.filters, " AND ");
}

}  // namespace

void apply_filters(load::Plan& plan, std::span<const ChosenTable> tables, const Choice& choice) {
  for (const auto& [given, sql] : choice.filters) {
    const auto [number, partition] = find_filtered(tables, given);
    const TableDef& from = *tables[number].from;
    const std::string filter = load::checked_filter(sql, in_quotes(given));
    plan.access.search_path = typed_search_path();
    plan.access.reads_unlocked_tables = true;  // a subquery may
    if (partition != nullptr) {
      const std::string members = join(member_with_descendants(from, partition->oid), ",", cat<Oid>);
      add_condition(plan.table_plans[number],
                    cat("(tableoid OPERATOR(pg_catalog.<>) ALL ('{", members, "}'::pg_catalog.oid[]) OR ",
                        load::filter_for_relative(filter, partition->name, plan.table_plans[number].selection), ")"));
      continue;
    }
    add_condition(plan.table_plans[number], pg::parenthesized(filter));
    for (size_t child = 0; from.inherited && child < tables.size(); ++child) {
      if (child != number && std::ranges::binary_search(from.family, tables[child].from->oid, {}, &Relative::oid)) {
        add_condition(plan.table_plans[child],
                      load::filter_for_relative(filter, from.name, plan.table_plans[child].selection));
      }
    }
  }
}

}  // namespace lu::unload

#include "source_mysql/table.hpp"

#include "catalog/names.hpp"
#include "pg/user_sql.hpp"
#include "source_mysql/fdw_catalog.hpp"

namespace lu::source_mysql {
namespace {

// MySQL's names of columns have no letter case, so "FirstName" here is `firstname` there too.
const Column* namesake_in(const TableDef& target, const ColumnInfo& column, const TableInfo& table) {
  if (const Column* const same = target.find(column.local_name)) {
    return same;
  }
  const auto found = std::ranges::find_if(target.columns, [&](const Column& local) {
    return pg_strcasecmp(local.name.c_str(), column.local_name.c_str()) == 0 &&
           std::ranges::count(table.columns, local.name, &ColumnInfo::local_name) == 0;
  });
  return found == target.columns.end() ? nullptr : &*found;
}

}  // namespace

std::shared_ptr<const TableDef> describe_table(TableInfo table, const TableDef* target,
                                               std::optional<Declaration> declaration) {
  auto from = std::make_shared<TableDef>();
  from->schema = table.database;
  from->name = table.local_name;
  from->from_sql = table.sql();
  from->label = table.query.empty() ? cat(table.database, ".", table.name) : "";
  from->is_table = table.query.empty() && !table.is_view();
  from->may_select = from->may_use_schema = true;
  from->estimated_rows = static_cast<double>(table.estimated_rows);
  for (const ColumnInfo& info : table.columns) {
    const Column* const local = target == nullptr ? nullptr : namesake_in(*target, info, table);
    const auto [type, typmod] = arriving_type(info, local);
    Column& column = from->columns.emplace_back(Column{.name = local == nullptr ? info.local_name : local->name,
                                                       .position = from->width++,
                                                       .type = type,
                                                       .typmod = typmod,
                                                       .base_type = type,
                                                       .indexed = info.leads_index});
    catalog::name_type(column);
  }
  if (table.query.empty()) {
    const int64 blocks = table.bytes / BLCKSZ + 1;
    from->family.push_back({.schema = {},
                            .name = table.local_name,
                            .kind = from->is_table ? RELKIND_RELATION : RELKIND_VIEW,
                            .parents = {},
                            .analyzed_rows = table.estimated_rows,
                            .analyzed_blocks = blocks,
                            .estimated_rows = table.estimated_rows,
                            .blocks = blocks});
  }
  from->dialect = std::make_shared<const Table>(std::move(table), std::move(declaration));
  return from;
}

const ColumnInfo& Table::column_of(const Selection& selection, const Column* column) const {
  return info.columns.at(selection.from->find_all({column->name}).front()->position);
}

void Table::add_result(Plan& plan, const Column& from, const Column* local, bool is_masked) const {
  const ColumnInfo& column = info.columns.at(from.position);
  if (declaration_ && std::ranges::count(declaration_->unreadable, column.local_name) > 0) {
    throw may_not_read(declaration_->table);
  }
  const Decoding how{family_of(column), from.base_type, column.precision, takes_postgis(column, local),
                     travels_as_ascii(column)};
  plan.reading.results.push_back({from.name, how, is_masked});
  plan.values.push_back(value_sql(column, how.type, how.is_for_postgis));
}

void Table::add_filters(Plan& plan, const TableDef& from, const TableDef& target, const Names& filters) const {
  plan.reading.table = target.name;
  plan.reading.filter = join(filters, " AND ", pg::parenthesized);
  if (filters.empty()) {
    return;
  }
  const Names named = pg::columns_named_in(plan.reading.filter);
  for (const Column& column : (declaration_ ? *declaration_->source : from).columns) {
    if (std::ranges::count(named, column.name) > 0) {
      const Column* const local = (declaration_ ? declaration_->table : target).find(column.name);
      add_result(plan, column, local, true);
      if (declaration_) {
        plan.reading.declared_values.push_back(cast_as_declared(*local));
      }
    }
  }
  plan.reading.is_declared = declaration_.has_value();
}

Table::Plan Table::plan_for(const Selection& selection) const {
  const transform::ColumnMap& map = *selection.map;
  Plan plan{
      {.wanted = map.items.size(),
       .key = map.key,
       .schema = map.target->schema,
       .label = map.target->label,
       .without_snapshots = info.plain_engine.empty() ? "" : cat(selection.from->label, " (", info.plain_engine, ")"),
       .has_user_query = !info.query.empty()},
      {}};
  for (const transform::ColumnMap::Item& item : map.items) {
    add_result(plan, *selection.from->find_all({item.column->name}).front(), item.column, item.mask != nullptr);
  }
  Names filters = selection.filters;
  if (const KeyFilter* const filter = key_filter_of(selection.link)) {
    filters.push_back(filter->sql);
  }
  add_filters(plan, *selection.from, *map.target, filters);
  return plan;
}

std::string Table::select_sql(const Plan& plan, const std::string& condition) const {
  return cat("SELECT ", plan.values.empty() ? "1" : join(plan.values), " FROM ", info.sql(), " WHERE ", condition);
}

Statement Table::select_where(const Selection& selection, const std::string& condition) const {
  const Plan plan = plan_for(selection);
  Statement statement{select_sql(plan, condition), {}, {}, selection.context};
  std::ranges::transform(selection.map->items, std::back_inserter(statement.result_types),
                         &transform::ColumnMap::Item::wire_type);
  // That is how a load tries a filter, which no row would reach.
  if (condition == "false" && !plan.reading.filter.empty()) {
    const pg::ErrorContext context(selection.context);
    check_filter(plan.reading);
  }
  attach(statement, plan.reading);
  return statement;
}

Statement Table::select_over(Statement statement, const Selection& selection, const source::NeededRows& needed) const {
  Plan plan = plan_for(selection);
  const bool is_filtered = !plan.reading.filter.empty();
  if (needed.are_only_counted && !is_filtered) {
    statement.sql = cat("SELECT COUNT(*) FROM ", info.sql());
    attach(statement, {.results = {Result{}}, .wanted = 1, .has_user_query = !info.query.empty()});
    return statement;
  }
  if (needed.are_only_counted) {
    const auto wanted = static_cast<std::ptrdiff_t>(std::exchange(plan.reading.wanted, 0));
    plan.reading.results.erase(plan.reading.results.begin(), plan.reading.results.begin() + wanted);
    plan.values.erase(plan.values.begin(), plan.values.begin() + wanted);
    plan.reading.key.clear();
  }
  plan.reading.local_sql = std::move(statement.sql);
  plan.reading.without_snapshots.clear();
  const auto sorts_alike = [&](const Column* column) {
    return family_of(column_of(selection, column)) == Family::integer;
  };
  if (needed.lowest_keys != INT64_MAX && !is_filtered && std::ranges::all_of(selection.link, sorts_alike)) {
    const auto name = [&](const Column* column) { return quoted_name(column_of(selection, column).name); };
    const std::string keys = join(selection.link, ", ", name);
    statement.sql = cat(select_sql(plan, cat(join(selection.link, " IS NOT NULL AND ", name), " IS NOT NULL")),
                        " GROUP BY ", keys, " ORDER BY ", keys, " LIMIT ", needed.lowest_keys);
  } else if (needed.rows_per_slice != INT64_MAX && !is_filtered) {
    statement.sql = join(needed.slices, " UNION ALL ", [&](const std::string& slice) {
      return cat("(", select_sql(plan, slice), " LIMIT ", needed.rows_per_slice, ")");
    });
  } else {
    statement.sql = select_sql(plan, "true");
  }
  attach(statement, plan.reading);
  return statement;
}

void Table::check_filters(const TableDef& from, const TableDef& target, const Names& filters) const {
  Plan plan;
  add_filters(plan, from, target, filters);
  check_filter(plan.reading);
}

}  // namespace lu::source_mysql

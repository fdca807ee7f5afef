// Writes the SQL script that makes a unit again.
//
// Equal definitions give equal scripts on any server, so every list is sorted by names, never by OIDs or by age.
#include "define/define.hpp"

#include "catalog/tables.hpp"

namespace lu::define {
namespace {

using catalog::table_label;

// The arguments of one call. What is empty is left out.
class Call {
 public:
  Call(std::string_view function, const Names& first)
      : sql_(cat("lu.", function, "(", join(first, ", ", sql_literal))) {}

  Call& raw(std::string_view name, std::string_view value, std::string_view space = " ") {
    sql_ += value.empty() ? "" : cat(",", space, name, " => ", value);
    return *this;
  }
  Call& text(std::string_view name, std::string_view value, std::string_view space = " ") {
    return raw(name, value.empty() ? "" : sql_literal(value), space);
  }
  Call& texts(std::string_view name, const Names& values) {
    return raw(name, values.empty() ? "" : cat("ARRAY[", join(values, ", ", sql_literal), "]"));
  }
  Call& calls(std::string_view name, const Names& values) {
    return raw(name, values.empty() ? "" : cat("ARRAY[\n    ", join(values, ",\n    "), "\n]"));
  }

  [[nodiscard]] std::string sql() const { return sql_ + ")"; }
  [[nodiscard]] std::string statement() const { return cat("SELECT ", sql(), ";\n"); }

 private:
  std::string sql_;
};

constexpr std::string_view on_own_line = "\n        ";

std::string interval_text(int64 microseconds) {
  Interval interval{};
  interval.time = microseconds;
  const pg::PortableValues portable;
  return pg::Value(INTERVALOID, IntervalPGetDatum(&interval)).text();
}

Call& with_freshness(Call& call, const Freshness& freshness) {
  return call.text("sync_method", catalog::sync_method_names.at(static_cast<size_t>(freshness.method)))
      .text("max_age", freshness.method == SyncMethod::interval ? interval_text(freshness.max_age_us) : "")
      .text("decision", freshness.decision);
}

Call& with_link(Call& call, const plan::Link& link) {
  return call.text("parent", link.parent == InvalidOid ? "" : table_label(link.parent), on_own_line)
      .texts("columns", link.columns)
      .texts("parent_columns", link.parent_columns);
}

std::string population_call(const Population& population) {
  Call call("population", {population.name, table_label(population.target)});
  call.raw("exec_order", cat(population.order))
      .raw("owned", population.owned ? "" : "false")
      .raw("enabled", population.enabled ? "" : "false")
      .text("mode", population.mode == Mode::upsert ? "" : catalog::mode_names.at(static_cast<size_t>(population.mode)))
      .raw("local", population.local ? "true" : "")
      .text("source", population.source)
      .text("source_schema", population.source_schema)
      .text("source_table", population.source_table);
  return with_link(call, plan::link_of(population))
      .text("filter", population.filter, on_own_line)
      .text("source_filter", population.source_filter, on_own_line)
      .text("query", population.query, on_own_line)
      .sql();
}

Names sorted(Names names) {
  std::ranges::sort(names);
  return names;
}

Names dropped_link_calls(const catalog::Definition& definition) {
  std::set<plan::Link> links = definition.discovered;
  for (const Population& population : definition.unit.populations) {
    links.erase(plan::link_of(population).canonical());
  }
  Names calls;
  for (const plan::Link& link : links) {
    Call call("population", {"dropped", table_label(link.target)});
    calls.push_back(with_link(call, link).sql());
  }
  return sorted(std::move(calls));
}

std::string define_statement(const catalog::Definition& definition) {
  const Unit& unit = definition.unit;
  Names populations;
  for (const size_t index : plan::running_order(unit)) {
    populations.push_back(population_call(unit.populations[index]));
  }
  Names runners;
  for (const Oid role : unit.runners) {
    if (const char* const name = pg::call(GetUserNameFromId, role, true)) {
      runners.emplace_back(name);
    }
  }
  return Call("define_unit", {unit.name})
      .text("root", table_label(unit.root))
      .text("id_column", catalog::id_columns_text(unit.id_columns))
      .text("source", unit.source)
      .text("source_schema", unit.source_schema)
      .text("search_path", unit.search_path, "\n    ")
      .texts("runners", sorted(std::move(runners)))
      .calls("populations", populations)
      .calls("dropped_links", dropped_link_calls(definition))
      .statement();
}

std::string settings_statements(const Unit& unit) {
  Names excluded;
  std::ranges::transform(unit.excluded, std::back_inserter(excluded), table_label);
  Call call("alter_unit", {unit.name});
  call.raw("exclude", cat("ARRAY[", join(sorted(std::move(excluded)), ", ", sql_literal), "]::regclass[]"))
      .text("triggers", unit.fire_triggers ? "fire" : "suppress")
      .raw("allow_row_security", unit.allow_row_security ? "true" : "false")
      .text("sync_timeout", interval_text(unit.sync_timeout_us), "\n    ");
  std::string script = with_freshness(call, unit.freshness).statement();
  for (const size_t index : plan::running_order(unit)) {
    if (const Population& population = unit.populations[index]; population.freshness) {
      Call alter("alter_population", {unit.name, population.name});
      script += with_freshness(alter, *population.freshness).statement();
    }
  }
  return script;
}

// Skipping or masking a column of a table does the same in its children, so theirs come later.
std::string column_statements(const Unit& unit) {
  std::set<std::pair<std::ptrdiff_t, std::string>> skips;
  std::set<std::pair<std::ptrdiff_t, std::string>> masks;
  const auto rank = [](Oid table) { return -std::ssize(catalog::inheritance_children(table)); };
  for (const auto& [table, order] : plan::table_orders(unit)) {
    for (const SkippedColumn& skipped : catalog::read_skipped_columns({&table, 1})) {
      Call call("skip_column", {table_label(skipped.table), skipped.column});
      call.text("fill", skipped.fill).text("search_path", skipped.search_path);
      skips.emplace(rank(skipped.table), call.statement());
    }
    for (const transform::Mask& mask : transform::masks_of(table)) {
      const std::string method(transform::method_names.at(static_cast<size_t>(mask.method)));
      Names arguments{table_label(mask.table), mask.column, method};
      if (const std::optional<std::string> value = value_argument(mask)) {
        arguments.push_back(*value);
      }
      masks.emplace(rank(mask.table), Call("mask_column", arguments).statement());
    }
  }
  const auto statement = [](const auto& ranked) { return ranked.second; };
  return join(skips, "", statement) + join(masks, "", statement);
}

// With a tag that the text does not contain.
std::string dollar_quoted(const std::string& text, std::string tag) {
  while (text.find(cat('$', tag, '$')) != std::string::npos) {
    tag += '_';
  }
  return cat('$', tag, '$', text, '$', tag, '$');
}

}  // namespace

std::string export_unit(std::string_view name) {
  std::optional<catalog::Definition> definition;
  // It goes round again if the unit is dropped meanwhile, and then unit_name() says so.
  while (!(definition = catalog::read_definition(catalog::unit_name(name)))) {
  }
  catalog::check_is_intact(definition->unit);
  catalog::forget_dropped_tables(*definition);
  const std::string columns = column_statements(definition->unit);
  std::string script = cat(define_statement(*definition), settings_statements(definition->unit), columns);
  if (columns.empty()) {
    return script;
  }
  // As one statement, since a client that goes on after an error would leave a unit that reads raw values.
  return cat("DO ", dollar_quoted(cat(" BEGIN EXECUTE ", dollar_quoted("\n" + script, "lu"), "; END "), "do"), ";\n");
}

}  // namespace lu::define

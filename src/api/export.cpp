// lu.export_unit and lu.export_rules, and lu.define_unit, which a unit's script calls with a whole definition.
#include "api/arguments.hpp"
#include "catalog/names.hpp"
#include "define/script.hpp"

namespace lu::api {
namespace {

// A value of a composite type, as the function `maker` returns it.
class Spec {
 public:
  Spec(const Value& value, std::string_view maker) {
    if (value.is_null()) {
      throw Error(sqlstate::null_not_allowed, cat("a ", maker, " is NULL")).with_hint(cat("Use lu.", maker, "()."));
    }
    tuple_ = pg::call([&]() noexcept { return DatumGetHeapTupleHeader(value.datum()); });
  }

  [[nodiscard]] Value field(const char* name, Oid type = TEXTOID) const {
    bool is_null = false;
    const Datum datum = pg::call(GetAttributeByName, tuple_, name, &is_null);
    return {type, datum, is_null};
  }

 private:
  HeapTupleHeader tuple_ = nullptr;
};

class PopulationSpec : Spec {
 public:
  explicit PopulationSpec(const Value& value) : Spec(value, "population") {}

  [[nodiscard]] plan::Link link() const {
    const Value parent = field("parent");
    return {table_from(field("target"), "target"), parent.is_null() ? InvalidOid : table_from(parent, "parent"),
            field("columns", TEXTARRAYOID).texts(), field("parent_columns", TEXTARRAYOID).texts()};
  }

  [[nodiscard]] define::DeclaredPopulation population() const {
    const plan::Link linked = link();
    const auto given = [](const Names& names) { return names.empty() ? std::nullopt : std::optional(names); };
    const auto text = [&](const char* name) {
      return field(name).is_null() ? std::nullopt : std::optional(field(name).text());
    };
    return {.request = {.name = field("population").text(),
                        .target = linked.target,
                        .link = {linked.parent, given(linked.columns), given(linked.parent_columns)},
                        .settings = {.owned = field("owned", BOOLOID).boolean(),
                                     .source = text("source"),
                                     .source_table = std::nullopt,
                                     .filter = text("filter"),
                                     .source_filter = text("source_filter"),
                                     .query = text("query"),
                                     .local = field("local", BOOLOID).boolean(),
                                     .mode = mode(),
                                     .freshness = {}},
                        .order = field("exec_order", INT4OID).integer()},
            .source_schema = field("source_schema").text(),
            .source_table = field("source_table").text(),
            .enabled = field("enabled", BOOLOID).boolean()};
  }

 private:
  [[nodiscard]] Mode mode() const {
    const Names modes(catalog::mode_names.begin(), catalog::mode_names.end());
    const std::optional<std::string> name = match_name(modes, field("mode").text());
    if (!name) {
      throw Error(sqlstate::invalid_parameter, cat("invalid value ", in_quotes(field("mode").text()), " for mode"))
          .with_hint(cat("Choose one of ", join(modes), "."));
    }
    return static_cast<Mode>(std::ranges::find(modes, *name) - modes.begin());
  }
};

}  // namespace

SQL_FUNCTION(define_unit) {
  define::Declaration declaration;
  declaration.unit.name = unit_argument(fcinfo);
  declaration.unit.root = table_argument(fcinfo, 1, "root");
  declaration.unit.id_column = required_text(fcinfo, 2, "id_column");
  declaration.unit.source = required_text(fcinfo, 3, "source");
  for (const Value& spec : pg::required_argument(fcinfo, 4, "populations").elements()) {
    declaration.populations.push_back(PopulationSpec(spec).population());
  }
  declaration.unit.source_schema = optional_text(fcinfo, 5);
  declaration.search_path = optional_text(fcinfo, 6).value_or(catalog::current_search_path());
  for (const std::string& name : pg::argument(fcinfo, 7).texts()) {
    if (const Oid role = catalog::find_role(name); std::ranges::count(declaration.runners, role) == 0) {
      declaration.runners.push_back(role);
    }
  }
  for (const Value& spec : pg::argument(fcinfo, 8).elements()) {
    const plan::Link& link = declaration.dropped_links.emplace_back(PopulationSpec(spec).link());
    if (link.parent == InvalidOid || link.columns.empty() || link.columns.size() != link.parent_columns.size()) {
      throw Error(sqlstate::invalid_definition, "a dropped link is incomplete")
          .with_hint("Give its parent, its columns, and one parent column for each.");
    }
  }
  for (const Value& value : argument_if_any(fcinfo, 9).elements()) {
    const Spec spec(value, "table_rule");
    declaration.table_rules[table_from(spec.field("target"), "target")] = {
        spec.field("source_filter").text(), spec.field("owning_key", TEXTARRAYOID).texts(),
        spec.field("whole", BOOLOID).boolean()};
  }
  define::declare_unit(declaration);
  PG_RETURN_VOID();
}

SQL_FUNCTION(export_unit) { return Value::of(define::export_unit(unit_argument(fcinfo))).datum(); }

SQL_FUNCTION(export_rules) { return Value::of(define::export_rules()).datum(); }

}  // namespace lu::api

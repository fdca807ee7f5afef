#include "suggest/trial.hpp"

#include "catalog/definitions.hpp"
#include "catalog/tables.hpp"
#include "define/masking.hpp"
#include "pg/user_sql.hpp"
#include "transform/masker.hpp"
#include "transform/row_expression.hpp"

namespace lu::suggest {
namespace {

using transform::Mask;
using transform::Method;

// A check such as "starts with 1 to 9" fails for one masked value in ten, so each column gets many.
constexpr size_t masked_values_per_check = 80;

// Returns what has failed. A cancel goes through.
std::optional<Error> failure_of(const std::function<void()>& work) {
  try {
    pg::subtransaction([&] {
      work();
      return pg::Outcome::keep;
    });
  } catch (const pg::CaughtError& error) {
    if (error.sqlstate() == sqlstate::query_canceled) {
      throw;
    }
    return error.to_error();
  } catch (const Error& error) {
    return error;
  }
  return std::nullopt;
}

Method method_named(std::string_view name) {
  return static_cast<Method>(std::ranges::find(transform::method_names, name) - transform::method_names.begin());
}

std::vector<Mask> masks_to_try(const Mask& place, const Column& column, const infer::Treatment& treatment) {
  std::vector<Mask> masks;
  const auto add = [&](Method method, std::string value) {
    Mask& mask = masks.emplace_back(place);
    mask.method = method;
    mask.value = std::move(value);
  };
  for (const std::string_view name : treatment.methods) {
    add(method_named(name), "");
  }
  const bool is_array = place.path.empty() && pg::call(get_element_type, column.base_type) != InvalidOid;
  if (!treatment.example.empty()) {
    add(Method::constant, std::string(is_array ? "{}" : treatment.example));
  }
  add(Method::null, "");
  add(Method::constant, is_array ? "{}" : "");
  return masks;
}

}  // namespace

// The checks of lu.mask_column take some milliseconds, and most columns have nothing that they could find.
MaskTrial::MaskTrial(const TableDef& table, std::set<std::string> declared)
    : table_(table), constrained_(std::move(declared)) {
  static auto* const dependents = new pg::KeptStatement(R"(
      SELECT attname, conname, CASE contype WHEN 'c' THEN pg_get_expr(conbin, conrelid) END
      FROM unnest($1) AS member, LATERAL (
             SELECT classid, objid, refobjsubid FROM pg_depend
             WHERE refclassid = 'pg_class'::regclass AND refobjid = member AND refobjsubid > 0 OFFSET 0) d,
           LATERAL (SELECT attname FROM pg_attribute WHERE attrelid = member AND attnum = refobjsubid OFFSET 0) a
           LEFT JOIN LATERAL (
             SELECT * FROM pg_constraint WHERE classid = 'pg_constraint'::regclass AND oid = objid OFFSET 0) k ON true
      WHERE contype <> 'n' OR classid = 'pg_class'::regclass)");
  std::vector<Oid> family;
  std::ranges::transform(table.family, std::back_inserter(family), &Relative::oid);
  const catalog::AsExtensionOwner as_owner;
  std::set<std::pair<std::string, std::string>> seen;
  for (const pg::Row& row : dependents->run({pg::Value::of(family)})) {
    if (row[2].is_null()) {
      constrained_.insert(row[0].text());
    } else if (seen.emplace(row[0].text(), row[2].text()).second) {
      checks_.emplace(row[0].text(), Check{row[1].text(), row[2].text()});
    }
  }
  if (family.size() > 1 || table.partitioned || !catalog::ancestors_by_inheritance(table.oid).empty() ||
      std::ranges::any_of(table.columns, &Column::generated)) {
    std::ranges::transform(table.columns, std::inserter(constrained_, constrained_.end()), &Column::name);
  }
}

// The other columns are NULL.
bool MaskTrial::breaks(const Check& check, const Column& column, NullableDatum value) const {
  bool is_false = false;
  const auto evaluate = [&] {
    transform::RowExpression condition(pg::compile_row_expression(table_.oid, check.sql, BOOLOID, -1),
                                       rows::layout_of(table_.columns, table_.width));
    rows::RowBuffer row(table_.width);
    row.set(column.position, value);
    const NullableDatum result = condition.evaluate(row.row());
    is_false = !result.isnull && !DatumGetBool(result.value);
  };
  return failure_of(evaluate).has_value() || is_false;
}

std::string MaskTrial::obstacle_to(Mask mask, const Column& column, std::span<const Datum> values) const {
  if (constrained_.contains(column.name) || (mask.is_fixed() && mask.path.empty())) {
    if (const std::optional<Error> refusal = failure_of([&] { define::check_mask_fits(table_, mask); })) {
      return refusal->sqlstate == sqlstate::invalid_definition ? refusal->detail : "No method suits its type.";
    }
  }
  const pg::RunAs as_owner(catalog::table_owner(table_.oid), "pg_catalog, pg_temp");
  const auto [first_check, last_check] = checks_.equal_range(column.name);
  const bool is_checked = first_check != last_check || column.type != column.base_type;
  const size_t tries = is_checked && !mask.is_fixed() ? masked_values_per_check : 1;
  for (size_t i = 0; i < tries; ++i) {
    mask.key = cat("trial ", i);
    const NullableDatum raw{values.empty() ? 0 : values[i % values.size()], values.empty()};
    NullableDatum masked{};
    if (failure_of([&] { masked = transform::Masker(mask, table_, column).apply(raw); })) {
      return "No method suits its type, length and uniqueness.";
    }
    for (auto check = first_check; check != last_check; ++check) {
      if (breaks(check->second, column, masked) && !breaks(check->second, column, raw)) {
        return cat("Masked values would break constraint ", in_quotes(check->second.name), ".");
      }
    }
  }
  return {};
}

MaskChoice MaskTrial::choose(const Column& column, const std::string& path, const infer::Treatment& treatment,
                             const Names& examples) const {
  const pg::ScratchMemory memory;
  Mask place{table_.oid, column.name, Method::null, ""};
  place.path = path;
  place.is_unique = constrained_.contains(column.name) && define::is_in_unique_index(table_, place);
  std::vector<Datum> values;
  for (const std::string& example : examples.empty() ? Names{std::string(treatment.example)} : examples) {
    // The table's owner chooses what its domains run.
    const pg::RunAs as_owner(catalog::table_owner(table_.oid), "pg_catalog, pg_temp");
    const pg::PortableValues portable;
    failure_of([&] { values.push_back(pg::Value::parse(column.type, example, column.typmod).datum()); });
  }
  MaskChoice choice;
  for (Mask& mask : masks_to_try(place, column, treatment)) {
    std::string obstacle = obstacle_to(mask, column, values);
    if (obstacle.empty()) {
      return {std::move(mask)};
    }
    if (choice.obstacle.empty()) {
      choice.obstacle = std::move(obstacle);
    }
  }
  return choice;
}

}  // namespace lu::suggest

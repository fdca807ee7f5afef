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
constexpr size_t masked_values_per_check = 64;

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

// A column's sampled values, and the checks that their masked forms must pass.
class MaskTrial::Values {
 public:
  Values(const TableDef& table, const Column& column, const Names& texts)
      : table_(table), column_(column), row_(table.width) {
    const pg::PortableValues portable;
    for (const std::string& text : texts) {
      pg::failure_of([&] { values_.push_back({pg::Value::parse(column.type, text, column.typmod).datum(), false}); });
    }
    if (values_.empty()) {
      values_.push_back({0, true});
    }
  }

  // The other columns are NULL, so a check counts only if the raw values pass it that way.
  void add(const Check& check) {
    pg::failure_of([&] {
      transform::RowExpression condition(pg::compile_row_expression(table_.oid, check.sql, BOOLOID, -1),
                                         rows::layout_of(table_.columns, table_.width));
      if (std::ranges::any_of(values_, [&](NullableDatum raw) { return passes(condition, raw); })) {
        conditions_.emplace_back(check.name, condition);
      }
    });
  }

  std::string obstacle_to(Mask mask) {
    const bool is_checked = !conditions_.empty() || column_.type != column_.base_type;
    const size_t keys = is_checked && !mask.is_fixed() ? masked_values_per_check / values_.size() : 1;
    std::string broken;
    const auto try_keys = [&] {
      for (size_t key = 0; key < keys && broken.empty(); ++key) {
        mask.key = cat("trial ", key);
        transform::Masker masker(mask, table_, column_);
        for (size_t i = 0; i < values_.size() && broken.empty(); ++i) {
          broken = broken_check(values_[i], masker.apply(values_[i]));
        }
      }
    };
    if (pg::failure_of(try_keys)) {
      return "No method suits its type, length and uniqueness.";
    }
    return broken.empty() ? "" : cat("Masked values would break constraint ", in_quotes(broken), ".");
  }

 private:
  bool passes(transform::RowExpression& condition, NullableDatum value) {
    row_.set(column_.position, value);
    const NullableDatum result = condition.evaluate(row_.row());
    return result.isnull || DatumGetBool(result.value);
  }

  std::string broken_check(NullableDatum raw, NullableDatum masked) {
    for (auto& [name, condition] : conditions_) {
      if (!passes(condition, masked) && passes(condition, raw)) {
        return name;
      }
    }
    return {};
  }

  const TableDef& table_;
  const Column& column_;
  rows::RowBuffer row_;
  std::vector<NullableDatum> values_;
  std::vector<std::pair<std::string, transform::RowExpression>> conditions_;
};

std::string MaskTrial::refusal_of(const Mask& mask) const {
  if (!constrained_.contains(mask.column) && !(mask.is_fixed() && mask.path.empty())) {
    return {};
  }
  const std::optional<Error> refusal = pg::failure_of([&] { define::check_mask_fits(table_, mask); });
  return !refusal                                            ? ""
         : refusal->sqlstate == sqlstate::invalid_definition ? refusal->detail
                                                             : "No method suits its type.";
}

MaskChoice MaskTrial::choose(const Column& column, const std::string& path, const infer::Treatment& treatment,
                             const Names& examples) const {
  const pg::ScratchMemory memory;
  Mask place{table_.oid, column.name, Method::null, ""};
  place.path = path;
  place.is_unique = constrained_.contains(column.name) && define::is_in_unique_index(table_, place);
  // The table's owner chooses what its domains and checks run.
  const auto as_owner = [&](const auto& work) {
    const pg::RunAs owner(catalog::table_owner(table_.oid), "pg_catalog, pg_temp");
    return work();
  };
  Values values = as_owner([&] {
    Values made(table_, column, examples.empty() ? Names{std::string(treatment.example)} : examples);
    const auto [first, last] = checks_.equal_range(column.name);
    std::for_each(first, last, [&](const auto& check) { made.add(check.second); });
    return made;
  });
  MaskChoice choice;
  for (Mask& mask : masks_to_try(place, column, treatment)) {
    std::string obstacle = refusal_of(mask);
    if (obstacle.empty()) {
      obstacle = as_owner([&] { return values.obstacle_to(mask); });
    }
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

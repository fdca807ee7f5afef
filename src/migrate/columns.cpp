// Compares the columns of a table that both sides have. They match by name, so a renamed one is added and dropped.
//
// A new column comes with as much of its definition as the stored rows allow. The rest, such as NOT NULL, is then a
// difference like any other. What a parent's statement does to its children is not repeated for them.
#include "migrate/probes.hpp"

namespace lu::migrate {
namespace {

class ColumnComparison {
 public:
  ColumnComparison(Diff& diff, const Pair& pair, const ColumnDefinition& wanted)
      : diff_(diff), pair_(pair), table_(*pair.source), wanted_(wanted) {}

  void run();

 private:
  Step& add(Phase phase, std::string change, std::string statement, bool is_safe);
  Step& alter(std::string change, std::string_view action, bool is_safe);
  bool follow_parent(bool is_here);
  [[nodiscard]] std::string identity_sql() const;
  [[nodiscard]] std::string own_sequence_sql() const;
  [[nodiscard]] bool has_same_expression() const;
  [[nodiscard]] bool has_later_input() const;
  void add_column(bool replaces);
  void compare_not_null();
  void compare_identity();
  void compare_default();
  void compare_sequence();

  Diff& diff_;
  const Pair& pair_;
  const Table& table_;
  const ColumnDefinition& wanted_;
  ColumnDefinition here_;  // as the steps so far leave it
};

Step& ColumnComparison::add(Phase phase, std::string change, std::string statement, bool is_safe) {
  Step& step =
      diff_.add(phase, {cat(table_.name, ".", wanted_.name), std::move(change), std::move(statement), is_safe});
  need_columns(step, table_, {wanted_.name});
  return step;
}

Step& ColumnComparison::alter(std::string change, std::string_view action, bool is_safe) {
  return add(Phase::alter_column, std::move(change), pair_.alter(cat("ALTER COLUMN ", wanted_.name, " ", action)),
             is_safe);
}

std::string ColumnComparison::identity_sql() const {
  const bool has_free_name = !wanted_.sequence.empty() && !diff_.local.has_relation(wanted_.sequence);
  return cat("GENERATED ", wanted_.identity, " AS IDENTITY",
             wanted_.sequence.empty() ? ""
                                      : cat(" (", has_free_name ? cat("SEQUENCE NAME ", wanted_.sequence, " ") : "",
                                            wanted_.sequence_options, ")"));
}

// pg_dump says this only together with the whole table.
std::string ColumnComparison::own_sequence_sql() const {
  const bool is_new = wanted_.expression.find("nextval(") != std::string::npos && !wanted_.sequence.empty() &&
                      !diff_.local.has_relation(wanted_.sequence);
  return is_new ? cat("\nALTER SEQUENCE ", wanted_.sequence, " OWNED BY ", table_.name, ".", wanted_.name, ";") : "";
}

bool ColumnComparison::has_same_expression() const {
  if (here_.expression == wanted_.expression || here_.expression.empty() || wanted_.expression.empty()) {
    return here_.expression == wanted_.expression;
  }
  const auto meaning = [&](const ColumnDefinition& column) {
    return meaning_of(pair_, {cat("(", column.expression, ")::", wanted_.type)});
  };
  const std::optional<Names> meant = meaning(wanted_);
  return meant && meant == meaning(here_);
}

// Otherwise the columns come in the source's order.
bool ColumnComparison::has_later_input() const {
  return std::ranges::any_of(with_inputs(table_, {wanted_.name}),
                             [&](const std::string& input) { return table_.find(input) > &wanted_; });
}

// Older versions add no identity column to a table that has children.
void ColumnComparison::add_column(bool replaces) {
  here_ = wanted_;
  here_.identity = pair_.local->has_children ? "" : wanted_.identity;
  const std::string rows = cat("SELECT FROM ", future_rows(pair_, {wanted_.name}, true), " t WHERE ");
  const bool is_filled = !here_.expression.empty() || !here_.identity.empty();
  Proof proof = Proof::holds;
  if (!here_.generated.empty() && has_rows(pair_)) {
    proof = finds_nothing(cat(rows, "num_nulls(", wanted_.name, ") > ", wanted_.not_null ? 0 : 1));
  } else if (!is_filled && (here_.not_null || here_.is_domain) && has_rows(pair_)) {
    here_.not_null = false;
    const bool refuses_null =
        here_.domain_needs_value || finds_nothing(cat(rows, "num_nulls(", wanted_.name, ") > 1")) == Proof::fails;
    proof = refuses_null ? Proof::fails : Proof::holds;
  }
  std::string sql = cat("ADD COLUMN ", here_.name, " ", here_.type, here_.collation);
  if (!here_.generated.empty()) {
    sql += cat(" GENERATED ALWAYS AS (", here_.expression, ") ", here_.generated);
  } else if (is_filled) {
    sql += here_.identity.empty() ? cat(" DEFAULT ", here_.expression) : cat(" ", identity_sql());
  }
  sql += here_.not_null ? " NOT NULL" : "";
  const std::string drop = replaces ? cat("DROP COLUMN ", here_.name, " CASCADE, ") : "";
  Step& step = add(has_later_input() ? Phase::add_generated_column : Phase::add_column,
                   replaces ? "replace column" : "add column", cat(pair_.alter(cat(drop, sql)), own_sequence_sql()),
                   !replaces && !pair_.local->is_typed && !(is_filled && is_type_of_column(*pair_.local)));
  step.require(proof);
  step.provides = {column_mark(table_.name, here_.name), shape_mark(table_.name)};
  step.uses = wanted_.uses;
  step.extended_table = pair_.local->oid;
}

// False if the parent is not compared, so that there is nothing to follow.
bool ColumnComparison::follow_parent(bool is_here) {
  for (const std::string& name : table_.parents) {
    const Pair* const parent = diff_.find(name);
    const ColumnDefinition* const above = parent == nullptr ? nullptr : parent->source->find(wanted_.name);
    if (above == nullptr || !parent->is_compared || parent->local == nullptr) {
      continue;
    }
    const ColumnDefinition* const before = parent->local->find(wanted_.name);
    // From version 18, an inheritance child keeps a NOT NULL that it has declared itself.
    const bool may_keep_own = table_.bound.empty() && !above->not_null && !wanted_.not_null;
    if (!is_here) {
      here_ = *above;
    } else if (before != nullptr && before->not_null != above->not_null && !may_keep_own) {
      here_.not_null = above->not_null;
    }
    return true;
  }
  return false;
}

void ColumnComparison::compare_not_null() {
  if (here_.not_null == wanted_.not_null) {
    return;
  }
  Step& step = wanted_.not_null ? alter("set not null", "SET NOT NULL", false)
                                : alter("drop not null", "DROP NOT NULL", !here_.must_stay_not_null);
  step.provides = {null_mark(table_.name, wanted_.name)};
  if (!wanted_.not_null) {
    step.provides.push_back(shape_mark(table_.name));
    for (const std::string& table : table_.line) {
      step.needs.push_back(null_mark(table, wanted_.name));
    }
  }
}

// A new identity would start among the stored values.
void ColumnComparison::compare_identity() {
  if (here_.identity.empty() && !wanted_.identity.empty()) {
    alter("add identity", cat("ADD ", identity_sql()), false);
  } else if (here_.identity != wanted_.identity) {
    alter("alter identity", cat("SET GENERATED ", wanted_.identity), false);
  }
}

// With ONLY, since each child has a default of its own.
void ColumnComparison::compare_default() {
  if (!wanted_.generated.empty() || has_same_expression()) {
    return;
  }
  const std::string start = cat("ALTER TABLE ONLY ", table_.name, " ALTER COLUMN ", wanted_.name);
  if (wanted_.expression.empty()) {
    add(Phase::alter_column, "drop default", cat(start, " DROP DEFAULT;"), false);
    return;
  }
  const bool is_first = here_.expression.empty();
  add(Phase::alter_column, is_first ? "add default" : "alter default",
      cat(start, " SET DEFAULT ", wanted_.expression, ";", own_sequence_sql()), is_first)
      .uses = wanted_.uses;
}

// A serial column's sequence does not widen with it, and a sync moves it past the values that it copies.
void ColumnComparison::compare_sequence() {
  if (here_.identity.empty() && here_.sequence_type != wanted_.sequence_type &&
      is_widening(here_.sequence_type, -1, wanted_.sequence_type, -1)) {
    diff_.add(Phase::alter_column,
              {here_.sequence, "widen sequence",
               cat("ALTER SEQUENCE ", here_.sequence, " AS ", pg::type_name(wanted_.sequence_type), ";"), true});
  }
}

void ColumnComparison::run() {
  const ColumnDefinition* const found = pair_.local->find(wanted_.name);
  here_ = found != nullptr ? *found : ColumnDefinition{};
  if (wanted_.is_inherited && pair_.follows_parents()) {
    if (follow_parent(found != nullptr)) {
      compare_not_null();
      compare_default();
    }
    return;
  }
  if (found == nullptr) {
    add_column(false);
  } else if (!wanted_.generated.empty() && (here_.generated != wanted_.generated || !has_same_expression())) {
    add_column(true);
  }
  if (wanted_.generated.empty() && !std::exchange(here_.generated, "").empty()) {
    alter("drop expression", "DROP EXPRESSION", false).provides = {column_mark(table_.name, wanted_.name)};
    here_.expression.clear();
  }
  if (wanted_.identity.empty() && !std::exchange(here_.identity, "").empty()) {
    Step& step = alter("drop identity", "DROP IDENTITY", false);
    step.phase = Phase::drop_part;  // which frees the sequence's name
    step.provides = {column_mark(table_.name, wanted_.name)};
  }
  if (here_.type != wanted_.type || here_.collation != wanted_.collation) {
    change_type(diff_, pair_, here_, wanted_);
  }
  compare_not_null();
  compare_default();
  compare_identity();
  compare_sequence();
}

}  // namespace

void need_columns(Step& step, const Table& table, const std::set<std::string>& columns) {
  for (const std::string& column : with_inputs(table, columns)) {
    for (const std::string& member : table.line) {
      step.needs.push_back(column_mark(member, column));
    }
  }
}

void compare_columns(Diff& diff, const Pair& pair) {
  for (const ColumnDefinition& column : pair.source->columns) {
    ColumnComparison(diff, pair, column).run();
  }
  for (const ColumnDefinition& column : pair.local->columns) {
    if (pair.source->find(column.name) == nullptr && (column.is_declared || !pair.follows_parents())) {
      diff.add(column.generated.empty() ? Phase::drop_column : Phase::drop_generated_column,
               {cat(pair.local->name, ".", column.name), "drop column",
                pair.alter(cat("DROP COLUMN ", column.name, " CASCADE"))})
          .provides = {shape_mark(pair.local->name)};
    }
  }
}

}  // namespace lu::migrate

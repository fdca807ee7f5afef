// What the rows of a table have to satisfy, as expressions that the server evaluates.
//
// Nothing here knows what an operator means. A rule is only taken apart at AND and OR, and its constants are kept as
// clues. The insert checks every constraint again, so a rule that is left out can cause an error but no wrong row.
#pragma once

#include "transform/row_expression.hpp"
#include "write/local_table.hpp"

namespace lu::generator {

using Positions = std::vector<int>;
using Clues = std::vector<pg::Value>;

inline bool has(const Positions& positions, int position) { return std::ranges::count(positions, position) > 0; }
Positions positions_of(const Columns& columns);

// Runs `work` in a subtransaction. Returns its error if the values that it worked on may be the cause.
std::optional<Error> error_of(const std::function<void()>& work);

// An expression over a row, which is compiled on first use: most of those for partitions never are.
class Formula {
 public:
  Formula(Expr* expression, TupleDesc layout);

  pg::Value value(rows::Row row);
  // Nothing if it raises an error.
  std::optional<pg::Value> try_value(rows::Row row);
  [[nodiscard]] Expr* expression() const { return expression_; }

  Positions reads;

 private:
  void compile();

  Expr* expression_;
  TupleDesc layout_;
  MemoryContext memory_ = CurrentMemoryContext;
  std::optional<transform::RowExpression> compiled_;
};

// A condition, or a part of one.
struct Term {
  enum class Kind : std::uint8_t { single, all, any };

  Term(Expr* condition, TupleDesc layout);

  Formula formula;
  Kind kind = Kind::single;
  std::vector<Term> parts;
  Clues constants;                // of a single one
  std::vector<Formula> operands;  // of a single one: the computed sides of its operator
};

// A part of an exclusion constraint that is compared by another operator than `=`.
struct Overlap {
  Formula value;
  Oid function;
  Oid collation;
};

struct Rule {
  enum class Kind : std::uint8_t {
    check,       // must not be false
    partition,   // the same, for the bounds and the own checks of the partitions
    filter,      // must be true
    preference,  // a check that is given up if it cannot be met
    key,         // gives a text that no two generated rows may share, or NULL
    stored,      // no stored row conflicts with the row. Its term only says what that depends on.
  };

  [[nodiscard]] const Positions& reads() const { return term.formula.reads; }

  Kind kind;
  Term term;
  std::string label{};
  bool may_raise = true;
  std::vector<Overlap> overlaps{};  // of a key: rows may share its text unless all of these overlap
  int failures = 0;                 // of a preference
};

// A unique index or an exclusion constraint.
struct Key {
  Positions columns;  // that its parts read
  Positions predicate{};
  bool excludes_overlaps = false;
};

struct Constraints {
  explicit Constraints(const write::LocalTable& table);

  std::deque<Rule> rules;  // the one for stored rows is last
  std::vector<Key> keys;
};

// What `rule` asks of the column alone, as a preference for the column of another table that gives it its values.
std::optional<Rule> preference_from(const Rule& rule, const Column& column, const Column& giver);

// The constants in the constraints of a type's domains.
Clues domain_clues(Oid type);

// With settings that no user can change.
std::vector<pg::Row> ask_catalogs(const std::string& sql, const pg::Row& parameters);

}  // namespace lu::generator

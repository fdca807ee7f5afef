// What the generator puts into each column, and how many rows it makes.
#pragma once

#include "generator/generate.hpp"
#include "write/local_target.hpp"

namespace lu::generator {

struct ColumnRecipe {
  // A value of the column's type as text, or nothing for a type that it has none for. `day` is common to a
  // row, and `sibling` counts the rows of its parent.
  std::optional<std::string> make_up(plan::Random& random, int day, int64 sibling);

  const Column* column = nullptr;
  std::string label;
  bool is_nullable = true;
  bool is_checked = false;        // by a CHECK constraint or a domain
  bool is_unique = false;         // in the whole table
  bool tells_siblings = false;    // unique only together with a link to the parent
  bool is_reference = false;      // a foreign key or a link leaves from it
  std::optional<int64> last_key;  // generated keys count down from it
  std::optional<std::string> fixed;
  Names labels;                                        // of an enum
  std::optional<transform::RowExpression> expression;  // the user's, or a default that never changes
  bool is_users = false;
  std::unique_ptr<transform::Masker> masker;
};

// Columns whose values must be those of a row of another table.
struct Dependency {
  Columns columns;
  size_t parent = unit::none;  // none for a table outside the unit
  Oid parent_table = InvalidOid;
  Names parent_columns;
  std::optional<std::vector<Names>> stored;  // some of the parent's stored keys, once they have been read
};

struct Recipe {
  struct Count {
    int64 min = 1;
    int64 max = 3;
  };

  // Refuses counts and expressions for what the unit does not have.
  Recipe(const unit::Model& model, write::LocalTarget& store, const Request& request);

  std::vector<std::vector<ColumnRecipe>> columns;     // by table, as in TableDef::columns
  std::vector<std::vector<Dependency>> dependencies;  // by table
  std::vector<Count> counts;                          // by link
};

// The power of ten that a numeric column's values stay below.
int64 whole_digits_limit(const Column& column);

// An error whose hint says how to give the columns an expression.
Error needs_expression(std::string_view sqlstate, std::string problem, const TableDef& table, const Names& columns);

}  // namespace lu::generator

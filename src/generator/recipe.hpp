// What the generator puts into each column, and how many rows it makes in which order.
#pragma once

#include "generator/generate.hpp"
#include "generator/rules.hpp"
#include "plan/column_names.hpp"
#include "write/local_target.hpp"

namespace lu::generator {

// The text of a link column's value that holds this one key.
inline std::string held_form(const Column& column, const std::string& key) {
  return column.is_list ? array_literal({&key, 1}) : key;
}

// A value, or nothing for NULL.
using Text = std::optional<std::string>;

struct ColumnRecipe {
  // What a row gets at first.
  enum class Start : std::uint8_t { made_up, null, constant, computed };

  const Column* column = nullptr;  // null for a dropped one
  plan::Meaning meaning = plan::Meaning::none;
  Start start = Start::made_up;
  Text constant;                    // its default
  std::optional<Formula> computed;  // the user's expression, or that of a generated column
  bool is_nullable = true;
  bool is_checked = false;      // a CHECK reads it
  bool is_restricted = false;   // a domain or a mask may refuse a value
  bool is_unique = false;       // in the whole table
  bool tells_siblings = false;  // unique only together with a link to the parent
  bool is_spaced = false;       // no two rows' values may overlap
  bool is_reference = false;    // a foreign key or a link leaves from it
  bool is_pointed_at = false;
  bool is_copied_back = false;    // by the row that it references, as in a cycle of keys
  int64 key_ceiling = 0;          // generated keys are below it
  std::optional<int64> last_key;  // and count down from this
  Names labels;                   // of an enum
  Clues clues;                    // from its checks and domains
  size_t guess = 0;               // the form of literal that an unknown type last accepted
  std::unique_ptr<transform::Masker> masker;
};

// Columns whose values must be those of a row of another table.
struct Dependency {
  Positions columns;
  size_t parent = unit::none;  // none for a table outside the unit
  Oid parent_table = InvalidOid;
  Names parent_columns;
  Positions parent_positions{};                // in a table of the unit
  bool matches_full = false;                   // its columns are all NULL or none is
  bool is_one_to_one = false;                  // no two rows can have the same parent
  std::optional<std::vector<Names>> stored{};  // some of the parent's stored keys, once they have been read
};

struct TableRecipe : Constraints, NonCopyable {
  explicit TableRecipe(const write::LocalTable& table) : Constraints(table), local(table), table(table.table()) {}

  [[nodiscard]] bool may_be_null(const Positions& positions) const;
  // Such as deleted_by.
  [[nodiscard]] bool is_a_mark(const Positions& positions) const;
  [[nodiscard]] Names names_at(const Positions& positions) const;
  // Adds the columns from which those that the term reads are computed.
  void widen(Term& term) const;

  const write::LocalTable& local;
  const TableDef& table;
  std::vector<ColumnRecipe> columns;     // by position
  std::vector<Dependency> dependencies;  // the required ones first
  Positions computed;                    // in the order in which to compute them
  bool has_chance = false;               // a user's expression is volatile
  std::optional<int64> next_free_day;    // if its rows must not overlap
};

struct Recipe {
  struct Count {
    int64 min = 1;
    int64 max = 3;
    bool is_given = false;
  };
  // Owning links that lead to one table.
  struct Stage {
    size_t table;
    std::vector<size_t> links;
  };

  // Refuses counts and expressions for what the unit does not have.
  Recipe(const unit::Model& model, write::LocalTarget& store, const Request& request);

  // Null for a link without one.
  Rule* filter_of(size_t link) {
    std::optional<Rule>& filter = filters[link];
    return filter ? &*filter : nullptr;
  }

  std::deque<TableRecipe> tables;
  std::vector<Count> counts;                 // by link
  std::vector<std::optional<Rule>> filters;  // by link
  std::vector<Stage> stages;                 // a table comes after those that it references, cycles permitting
};

// In request.cpp.

void take_counts(const unit::Model& model, const pg::Value& counts, Recipe& recipe);
void take_expressions(const unit::Model& model, const pg::Value& expressions, Recipe& recipe);

// An error whose hint says how to give the columns an expression.
Error needs_expression(std::string_view sqlstate, std::string problem, const TableDef& table, const Names& columns);

// In unique_columns.cpp.

// Decides which columns keep rows apart, and where their values start.
void choose_unique_columns(const unit::Model& model, Recipe& recipe);

// In stages.cpp.

std::vector<Recipe::Stage> plan_stages(const unit::Model& model, const Recipe& recipe);

}  // namespace lu::generator

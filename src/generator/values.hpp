// Values for one column, as text. The same random numbers give the same values.
#pragma once

#include "generator/recipe.hpp"

namespace lu::generator {

// Unique values have a stream of their own, which differs between calls with the same seed.
struct Dice {
  plan::Random& of(const ColumnRecipe& own) { return own.is_unique ? unique : plain; }

  plan::Random plain;
  plan::Random unique;
};

// Where a new parent's key lies among the others, for a check such as `a_id < b_id`.
enum class Rank : std::uint8_t { any, high, low };

// Where a row stands among the others.
struct Standing {
  int64 day = 0;      // of its creation, counted from the start of 2020
  int64 sibling = 0;  // among the rows of its parent
  Rank rank = Rank::any;
};

// In made_up_values.cpp.

// One that suits the column's type, length and name. Nothing for a type that is not known here, and when its keys have
// run out.
Text make_up(ColumnRecipe& own, plan::Random& random, Standing row);

// A column of that type, for the elements and fields of other values.
Column part_of(const Column& column, Oid type, int32 typmod = -1);
// A value for such a column.
Text make_up_part(const Column& part, plan::Random& random, Standing row);

inline bool is_moment(Oid type) { return type == DATEOID || type == TIMESTAMPOID || type == TIMESTAMPTZOID; }
inline bool is_duration(Oid type) { return type == TIMEOID || type == TIMETZOID || type == INTERVALOID; }
// An optional column of another type stays NULL.
bool is_common_type(Oid type);
// Empty unless the type is an enum.
Names labels_of(Oid type);

// All dates of a row lie within so many days.
inline int64 days_of_a_row(const TableDef& table) { return table.width + 3; }
// The value of a date, time or interval type that is so many days from the start of 2020, from midnight or from zero.
std::string time_text(Oid type, double days);

// The power of ten that a numeric column's values stay below.
int64 whole_digits_limit(const Column& column);
std::string random_characters(plan::Random& random, size_t length, std::string_view choices = "0123456789abcdef");

template <typename Item>
void shuffle(std::vector<Item>& items, plan::Random& random) {
  for (size_t left = items.size(); left > 1; --left) {
    std::swap(items[left - 1], items[random.below(left)]);
  }
}

// In candidates.cpp.

// Other values that the column could have, the most natural first. Some may not be values of its type at all.
// `clues` are what a rule compares it with, and `fresh` is how many to make up as usual.
std::vector<Text> candidates(ColumnRecipe& own, plan::Random& random, Standing row, const Text& current,
                             const Clues& clues, int fresh);

// Literals of many forms, for a type that is not known here. Each form keeps its place in the list.
Names guesses(const Column& column, plan::Random& random, Standing row);

}  // namespace lu::generator

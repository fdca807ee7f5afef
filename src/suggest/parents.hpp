// Decides which of the tables that a column's name proposes is its parent, by asking the source for the sampled values.
#pragma once

#include "infer/key_names.hpp"
#include "suggest/survey.hpp"

namespace lu::suggest {

// How often each was sampled.
using ValueCounts = std::map<std::string, int64, std::less<>>;

struct Parent {
  size_t table;
  const Column* key;
  double score;  // by its name, and in the end also by the values
};

// A column, or those of its rows that have one class in the column beside it.
struct Reference {
  const TableDef* table;
  const Column* column;
  infer::KeyName name;
  ValueCounts values{};
  const Column* class_column = nullptr;
  std::string class_name{};
  std::vector<Parent> parents{};  // the best first
};

// The type of the column's values, or of its elements, if keys have such types. Otherwise zero.
Oid key_value_type(const Column& column);

// Takes the best few whose key the column can point at.
void propose_parents(const Survey& survey, Reference& reference, std::span<const infer::ParentGuess> guesses);

// Leaves each reference with its one parent, or with none. It takes one statement for each parent table.
void confirm_parents(const Survey& survey, std::span<Reference> references);

}  // namespace lu::suggest

// Decides which method a column can take, by the checks of lu.mask_column and by masking some of its values.
//
// Nothing is stored, and nothing that fails here is reported with its text, which could hold a value.
#pragma once

#include "infer/personal.hpp"
#include "transform/masks.hpp"

namespace lu::suggest {

struct MaskChoice {
  std::optional<transform::Mask> mask;
  std::string obstacle{};  // a sentence, if there is no mask
};

// For one table.
class MaskTrial {
 public:
  // `declared` has the columns of its declared keys.
  MaskTrial(const TableDef& table, std::set<std::string> declared);

  // Tries the methods in their order, then the constant and then 'null'. `examples` are the column's own values.
  [[nodiscard]] MaskChoice choose(const Column& column, const std::string& path, const infer::Treatment& treatment,
                                  const Names& examples) const;

 private:
  struct Check {
    std::string name;
    std::string sql;
  };

  class Values;

  // Why lu.mask_column would refuse it, if it would.
  [[nodiscard]] std::string refusal_of(const transform::Mask& mask) const;

  const TableDef& table_;
  std::set<std::string> constrained_;         // the columns that lu.mask_column may have a reason to refuse
  std::multimap<std::string, Check> checks_;  // by column
};

}  // namespace lu::suggest

// The generator as a source: makes entities up, and has the store hold them.
//
// Generated keys lie where no source's do, and no sequence moves. So generated and synced entities never collide, here
// or in an environment.
#pragma once

#include "unit/model.hpp"

namespace lu::generator {

struct Request {
  int64 count;
  int64 seed;
  bool is_repeatable;  // the user gave the seed
  pg::Value counts;
  pg::Value expressions;
};

// One entry of `expressions`.
struct ColumnExpression {
  size_t table;
  const Column* column;
  std::string label;  // of the column
  std::string sql;    // checked to be one expression
};

std::vector<ColumnExpression> read_expressions(const unit::Model& model, const pg::Value& expressions);

// Returns their ids.
Names generate(unit::Model& model, const Request& request);

}  // namespace lu::generator

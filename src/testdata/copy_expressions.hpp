// The `expressions` of a load under new ids: SQL over the original row and the copy's number.
#pragma once

#include "testdata/key_edges.hpp"
#include "transform/row_expression.hpp"

namespace lu::testdata {

// It lives in the memory context that is current when it is made.
class CopyExpressions : NonCopyable {
 public:
  struct Item {
    size_t table;
    const Column* column;  // of Database::tables
    std::string sql;
    std::string label;
    Columns read{};  // of the store's table
    std::optional<transform::RowExpression> compiled{};
    int32 compiled_for = 0;
  };

  // `json` is empty if there are none.
  CopyExpressions(const target_remote::Database& database, const KeyEdges& edges, const std::string& json);

  std::optional<std::string> evaluate(Item& item, rows::Row row, int32 copy_number);

  std::deque<Item> items;

 private:
  Expr* compile(const Item& item, int32 copy_number) const;

  const target_remote::Database& database_;
  MemoryContext memory_ = CurrentMemoryContext;
};

}  // namespace lu::testdata

// How a source's columns travel, and how they become values of the local columns.
#pragma once

#include "fetch/shape.hpp"
#include "fetch/statement.hpp"
#include "rows/key_type.hpp"
#include "transform/masks.hpp"

struct ExprContext;

namespace lu::fetch {

// The columns to read from one table or query. It looks their masks up itself, so that no reader can forget them.
struct Projection {
  struct Item {
    const Column* column;
    Oid wire_type;  // the source's own type, or text
    bool as_text;
    std::string context;
    std::shared_ptr<const transform::Mask> mask;  // null for most columns
  };

  // By the values of `linked` a source is asked for rows.
  Projection(SourceKind kind, const Shape& shape, const TableDef& target, const rows::Columns& columns,
             const rows::Columns& linked = {});

  std::vector<Item> items;
  rows::Columns large_object_checks;  // a boolean follows the items for each: its value names a large object
  std::vector<size_t> link_checks;    // the items whose values check_link_value() has to see
  std::string select_list;
  std::vector<Oid> result_types;
  const TableDef* table;
};

class Decoder {
 public:
  Decoder(const Projection& projection, int width);
  ~Decoder();
  Decoder(const Decoder&) = delete;
  Decoder& operator=(const Decoder&) = delete;

  // Values live in the current memory context. Columns that were not read are NULL.
  rows::Row decode(Fields fields);

 private:
  struct Input;
  void prepare(const Projection::Item& item, Input& input);
  void decode_field(Input& input, const Field& field) noexcept;
  void decode_masked(Input& input, const Field& field);

  const Projection& projection_;
  std::vector<Input> inputs_;
  std::vector<Datum> values_;
  std::unique_ptr<bool[]> nulls_;
  ExprContext* cast_context_ = nullptr;
  std::vector<size_t> masked_;  // positions in `inputs_`
};

}  // namespace lu::fetch

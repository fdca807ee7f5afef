// Decodes rows into heap tuples, in a worker, so that the one writer only has to store them.
#pragma once

#include "fetch/decoder.hpp"
#include "fetch/tuple_form.hpp"

namespace lu::fetch {

// Empty if decoding could depend on the session or run a user's code, as casts, domains and masks may.
// `sees_user_types` says that the other process has the same enums.
TupleForm tuple_form(const Projection& projection, int width, bool sees_user_types);

class TupleFormer {
 public:
  explicit TupleFormer(const TupleForm& form);

  // A row whose one field is the tuple, with no zero byte after it. Valid until the next call.
  Fields form(Fields row);

 private:
  TableDef table_;
  Projection projection_;
  Decoder decoder_;
  TupleDesc layout_;
  pg::Memory row_memory_;
  Field tuple_;
};

}  // namespace lu::fetch

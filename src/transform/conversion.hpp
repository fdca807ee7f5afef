// Converts the values of one column to another type: exactly, or not at all.
//
// Arrays, composites and ranges are converted part by part, through their text, and fields match by name. The target's
// type may be another server's, so only built-in types are ever looked up by their OID there.
#pragma once

#include "core/type_shape.hpp"
#include "transform/exact_cast.hpp"

namespace lu::transform {

// Whether every value of the one type is written and read as itself by the other, so that none needs a look.
bool holds_every_value(const TypeShape& from, const TypeShape& to);

// The shape of another server's column. If the local one has an extension's type, or an array of one, then the other's
// counts as the type of its name beside that.
TypeShape identified_shape(const Column& remote, const Column& local);

// The shape of texts that spell values of this one: nothing is known of them but the names of their fields.
// Parts of type `kept` stay as they are.
TypeShape spelled(TypeShape shape, Oid kept = TEXTOID);

// It lives in the memory context that is current when it is made, and is applied under pg::PortableValues.
class Conversion : NonCopyable {
 public:
  // The values come as datums of type `given`, which is that of `from`, or else text.
  Conversion(const TypeShape& from, Oid given, const Column& to);
  ~Conversion();

  // Throws Inexact, or the server's error for a value that the column refuses.
  NullableDatum apply(NullableDatum value);

 private:
  class Rewriter;

  Datum convert(Datum value);

  const Column& column_;
  Oid given_;
  Oid cast_to_ = InvalidOid;
  std::optional<ExactCast> cast_;       // for a scalar
  std::unique_ptr<Rewriter> rewriter_;  // for all else
  TypeText given_text_;
  TypeText column_text_;
  int32 typmod_ = -1;
  void* domain_cache_ = nullptr;
  MemoryContext memory_ = CurrentMemoryContext;
};

}  // namespace lu::transform

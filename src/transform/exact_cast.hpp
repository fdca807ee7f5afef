// Decides whether a value of one scalar type has an equal in another, and gives that.
//
// A value is cast only where the cast can be undone, which is then the proof. Any other is read from its text, and
// transform/spellings says whether that has dropped something.
#pragma once

#include "pg/base.hpp"

namespace lu::transform {

// A value would not arrive as it is. Whoever knows its column and row turns this into an Error.
struct Inexact {
  static Inexact change(std::string_view given, std::string_view held);

  std::string detail;  // shows the value
};

// Text output and input, for a type without a domain.
class TypeText {
 public:
  explicit TypeText(Oid type);

  [[nodiscard]] const char* write(Datum value) { return pg::call(OutputFunctionCall, &output_, value); }
  [[nodiscard]] Datum read(const char* text, int32 typmod = -1) {
    return pg::call(InputFunctionCall, &input_, const_cast<char*>(text), parameter_, typmod);
  }

 private:
  FmgrInfo output_{};
  FmgrInfo input_{};
  Oid parameter_ = InvalidOid;
};

// It lives in the memory context that is current when it is made, and reads text as the settings of that moment say.
// It is applied under pg::PortableValues.
class ExactCast : NonCopyable {
 public:
  // Neither type is a domain.
  ExactCast(Oid from, Oid to, int32 typmod);

  // Not for NULL. Throws Inexact, or the server's error for a value that the type refuses.
  Datum apply(Datum value);

  TypeText from_text;
  TypeText to_text;

 private:
  Datum retype(Datum value);
  Datum respell(Datum value);
  Datum fit(Datum value);
  Datum evaluate(ExprState* cast, Datum value);
  [[nodiscard]] Inexact changed(Datum given, Datum held);

  Oid from_;
  Oid to_;
  int32 typmod_;
  ExprState* cast_ = nullptr;
  ExprState* way_back_ = nullptr;  // null if the cast cannot lose anything
  ExprState* fit_ = nullptr;       // applies the typmod
  ExprContext* context_ = nullptr;
  int date_order_ = DateOrder;
  int interval_style_ = IntervalStyle;
};

bool is_string(Oid type);
// Whether INSERT would take the one type for the other.
bool has_assignment_cast(Oid from, Oid to);

}  // namespace lu::transform

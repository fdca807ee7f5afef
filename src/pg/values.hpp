// Datums to and from C++ values.
#pragma once

#include "pg/boundary.hpp"

namespace lu::pg {

// A typed, nullable datum: an argument, a query parameter or a result column.
class Value {
 public:
  Value(Oid type, Datum datum, bool is_null = false) : type_(type), datum_(datum), is_null_(is_null) {}

  static Value null(Oid type) { return {type, 0, true}; }
  static Value of(bool value) { return {BOOLOID, BoolGetDatum(value)}; }
  static Value of(int32 value) { return {INT4OID, Int32GetDatum(value)}; }
  static Value of(int64 value) { return {INT8OID, Int64GetDatum(value)}; }
  static Value of(Oid value) { return {OIDOID, ObjectIdGetDatum(value)}; }
  static Value of(std::string_view value);
  static Value of(const char* value) { return of(std::string_view(value)); }
  static Value of(const std::vector<std::string>& values);
  static Value of(std::span<const Oid> values) {
    return array(OIDOID, std::vector<Datum>(values.begin(), values.end()));
  }
  static Value text_or_null(std::string_view text) { return text.empty() ? null(TEXTOID) : of(text); }
  static Value array(Oid element_type, std::span<const Datum> elements);
  // With the type's input function, which also sees a NULL, since a domain may refuse it.
  static Value parse(Oid type, std::optional<std::string> text, int32 typmod = -1);

  [[nodiscard]] Oid type() const { return type_; }
  [[nodiscard]] Datum datum() const { return datum_; }
  [[nodiscard]] bool is_null() const { return is_null_; }

  // NULL reads as false, zero or empty.
  [[nodiscard]] bool boolean() const { return !is_null_ && DatumGetBool(datum_); }
  [[nodiscard]] int64 integer() const { return is_null_ ? 0 : DatumGetInt64(datum_); }
  [[nodiscard]] Oid oid() const { return is_null_ ? InvalidOid : DatumGetObjectId(datum_); }
  [[nodiscard]] std::string text() const;  // of any type, from its output function
  [[nodiscard]] std::vector<Value> elements() const;
  [[nodiscard]] std::vector<std::string> texts() const;

 private:
  Oid type_;
  Datum datum_;
  bool is_null_;
};

using Row = std::vector<Value>;

std::vector<Oid> oids_in(const List* list);

std::string type_name(Oid type);
FmgrInfo output_function(Oid type);
std::string role_name(Oid role);
// Quoted where needed, for SQL that a message shows.
std::string identifier(const std::string& name);

// The argument of a SQL call, with the type that the caller gave it.
Value argument(FunctionCallInfo fcinfo, int number);
// The same, refusing NULL.
Value required_argument(FunctionCallInfo fcinfo, int number, std::string_view name);
// The position in `choices` of a text argument, ignoring letter case and surrounding spaces.
size_t choice_argument(FunctionCallInfo fcinfo, int number, std::string_view name,
                       const std::vector<std::string_view>& choices);

// Makes `rows` the result of a set-returning function.
Datum return_rows(FunctionCallInfo fcinfo, const std::vector<Row>& rows);

}  // namespace lu::pg

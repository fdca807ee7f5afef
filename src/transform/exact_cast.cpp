#include "transform/exact_cast.hpp"

#include "catalog/type_shapes.hpp"
#include "rows/key_type.hpp"
#include "transform/spellings.hpp"

namespace lu::transform {
namespace {

constexpr int max_shown_bytes = 60;

std::string shortened(std::string_view text) {
  const int length = pg_mbcliplen(text.data(), static_cast<int>(text.size()), max_shown_bytes);
  return in_quotes(cat(text.substr(0, length), std::cmp_less(length, text.size()) ? "..." : ""));
}

// Null if there is no such cast.
Node* cast_expression(Oid from, Oid to, int32 typmod, CoercionContext context) noexcept {
  CaseTestExpr* const value = makeNode(CaseTestExpr);
  value->typeId = from;
  value->typeMod = -1;
  value->collation = get_typcollation(from);
  return coerce_to_target_type(nullptr, reinterpret_cast<Node*>(value), from, to, typmod, context, COERCE_IMPLICIT_CAST,
                               -1);
}

ExprState* compile_cast(Oid from, Oid to, int32 typmod, CoercionContext context) {
  return pg::call([&]() noexcept -> ExprState* {
    Node* const cast = cast_expression(from, to, typmod, context);
    if (cast == nullptr) {
      return nullptr;
    }
    assign_expr_collations(nullptr, cast);
    return ExecInitExpr(expression_planner(reinterpret_cast<Expr*>(cast)), nullptr);
  });
}

bool has_equality(Oid type) { return pg::call(lookup_type_cache, type, TYPECACHE_EQ_OPR)->eq_opr != InvalidOid; }

bool are_equal(Oid type, Datum a, Datum b) {
  return a == b || pg::call([&]() noexcept {
           TypeCacheEntry* const cache = lookup_type_cache(type, TYPECACHE_EQ_OPR_FINFO);
           return cache->eq_opr == InvalidOid ||
                  DatumGetBool(FunctionCall2Coll(&cache->eq_opr_finfo, cache->typcollation, a, b));
         });
}

bool is_float(Oid type) { return type == FLOAT4OID || type == FLOAT8OID; }

// An integer that is too large raises an error.
bool cast_loses_nothing(Oid from, Oid to) {
  return is_string(to) || (rows::is_integer(from) && rows::is_exact_number(to));
}

// The cast from a float keeps 15 digits, where its text has all. An extension's type need not give a spelling back.
bool text_is_more_exact(Oid from, Oid to) {
  return (from == TEXTOID && !catalog::is_built_in(to)) || (is_float(from) && to == NUMERICOID) ||
         (from == NUMERICOID && is_float(to));
}

size_t string_bytes(Datum value) {
  return pg::call([&]() noexcept { return VARSIZE_ANY_EXHDR(DatumGetTextPP(value)); });
}

}  // namespace

bool is_string(Oid type) { return type == TEXTOID || type == VARCHAROID || type == BPCHAROID; }

bool has_assignment_cast(Oid from, Oid to) {
  return pg::call(cast_expression, from, to, -1, COERCION_ASSIGNMENT) != nullptr;
}

Inexact Inexact::change(std::string_view given, std::string_view held) {
  return {cat(shortened(given), " would become ", shortened(held), ".")};
}

TypeText::TypeText(Oid type) : output_(pg::output_function(type)) {
  pg::call([&]() noexcept {
    Oid function = InvalidOid;
    getTypeInputInfo(type, &function, &parameter_);
    fmgr_info(function, &input_);
  });
}

ExactCast::ExactCast(Oid from, Oid to, int32 typmod)
    : from_text(from), to_text(to), from_(from), to_(to), typmod_(typmod), context_(pg::call([]() noexcept {
        return CreateStandaloneExprContext();
      })) {
  if (from != to && !text_is_more_exact(from, to)) {
    cast_ = compile_cast(from, to, -1, COERCION_ASSIGNMENT);
  }
  if (cast_ != nullptr && !cast_loses_nothing(from, to)) {
    way_back_ = has_equality(from) ? compile_cast(to, from, -1, COERCION_EXPLICIT) : nullptr;
    cast_ = way_back_ == nullptr ? nullptr : cast_;
  }
  if (typmod >= 0) {
    fit_ = compile_cast(to, to, typmod, COERCION_ASSIGNMENT);
  }
}

Datum ExactCast::evaluate(ExprState* cast, Datum value) {
  context_->caseValue_datum = value;
  context_->caseValue_isNull = false;
  bool is_null = false;
  const Datum result = pg::call([&]() noexcept { return ExecEvalExpr(cast, context_, &is_null); });
  if (is_null) {
    throw Inexact{"A cast would make it NULL."};
  }
  return result;
}

Inexact ExactCast::changed(Datum given, Datum held) {
  return Inexact::change(from_text.write(given), to_text.write(held));
}

Datum ExactCast::apply(Datum value) {
  const Datum retyped = from_ == to_ ? value : cast_ != nullptr ? retype(value) : respell(value);
  return fit_ == nullptr ? retyped : fit(retyped);
}

Datum ExactCast::retype(Datum value) {
  const Datum result = evaluate(cast_, value);
  if (way_back_ != nullptr && !are_equal(from_, value, evaluate(way_back_, result))) {
    throw changed(value, result);
  }
  return result;
}

Datum ExactCast::respell(Datum value) {
  const char* const text = from_text.write(value);
  // A string means what it would in the caller's INSERT.
  const pg::LocalValue<int> order(DateOrder, date_order_);
  const pg::LocalValue<int> style(IntervalStyle, is_string(from_) ? interval_style_ : IntervalStyle);
  Datum result = 0;
  if (to_ == MONEYOID && !is_string(from_)) {
    // A number's point is not every locale's.
    result =
        pg::call(OidFunctionCall1Coll, Oid{F_MONEY_NUMERIC}, InvalidOid, pg::Value::parse(NUMERICOID, text).datum());
  } else {
    // Other types than the built-in ones may look at a typmod only in their input function.
    result = to_text.read(text, catalog::is_built_in(to_) ? -1 : typmod_);
  }
  if (may_drop_part_of_text(to_)) {
    if (const char* const held = to_text.write(result); !keeps_all_of_text(to_, text, result, held)) {
      throw Inexact::change(text, held);
    }
  }
  return result;
}

// The equality of character(n) overlooks spaces at the end, which only count if they came from another type.
Datum ExactCast::fit(Datum value) {
  const Datum result = evaluate(fit_, value);
  if (!are_equal(to_, value, result) ||
      (to_ == BPCHAROID && from_ != BPCHAROID && string_bytes(result) < string_bytes(value))) {
    throw Inexact::change(to_text.write(value), to_text.write(result));
  }
  return result;
}

}  // namespace lu::transform

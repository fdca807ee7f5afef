#include "pg/values.hpp"

namespace lu::pg {

Value Value::of(std::string_view value) {
  return {TEXTOID, PointerGetDatum(call(cstring_to_text_with_len, value.data(), static_cast<int>(value.size())))};
}

Value Value::of(const std::vector<std::string>& values) {
  std::vector<Datum> elements;
  elements.reserve(values.size());
  for (const std::string& value : values) {
    elements.push_back(of(value).datum());
  }
  return array(TEXTOID, elements);
}

Value Value::array(Oid element_type, std::span<const Datum> elements) {
  ArrayType* const result = call([&]() noexcept {
    int16 length = 0;
    bool by_value = false;
    char alignment = 0;
    get_typlenbyvalalign(element_type, &length, &by_value, &alignment);
    return construct_array(const_cast<Datum*>(elements.data()), static_cast<int>(elements.size()), element_type, length,
                           by_value, alignment);
  });
  return {call(get_array_type, element_type), PointerGetDatum(result)};
}

Value Value::parse(Oid type, std::optional<std::string> text, int32 typmod) {
  Oid function = InvalidOid;
  Oid parameter = InvalidOid;
  call(getTypeInputInfo, type, &function, &parameter);
  return {type, call(OidInputFunctionCall, function, text ? text->data() : nullptr, parameter, typmod), !text};
}

std::string Value::text() const {
  if (is_null_) {
    return {};
  }
  char* output = nullptr;
  if (type_ == TEXTOID) {  // a wide unit's definitions have too many to look the function up for each
    output = call(text_to_cstring, reinterpret_cast<const varlena*>(datum_));
  } else {
    FmgrInfo function = output_function(type_);
    output = call(OutputFunctionCall, &function, datum_);
  }
  std::string result(output);
  pfree(output);
  return result;
}

std::vector<Value> Value::elements() const {
  if (is_null_) {
    return {};
  }
  Datum* datums = nullptr;
  bool* nulls = nullptr;
  int count = 0;
  const Oid element_type = call([&]() noexcept {
    ArrayType* const array = DatumGetArrayTypeP(datum_);
    int16 length = 0;
    bool by_value = false;
    char alignment = 0;
    get_typlenbyvalalign(ARR_ELEMTYPE(array), &length, &by_value, &alignment);
    deconstruct_array(array, ARR_ELEMTYPE(array), length, by_value, alignment, &datums, &nulls, &count);
    return ARR_ELEMTYPE(array);
  });
  std::vector<Value> result;
  result.reserve(count);
  for (int i = 0; i < count; ++i) {
    result.emplace_back(element_type, datums[i], nulls[i]);
  }
  return result;
}

std::vector<std::string> Value::texts() const {
  std::vector<std::string> result;
  for (const Value& element : elements()) {
    result.push_back(element.text());
  }
  return result;
}

std::vector<Oid> oids_in(const List* list) {
  std::vector<Oid> oids(list_length(list));
  for (int i = 0; i < list_length(list); ++i) {
    oids[i] = list_nth_oid(list, i);
  }
  return oids;
}

std::string type_name(Oid type) { return call(format_type_be, type); }

std::string role_name(Oid role) { return call(GetUserNameFromId, role, false); }

std::string identifier(const std::string& name) { return call(quote_identifier, name.c_str()); }

FmgrInfo output_function(Oid type) {
  return call([&]() noexcept {
    Oid function = InvalidOid;
    bool is_varlena = false;
    getTypeOutputInfo(type, &function, &is_varlena);
    FmgrInfo info;
    fmgr_info(function, &info);
    return info;
  });
}

Value argument(FunctionCallInfo fcinfo, int number) {
  return {call(get_fn_expr_argtype, fcinfo->flinfo, number), PG_GETARG_DATUM(number), PG_ARGISNULL(number)};
}

Value required_argument(FunctionCallInfo fcinfo, int number, std::string_view name) {
  if (PG_ARGISNULL(number)) {
    throw Error(sqlstate::null_not_allowed, cat("argument ", in_quotes(name), " must not be NULL"))
        .with_hint("Give it a value.");
  }
  return argument(fcinfo, number);
}

size_t choice_argument(FunctionCallInfo fcinfo, int number, std::string_view name,
                       const std::vector<std::string_view>& choices) {
  const std::string given = required_argument(fcinfo, number, name).text();
  std::string word = trimmed(given);
  std::ranges::transform(word, word.begin(), [](char letter) { return static_cast<char>(pg_ascii_tolower(letter)); });
  const auto found = std::ranges::find(choices, word);
  if (found == choices.end()) {
    throw Error(sqlstate::invalid_parameter, cat("invalid value ", in_quotes(given), " for ", name))
        .with_hint(cat("Use one of ", join(choices, ", ", sql_literal), "."));
  }
  return found - choices.begin();
}

Datum return_rows(FunctionCallInfo fcinfo, const std::vector<Row>& rows) {
  call(InitMaterializedSRF, fcinfo, 0);
  auto* const result = reinterpret_cast<ReturnSetInfo*>(fcinfo->resultinfo);
  const auto width = static_cast<size_t>(result->setDesc->natts);
  std::vector<Datum> datums(width);
  const auto nulls = std::make_unique<bool[]>(width);
  for (const Row& row : rows) {
    if (row.size() != width) {
      throw Error(sqlstate::wrong_state, "the lu_population library does not match the installed extension")
          .with_hint("Run ALTER EXTENSION lu_population UPDATE.");
    }
    std::ranges::transform(row, datums.begin(), &Value::datum);
    std::ranges::transform(row, nulls.get(), &Value::is_null);
    call(tuplestore_putvalues, result->setResult, result->setDesc, datums.data(), nulls.get());
  }
  return 0;
}

}  // namespace lu::pg

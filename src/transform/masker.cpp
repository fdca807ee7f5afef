#include "transform/masker.hpp"

#include "pg/parallel_safety.hpp"
#include "pg/user_sql.hpp"
#include "rows/key_type.hpp"

namespace lu::transform {
namespace {

constexpr std::string_view with_digest = "($1, $2)";

std::string_view largest_of(Oid type) {
  switch (type) {
    case INT2OID:
      return "32767";
    case INT4OID:
      return "2147483647";
    case INT8OID:
      return "9223372036854775807";
    default:
      return "";
  }
}

// Zero if the encoding has no conversion, as SQL_ASCII has not, or the character has no equivalent.
char32_t converted_code(std::string_view character) noexcept {
  constexpr int room = 32;
  std::array<unsigned char, room> utf8{};
  if (const Oid conversion = FindDefaultConversionProc(GetDatabaseEncoding(), PG_UTF8); conversion != InvalidOid) {
    pg_do_encoding_conversion_buf(conversion, GetDatabaseEncoding(), PG_UTF8,
                                  reinterpret_cast<unsigned char*>(const_cast<char*>(character.data())),
                                  static_cast<int>(character.size()), utf8.data(), room, true);
  }
  return utf8_to_unicode(utf8.data());
}

plan::Character first_character(std::string_view text) {
  const std::string_view character = text.substr(0, pg_encoding_mblen(GetDatabaseEncoding(), &text.front()));
  return {character.size(), GetDatabaseEncoding() == PG_UTF8
                                ? utf8_to_unicode(reinterpret_cast<const unsigned char*>(character.data()))
                                : pg::call(converted_code, character)};
}

Oid function_named(std::string_view name, const Column& column) {
  const bool is_string = pg::call(TypeCategory, column.base_type) == TYPCATEGORY_STRING;
  for (const Oid type :
       {column.type, column.base_type, is_string ? Oid{TEXTOID} : column.base_type, Oid{ANYELEMENTOID}}) {
    for (const std::vector<Oid>& arguments : {std::vector{type, Oid{BYTEAOID}}, std::vector{type}}) {
      if (const Oid function = pg::find_function(name, arguments); function != InvalidOid) {
        return function;
      }
    }
  }
  return InvalidOid;
}

}  // namespace

size_t length_limit(const Column& column) {
  const int32 typmod = rows::base_typmod(column);
  const bool has_limit = (column.base_type == VARCHAROID || column.base_type == BPCHAROID) && typmod >= VARHDRSZ;
  return has_limit ? typmod - VARHDRSZ : SIZE_MAX;
}

// The value is $1, and its digest $2.
std::string find_mask_function(std::string_view name, const Column& column) {
  const Oid function = function_named(name, column);
  if (function == InvalidOid) {
    return {};
  }
  const char* const schema = pg::call(get_namespace_name, pg::call(get_func_namespace, function));
  std::string call = cat(pg::call(quote_qualified_identifier, schema, pg::call(get_func_name, function)),
                         pg::call(get_func_nargs, function) == 2 ? with_digest : "($1)");
  // Only planned, to see that it takes the column's type.
  pg::KeptStatement(cat("SELECT ", call, " WHERE false"))
      .run({pg::Value::null(column.type), pg::Value::null(BYTEAOID)});
  return call;
}

bool is_parallel_safe(const Mask& mask, const Column& column) {
  return mask.method != Method::function ||
         pg::is_parallel_safe_function(function_named(mask.value.substr(0, mask.value.rfind('(')), column));
}

Masker::Masker(const Mask& mask, const TableDef& table, const Column& column)
    : mask_(mask),
      column_(column),
      label_(cat("column ", in_quotes(column.name), " of table ", table.label)),
      is_string_(pg::call(TypeCategory, column.base_type) == TYPCATEGORY_STRING),
      room_{length_limit(column), mask.is_unique},
      output_(pg::output_function(column.type)) {
  check_type();
  check_uniqueness();
  if (mask.method == Method::function) {
    function_ = std::make_unique<pg::KeptStatement>(cat("SELECT ", mask.value));
  }
  pg::call([&]() noexcept {
    Oid function = InvalidOid;
    getTypeInputInfo(column.type, &function, &input_parameter_);
    fmgr_info(function, &input_);
  });
}

Error Masker::unsuitable(std::string detail, std::string hint) const {
  return Error(sqlstate::datatype_mismatch,
               cat("method '", method_names.at(static_cast<size_t>(mask_.method)), "' cannot mask ", label_))
      .with_detail(std::move(detail))
      .with_hint(std::move(hint));
}

void Masker::check_type() const {
  const Oid type = column_.base_type;
  const Method method = mask_.method;
  const bool is_date = type == DATEOID || type == TIMESTAMPOID || type == TIMESTAMPTZOID;
  const bool takes_any = method == Method::constant || method == Method::null || method == Method::function;
  const bool takes_numbers = method == Method::digits || method == Method::phone || method == Method::text;
  if (!takes_any &&
      !(method == Method::date_shift ? is_date : is_string_ || (takes_numbers && rows::is_exact_number(type)))) {
    throw unsuitable(cat("It is of type ", pg::type_name(column_.type), "."),
                     "Choose another method. 'constant', 'null' and a function suit any type.");
  }
}

void Masker::check_uniqueness() const {
  const Method method = mask_.method;
  const size_t needed = method == Method::email ? plan::shortest_unique_email : plan::shortest_unique_text;
  const bool is_made_up = method == Method::name || method == Method::email || method == Method::address;
  if (mask_.is_unique && (method == Method::constant || (is_made_up && room_.length < needed))) {
    throw unsuitable(is_made_up ? cat("It is unique, which takes at least ", needed, " characters.") : "It is unique.",
                     "Methods 'text' and 'digits' keep values of any length distinct.");
  }
}

plan::Digest Masker::hash(std::string_view message) const {
  std::array<uint8, sizeof(plan::Digest)> bytes{};
  // A context belongs to the current subtransaction, so none is kept.
  const bool has_worked = pg::call([&]() noexcept {
    const auto data = [](std::string_view text) { return reinterpret_cast<const uint8*>(text.data()); };
    pg_hmac_ctx* const hmac = pg_hmac_create(PG_SHA256);
    const bool is_done = pg_hmac_init(hmac, data(mask_.key), mask_.key.size()) == 0 &&
                         pg_hmac_update(hmac, data(message), message.size()) == 0 &&
                         pg_hmac_final(hmac, bytes.data(), bytes.size()) == 0;
    pg_hmac_free(hmac);
    return is_done;
  });
  if (!has_worked) {
    throw Error(sqlstate::internal, "could not compute an HMAC");
  }
  plan::Digest digest{};
  for (size_t i = 0; i < bytes.size(); ++i) {
    digest.at(i / sizeof(uint64)) = digest.at(i / sizeof(uint64)) << BITS_PER_BYTE | bytes.at(i);
  }
  return digest;
}

std::string Masker::text_of(Datum value) { return pg::call(OutputFunctionCall, &output_, value); }

NullableDatum Masker::value_of(std::optional<std::string> text) {
  return {pg::call(InputFunctionCall, &input_, text ? text->data() : nullptr, input_parameter_, column_.typmod), !text};
}

std::optional<std::string> Masker::function_result(Datum raw, const std::string& text) {
  pg::Row arguments{{column_.type, raw}};
  if (mask_.value.ends_with(with_digest)) {
    // Not the hash that the other methods use, and in the layout that text and bytea share.
    const plan::Digest digest = hash(cat(std::string_view("\0f", 2), text));
    arguments.emplace_back(BYTEAOID,
                           pg::Value::of({reinterpret_cast<const char*>(digest.data()), sizeof digest}).datum());
  }
  const std::vector<pg::Row> rows = function_->run(arguments);
  if (rows.empty() || rows.front().front().is_null()) {
    return std::nullopt;
  }
  std::string result = rows.front().front().text();
  if (room_.length < result.size() && !room_.is_unique) {
    result.resize(pg_mbcharcliplen(result.data(), static_cast<int>(result.size()), static_cast<int>(room_.length)));
  }
  return result;
}

std::optional<std::string> Masker::masked_text(Datum raw) {
  if (mask_.method == Method::constant || mask_.method == Method::null) {
    return mask_.method == Method::constant ? std::optional(mask_.value) : std::nullopt;
  }
  std::string text = text_of(raw);
  if (column_.base_type == BPCHAROID) {
    text.erase(text.find_last_not_of(' ') + 1);
  }
  if (mask_.method == Method::function) {
    return function_result(raw, text);
  }
  const plan::KeyedHash keyed = [this](std::string_view message) { return hash(message); };
  if (!is_string_) {
    return plan::same_format_number(text, largest_of(column_.base_type), keyed);
  }
  if (text.empty() || mask_.method == Method::phone || mask_.method == Method::text || mask_.method == Method::digits) {
    const auto replace = mask_.method == Method::digits ? plan::Replace::digits : plan::Replace::letters_and_digits;
    return plan::same_format(text, replace, keyed, first_character);
  }
  plan::Random random(hash(cat('\0', text)));
  if (mask_.method == Method::name) {
    return plan::fake_name(random, text.find(' ') == std::string::npos ? 1 : 2, room_);
  }
  return mask_.method == Method::email ? plan::fake_email(random, room_) : plan::fake_address(random, room_);
}

// All dates move back by the same whole days, so their order and the time between them stay.
Datum Masker::shifted(Datum raw) const {
  constexpr int min_days = 30;
  constexpr int year_days = 365;
  const int days = min_days + static_cast<int>(hash("date shift").front() % (year_days - min_days));
  Interval interval{.time = days * USECS_PER_DAY, .day = 0, .month = 0};
  return pg::call([&]() noexcept {
    return column_.base_type == DATEOID ? DirectFunctionCall2(date_mii, raw, Int32GetDatum(days))
                                        : DirectFunctionCall2(timestamp_mi_interval, raw, PointerGetDatum(&interval));
  });
}

void Masker::discreetly(const std::function<void()>& work) const {
  pg::withholding_errors(work, [&](const std::string& sqlstate) {
    return Error(sqlstate, cat("could not convert or mask a value for ", label_, " (SQLSTATE ", sqlstate, ")"))
        .with_detail("The message is withheld, because it could show the value.")
        .with_hint(mask_.method == Method::function
                       ? cat("Check that the column takes the source's values, and the results of ", mask_.value, ".")
                       : "Check that the column's type, length and domain take the source's values and the mask's.");
  });
}

NullableDatum Masker::apply(NullableDatum raw) {
  NullableDatum masked = raw;
  if (!raw.isnull) {
    // The other methods see no time zone and no bytea, and are spared the cost.
    std::optional<pg::LocalSettings> settings;
    if (mask_.method == Method::function || (mask_.method == Method::constant && !is_string_)) {
      settings.emplace().set("timezone", "UTC");
      settings->set("bytea_output", "hex");
    }
    const pg::PortableValues portable;
    discreetly([&] {
      masked = value_of(mask_.method == Method::date_shift ? text_of(shifted(raw.value)) : masked_text(raw.value));
    });
  }
  return masked;
}

std::optional<std::string> Masker::apply_to_text(const std::string& raw) {
  const pg::PortableValues portable;
  NullableDatum value{};
  discreetly([&] { value = value_of(raw); });
  value = apply(value);
  return value.isnull ? std::nullopt : std::optional(text_of(value.value));
}

}  // namespace lu::transform

#include "transform/value_masker.hpp"

#include "plan/fake_numbers.hpp"
#include "plan/fake_words.hpp"
#include "plan/sip_hash.hpp"
#include "plan/symbols.hpp"
#include "rows/key_type.hpp"

namespace lu::transform {
namespace {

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

bool keeps_format(Method method) {
  return method == Method::text || method == Method::phone || method == Method::digits;
}

// A numeric with a negative scale, which is in the low 11 bits of its typmod.
bool rounds_whole_numbers(const Column& column) {
  constexpr uint32 scale_sign = 1024;
  const int32 typmod = rows::base_typmod(column);
  return column.base_type == NUMERICOID && typmod >= VARHDRSZ &&
         (static_cast<uint32>(typmod - VARHDRSZ) & scale_sign) != 0;
}

bool is_ascii_digit(char c) { return c >= '0' && c <= '9'; }

// The characters that a string needs for distinct values to stay distinct.
size_t shortest_unique(Method method) {
  switch (method) {
    case Method::email:
      return plan::shortest_unique_email;
    case Method::url:
      return plan::shortest_unique_url;
    case Method::ip:
      return plan::shortest_unique_ip;
    case Method::uuid:
      return plan::shortest_unique_uuid;
    case Method::card:
    case Method::iban:
    case Method::key:
    case Method::null:
    case Method::function:
      return 0;
    default:
      return keeps_format(method) ? 0 : plan::shortest_unique_text;
  }
}

std::optional<plan::Wording> wording_of(Method method) {
  switch (method) {
    case Method::first_name:
      return plan::Wording::first_name;
    case Method::last_name:
      return plan::Wording::last_name;
    case Method::city:
      return plan::Wording::city;
    case Method::company:
      return plan::Wording::company;
    case Method::username:
      return plan::Wording::username;
    case Method::url:
      return plan::Wording::url;
    case Method::lorem:
      return plan::Wording::lorem;
    default:
      return std::nullopt;
  }
}

// What a constant or a function's result may be in place of a JSON value that is no string.
bool is_bare_json(std::string_view text) {
  const std::string_view number = text.substr(text.starts_with('-') ? 1 : 0);
  const std::string_view whole = number.substr(0, number.find('.'));
  const auto are_digits = [](std::string_view part) {
    return !part.empty() && std::ranges::all_of(part, is_ascii_digit);
  };
  return text == "true" || text == "false" || text == "{}" || text == "[]" ||
         (are_digits(whole) && (whole == "0" || !whole.starts_with('0')) &&
          (whole == number || are_digits(number.substr(whole.size() + 1))));
}

// Most keys are an application's own words, which it needs. An email or a long number is somebody's.
bool is_personal_key(std::string_view key) {
  constexpr int long_number = 5;
  return key.find('@') != std::string_view::npos || std::ranges::count_if(key, is_ascii_digit) >= long_number;
}

// As many other bytes, as a bytea's text. Distinct values stay distinct.
std::string masked_bytes(Datum raw, const plan::KeyedHash& hash) {
  const varlena* const bytes = pg::call([&]() noexcept { return PG_DETOAST_DATUM_PACKED(raw); });
  std::string values(VARDATA_ANY(bytes), VARSIZE_ANY_EXHDR(bytes));
  std::vector<plan::Symbol> symbols;
  symbols.reserve(values.size());
  for (const char byte : values) {
    symbols.push_back({symbols.size(), UCHAR_MAX + 1, static_cast<unsigned char>(byte)});
  }
  plan::derange(symbols, cat("bytes", values.size(), ' '), hash);
  std::ranges::transform(symbols, values.begin(),
                         [](const plan::Symbol& byte) { return static_cast<char>(byte.value); });
  std::string hex(2 * values.size(), '0');
  hex_encode(values.data(), values.size(), hex.data());
  return "\\x" + hex;
}

}  // namespace

size_t length_limit(const Column& column) {
  const int32 typmod = rows::base_typmod(column);
  const bool has_limit = (column.base_type == VARCHAROID || column.base_type == BPCHAROID) && typmod >= VARHDRSZ;
  return has_limit ? typmod - VARHDRSZ : SIZE_MAX;
}

ValueMasker::ValueMasker(Mask mask, Column values, std::string label)
    : mask_(std::move(mask)),
      hmac_(mask_.key),
      values_(std::move(values)),
      label_(std::move(label)),
      is_string_(pg::call(TypeCategory, values_.base_type) == TYPCATEGORY_STRING),
      room_{values_.base_type == NAMEOID ? NAMEDATALEN - 1 : length_limit(values_), mask_.is_unique && is_string_},
      output_(pg::output_function(values_.base_type)) {
  if (!suits_type()) {
    const bool is_json = values_.base_type == JSONOID || values_.base_type == JSONBOID;
    throw unsuitable(cat("It is of type ", pg::type_name(values_.type), "."),
                     is_json ? "Name the values to mask with path => '$.key', or all of them with path => '$'."
                             : "Choose another method. 'constant', 'null' and a function suit any type.");
  }
  check_uniqueness();
  if (mask_.method == Method::function) {
    function_ = std::make_unique<pg::KeptStatement>(cat("SELECT ", mask_.value));
  } else if (mask_.method == Method::key) {
    key_masker_.emplace(mask_, label_);
  }
}

Error ValueMasker::unsuitable(std::string detail, std::string hint) const {
  return Error(sqlstate::datatype_mismatch,
               cat("method '", method_names.at(static_cast<size_t>(mask_.method)), "' cannot mask ", label_))
      .with_detail(std::move(detail))
      .with_hint(std::move(hint));
}

bool ValueMasker::suits_type() const {
  const Oid type = values_.base_type;
  switch (mask_.method) {
    case Method::constant:
    case Method::null:
    case Method::function:
      return true;
    case Method::date_shift:
      return type == DATEOID || type == TIMESTAMPOID || type == TIMESTAMPTZOID || !mask_.path.empty();
    case Method::ip:
      return is_string_ || type == INETOID || type == CIDROID;
    case Method::uuid:
      return is_string_ || type == UUIDOID;
    case Method::card:
      return is_string_ || type == INT8OID || type == NUMERICOID;
    case Method::key:
      return is_string_ || type == UUIDOID || (rows::is_exact_number(type) && !rounds_whole_numbers(values_));
    case Method::text:
      return is_string_ || type == BYTEAOID || rows::is_exact_number(type);
    default:
      return is_string_ || (keeps_format(mask_.method) && rows::is_exact_number(type));
  }
}

void ValueMasker::check_uniqueness() const {
  const bool is_constant = mask_.method == Method::constant;
  const size_t needed = shortest_unique(mask_.method);
  if (mask_.is_unique && (is_constant || room_.length < needed)) {
    throw unsuitable(is_constant ? "It is unique." : cat("It is unique, which takes at least ", needed, " characters."),
                     "Methods 'text' and 'digits' keep values of any length distinct.");
  }
}

plan::KeyedHash ValueMasker::keyed_hash() const {
  return [this](std::string_view message) { return hmac_.of(message); };
}

// No value makes the other methods hash that message, since none has a zero byte.
plan::KeyedHash ValueMasker::quick_hash() {
  if (!quick_key_) {
    quick_key_ = hmac_.of(std::string_view("\0\0quick", 7));
  }
  return [this](std::string_view message) { return plan::sip_hash(*quick_key_, message); };
}

std::optional<std::string> ValueMasker::function_result(Datum raw, const std::string& text) {
  pg::Row arguments{{values_.type, raw}};
  if (mask_.value.ends_with(with_digest)) {
    // Not the hash that the other methods use, and in the layout that text and bytea share.
    const plan::Digest digest = hmac_.of(cat(std::string_view("\0f", 2), text));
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

std::string ValueMasker::masked_string(const std::string& text) {
  const Method method = mask_.method;
  if (text.empty() || keeps_format(method)) {
    const auto replace = method == Method::digits ? plan::Replace::digits : plan::Replace::letters_and_digits;
    return plan::same_format(text, replace, keyed_hash(), first_character);
  }
  if (const std::optional<plan::Wording> wording = wording_of(method)) {
    return plan::fake_words(*wording, text, pg::call(pg_mbstrlen, text.c_str()), room_, quick_hash());
  }
  switch (method) {
    case Method::ip:
      return plan::fake_ip(text, room_, quick_hash());
    case Method::uuid:
      return plan::fake_uuid(text, room_, quick_hash());
    case Method::card:
      return plan::fake_card(text, quick_hash(), first_character);
    case Method::iban:
      return plan::fake_iban(text, quick_hash(), first_character);
    case Method::date_shift:
      return shifted_string(text);
    default:
      break;
  }
  plan::Random random(hmac_.of(cat('\0', text)));
  if (method == Method::name) {
    return plan::fake_name(random, text.find(' ') == std::string::npos ? 1 : 2, room_);
  }
  return method == Method::email ? plan::fake_email(random, room_) : plan::fake_address(random, room_);
}

std::string ValueMasker::masked_number(const std::string& text) {
  const std::string_view largest = largest_of(values_.base_type);
  // One that starts like the type's largest could grow past it.
  if (mask_.method == Method::card && text.size() >= plan::shortest_card && std::ranges::all_of(text, is_ascii_digit) &&
      (text.size() != largest.size() || text.front() < largest.front())) {
    return plan::fake_card(text, quick_hash(), first_character);
  }
  return plan::same_format_number(text, largest, keyed_hash());
}

// All dates move back by the same whole days, so their order and the time between them stay.
int ValueMasker::shift_days() {
  constexpr int min_days = 30;
  constexpr int year_days = 365;
  if (shift_days_ == 0) {
    shift_days_ = min_days + static_cast<int>(hmac_.of("date shift").front() % (year_days - min_days));
  }
  return shift_days_;
}

std::string ValueMasker::shifted(Datum raw) {
  const int days = shift_days();
  Interval interval{.time = days * USECS_PER_DAY, .day = 0, .month = 0};
  return pg::call([&]() noexcept {
    return OutputFunctionCall(&output_,
                              values_.base_type == DATEOID
                                  ? DirectFunctionCall2(date_mii, raw, Int32GetDatum(days))
                                  : DirectFunctionCall2(timestamp_mi_interval, raw, PointerGetDatum(&interval)));
  });
}

// JSON has dates as text, in ISO 8601. The time of day stays as it is written, and any other text is masked as such.
std::string ValueMasker::shifted_string(const std::string& text) {
  constexpr std::string_view pattern = "0000-00-00";
  const auto starts_like = [](std::string_view part, std::string_view start) {
    return std::ranges::equal(part.substr(0, start.size()), start,
                              [](char c, char wanted) { return wanted == '0' ? is_ascii_digit(c) : c == wanted; });
  };
  const std::string date = text.substr(0, pattern.size());
  const std::string time = text.substr(date.size());
  if (starts_like(date, pattern) && !date.starts_with("000") &&
      (time.empty() || starts_like(time, "T00:00") || starts_like(time, " 00:00")) &&
      time.find_first_not_of("0123456789:.+- TZUC") == std::string::npos) {
    const int day = date2j(std::stoi(date), std::stoi(date.substr(pattern.find('-') + 1)),
                           std::stoi(date.substr(pattern.rfind('-') + 1)));
    return pg::Value(DATEOID, Int32GetDatum(day - POSTGRES_EPOCH_JDATE - shift_days())).text() + time;
  }
  return plan::same_format(text, plan::Replace::letters_and_digits, keyed_hash(), first_character);
}

std::optional<std::string> ValueMasker::apply(std::string text, std::optional<Datum> raw) {
  if (mask_.is_fixed()) {
    return mask_.method == Method::constant ? std::optional(mask_.value) : std::nullopt;
  }
  if (key_masker_) {
    return key_masker_->apply(Direction::encrypt, text, values_.base_type);
  }
  const auto datum = [&] { return raw ? *raw : pg::Value::parse(values_.type, text, values_.typmod).datum(); };
  if (values_.base_type == BPCHAROID) {
    text.erase(text.find_last_not_of(' ') + 1);
  }
  if (mask_.method == Method::function) {
    return function_result(datum(), text);
  }
  if (mask_.method == Method::date_shift && !is_string_) {
    return shifted(datum());
  }
  if (values_.base_type == BYTEAOID) {
    return masked_bytes(datum(), keyed_hash());
  }
  return rows::is_exact_number(values_.base_type) ? masked_number(text) : masked_string(text);
}

std::optional<std::string> ValueMasker::apply_in_json(plan::JsonPart part, const std::string& text) {
  if (part == plan::JsonPart::key) {
    return is_personal_key(text) ? std::optional(plan::json_quoted(plan::same_format(
                                       text, plan::Replace::letters_and_digits, keyed_hash(), first_character)))
                                 : std::nullopt;
  }
  // As jsonb writes a number: without an exponent.
  const std::string plain = part == plan::JsonPart::number ? pg::Value::parse(NUMERICOID, text).text() : text;
  if (part == plan::JsonPart::string || mask_.is_fixed() || mask_.method == Method::function) {
    const std::optional<std::string> result = apply(plain);
    return !result                                                   ? "null"
           : part != plan::JsonPart::string && is_bare_json(*result) ? *result
                                                                     : plan::json_quoted(*result);
  }
  if (part == plan::JsonPart::number && key_masker_) {
    return key_masker_->apply(Direction::encrypt, plain, NUMERICOID);
  }
  // A boolean, or a number that its permutation leaves alone, has no other value of its kind that would hide it.
  const std::string number = part == plan::JsonPart::number ? masked_number(plain) : plain;
  return number != plain || (part == plan::JsonPart::number && keeps_format(mask_.method)) ? number : "null";
}

}  // namespace lu::transform

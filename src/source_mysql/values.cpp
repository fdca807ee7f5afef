#include "source_mysql/values.hpp"

#include <bit>
#include <charconv>

namespace lu::source_mysql {
namespace {

constexpr std::string_view invalid_character = "22021";
constexpr std::string_view invalid_date = "22008";
constexpr std::string_view invalid_text = "22P02";
constexpr int decimal_base = 10;
// A shape is a little-endian SRID and then WKB: a byte order, a type, and what that type holds.
constexpr size_t srid_bytes = 4;
constexpr size_t shape_header_bytes = 9;

template <typename Word>
Word big_endian(Word value) {
  if constexpr (sizeof value == sizeof(uint16)) {
    return static_cast<Word>(pg_hton16(static_cast<uint16>(value)));
  } else if constexpr (sizeof value == sizeof(uint32)) {
    return static_cast<Word>(pg_hton32(static_cast<uint32>(value)));
  } else {
    return static_cast<Word>(pg_hton64(static_cast<uint64>(value)));
  }
}

template <typename Word>
void append_word(std::string& bytes, Word value) {
  value = big_endian(value);
  bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
}

template <typename Number>
Number parsed(std::string_view text) {
  Number number{};
  const auto [end, failure] = std::from_chars(text.begin(), text.end(), number);
  if (failure != std::errc() || end != text.end()) {
    throw BadValue{sqlstate::out_of_range, "It is out of the range of the column's type."};
  }
  return number;
}

int digits_at(std::string_view text, size_t start, size_t count) {
  int number = 0;
  for (size_t i = start; i < start + count; ++i) {
    number = number * decimal_base + (i < text.size() ? text[i] - '0' : 0);
  }
  return number;
}

// Of what follows the hours, as in `:59:59.5`.
int64 microseconds_in(int64 hours, std::string_view rest) {
  constexpr size_t fraction_at = 7;
  return hours * USECS_PER_HOUR + digits_at(rest, 1, 2) * USECS_PER_MINUTE + digits_at(rest, 4, 2) * USECS_PER_SEC +
         digits_at(rest, fraction_at, MAX_TIMESTAMP_PRECISION);
}

void check_size(size_t bytes) {
  if (bytes >= MaxAllocSize - BLCKSZ) {
    throw BadValue{sqlstate::limit_exceeded, "It has more than 1 GB."};
  }
}

}  // namespace

Decoder::Decoder(Decoding how) : how_(how), decode_(choose()) {}

Decoder::Function Decoder::choose() const {
  switch (how_.type) {
    case INT2OID:
      return &Decoder::integer<int16>;
    case INT4OID:
      return &Decoder::integer<int32>;
    case INT8OID:
      return &Decoder::integer<int64>;
    case BOOLOID:
      return &Decoder::boolean;
    case NUMERICOID:
      return &Decoder::numeric;
    case FLOAT4OID:
    case FLOAT8OID:
      return &Decoder::floating;
    case BITOID:
    case VARBITOID:
      return &Decoder::bit_string;
    case DATEOID:
    case TIMESTAMPOID:
    case TIMESTAMPTZOID:
      return &Decoder::date;
    case TIMEOID:
    case INTERVALOID:
      return &Decoder::duration;
    case BYTEAOID:
      return how_.family == Family::bits ? &Decoder::bit_string : &Decoder::bytes;
    case JSONBOID:
      return &Decoder::jsonb;
    case UUIDOID:
      return &Decoder::uuid;
    case TEXTARRAYOID:
      return &Decoder::members;
    case POINTOID:
      return &Decoder::point;
    default:
      return how_.is_for_postgis ? &Decoder::postgis : &Decoder::string;
  }
}

template <typename Word>
rows::Field Decoder::word(Word value) {
  value = big_endian(value);
  memcpy(word_.data(), &value, sizeof value);
  return {word_.data(), sizeof value};
}

template <typename Integer>
rows::Field Decoder::integer(std::string_view text) {
  return word(parsed<Integer>(text));
}

rows::Field Decoder::boolean(std::string_view text) {
  const auto number = parsed<int64>(text);
  if (number != 0 && number != 1) {
    throw BadValue{sqlstate::out_of_range, "A boolean takes only 0 and 1."};
  }
  word_[0] = static_cast<char>(number);
  return {word_.data(), 1};
}

// Groups of four digits, counted from the point.
rows::Field Decoder::numeric(std::string_view text) {
  constexpr uint16 negative_sign = 0x4000;
  const bool is_negative = text.starts_with('-');
  text.remove_prefix(is_negative ? 1 : 0);
  const size_t whole = std::min(text.find('.'), text.size());
  const size_t scale = text.size() - std::min(whole + 1, text.size());
  const size_t whole_groups = (whole + 3) / 4;
  buffer_.clear();
  append_word(buffer_, static_cast<uint16>(whole_groups + (scale + 3) / 4));
  append_word(buffer_, static_cast<uint16>(whole_groups - 1));
  append_word(buffer_, is_negative ? negative_sign : uint16{0});
  append_word(buffer_, static_cast<uint16>(scale));
  for (size_t at = 0, size = whole - 4 * (whole_groups - 1); at < whole; at += std::exchange(size, 4)) {
    append_word(buffer_, static_cast<uint16>(digits_at(text, at, size)));
  }
  for (size_t at = whole + 1; at < text.size(); at += 4) {
    append_word(buffer_, static_cast<uint16>(digits_at(text, at, 4)));
  }
  return buffered();
}

rows::Field Decoder::floating(std::string_view text) {
  const double number = strtod(text.data(), nullptr);
  return how_.type == FLOAT4OID ? word(std::bit_cast<uint32>(static_cast<float>(number)))
                                : word(std::bit_cast<uint64>(number));
}

// PostgreSQL pads a bit string at its end, and MySQL its bytes at their start.
rows::Field Decoder::bit_string(std::string_view text) {
  const auto size = static_cast<uint32>((how_.bits + BITS_PER_BYTE - 1) / BITS_PER_BYTE);
  const uint32 used_bits = how_.type == BYTEAOID ? size * BITS_PER_BYTE : static_cast<uint32>(how_.bits);
  buffer_.clear();
  if (how_.type != BYTEAOID) {
    append_word(buffer_, used_bits);
  }
  append_word(buffer_, parsed<uint64>(text) << (sizeof(uint64) * BITS_PER_BYTE - used_bits));
  buffer_.resize(buffer_.size() - sizeof(uint64) + size);
  return buffered();
}

// As in `2024-02-29 23:59:59.5`, or only its first part.
rows::Field Decoder::date(std::string_view text) {
  constexpr size_t month_at = 5;
  constexpr size_t day_at = 8;
  constexpr size_t hour_at = 11;
  const int year = digits_at(text, 0, 4);
  const int month = digits_at(text, month_at, 2);
  const int day = digits_at(text, day_at, 2);
  if (year < 1 || month < 1 || month > MONTHS_PER_YEAR || day < 1 || day > day_tab[isleap(year) ? 1 : 0][month - 1]) {
    if (text.find_first_not_of("0-:. ") == std::string_view::npos) {
      return {};
    }
    throw BadValue{invalid_date, "It is no day of the calendar."};
  }
  const int32 days = date2j(year, month, day) - POSTGRES_EPOCH_JDATE;
  if (how_.type == DATEOID) {
    return word(days);
  }
  return word(days * USECS_PER_DAY +
              microseconds_in(digits_at(text, hour_at, 2), text.substr(std::min(hour_at + 2, text.size()))));
}

// An interval's days and months follow its microseconds, and stay zero.
rows::Field Decoder::duration(std::string_view text) {
  const bool is_negative = text.starts_with('-');
  text.remove_prefix(is_negative ? 1 : 0);
  const size_t colon = std::min(text.find(':'), text.size());
  const int64 microseconds = microseconds_in(digits_at(text, 0, colon), text.substr(colon)) * (is_negative ? -1 : 1);
  if (how_.type == TIMEOID && (microseconds < 0 || microseconds > USECS_PER_DAY)) {
    throw BadValue{invalid_date, "It is no time of day, and needs an interval."};
  }
  return {word(microseconds).data, static_cast<int>(sizeof(int64) * (how_.type == TIMEOID ? 1 : 2))};
}

// Whoever receives it checks that it is valid, and names the column and the row if it is not.
rows::Field Decoder::string(std::string_view text) {
  const rows::Field field = bytes(text);
  if (memchr(text.data(), 0, text.size()) != nullptr || (how_.must_be_ascii && !is_ascii(text))) {
    throw BadValue{invalid_character, "It has a NUL, or bytes that are no character of its character set."};
  }
  const int encoding = GetDatabaseEncoding();
  if (encoding == PG_UTF8 || encoding == PG_SQL_ASCII || is_ascii(text)) {
    return field;
  }
  buffer_.resize(text.size() * MAX_CONVERSION_GROWTH + 1);
  const int done = pg::call([&]() noexcept {
    const Oid function = FindDefaultConversionProc(PG_UTF8, encoding);
    return function == InvalidOid
               ? 0
               : pg_do_encoding_conversion_buf(function, PG_UTF8, encoding,
                                               reinterpret_cast<unsigned char*>(const_cast<char*>(text.data())),
                                               field.length, reinterpret_cast<unsigned char*>(buffer_.data()),
                                               static_cast<int>(std::min<size_t>(buffer_.size(), INT_MAX)), true);
  });
  if (done != field.length) {
    throw BadValue{"22P05", cat("It has a character that encoding ", GetDatabaseEncodingName(), " lacks.")};
  }
  buffer_.resize(strlen(buffer_.c_str()));
  return buffered();
}

// NOLINTNEXTLINE(readability-convert-member-functions-to-static): it is one of the decoding functions
rows::Field Decoder::bytes(std::string_view text) {
  check_size(text.size());
  return {text.data(), static_cast<int>(text.size())};
}

rows::Field Decoder::jsonb(std::string_view text) {
  constexpr char version = 1;
  if (const rows::Field field = string(text); field.data == text.data()) {
    buffer_ = text;
  }
  buffer_.insert(buffer_.begin(), version);
  return buffered();
}

rows::Field Decoder::uuid(std::string_view text) {
  constexpr size_t uuid_bytes = 16;
  if (text.size() != uuid_bytes) {
    throw BadValue{invalid_text, "A uuid has 16 bytes."};
  }
  return bytes(text);
}

rows::Field Decoder::members(std::string_view text) {
  const rows::Field field = string(text);
  const std::string list(field.data, field.length);
  const auto count = static_cast<int32>(list.empty() ? 0 : std::ranges::count(list, ',') + 1);
  buffer_.clear();
  for (const int32 header : {1, 0, int32{TEXTOID}, count, 1}) {  // dimensions, flags, type, length and lower bound
    append_word(buffer_, header);
  }
  for (size_t start = 0; count > 0 && start <= list.size();) {
    const size_t end = std::min(list.find(',', start), list.size());
    append_word(buffer_, static_cast<int32>(end - start));
    buffer_.append(list, start, end - start);
    start = end + 1;
  }
  return buffered();
}

rows::Field Decoder::point(std::string_view text) {
  constexpr std::string_view little_endian_point("\1\1\0\0\0", shape_header_bytes - srid_bytes);
  if (text.size() != shape_header_bytes + 2 * sizeof(double) ||
      !text.substr(srid_bytes).starts_with(little_endian_point)) {
    throw BadValue{invalid_text, "It is another shape than a point."};
  }
  buffer_ = text.substr(shape_header_bytes);
  std::reverse(buffer_.begin(), buffer_.begin() + sizeof(double));
  std::reverse(buffer_.begin() + sizeof(double), buffer_.end());
  return buffered();
}

// EWKB has the SRID after the type, and a flag in the type's highest byte that says so.
rows::Field Decoder::postgis(std::string_view text) {
  constexpr char has_srid = 0x20;
  if (text.size() < shape_header_bytes || text[srid_bytes] != 1) {
    throw BadValue{invalid_text, "It is no shape."};
  }
  check_size(2 * text.size());
  const std::string shape = cat(text.substr(srid_bytes, shape_header_bytes - srid_bytes - 1), has_srid,
                                text.substr(0, srid_bytes), text.substr(shape_header_bytes));
  buffer_.resize(2 * shape.size());
  hex_encode(shape.data(), shape.size(), buffer_.data());
  std::ranges::transform(buffer_, buffer_.begin(),
                         [](char digit) { return static_cast<char>(pg_ascii_toupper(digit)); });
  return buffered();
}

}  // namespace lu::source_mysql

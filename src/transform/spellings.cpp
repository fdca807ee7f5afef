#include "transform/spellings.hpp"

#include "catalog/type_shapes.hpp"

namespace lu::transform {
namespace {

constexpr const char* decimal_digits = "0123456789";
constexpr size_t digits_of_microseconds = 6;

// Rounding a number always changes these.
std::string significant_digits(std::string_view number) {
  std::string digits;
  std::ranges::copy_if(number, std::back_inserter(digits), [](char c) { return c >= '0' && c <= '9'; });
  digits.erase(digits.find_last_not_of('0') + 1);
  return digits.erase(0, digits.find_first_not_of('0'));
}

std::string_view mantissa(std::string_view number) { return number.substr(0, number.find_first_of("eE")); }

// The letters of a text, and the significant digits of each of its numbers, both in sorted order.
std::pair<std::string, Names> letters_and_numbers(std::string_view text) {
  const auto end_of = [&](size_t start, const char* characters) {
    return std::min(text.find_first_not_of(characters, start), text.size());
  };
  std::string letters;
  Names numbers;
  for (size_t at = 0; at < text.size();) {
    const size_t end = end_of(at, "0123456789.");
    if (end == at) {
      letters += isalpha(static_cast<unsigned char>(text[at])) != 0 ? text.substr(at, 1) : "";
      ++at;
      continue;
    }
    numbers.push_back(significant_digits(text.substr(at, end - at)));
    const bool has_exponent = end < text.size() && (text[end] == 'e' || text[end] == 'E');
    at = has_exponent ? end_of(end_of(end + 1, "+-"), decimal_digits) : end;
  }
  std::ranges::sort(letters);
  std::ranges::sort(numbers);
  return {letters, numbers};
}

// We do not know what an extension's type means by a text. One that comes back in another notation altogether passes.
bool has_rounded_numbers(std::string_view text, std::string_view held) {
  const auto given = letters_and_numbers(text);
  const auto kept = letters_and_numbers(held);
  return given.first == kept.first && given.second.size() == kept.second.size() && given.second != kept.second;
}

bool is_finer_than_microseconds(std::string_view time) {
  const size_t point = time.find('.', time.find(':'));
  if (point == std::string_view::npos) {
    return false;
  }
  const std::string_view fraction =
      time.substr(point + 1, time.find_first_not_of(decimal_digits, point + 1) - point - 1);
  return fraction.find_first_not_of('0', digits_of_microseconds) != std::string_view::npos;
}

bool begins_with_date(std::string_view time) {
  const size_t colon = time.find(':');
  return colon != std::string_view::npos && time.find_first_of("-/") < colon;
}

size_t count_json_keys(std::string_view json) {
  size_t keys = 0;
  bool in_string = false;
  for (size_t i = 0; i < json.size(); i += json[i] == '\\' ? 2 : 1) {
    in_string = in_string != (json[i] == '"');
    keys += !in_string && json[i] == ':' ? 1 : 0;
  }
  return keys;
}

Datum read_as(Oid type, const char* text) { return pg::Value::parse(type, text).datum(); }

Datum call_cast(PGFunction cast, Datum value) { return pg::call(DirectFunctionCall1Coll, cast, InvalidOid, value); }

// The text names no time zone, or the session's, or UTC.
bool is_time_on_the_clock(const char* text, Datum timestamp) {
  const Datum instant = read_as(TIMESTAMPTZOID, text);
  return instant == timestamp || instant == call_cast(timestamp_timestamptz, timestamp);
}

bool is_time_that_the_zone_skips(const char* text, Datum instant) {
  const Datum on_the_clock = read_as(TIMESTAMPOID, text);
  if (call_cast(timestamptz_timestamp, instant) == on_the_clock) {
    return false;
  }
  // A text that names its zone is the same instant in any other.
  const pg::LocalValue<pg_tz*> zone(session_timezone, pg::call(pg_tzset, "GMT"));
  return read_as(TIMESTAMPTZOID, text) != instant;
}

// In microseconds, with months of 30 days, as a fraction of a month is counted.
int128 interval_length(const std::string& text) {
  const Interval* const interval = DatumGetIntervalP(read_as(INTERVALOID, text.c_str()));
  return (int128{interval->month} * DAYS_PER_MONTH + interval->day) * USECS_PER_DAY + interval->time;
}

// A fraction is exact if it adds just that share of its unit, which the text shows with other numbers in its place.
bool keeps_all_of_interval(std::string_view text) {
  constexpr size_t max_fraction_digits = 18;
  for (size_t point = text.find('.'); point != std::string_view::npos; point = text.find('.', point + 1)) {
    const std::string_view before = text.substr(0, text.substr(0, point).find_last_not_of(decimal_digits) + 1);
    const size_t end = std::min(text.find_first_not_of(decimal_digits, point + 1), text.size());
    std::string fraction(text.substr(point + 1, end - point - 1));
    fraction.erase(fraction.find_last_not_of('0') + 1);
    if (fraction.size() > max_fraction_digits) {
      return false;
    }
    if (fraction.empty()) {
      continue;
    }
    const auto with = [&](std::string_view number) { return interval_length(cat(before, number, text.substr(end))); };
    const int128 rest = with("0.0");
    const int64 denominator = std::stoll("1" + std::string(fraction.size(), '0'));
    if ((with("0." + fraction) - rest) * denominator != (with("1.0") - rest) * std::stoll(fraction)) {
      return false;
    }
  }
  // Only the format of ISO 8601 takes an exponent.
  return !(text.starts_with('P') && (text.find("e-") != text.npos || text.find("E-") != text.npos));
}

bool keeps_all_of_time(Oid type, const char* text, Datum value) {
  switch (type) {
    case DATEOID:
      return read_as(TIMESTAMPOID, text) == call_cast(date_timestamp, value);
    case TIMESTAMPOID:
      return is_time_on_the_clock(text, value);
    case TIMESTAMPTZOID:
      return !is_time_that_the_zone_skips(text, value);
    case TIMEOID:
      return !begins_with_date(text) && DatumGetBool(pg::call(DirectFunctionCall2Coll, timetz_eq, InvalidOid,
                                                              read_as(TIMETZOID, text), call_cast(time_timetz, value)));
    case TIMETZOID:
      return !begins_with_date(text);
    default:
      return true;
  }
}

}  // namespace

bool may_drop_part_of_text(Oid type) {
  constexpr std::array<Oid, 12> types = {FLOAT4OID, FLOAT8OID, MONEYOID,     JSONBOID,       NAMEOID,   CHAROID,
                                         DATEOID,   TIMEOID,   TIMESTAMPOID, TIMESTAMPTZOID, TIMETZOID, INTERVALOID};
  return !catalog::is_built_in(type) || std::ranges::count(types, type) > 0;
}

bool keeps_all_of_text(Oid type, const char* text, Datum value, std::string_view held) {
  if (held == text) {
    return true;
  }
  if (!catalog::is_built_in(type)) {
    return !has_rounded_numbers(text, held);
  }
  switch (type) {
    case INTERVALOID:
      return keeps_all_of_interval(text);
    case FLOAT4OID:
    case FLOAT8OID:
      return significant_digits(mantissa(text)) == significant_digits(mantissa(held));
    case MONEYOID:
      return significant_digits(text) == significant_digits(held);
    case JSONBOID:
      return count_json_keys(text) == count_json_keys(held);
    case NAMEOID:
    case CHAROID:
      return false;
    default:
      return !is_finer_than_microseconds(text) && keeps_all_of_time(type, text, value);
  }
}

}  // namespace lu::transform

#include "transform/spellings.hpp"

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
  return std::ranges::count(types, type) > 0;
}

bool keeps_all_of_text(Oid type, const char* text, Datum value, std::string_view held) {
  if (held == text) {
    return true;
  }
  switch (type) {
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

// Makes up a value that suits a column's type, length and name.
#include "generator/values.hpp"

#include <cmath>

// NOLINTBEGIN(readability-magic-numbers, misc-no-recursion): the ranges of made-up values; no type contains itself
namespace lu::generator {
namespace {

using plan::Meaning;

double time_of_day(plan::Random& random) { return static_cast<double>(random.below(SECS_PER_DAY)) / SECS_PER_DAY; }

// A row is created first. Later columns get later days, since an end usually has to follow a start.
int64 made_up_day(const ColumnRecipe& own, plan::Random& random, Standing row) {
  if (own.meaning == Meaning::creation || own.meaning == Meaning::start) {
    return row.day + (own.meaning == Meaning::start ? 1 : 0);
  }
  if (own.meaning == Meaning::birth && !own.is_spaced) {
    return -365 * 20 - static_cast<int64>(random.below(365 * 40));
  }
  return row.day + 2 + own.column->position + (own.meaning == Meaning::expiry && !own.is_spaced ? 365 * 50 : 0);
}

// Times of day rise with the columns too.
double made_up_hours(const ColumnRecipe& own, plan::Random& random) {
  const int hour = own.meaning == Meaning::start ? 7 : 8 + std::min(own.column->position, 14);
  return own.is_unique || own.tells_siblings ? time_of_day(random) : (hour + time_of_day(random)) / HOURS_PER_DAY;
}

std::string made_up_string(const ColumnRecipe& own, plan::Random& random) {
  const plan::Room room{transform::length_limit(*own.column), own.is_unique};
  const auto is_named = [&](std::string_view part) { return own.column->name.find(part) != std::string::npos; };
  if (is_named("email")) {
    return plan::fake_email(random, room);
  }
  if (room.is_unique) {
    return cat(room.length >= 12 ? "gen-" : "", plan::fake_token(random)).substr(0, room.length);
  }
  if (is_named("phone")) {
    return cat("555", random_characters(random, 7, "0123456789")).substr(0, room.length);
  }
  if (is_named("timezone") || is_named("time_zone") || own.column->name == "tz") {
    return std::string("UTC").substr(0, room.length);
  }
  if (is_named("url")) {
    return cat("https://example.com/", plan::fake_token(random)).substr(0, room.length);
  }
  if (is_named("address") || is_named("street")) {
    return plan::fake_address(random, room);
  }
  return plan::fake_name(random, is_named("first") || is_named("last") ? 1 : 2, room);
}

std::string made_up_number(const ColumnRecipe& own, plan::Random& random, Standing row) {
  if (own.is_spaced) {
    return cat(made_up_day(own, random, row));
  }
  const Column& column = *own.column;
  const int64 limit = column.base_type == NUMERICOID ? std::min<int64>(whole_digits_limit(column), 100) : 100;
  const uint64 number = own.tells_siblings ? row.sibling + 1 : 1 + random.below(std::max<int64>(limit - 1, 1));
  return limit == 1 || own.meaning == Meaning::retirement ? "0" : std::to_string(number);
}

// One that says that the row is alive, if there is any.
Text made_up_label(const Names& labels, plan::Random& random) {
  const size_t start = random.below(std::max<size_t>(labels.size(), 1));
  for (size_t i = 0; i < labels.size(); ++i) {
    if (const std::string& label = labels[(start + i) % labels.size()];
        plan::meaning_of(label) != Meaning::retirement) {
      return label;
    }
  }
  return labels.empty() ? std::nullopt : Text(labels[start]);
}

std::string made_up_range(Oid type, Standing row) {
  const Oid range = pg::call(type_is_range, type) ? type : pg::call(get_multirange_range, type);
  const Oid bound = pg::call(getBaseType, pg::call(get_range_subtype, range));
  std::string text = "empty";
  if (is_moment(bound)) {
    const auto day = static_cast<double>(row.day);
    text = cat("[", time_text(bound, day + 1), ",", time_text(bound, day + 2), ")");
  } else if (pg::call(TypeCategory, bound) == TYPCATEGORY_NUMERIC) {
    text = cat("[", row.day, ",", row.day + 1, ")");
  }
  return range == type ? text : cat("{", text, "}");
}

// A field of a type that is not known here is NULL.
std::string made_up_composite(const Column& column, plan::Random& random, Standing row) {
  TupleDesc fields = pg::call(lookup_rowtype_tupdesc_copy, column.base_type, -1);
  Names texts;
  for (int i = 0; i < fields->natts; ++i) {
    if (const FormData_pg_attribute* const field = TupleDescAttr(fields, i); !field->attisdropped) {
      Column part = part_of(column, field->atttypid, field->atttypmod);
      part.name = NameStr(field->attname);
      const Text text = make_up_part(part, random, row);
      texts.push_back(text ? array_element(*text) : "");
    }
  }
  return cat("(", join(texts, ","), ")");
}

Text made_up_by_category(const ColumnRecipe& own, plan::Random& random, Standing row) {
  const Column& column = *own.column;
  switch (pg::call(TypeCategory, column.base_type)) {
    case TYPCATEGORY_STRING:
      return made_up_string(own, random);
    case TYPCATEGORY_NUMERIC:
      // An OID of 0 names nothing.
      return is_common_type(column.base_type) ? made_up_number(own, random, row) : "0";
    case TYPCATEGORY_ENUM:
      return made_up_label(own.labels, random);
    case TYPCATEGORY_ARRAY:
      return pg::call(get_array_type, column.base_type) == InvalidOid ? Text("{}") : std::nullopt;
    case TYPCATEGORY_RANGE:
      return made_up_range(column.base_type, row);
    case TYPCATEGORY_NETWORK:
      return cat("2001:db8::", random_characters(random, 4), ":", std::to_string(random.below(10000)));
    case TYPCATEGORY_BITSTRING:
      return random_characters(random, std::max(rows::base_typmod(column), 1), "01");
    case TYPCATEGORY_COMPOSITE:
      return made_up_composite(column, random, row);
    default:
      return std::nullopt;
  }
}

Text next_key(ColumnRecipe& own, int64 key) {
  const Column& column = *own.column;
  const bool fits =
      column.base_type == NUMERICOID ? -key < whole_digits_limit(column) : rows::fits_integer(key, column.base_type);
  own.last_key = key;
  return fits ? Text(std::to_string(key)) : std::nullopt;
}

// Keys that count down are low anyway.
Text ranked_key(ColumnRecipe& own, plan::Random& random, Standing row) {
  const bool is_high = std::exchange(row.rank, Rank::any) == Rank::high;
  if (own.last_key && is_high) {
    return cat(own.key_ceiling + static_cast<int64>(random.below(-own.key_ceiling / 2 + 1)));
  }
  Text text = make_up(own, random, row);
  if (text && own.column->base_type == UUIDOID) {
    text->replace(0, 8, 8, is_high ? 'f' : '0');
  } else if (text && text->starts_with("gen-")) {
    text->replace(4, 3, 3, is_high ? 'z' : '0');
  }
  return text;
}

}  // namespace

Text make_up(ColumnRecipe& own, plan::Random& random, Standing row) {
  if (row.rank != Rank::any && own.is_unique && own.is_pointed_at) {
    return ranked_key(own, random, row);
  }
  if (own.last_key) {
    return next_key(own, *own.last_key - 1);
  }
  switch (const Oid type = own.column->base_type) {
    case BOOLOID:
      return own.meaning == Meaning::activity || (own.meaning != Meaning::retirement && random.below(2) == 0) ? "t"
                                                                                                              : "f";
    case DATEOID:
      return time_text(type, static_cast<double>(own.is_unique ? static_cast<int64>(random.below(1'000'000))
                                                               : made_up_day(own, random, row)));
    case TIMESTAMPOID:
    case TIMESTAMPTZOID: {
      const auto day = static_cast<double>(made_up_day(own, random, row));
      return time_text(type, day + time_of_day(random));
    }
    case TIMEOID:
    case TIMETZOID:
    case INTERVALOID:
      return time_text(type, made_up_hours(own, random));
    case UUIDOID:
      return random_characters(random, 32).replace(12, 1, "8").replace(16, 1, "8");  // version 8 is for private use
    case JSONOID:
    case JSONBOID:
      return "{}";
    case BYTEAOID:
      return cat("\\x", random_characters(random, 16));
    case MACADDROID:
    case MACADDR8OID:
      return cat("02", random_characters(random, 10));
    case TSVECTOROID:
      return plan::fake_token(random);
    case XMLOID:
      return "<value/>";
    case POINTOID:
      return cat(random.below(90), ",0");
    default:
      return made_up_by_category(own, random, row);
  }
}

Column part_of(const Column& column, Oid type, int32 typmod) {
  Column part = column;
  part.type = type;
  part.typmod = typmod;
  part.base_type = pg::call(getBaseType, type);
  return part;
}

Text make_up_part(const Column& part, plan::Random& random, Standing row) {
  ColumnRecipe own;
  own.column = &part;
  own.labels = labels_of(part.base_type);
  return make_up(own, random, row);
}

bool is_common_type(Oid type) {
  static const std::set<Oid> known{INT2OID,    INT4OID,     INT8OID,     NUMERICOID, FLOAT4OID, FLOAT8OID,
                                   MONEYOID,   UUIDOID,     JSONOID,     JSONBOID,   BYTEAOID,  XMLOID,
                                   MACADDROID, MACADDR8OID, TSVECTOROID, POINTOID};
  constexpr std::array categories{TYPCATEGORY_BOOLEAN, TYPCATEGORY_DATETIME, TYPCATEGORY_TIMESPAN,
                                  TYPCATEGORY_STRING,  TYPCATEGORY_ENUM,     TYPCATEGORY_ARRAY,
                                  TYPCATEGORY_RANGE,   TYPCATEGORY_NETWORK,  TYPCATEGORY_BITSTRING};
  return known.contains(type) || std::ranges::count(categories, pg::call(TypeCategory, type)) > 0;
}

Names labels_of(Oid type) {
  const char* const sql = "SELECT array_agg(enumlabel::text ORDER BY enumsortorder) FROM pg_enum WHERE enumtypid = $1";
  return pg::call(type_is_enum, type) ? ask_catalogs(sql, {pg::Value::of(type)}).at(0)[0].texts() : Names{};
}

std::string time_text(Oid type, double days) {
  const int64 seconds = std::llround(std::clamp(days, -700'000.0, 2'900'000.0) * SECS_PER_DAY);
  if (type == INTERVALOID) {
    return cat(seconds / SECS_PER_DAY, " days ", seconds % SECS_PER_DAY, " seconds");
  }
  const int64 second = (seconds % SECS_PER_DAY + SECS_PER_DAY) % SECS_PER_DAY;
  std::string time = cat(second / 3600, ":", second / 60 % 60, ":", second % 60, "+00");
  if (!is_moment(type)) {
    return time;
  }
  int year = 0;
  int month = 0;
  int day = 0;
  j2date(date2j(2020, 1, 1) + static_cast<int>((seconds - second) / SECS_PER_DAY), &year, &month, &day);
  return cat(year, "-", month, "-", day, type == DATEOID ? "" : " " + time);
}

int64 whole_digits_limit(const Column& column) {
  const int32 typmod = rows::base_typmod(column) - VARHDRSZ;
  const int scale = ((typmod & 0x7ff) ^ 1024) - 1024;  // NOLINT(hicpp-signed-bitwise): as numeric.c packs it
  int64 limit = 1;
  for (int digits = typmod < 0 ? 18 : std::min((typmod >> 16) - scale, 18); digits > 0; --digits) {
    limit *= 10;
  }
  return limit;
}

std::string random_characters(plan::Random& random, size_t length, std::string_view choices) {
  std::string text;
  while (text.size() < length) {
    text += choices[random.below(choices.size())];
  }
  return text;
}

}  // namespace lu::generator
// NOLINTEND(readability-magic-numbers, misc-no-recursion)

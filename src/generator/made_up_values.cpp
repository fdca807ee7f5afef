// Makes up a value that suits a column's type, length and name. The same random numbers give the same value.
#include "generator/recipe.hpp"

// NOLINTBEGIN(readability-magic-numbers): the ranges of made-up values
namespace lu::generator {
namespace {

std::string random_characters(plan::Random& random, size_t length, std::string_view choices = "0123456789abcdef") {
  std::string text;
  while (text.size() < length) {
    text += choices[random.below(choices.size())];
  }
  return text;
}

std::string made_up_time(plan::Random& random) {
  const uint64 second = random.below(SECS_PER_DAY);
  return cat(second / 3600, ":", second / 60 % 60, ":", second % 60);
}

// Days count from the start of 2020.
std::string made_up_date(int64 days) {
  int year = 0;
  int month = 0;
  int day = 0;
  j2date(date2j(2020, 1, 1) + static_cast<int>(days), &year, &month, &day);
  return cat(year, "-", month, "-", day);
}

std::string made_up_string(const ColumnRecipe& recipe, plan::Random& random) {
  const plan::Room room{transform::length_limit(*recipe.column), recipe.is_unique};
  const auto is_named = [&](std::string_view part) { return recipe.column->name.find(part) != std::string::npos; };
  if (is_named("email")) {
    return plan::fake_email(random, room);
  }
  if (room.is_unique) {
    return cat(room.length >= 12 ? "gen-" : "", plan::fake_token(random)).substr(0, room.length);
  }
  if (is_named("phone")) {
    return cat("555", random_characters(random, 7, "0123456789")).substr(0, room.length);
  }
  if (is_named("address") || is_named("street")) {
    return plan::fake_address(random, room);
  }
  return plan::fake_name(random, is_named("first") || is_named("last") ? 1 : 2, room);
}

std::optional<std::string> made_up_by_category(const ColumnRecipe& recipe, plan::Random& random, int64 sibling) {
  const Column& column = *recipe.column;
  switch (pg::call(TypeCategory, column.base_type)) {
    case TYPCATEGORY_STRING:
      return made_up_string(recipe, random);
    case TYPCATEGORY_NUMERIC: {
      const int64 limit = column.base_type == NUMERICOID ? std::min<int64>(whole_digits_limit(column), 100) : 100;
      const uint64 number = recipe.tells_siblings ? sibling + 1 : 1 + random.below(std::max<int64>(limit - 1, 1));
      return limit == 1 ? "0" : std::to_string(number);
    }
    case TYPCATEGORY_ENUM:
      return recipe.labels.empty() ? std::nullopt : std::optional(recipe.labels[random.below(recipe.labels.size())]);
    case TYPCATEGORY_ARRAY:
      return "{}";
    case TYPCATEGORY_RANGE:
      return pg::call(type_is_range, column.base_type) ? "empty" : "{}";
    case TYPCATEGORY_NETWORK:
      return cat("2001:db8::", random_characters(random, 4), ":", std::to_string(random.below(10000)));
    case TYPCATEGORY_BITSTRING:
      return random_characters(random, std::max(rows::base_typmod(column), 1), "01");
    default:
      return std::nullopt;
  }
}

}  // namespace

int64 whole_digits_limit(const Column& column) {
  const int32 typmod = rows::base_typmod(column) - VARHDRSZ;
  const int scale = ((typmod & 0x7ff) ^ 1024) - 1024;  // NOLINT(hicpp-signed-bitwise): as numeric.c packs it
  int64 limit = 1;
  for (int digits = typmod < 0 ? 18 : std::min((typmod >> 16) - scale, 18); digits > 0; --digits) {
    limit *= 10;
  }
  return limit;
}

std::optional<std::string> ColumnRecipe::make_up(plan::Random& random, int day, int64 sibling) {
  if (fixed || last_key) {
    return fixed ? fixed : std::to_string(--*last_key);
  }
  // Later columns get later days, since an end usually has to follow a start.
  const int64 days = is_unique ? static_cast<int64>(random.below(1'000'000)) : day + column->position;
  switch (column->base_type) {
    case BOOLOID:
      return random.below(2) == 0 ? "f" : "t";
    case DATEOID:
      return made_up_date(days);
    case TIMESTAMPOID:
    case TIMESTAMPTZOID:
      return cat(made_up_date(is_unique ? day + column->position : days), " ", made_up_time(random), "+00");
    case TIMEOID:
    case TIMETZOID:
      return cat(made_up_time(random), "+00");
    case INTERVALOID:
      return made_up_time(random);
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
      return made_up_by_category(*this, random, sibling);
  }
}

}  // namespace lu::generator
// NOLINTEND(readability-magic-numbers)

// Writes keys as constants of the source's columns.
//
// MySQL compares values of different types by turning both into numbers, so that 'abc' = 0, and rounds or warns where a
// constant does not fit. A key that no value of the column can equal is therefore left out here.
#include "source_mysql/table.hpp"

#include "transform/link_values.hpp"

namespace lu::source_mysql {
namespace {

// Within the smallest max_allowed_packet that servers come with, and the memory that MySQL's planner gives a list.
constexpr size_t max_condition_bytes = size_t{256} << 10U;
constexpr size_t max_keys_per_condition = 10'000;

using Constant = std::optional<std::string>;

bool has_only(std::string_view text, std::string_view allowed) {
  return !text.empty() && text.find_first_not_of(allowed) == std::string_view::npos;
}

Constant number_constant(const std::string& text) {
  const std::string_view digits = std::string_view(text).substr(text.starts_with('-') ? 1 : 0);
  const bool is_number = has_only(digits, "0123456789.") && std::ranges::count(digits, '.') <= 1 && digits != ".";
  return is_number ? Constant(text) : std::nullopt;
}

Constant float_constant(const std::string& text, bool is_single) {
  char* end = nullptr;
  const double number = is_single ? strtof(text.c_str(), &end) : strtod(text.c_str(), &end);
  std::array<char, 32> digits{};
  const int size = snprintf(digits.data(), digits.size(), "%.17e", number);
  return *end == '\0' && !text.empty() && std::isfinite(number) ? Constant(std::string(digits.data(), size))
                                                                : std::nullopt;
}

Constant time_constant(const rows::KeyType& type, Datum value, const std::string& text) {
  if (type.type() == TIMESTAMPTZOID) {
    const std::string in_utc = pg::Value(TIMESTAMPOID, value).text();
    return has_only(in_utc, "0123456789-:. ") ? Constant(literal(in_utc)) : std::nullopt;
  }
  return has_only(text, "0123456789-:. ") ? Constant(literal(text)) : std::nullopt;
}

// A constant with characters that the column's character set lacks would be an error.
std::string text_constant(const ColumnInfo& column, const std::string& text) {
  std::string constant = literal(text);
  if (column.character_set.empty() || column.character_set == "utf8mb4" || is_ascii(text)) {
    return constant;
  }
  const std::string own = cat("CONVERT(", constant, " USING ", quoted_name(column.character_set), ")");
  return cat("IF(HEX(CONVERT(", own, " USING utf8mb4)) = HEX(", constant, "), ", own, ", NULL) COLLATE ",
             quoted_name(column.collation));
}

std::string bytes_of(const rows::KeyType& type, Datum value) {
  constexpr size_t uuid_bytes = 16;
  if (type.type() == UUIDOID) {
    return {DatumGetPointer(value), uuid_bytes};
  }
  const bytea* const bytes = pg::call([&]() noexcept { return DatumGetByteaPP(value); });
  return {VARDATA_ANY(bytes), VARSIZE_ANY_EXHDR(bytes)};
}

Constant constant_of(const ColumnInfo& column, Family family, const rows::KeyType& type, Datum value) {
  if (type.type() == BOOLOID) {
    return DatumGetBool(value) ? "1" : "0";
  }
  if (family == Family::integer && rows::is_integer(type.type())) {
    return cat(DatumGetInt64(value));
  }
  if (type.type() == BYTEAOID || (type.type() == UUIDOID && family == Family::bytes)) {
    const std::string bytes = bytes_literal(bytes_of(type, value));
    return family == Family::bits ? cat("CAST(", bytes, " AS UNSIGNED)") : bytes;
  }
  const std::string text = transform::key_text(type, value, TEXTOID);
  switch (family) {
    case Family::bits:
      if (!rows::is_exact_number(type.type())) {
        return has_only(text, "01") ? Constant(cat("b'", text, "'")) : std::nullopt;
      }
      return number_constant(text);
    case Family::integer:
    case Family::decimal:
      return number_constant(text);
    case Family::real:
    case Family::double_precision:
      return float_constant(text, family == Family::real);
    case Family::date:
    case Family::time:
      return time_constant(type, value, text);
    default:
      return text_constant(column, text);
  }
}

}  // namespace

Names key_conditions(const Selection& selection, const rows::KeySet& keys, std::span<const uint32> numbers) {
  const Table& table = Table::of(*selection.from);
  if (has_list(selection.link)) {
    throw Error(sqlstate::not_supported, "a MySQL or MariaDB source cannot be asked for rows by the keys in an array")
        .with_context(selection.context);
  }
  std::vector<std::pair<const ColumnInfo*, Family>> columns;
  for (const Column* const column : selection.link) {
    columns.emplace_back(&table.column_of(selection, column), family_of(table.column_of(selection, column)));
  }
  const std::string start =
      cat("(", join(columns, ", ", [](const auto& column) { return quoted_name(column.first->name); }), ") IN (");
  const pg::PortableValues portable;
  rows::RowMemory memory;
  Names conditions;
  size_t listed = 0;
  for (const uint32 number : numbers) {
    memory.next_row();
    Names parts;
    for (size_t i = 0; const auto& [column, family] : columns) {
      if (Constant part = constant_of(*column, family, keys.types()[i], keys[number][i])) {
        parts.push_back(std::move(*part));
      }
      ++i;
    }
    if (parts.size() < columns.size()) {
      continue;
    }
    if (conditions.empty() || listed == max_keys_per_condition || conditions.back().size() > max_condition_bytes) {
      conditions.push_back(start);
      listed = 0;
    }
    conditions.back() +=
        cat(listed++ == 0 ? "" : ",", parts.size() == 1 ? parts.front() : cat("(", join(parts, ","), ")"));
  }
  std::ranges::for_each(conditions, [](std::string& condition) { condition += ')'; });
  return conditions;
}

}  // namespace lu::source_mysql

#include "source/row_hash.hpp"

#include <climits>

namespace lu::source {
namespace {

using HashedItem = transform::ColumnMap::Item;

// So many consecutive integer keys share a range, as a power of two. Changes tend to cluster by key.
constexpr int neighbour_bits = 6;
// Leaves room to add a number for each column and purpose.
constexpr uint32 seed_mask = (1U << 30U) - 1;
constexpr int seeds_per_purpose = 2048;

std::string builtin(std::string_view function, const std::string& arguments) {
  return cat("pg_catalog.", function, "(", arguments, ")");
}

std::string operation(const std::string& left, std::string_view name, const std::string& right) {
  return cat("(", left, " OPERATOR(pg_catalog.", name, ") ", right, ")");
}

// All 64 bits of a seed count, so this is an exact hash of an int8.
std::string mixed(const std::string& int8, int32 seed) { return builtin("hashint4extended", cat(seed, ", ", int8)); }

std::string text_hash(const std::string& text, int32 seed) {
  return builtin("hashtextextended", cat(text, R"( COLLATE pg_catalog."C", )", seed));
}

// Unlike IS NOT NULL, this test does not look inside a composite.
std::string output_text(const std::string& value) {
  return cat("CASE WHEN ", value, " IS DISTINCT FROM NULL THEN ", builtin("concat", value), " END");
}

std::string sent_bytes(const std::string& value, Oid type) {
  const char* const function = pg::call([&]() noexcept {
    Oid send = InvalidOid;
    bool is_varlena = false;
    getTypeBinaryOutputInfo(type, &send, &is_varlena);
    return get_func_name(send);
  });
  return builtin(function, value);
}

bool may_hold_text(const HashedItem& item) {
  const Oid type = item.wire_type();
  return !pg::call(get_typbyval, type) && type != UUIDOID && type != NUMERICOID && type != BYTEAOID;
}

// Empty for a type that has no exact hash.
std::string own_hash(const HashedItem& item, const std::string& value, int32 seed) {
  if (item.as_text) {
    return text_hash(output_text(value), seed);
  }
  switch (item.source_type) {
    case INT8OID:
      return mixed(value, seed);
    case INT2OID:
    case INT4OID:
    case BOOLOID:
      return builtin("hashint4extended", cat(value, "::pg_catalog.int4, ", seed));
    case UUIDOID:
      return builtin("uuid_hash_extended", cat(value, ", ", seed));
    case TEXTOID:
    case VARCHAROID:
      return text_hash(value, seed);
    case REFCURSOROID:  // SQL cannot pass it to its send function
      return text_hash(output_text(value), seed);
    default:
      return "";
  }
}

template <typename Word>
Word take_word(std::string_view& bytes) {
  Word word = 0;
  for (const char byte : bytes.substr(0, sizeof word)) {
    word = word << CHAR_BIT | static_cast<unsigned char>(byte);
  }
  bytes = bytes.substr(std::min(sizeof word, bytes.size()));
  return word;
}

}  // namespace

bool can_hash(const Selection& selection) {
  const auto is_altered = [](const HashedItem& item) {
    return item.mask != nullptr || (item.is_amount ? item.column->base_type != MONEYOID : item.converts);
  };
  return selection.from->is_table &&
         std::ranges::count(selection.from->family, RELKIND_FOREIGN_TABLE, &Relative::kind) == 0 &&
         std::ranges::none_of(selection.map->items, is_altered);
}

RowHash::RowHash(const Selection& selection, const Columns& key, bool recodes)
    : selection_(selection), recodes_(recodes) {
  for (const HashedItem& item : selection.map->items) {
    items_.push_back(&item);
    if (std::ranges::any_of(key, std::bind_front(&Column::is, item.column))) {
      key_.push_back(&item);
    }
  }
  uint32 random = 0;
  if (!pg_strong_random(&random, sizeof random)) {
    throw Error(sqlstate::internal, "could not generate a random number");
  }
  seed_ = static_cast<int32>(random & seed_mask);
}

// Each column has a seed of its own, so values cannot change columns unnoticed. The last mix keeps them from changing
// rows: without it, the sum of two rows would hardly depend on which has which.
std::string RowHash::hash_sql(const Items& items, int purpose) const {
  int32 seed = seed_ + purpose * seeds_per_purpose;
  Names hashes;
  Names as_bytes;
  for (const HashedItem* item : items) {
    const std::string value = cat(selection_.column_sql(item->column), item->is_amount ? "::pg_catalog.numeric" : "");
    if (recodes_ && may_hold_text(*item)) {
      as_bytes.push_back(builtin("convert_to", cat(output_text(value), ", ", sql_literal(GetDatabaseEncodingName()))));
    } else if (const std::string hash = own_hash(*item, value, ++seed); !hash.empty()) {
      hashes.push_back(cat("COALESCE(", hash, ", 0)"));
    } else {
      as_bytes.push_back(sent_bytes(value, item->source_type));
    }
  }
  if (!as_bytes.empty()) {  // before PostgreSQL 18, SQL can hash a bytea only in an array
    hashes.push_back(builtin("hash_array_extended", cat("ARRAY[", join(as_bytes), "], ", ++seed)));
  }
  return mixed(hashes.empty() ? "0" : join(hashes, " OPERATOR(pg_catalog.#) "), ++seed);
}

std::string RowHash::range_sql(uint32 count, int depth) const {
  const bool by_neighbours = depth == 0 && key_.size() == 1 && rows::is_integer(key_.front()->source_type);
  const std::string number =
      by_neighbours ? operation(cat("COALESCE(", selection_.column_sql(key_.front()->column), "::pg_catalog.int8, 0)"),
                                ">>", cat(neighbour_bits))
                    : hash_sql(key_.empty() ? items_ : key_, depth + 1);
  return cat(operation(operation(number, "&", cat(INT64_MAX)), "%", cat(count)), "::pg_catalog.int4");
}

// A sum, since equal rows would cancel out in an XOR. OFFSET hides the key's statistics from the planner, which would
// expect a group for each row, and sort them.
std::string RowHash::sums_sql(const std::string& rows, const std::string& range) const {
  const std::string hashes = cat("SELECT ", range.empty() ? "" : cat(range, " AS r, "), hash_sql(items_, 0), " AS h",
                                 rows, range.empty() ? "" : " OFFSET 0");
  const std::string sums =
      cat("SELECT ", range.empty() ? "0 AS r" : "r", ", pg_catalog.count(*) AS n, pg_catalog.sum(h) AS s FROM (",
          hashes, ") hashes", range.empty() ? "" : " GROUP BY r");
  const std::string sum = builtin("int8send", cat(operation("s", "%", cat(INT64_MAX)), "::pg_catalog.int8"));
  const std::string packed = operation(operation(builtin("int4send", "r"), "||", builtin("int8send", "n")), "||", sum);
  return cat("SELECT COALESCE(pg_catalog.string_agg(", packed, ", ''::pg_catalog.bytea), '') FROM (", sums, ") sums");
}

std::vector<RangeSum> sums_in(std::string_view bytes) {
  std::vector<RangeSum> sums;
  while (!bytes.empty()) {
    sums.push_back({take_word<uint32>(bytes), static_cast<int64>(take_word<uint64>(bytes)),
                    static_cast<int64>(take_word<uint64>(bytes))});
  }
  std::ranges::sort(sums, {}, &RangeSum::range);
  return sums;
}

std::string in_ranges_sql(const std::string& range, uint32 count, std::span<const uint32> ranges) {
  std::string bits(count / CHAR_BIT + 1, '\0');
  for (const uint32 one : ranges) {
    char& byte = bits.at(one / CHAR_BIT);
    byte = static_cast<char>(static_cast<unsigned char>(byte) | 1U << one % CHAR_BIT);
  }
  std::string hex(bits.size() * 2, '\0');
  hex_encode(bits.data(), bits.size(), hex.data());
  return operation(builtin("get_bit", cat(builtin("decode", cat("'", hex, "', 'hex'")), ", ", range)), "=", "1");
}

}  // namespace lu::source

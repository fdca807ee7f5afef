#include "source_mysql/reading.hpp"

#include "pool/messages.hpp"
#include "source/dialect.hpp"
#include "source/remarks.hpp"
#include "source_mysql/local_rows.hpp"

// The members that travel. Transfer looks for these in its own namespace.
namespace lu::pool {

void visit_members(source_mysql::Result& result, auto& visit) {
  auto& [family, type, bits, is_for_postgis, must_be_ascii] = result.how;
  visit(result.name, result.is_masked, family, type, bits, is_for_postgis, must_be_ascii);
}

void visit_members(source_mysql::Reading& reading, auto& visit) {
  auto& [results, wanted, key, schema, table, label, without_snapshots, has_user_query, filter, is_declared,
         declared_values, local_sql] = reading;
  visit(results, wanted, key, schema, table, label, without_snapshots, has_user_query, filter, is_declared,
        declared_values, local_sql);
}

}  // namespace lu::pool

namespace lu::source_mysql {
namespace {

constexpr size_t max_shown_bytes = 60;
constexpr size_t filter_batch_bytes = size_t{4} << 20U;
constexpr const char* row_number_column = "lu row";

// The text of each result, as the source has sent it.
struct SentRow {
  const char* const* values;
  const unsigned long* lengths;
};

// Decodes a run of the results.
class RowDecoder {
 public:
  RowDecoder(const Reading& reading, size_t first, size_t end)
      : reading_(reading), first_(first), fields_(end - first), zero_dates_(end - first) {
    for (size_t i = first; i < end; ++i) {
      decoders_.emplace_back(reading.results[i].how);
    }
  }

  rows::Fields decode(SentRow row) {
    size_t i = 0;
    try {
      for (; i < fields_.size(); ++i) {
        const char* const value = row.values[first_ + i];
        fields_[i] = value == nullptr ? rows::Field{} : decoders_[i].decode({value, row.lengths[first_ + i]});
        zero_dates_[i] += value != nullptr && fields_[i].length < 0 ? 1 : 0;
      }
    } catch (const BadValue& bad) {
      throw refusal(bad, row, first_ + i);
    }
    return fields_;
  }

  void note_zero_dates() const {
    for (size_t i = 0; i < fields_.size(); ++i) {
      if (zero_dates_[i] > 0) {
        source::add_remark({"all-zero dates were read as NULL",
                            cat(reading_.label, ".", pg::identifier(reading_.results[first_ + i].name)),
                            zero_dates_[i]});
      }
    }
  }

 private:
  [[nodiscard]] std::string shown(SentRow row, size_t result) const {
    if (row.values[result] == nullptr) {
      return "null";
    }
    const std::string_view value(row.values[result], row.lengths[result]);
    const auto size = static_cast<int>(std::min(value.size(), max_shown_bytes));
    const std::string_view start = value.substr(0, pg_encoding_mbcliplen(PG_UTF8, value.data(), size, size));
    const Family family = reading_.results[result].how.family;
    const bool is_text = family != Family::bytes && family != Family::shape && !start.empty() == !value.empty() &&
                         pg_verify_mbstr(GetDatabaseEncoding() == PG_UTF8 ? PG_UTF8 : PG_SQL_ASCII, start.data(),
                                         static_cast<int>(start.size()), true);
    return cat(is_text ? std::string(start) : bytes_literal(value.substr(0, size)),
               start.size() < value.size() ? "..." : "");
  }

  [[nodiscard]] Error refusal(const BadValue& bad, SentRow row, size_t at_fault) const {
    const Result& result = reading_.results[at_fault];
    const std::string key = cat("(", join(reading_.key, ", ", [&](size_t i) { return reading_.results[i].name; }),
                                ")=(", join(reading_.key, ", ", [&](size_t i) { return shown(row, i); }), ")");
    Error error(bad.sqlstate, cat("column ", in_quotes(result.name), " of table ", reading_.label, " cannot hold ",
                                  reading_.key.empty() ? "a value" : cat("the value of row ", key)));
    const bool is_short =
        result.how.family != Family::text && result.how.family != Family::bytes && result.how.family != Family::shape;
    error.detail =
        is_short && !result.is_masked ? cat("The source has ", shown(row, at_fault), ". ", bad.reason) : bad.reason;
    error.hint = cat("Correct it on the source, or give the column a type that holds it",
                     result.how.family == Family::text   ? ", such as bytea."
                     : result.how.family == Family::date ? ", such as text."
                                                         : ".");
    error.schema = reading_.schema;
    error.table = reading_.table;
    error.column = result.name;
    return error;
  }

  const Reading& reading_;
  size_t first_;
  std::vector<Decoder> decoders_;
  std::vector<rows::Field> fields_;
  std::vector<int64> zero_dates_;
};

std::vector<Column> columns_of(std::span<const Result> results) {
  std::vector<Column> columns;
  for (const Result& result : results) {
    columns.push_back({.name = result.name, .type = result.how.type});
  }
  return columns;
}

std::vector<Column> filter_columns(const Reading& reading) {
  std::vector<Column> columns = columns_of(std::span(reading.results).subspan(reading.wanted));
  columns.push_back({.name = row_number_column, .type = INT4OID});
  return columns;
}

std::string filter_sql(const Reading& reading) {
  const std::string select = cat("SELECT ", sql_name(row_number_column));
  const std::string from = cat(" FROM ", sql_name(source::given_rows));
  const std::string where = cat(" AS ", sql_name(reading.table), " WHERE ", reading.filter);
  const std::string values = join(reading.declared_values, "", [](const std::string& value) { return ", " + value; });
  return reading.is_declared ? cat(scans_start, ' ', select, " FROM (", select, values, from, ')', where)
                             : cat(select, from, where);
}

// Holds rows back until a batch is full. Only the filter's own columns are decoded for it, so it can leave out a row
// that has a value which PostgreSQL cannot hold.
class Sieve {
 public:
  Sieve(const Reading& reading, const ReaderScope& scope, std::function<void(SentRow)> keep)
      : reading_(reading),
        scope_(scope),
        keep_(std::move(keep)),
        decoder_(reading, reading.wanted, reading.results.size()),
        values_(reading.wanted),
        lengths_(reading.wanted) {}

  void add(SentRow row) {
    const rows::Fields decoded = decoder_.decode(row);
    const std::array<uint32, 2> number{pg_hton32(static_cast<uint32>(starts_.size())), 0};
    fields_.assign(decoded.begin(), decoded.end());
    fields_.push_back({reinterpret_cast<const char*>(number.data()), sizeof(uint32)});
    (batch_ ? *batch_ : batch_.emplace(filter_columns(reading_))).add(fields_);
    fields_.clear();
    for (size_t i = 0; i < reading_.wanted; ++i) {
      fields_.push_back({row.values[i], row.values[i] == nullptr ? -1 : static_cast<int>(row.lengths[i])});
    }
    starts_.push_back(held_.size());
    pool::pack_row(held_, fields_);
    if (held_.size() >= filter_batch_bytes) {
      flush();
    }
  }

  void flush() {
    if (!batch_) {
      return;
    }
    std::vector<uint32> kept;
    batch_->select(filter_sql(reading_), scope_,
                   [&](rows::Fields row) { memcpy(&kept.emplace_back(), row.front().data, sizeof(uint32)); });
    batch_.reset();
    for (const uint32 number : kept) {
      std::string_view bytes = std::string_view(held_).substr(starts_.at(pg_ntoh32(number)));
      pool::unpack_row(bytes, fields_);
      std::ranges::transform(fields_, values_.begin(), &rows::Field::data);
      std::ranges::transform(fields_, lengths_.begin(), &rows::Field::length);
      keep_({values_.data(), lengths_.data()});
    }
    held_.clear();
    starts_.clear();
  }

 private:
  const Reading& reading_;
  const ReaderScope& scope_;
  std::function<void(SentRow)> keep_;
  RowDecoder decoder_;
  std::optional<LocalRows> batch_;
  std::string held_;
  std::vector<size_t> starts_;
  std::vector<rows::Field> fields_;
  std::vector<const char*> values_;
  std::vector<unsigned long> lengths_;
};

}  // namespace

void attach(source::Statement& statement, const Reading& reading) {
  statement.parameters = {pool::message_of(reading)};
}

Reading reading_of(const source::Statement& statement) {
  if (statement.parameters.empty()) {
    Reading reading{.wanted = statement.result_types.size()};
    for (const Oid type : statement.result_types) {
      reading.results.push_back({.name = {}, .how = {.type = type}});
    }
    return reading;
  }
  std::string_view bytes = statement.parameters.front();
  return pool::take<Reading>(bytes);
}

void check_filter(const Reading& reading) { LocalRows(filter_columns(reading)).check(filter_sql(reading)); }

void read_result(Connection& connection, const Reading& reading, const ReaderScope& scope, const RowReceiver& receive) {
  if (connection.fields().size() != std::max<size_t>(reading.results.size(), 1)) {
    throw source::other_result_types();
  }
  RowDecoder decoder(reading, 0, reading.wanted);
  std::optional<LocalRows> given;
  if (!reading.local_sql.empty()) {
    given.emplace(columns_of(std::span(reading.results).first(reading.wanted)));
  }
  const auto keep = [&](SentRow row) { given ? given->add(decoder.decode(row)) : receive(decoder.decode(row)); };
  std::optional<Sieve> sieve;
  if (!reading.filter.empty()) {
    sieve.emplace(reading, scope, keep);
  }
  while (scope.from_source([&] { return connection.next_row(); })) {
    pg::check_for_interrupts();
    const SentRow row{connection.values(), connection.lengths()};
    sieve ? sieve->add(row) : keep(row);
  }
  if (sieve) {
    sieve->flush();
  }
  if (given) {
    given->select(reading.local_sql, scope, receive);
  } else {
    decoder.note_zero_dates();
  }
  if (!reading.without_snapshots.empty()) {
    source::add_remark(
        {"the storage engines of these source tables have no snapshots, so each was read as it was at that moment",
         reading.without_snapshots});
  }
}

}  // namespace lu::source_mysql

// Turns the text in which the source sends a value into the binary form of a PostgreSQL type: exactly, or not at all.
//
// The type is the local column's wherever the two kinds of value suit each other. Otherwise it is the nearest that
// holds every value, and transform/conversion does the rest.
#pragma once

#include "source_mysql/catalog.hpp"

namespace lu::source_mysql {

enum class Family : std::uint8_t {
  integer,
  decimal,
  real,
  double_precision,
  bits,
  date,
  time,
  text,
  set,
  bytes,
  shape
};

Family family_of(const ColumnInfo& column);

// The type and typmod in which the column's values arrive. `local` is null if no local column is known.
std::pair<Oid, int32> arriving_type(const ColumnInfo& column, const Column* local);
// What to select, so that a value of the column can become one of that type.
std::string value_sql(const ColumnInfo& column, Oid type, bool is_for_postgis);

// How one result is decoded.
struct Decoding {
  Family family = Family::text;
  Oid type = TEXTOID;
  int bits = 0;
  bool is_for_postgis = false;
  bool must_be_ascii = false;
};

// Whether its text is sent as it is stored and checked here, which spares the source a conversion.
bool travels_as_ascii(const ColumnInfo& column);

// What PostgreSQL cannot hold.
struct BadValue {
  std::string_view sqlstate;
  std::string reason;
};

class Decoder {
 public:
  explicit Decoder(Decoding how);

  // The field points into the text or the decoder. It is NULL for an all-zero date. A zero byte follows the text.
  // Throws BadValue.
  rows::Field decode(std::string_view text) { return (this->*decode_)(text); }

 private:
  using Function = rows::Field (Decoder::*)(std::string_view);

  [[nodiscard]] Function choose() const;
  template <typename Word>
  rows::Field word(Word value);
  [[nodiscard]] rows::Field buffered() const { return {buffer_.data(), static_cast<int>(buffer_.size())}; }

  template <typename Integer>
  rows::Field integer(std::string_view text);
  rows::Field boolean(std::string_view text);
  rows::Field numeric(std::string_view text);
  rows::Field floating(std::string_view text);
  rows::Field bit_string(std::string_view text);
  rows::Field date(std::string_view text);
  rows::Field duration(std::string_view text);
  rows::Field string(std::string_view text);
  rows::Field bytes(std::string_view text);
  rows::Field jsonb(std::string_view text);
  rows::Field uuid(std::string_view text);
  rows::Field members(std::string_view text);
  rows::Field point(std::string_view text);
  rows::Field postgis(std::string_view text);

  Decoding how_;
  Function decode_;
  std::array<char, 2 * sizeof(int64) + 1> word_{};
  std::string buffer_;
};

// A type of an extension, which is taken to read PostGIS's hexadecimal EWKB.
bool takes_postgis(const ColumnInfo& column, const Column* local);

}  // namespace lu::source_mysql

// Rows as bytes, on their way from a worker to its backend.
#pragma once

#include <cstring>

#include "source/source.hpp"

namespace lu::pool {

inline constexpr size_t packed_batch_bytes = size_t{64} << 10U;

inline void pack_row(std::string& bytes, rows::Fields row) {
  const auto put = [&](auto number) { bytes.append(reinterpret_cast<const char*>(&number), sizeof number); };
  put(static_cast<std::uint16_t>(row.size()));
  for (const rows::Field& field : row) {
    put(field.length);
    if (field.length >= 0) {
      bytes.append(field.data, field.length).push_back('\0');
    }
  }
}

// Takes the first row off `bytes`. Its fields point into them.
inline void unpack_row(std::string_view& bytes, std::vector<rows::Field>& row) {
  const auto take = [&](size_t size) {
    const char* const start = bytes.data();
    bytes = bytes.substr(size);
    return start;
  };
  std::uint16_t width = 0;
  std::memcpy(&width, take(sizeof width), sizeof width);
  row.resize(width);
  for (rows::Field& field : row) {
    std::memcpy(&field.length, take(sizeof field.length), sizeof field.length);
    field.data = field.length < 0 ? nullptr : take(static_cast<size_t>(field.length) + 1);
  }
}

}  // namespace lu::pool

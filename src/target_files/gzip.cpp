// libdeflate is three times as fast as zlib, but makes only whole streams. So each piece becomes a stream, whose end is
// then undone, as zlib's example gzjoin does it. RFC 1951 and 1952 have the formats.
#include "target_files/gzip.hpp"

// The Makefile links the libraries whose headers are installed.
#if __has_include(<zlib.h>)
#include <zlib.h>
#if __has_include(<libdeflate.h>)
#include <libdeflate.h>
#endif

namespace lu::target_files {
namespace {

// Deflate, with no name and no time, from Unix.
constexpr std::string_view gzip_header("\x1f\x8b\x08\0\0\0\0\0\0\x03", 10);

#ifdef LIBDEFLATE_H

std::string deflated(std::string_view text, int level) {
  const std::unique_ptr<libdeflate_compressor, void (*)(libdeflate_compressor*)> compressor(
      libdeflate_alloc_compressor(level), libdeflate_free_compressor);
  if (compressor == nullptr) {
    throw std::bad_alloc();
  }
  std::string stream(libdeflate_deflate_compress_bound(compressor.get(), text.size()), '\0');
  stream.resize(libdeflate_deflate_compress(compressor.get(), text.data(), text.size(), stream.data(), stream.size()));
  return stream;
}

#else

std::string deflated(std::string_view text, int level) {
  constexpr size_t zlib_header_bytes = 2;
  constexpr size_t zlib_trailer_bytes = 4;
  uLongf size = compressBound(text.size());
  std::string stream(size, '\0');
  if (compress2(reinterpret_cast<Bytef*>(stream.data()), &size, reinterpret_cast<const Bytef*>(text.data()),
                text.size(), level) != Z_OK) {
    throw std::bad_alloc();
  }
  return stream.substr(zlib_header_bytes, size - zlib_header_bytes - zlib_trailer_bytes);
}

#endif

// In bits.
struct Extent {
  size_t start = 0;
  size_t end = 0;
};

Extent find_last_block(std::string& stream) {
  // The parts of z_stream::data_type.
  constexpr unsigned unused_bits = 7;
  constexpr unsigned in_last_block = 64;
  constexpr unsigned after_block = 128;
  z_stream state{};
  if (inflateInit2(&state, -MAX_WBITS) != Z_OK) {
    throw std::bad_alloc();
  }
  const std::unique_ptr<z_stream, int (*)(z_stream*)> owner(&state, inflateEnd);
  std::vector<Bytef> ignored(size_t{256} << 10U);
  state.next_in = reinterpret_cast<Bytef*>(stream.data());
  state.avail_in = stream.size();
  for (size_t start = 0;;) {
    state.next_out = ignored.data();
    state.avail_out = ignored.size();
    if (inflate(&state, Z_BLOCK) != Z_OK) {
      throw Error(sqlstate::internal, "could not compress a file");
    }
    if (const auto flags = static_cast<unsigned>(state.data_type); (flags & after_block) != 0) {
      const size_t end = state.total_in * CHAR_BIT - (flags & unused_bits);
      if ((flags & in_last_block) != 0) {
        return {start, end};
      }
      start = end;
    }
  }
}

// Takes the mark off the last block, and adds an empty stored one, which ends at a whole byte.
void leave_open(std::string& stream) {
  constexpr size_t block_header_bits = 3;
  const Extent last = find_last_block(stream);
  const auto clear = [&](size_t bit) {
    reinterpret_cast<unsigned char&>(stream.at(bit / CHAR_BIT)) &= ~(1U << bit % CHAR_BIT);
  };
  clear(last.start);
  stream.resize((last.end + block_header_bits + CHAR_BIT - 1) / CHAR_BIT);
  for (size_t bit = last.end; bit < stream.size() * CHAR_BIT; ++bit) {
    clear(bit);
  }
  stream.append("\0\0\xff\xff", 4);
}

void append_little_endian(std::string& bytes, uint32 number) {
  for (size_t i = 0; i < sizeof number; ++i) {
    bytes.push_back(static_cast<char>(number >> (i * CHAR_BIT)));
  }
}

}  // namespace

std::string Gzip::compress(std::string_view piece, bool is_last) {
  checksum_ = crc32_z(checksum_, reinterpret_cast<const Bytef*>(piece.data()), piece.size());
  length_ += piece.size();
  std::string bytes = deflated(piece, level_);
  if (is_last) {
    append_little_endian(bytes, checksum_);
    append_little_endian(bytes, length_);
  } else {
    leave_open(bytes);
  }
  return std::exchange(has_begun_, true) ? bytes : cat(gzip_header, bytes);
}

}  // namespace lu::target_files

#else

std::string lu::target_files::Gzip::compress(std::string_view /*piece*/, bool /*is_last*/) {
  throw Error(sqlstate::not_supported, "this build of lu_population cannot write gzip")
      .with_hint("Install zlib's development files and build it again, or give compression => 'none'.");
}

#endif

// FF1, the format-preserving encryption of NIST SP 800-38G, on OpenSSL's AES.
#pragma once

#include "core/base.hpp"

struct evp_cipher_ctx_st;

namespace lu::plan {

enum class Direction : bool { encrypt, decrypt };

// The digits of a number in some radix, the most significant first.
using Numerals = std::vector<std::uint16_t>;

class Ff1 {
 public:
  // The standard's least number of distinct values.
  static constexpr std::uint32_t min_domain = 100;

  // A key has 16, 24 or 32 bytes.
  explicit Ff1(std::string_view key);

  // Takes at least two numerals, and enough of them for min_domain. The time is quadratic in their number.
  void apply(Direction direction, std::uint32_t radix, std::string_view tweak, Numerals& numerals);

 private:
  static constexpr size_t block_bytes = 16;
  using Block = std::array<unsigned char, block_bytes>;

  Block encrypted(const Block& block);
  Block chained(Block state, std::string_view blocks);
  void expand(const Block& seed, size_t words);

  std::unique_ptr<evp_cipher_ctx_st, void (*)(evp_cipher_ctx_st*)> aes_;
  // These only keep their memory from call to call.
  std::string message_;
  std::vector<std::uint32_t> number_;  // the most significant word first
};

}  // namespace lu::plan

// The letters in the comments are those of the standard's algorithms 7 and 8.
#include "plan/ff1.hpp"

#include <openssl/evp.h>

#include <climits>

namespace lu::plan {
namespace {

using Words = std::vector<std::uint32_t>;

constexpr int ff1_rounds = 10;
constexpr size_t word_bytes = sizeof(std::uint32_t);
constexpr unsigned word_bits = word_bytes * CHAR_BIT;

void check_aes(bool has_worked) {
  if (!has_worked) {
    throw Error(sqlstate::internal, "could not encrypt with AES");
  }
}

const EVP_CIPHER* aes_for(size_t key_bytes) {
  for (const EVP_CIPHER* const cipher : {EVP_aes_128_ecb(), EVP_aes_192_ecb(), EVP_aes_256_ecb()}) {
    if (static_cast<size_t>(EVP_CIPHER_key_length(cipher)) == key_bytes) {
      return cipher;
    }
  }
  return nullptr;
}

void append_big_endian(std::string& bytes, size_t value, size_t count) {
  while (count-- > 0) {
    bytes += static_cast<char>(value >> (count * CHAR_BIT));
  }
}

// The number must have room for the result.
void multiply_and_add(Words& number, std::uint32_t factor, std::uint64_t carry) {
  for (auto word = number.rbegin(); word != number.rend(); ++word, carry >>= word_bits) {
    carry += std::uint64_t{*word} * factor;
    *word = static_cast<std::uint32_t>(carry);
  }
}

// Returns the remainder.
std::uint32_t divide(Words& number, std::uint32_t divisor) {
  std::uint64_t rest = 0;
  for (std::uint32_t& word : number) {
    rest = rest << word_bits | word;
    word = static_cast<std::uint32_t>(rest / divisor);
    rest %= divisor;
  }
  return static_cast<std::uint32_t>(rest);
}

// Counts from the least significant.
unsigned char byte_of(const Words& number, size_t place) {
  return static_cast<unsigned char>(number[number.size() - 1 - place / word_bytes] >> (place % word_bytes * CHAR_BIT));
}

// b: the bytes that the largest number of so many numerals takes.
size_t bytes_for(std::uint32_t radix, size_t numerals, Words& largest) {
  largest.assign(numerals / 2 + 1, 0);
  for (size_t i = 0; i < numerals; ++i) {
    multiply_and_add(largest, radix, radix - 1);
  }
  size_t bytes = largest.size() * word_bytes;
  while (byte_of(largest, bytes - 1) == 0) {
    --bytes;
  }
  return bytes;
}

// Adds or subtracts modulo the power of the radix, and uses `number` up. One division yields several numerals.
void shift_by(Direction direction, std::span<std::uint16_t> numerals, std::uint32_t radix, Words& number) {
  std::uint32_t carry = 0;
  while (!numerals.empty()) {
    std::uint32_t power = radix;
    size_t count = 1;
    for (; count < numerals.size() && std::uint64_t{power} * radix <= UINT32_MAX; ++count) {
      power *= radix;
    }
    for (std::uint32_t rest = divide(number, power); count-- > 0; rest /= radix) {
      const std::uint32_t step = rest % radix + carry;
      const std::uint32_t sum = numerals.back() + (direction == Direction::encrypt ? step : radix - step);
      carry = static_cast<std::uint32_t>((sum >= radix) == (direction == Direction::encrypt));
      numerals.back() = static_cast<std::uint16_t>(sum >= radix ? sum - radix : sum);
      numerals = numerals.first(numerals.size() - 1);
    }
  }
}

}  // namespace

Ff1::Ff1(std::string_view key) : aes_(EVP_CIPHER_CTX_new(), EVP_CIPHER_CTX_free) {
  const EVP_CIPHER* const cipher = aes_for(key.size());
  check_aes(aes_ != nullptr && cipher != nullptr &&
            EVP_EncryptInit_ex(aes_.get(), cipher, nullptr, reinterpret_cast<const unsigned char*>(key.data()),
                               nullptr) == 1);
}

Ff1::Block Ff1::encrypted(const Block& block) {
  Block result{};
  int length = 0;
  check_aes(EVP_EncryptUpdate(aes_.get(), result.data(), &length, block.data(), block_bytes) == 1 &&
            length == block_bytes);
  return result;
}

// PRF: goes on with a CBC-MAC.
Ff1::Block Ff1::chained(Block state, std::string_view blocks) {
  for (; !blocks.empty(); blocks.remove_prefix(block_bytes)) {
    std::ranges::transform(state, blocks, state.begin(), std::bit_xor<unsigned char>());
    state = encrypted(state);
  }
  return state;
}

// y: the first words of R, CIPH(R xor 1), CIPH(R xor 2) and so on.
void Ff1::expand(const Block& seed, size_t words) {
  number_.clear();
  for (size_t counter = 0; number_.size() < words; ++counter) {
    Block block = seed;
    if (counter > 0) {
      for (size_t i = 0; i < sizeof counter; ++i) {
        block.at(block_bytes - 1 - i) ^= static_cast<unsigned char>(counter >> (i * CHAR_BIT));
      }
      block = encrypted(block);
    }
    for (size_t start = 0; start < block_bytes && number_.size() < words; start += word_bytes) {
      number_.push_back(std::accumulate(block.begin() + start, block.begin() + start + word_bytes, std::uint32_t{0},
                                        [](std::uint32_t high, unsigned char low) { return high << CHAR_BIT | low; }));
    }
  }
}

// The halves stay where they are and take turns, instead of changing places.
void Ff1::apply(Direction direction, std::uint32_t radix, std::string_view tweak, Numerals& numerals) {
  const std::array halves{std::span(numerals).first(numerals.size() / 2),
                          std::span(numerals).subspan(numerals.size() / 2)};
  const size_t bytes = bytes_for(radix, halves[1].size(), number_);
  const size_t words = (bytes + word_bytes - 1) / word_bytes;

  // P, and Q with room for the round and the half at its end.
  message_ = "\1\2\1";
  append_big_endian(message_, radix, 3);
  append_big_endian(message_, ff1_rounds, 1);
  append_big_endian(message_, halves[0].size(), 1);
  append_big_endian(message_, numerals.size(), word_bytes);
  append_big_endian(message_, tweak.size(), word_bytes);
  message_ += tweak;
  message_.resize((message_.size() + 1 + bytes + block_bytes - 1) / block_bytes * block_bytes);
  const size_t round_place = message_.size() - bytes - 1;
  const size_t constant_bytes = round_place / block_bytes * block_bytes;
  const Block start = chained({}, std::string_view(message_).substr(0, constant_bytes));

  for (int step = 0; step < ff1_rounds; ++step) {
    const int round = direction == Direction::encrypt ? step : ff1_rounds - 1 - step;
    number_.assign(words, 0);
    for (const std::uint16_t numeral : halves.at(1 - round % 2)) {
      multiply_and_add(number_, radix, numeral);
    }
    message_[round_place] = static_cast<char>(round);
    for (size_t place = 0; place < bytes; ++place) {
      message_[message_.size() - 1 - place] = static_cast<char>(byte_of(number_, place));
    }
    expand(chained(start, std::string_view(message_).substr(constant_bytes)), words + 1);
    shift_by(direction, halves.at(round % 2), radix, number_);
  }
}

}  // namespace lu::plan

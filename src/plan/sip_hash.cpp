#include "plan/sip_hash.hpp"

#include <bit>

namespace lu::plan {
namespace {

// NOLINTBEGIN(readability-magic-numbers): the algorithm's own
struct SipState {
  void mix(int rounds) {
    for (int round = 0; round < rounds; ++round) {
      v0 += v1;
      v2 += v3;
      v1 = std::rotl(v1, 13) ^ v0;
      v3 = std::rotl(v3, 16) ^ v2;
      v0 = std::rotl(v0, 32) + v3;
      v2 += v1;
      v1 = std::rotl(v1, 17) ^ v2;
      v3 = std::rotl(v3, 21) ^ v0;
      v2 = std::rotl(v2, 32);
    }
  }

  void absorb(std::uint64_t word) {
    v3 ^= word;
    mix(2);
    v0 ^= word;
  }

  std::uint64_t squeeze() {
    mix(4);
    return v0 ^ v1 ^ v2 ^ v3;
  }

  std::uint64_t v0, v1, v2, v3;
};

}  // namespace

Digest sip_hash(const Digest& key, std::string_view message) {
  SipState state{key[0] ^ 0x736f6d6570736575U, key[1] ^ 0x646f72616e646f6dU ^ 0xeeU, key[0] ^ 0x6c7967656e657261U,
                 key[1] ^ 0x7465646279746573U};
  std::uint64_t word = 0;
  for (size_t i = 0; i < message.size(); ++i) {
    word |= std::uint64_t{static_cast<unsigned char>(message[i])} << (i % 8 * 8);
    if (i % 8 == 7) {
      state.absorb(std::exchange(word, 0));
    }
  }
  state.absorb(word | std::uint64_t{message.size()} << 56U);
  state.v2 ^= 0xeeU;
  const std::uint64_t first = state.squeeze();
  state.v1 ^= 0xddU;
  const std::uint64_t second = state.squeeze();
  return {first, second, first, second};
}
// NOLINTEND(readability-magic-numbers)

}  // namespace lu::plan

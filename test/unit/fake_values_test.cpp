#include <gmock/gmock.h>

#include "plan/fake_numbers.hpp"
#include "plan/fake_words.hpp"
#include "plan/json_path.hpp"
#include "plan/sip_hash.hpp"

namespace lu::plan {
namespace {

constexpr Digest counting_key{0x0706050403020100U, 0x0f0e0d0c0b0a0908U};

Digest keyed(std::string_view message) { return sip_hash(counting_key, message); }

std::string no_character(char32_t /*code*/) { return {}; }

TEST(SipHash, GivesThePublishedValues) {
  EXPECT_THAT(keyed(""), testing::ElementsAre(0xe6a825ba047f81a3U, 0x930255c71472f66dU, testing::_, testing::_));
}

TEST(FakeIp, PermutesTheNetworksOfEachLength) {
  for (const int bits : {1, 3, 8}) {
    std::set<std::string> raw;
    std::set<std::string> masked;
    for (int first = 0; first < 256; first += 256 >> bits) {
      const std::string network = cat(first, ".0.0.0/", bits);
      raw.insert(network);
      EXPECT_NE(*masked.insert(fake_ip(network, {}, keyed)).first, network);
    }
    EXPECT_EQ(masked, raw);
  }
}

TEST(FakeCard, ChangesEveryShortValueToAnother) {
  std::set<std::string> masked;
  for (int number = 10; number < 100; ++number) {
    EXPECT_NE(*masked.insert(fake_card(cat(number), keyed, nullptr)).first, cat(number));
  }
  EXPECT_EQ(masked.size(), 90U);
}

TEST(FakeWords, FitAnyRoomAndNeverGiveTheRawValue) {
  for (size_t length = 1; length < 50; ++length) {
    const auto check = [&](const std::function<std::string(const std::string&)>& mask) {
      // Each result is the next raw value, so some meet their own word.
      std::string raw = "a";
      for (int step = 0; step < 40; ++step) {
        const std::string masked = mask(raw);
        EXPECT_TRUE(!masked.empty() && masked.size() <= length && masked != raw) << masked << " in " << length;
        raw = masked;
      }
    };
    for (int wording = 0; wording <= static_cast<int>(Wording::lorem); ++wording) {
      check(
          [&](const std::string& raw) { return fake_words(static_cast<Wording>(wording), raw, 30, {length}, keyed); });
    }
    check([&](const std::string& raw) { return fake_ip(raw, {length, length % 2 == 1}, keyed); });
    check([&](const std::string& raw) { return fake_uuid(raw, {length}, keyed); });
  }
}

TEST(JsonPath, FindsAValueAtAnyDepth) {
  const std::string open(100000, '[');
  const std::string close(open.size(), ']');
  const std::array selectors{JsonSelector{parse_json_path("$.a", no_character)}};
  const auto rewrite = [](size_t, JsonPart, const std::string& text) { return json_quoted(text + "!"); };
  EXPECT_TRUE(rewrite_json(cat(open, R"({"b":"]\"","a":"\ud83d\t"})", close), selectors, no_character, rewrite) ==
              cat(open, R"({"b":"]\"","a":"\\ud83d\u0009!"})", close));
}

}  // namespace
}  // namespace lu::plan

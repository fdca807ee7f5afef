#include "plan/key_cipher.hpp"

#include <gmock/gmock.h>

namespace lu::plan {
namespace {

using testing::MatchesRegex;

std::string from_hex(std::string_view hex) {
  std::string bytes;
  for (; !hex.empty(); hex.remove_prefix(2)) {
    bytes += static_cast<char>(std::stoi(std::string(hex.substr(0, 2)), nullptr, 16));
  }
  return bytes;
}

Numerals numerals_of(std::string_view text) {
  Numerals numerals;
  for (const char c : text) {
    numerals.push_back(c <= '9' ? c - '0' : c - 'a' + 10);
  }
  return numerals;
}

// The nine samples that NIST publishes for SP 800-38G: three texts under AES-128, AES-192 and AES-256.
TEST(Ff1, GivesThePublishedSamples) {
  const std::string key = from_hex("2B7E151628AED2A6ABF7158809CF4F3CEF4359D8D580AA4F7F036D6F04FC6A94");
  struct Sample {
    std::uint32_t radix;
    std::string_view tweak;
    std::string_view plain;
    std::array<std::string_view, 3> encrypted;
  };
  for (const Sample& sample :
       {Sample{10, "", "0123456789", {"2433477484", "2830668132", "6657667009"}},
        Sample{10, "39383736353433323130", "0123456789", {"6124200773", "2496655549", "1001623463"}},
        Sample{36,
               "3737373770717273373737",
               "0123456789abcdefghi",
               {"a9tv40mll9kdu509eum", "xbj3kv35jrawxv32ysr", "xs8a0azh2avyalyzuwd"}}}) {
    for (size_t size = 0; size < 3; ++size) {
      Ff1 ff1(key.substr(0, 16 + 8 * size));
      Numerals numerals = numerals_of(sample.plain);
      ff1.apply(Direction::encrypt, sample.radix, from_hex(sample.tweak), numerals);
      EXPECT_EQ(numerals, numerals_of(sample.encrypted.at(size)));
      ff1.apply(Direction::decrypt, sample.radix, from_hex(sample.tweak), numerals);
      EXPECT_EQ(numerals, numerals_of(sample.plain));
    }
  }
}

// None of those needs more than one block for a half. This one is from the tests of github.com/capitalone/fpe.
TEST(Ff1, GivesAPublishedLongSample) {
  Numerals numerals;
  while (numerals.size() < 128) {
    numerals.push_back(numerals_of("xs8a0azh2avyalyzuwd").at(numerals.size() % 19));
  }
  Ff1(from_hex("2B7E151628AED2A6ABF7158809CF4F3CEF4359D8D580AA4F7F036D6F04FC6A94"))
      .apply(Direction::encrypt, 36, "", numerals);
  EXPECT_EQ(numerals,
            numerals_of("lwulibfp1ju3ksztumqomwenpv7duy9q7pg7zf3eg3rjlfy46gmgkqjfwvromfjjktmbey8meqk9zkcmgvkv4s9"
                        "ll5ctozme1hf15w7xo6zsylqcr0nbx9jbf10umzok"));
}

class KeyCipherTest : public testing::Test {
 protected:
  // Also requires that it can be undone.
  std::string masked(const std::string& key) {
    std::string result = cipher.apply(Direction::encrypt, key);
    EXPECT_EQ(cipher.apply(Direction::decrypt, result), key);
    EXPECT_EQ(result.size(), key.size());
    return result;
  }

  KeyCipher cipher{{1, 2, 3, 4}};
};

TEST_F(KeyCipherTest, IntegersKeepTheirSignLengthAndType) {
  int unchanged = 0;
  for (int number = -120; number <= 1200; ++number) {
    const std::string result = masked(std::to_string(number));
    EXPECT_EQ(std::to_string(std::stoi(result)), result);
    EXPECT_EQ(std::stoi(result) < 0, number < 0);
    unchanged += static_cast<int>(std::stoi(result) == number);
  }
  EXPECT_LT(unchanged, 20);
  EXPECT_EQ(masked("0"), "0");
  for (const std::int64_t limit : {std::int64_t{INT16_MAX}, std::int64_t{INT32_MAX}}) {
    for (std::int64_t number = limit - 20; number < limit + 20; ++number) {
      EXPECT_EQ(std::stoll(masked(std::to_string(number))) > limit, number > limit);
      EXPECT_EQ(std::stoll(masked(std::to_string(-number))) < -limit - 1, -number < -limit - 1);
    }
  }
  for (int below = 0; below < 50; ++below) {
    EXPECT_LE(masked(std::to_string(INT64_MAX - below)), std::to_string(INT64_MAX));
    EXPECT_LE(masked(std::to_string(INT64_MIN + below)), std::to_string(INT64_MIN));
  }
}

TEST_F(KeyCipherTest, EqualSpellingsStayEqual) {
  EXPECT_EQ(cipher.apply_to_number(Direction::encrypt, "123456.00"), masked("123456") + ".00");
  EXPECT_EQ(cipher.apply_to_number(Direction::encrypt, "NaN"), "NaN");
  EXPECT_EQ(masked("ab12  "), masked("ab12") + "  ");
  EXPECT_THAT(masked("Ada@Example.com"), testing::StrCaseEq(masked("ada@example.COM")));
  EXPECT_EQ(masked("Élise").substr(2), masked("élise").substr(2));
  EXPECT_EQ(masked("Иван").substr(2), masked("иван").substr(2));
  EXPECT_THAT(masked("A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11"),
              testing::StrCaseEq(masked("a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11")));
}

TEST_F(KeyCipherTest, TextsKeepTheirForm) {
  EXPECT_THAT(masked("QQ 12 34 56 c"), MatchesRegex("[A-Z]{2} [0-9]{2} [0-9]{2} [0-9]{2} [a-z]"));
  EXPECT_THAT(masked("a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"),
              MatchesRegex("[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-b[0-9a-f]{3}-[0-9a-f]{12}"));
  for (int number = 0; number < 100; ++number) {
    EXPECT_THAT(masked(cat("0", number)), MatchesRegex("0[0-9]+"));
    masked(cat("00000000-0000-4000-8000-0000000001", number / 10, number % 10));
    masked(cat("g0000000-0000-4000-8000-0000000001", number / 10, number % 10));
  }
  for (const char* const key : {"", " ", "-", "-0", "x", "山", "τ", "😀", "A0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"}) {
    masked(key);
  }
  for (const char* const key : {"山田太郎", "김민준", "Иванов", "Γεωργίου", "محمد علي", "שלום", "やまだ"}) {
    EXPECT_NE(masked(key), key);
  }
  EXPECT_NE(masked(std::string(max_key_bytes, 'a')).substr(0, 20), std::string(20, 'a'));
}

TEST_F(KeyCipherTest, EachPartDependsOnTheWholeKeyAndTheSecret) {
  EXPECT_NE(masked("lovelace1@example.com").substr(10), masked("lovelace2@example.com").substr(10));
  EXPECT_NE(masked("a123456").substr(1), masked("b123456").substr(1));
  EXPECT_NE(KeyCipher({1, 2, 3, 5}).apply(Direction::encrypt, "123456789"), masked("123456789"));
}

// Masked keys are stored, and read again by later versions.
TEST_F(KeyCipherTest, ResultsNeverChange) {
  EXPECT_EQ(join(Names{"7", "-123456789", "078-05-1120", "ada@example.com", "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11",
                       "Иван 山 é"},
                 " | ", [&](const std::string& key) { return masked(key); }),
            "6 | -250726905 | 631-29-8447 | cyi@juxqwre.ogm | fe261980-0816-43ef-bd52-122131d04b2e | Ндзз 摅 é");
}

}  // namespace
}  // namespace lu::plan

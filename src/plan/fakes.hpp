// Made-up values, for masks and for generated entities.
//
// A value follows from its seed alone. Masked values are stored, so what a seed gives must not change between versions.
#pragma once

#include "core/base.hpp"

namespace lu::plan {

using Digest = std::array<std::uint64_t, 4>;

// A stream of numbers that its seed determines, on every platform.
class Random {
 public:
  explicit Random(const Digest& seed) : seed_(seed) {}

  std::uint64_t next();
  std::uint64_t below(std::uint64_t limit) { return next() % limit; }

 private:
  Digest seed_;
  std::uint64_t count_ = 0;
};

// What a value has to fit.
struct Room {
  size_t length = SIZE_MAX;
  bool is_unique = false;
};

// These end in 62 random bits where they must be unique, for which they need this much room.
inline constexpr size_t shortest_unique_text = 12;
inline constexpr size_t shortest_unique_email = 19;

// Cuts an ASCII text to `length`. It gives way to the token, if there is one.
std::string fitted(std::string text, const std::string& token, char separator, size_t length);

// For telling whether a result would show the raw value.
bool is_same_ignoring_case(std::string_view made_up, std::string_view raw);

std::string fake_token(Random& random, size_t length = shortest_unique_text);
std::string fake_name(Random& random, size_t words, Room room);
std::string fake_address(Random& random, Room room);
// Always has the random bits, room permitting, and a domain that is reserved for examples.
std::string fake_email(Random& random, Room room);

using KeyedHash = std::function<Digest(std::string_view)>;
enum class Replace : bool { digits, letters_and_digits };

// A character outside ASCII.
struct Character {
  size_t bytes = 1;
  char32_t code = 0;  // in Unicode, or zero if that is not known
};
using FirstCharacter = Character (*)(std::string_view);

// Replaces digits by digits of the same script, and letters by letters of the same case. Distinct texts of ASCII and
// digits stay distinct, also where letter case is ignored. Any other character counts as a letter, unless only digits
// are replaced and it may be a numeral.
std::string same_format(std::string_view text, Replace replace, const KeyedHash& hash, FirstCharacter first_character);

// The same for a number. It keeps its sign and its count of digits, and does not get above `max`, if that is given.
std::string same_format_number(std::string_view number, std::string_view max, const KeyedHash& hash);

}  // namespace lu::plan

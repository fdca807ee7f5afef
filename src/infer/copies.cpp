#include "infer/copies.hpp"

#include <bit>

#include "infer/words.hpp"

namespace lu::infer {
namespace {

constexpr std::uint64_t multiplier = 0x9e3779b97f4a7c15U;
constexpr size_t bytes_per_value = 48;
// A longer value is looked for by at least its first half, so that there are few lengths to try.
constexpr size_t max_exact_words = 32;

// In bytes. A shorter value counts only where it is the whole text, and one that is shorter still does not count.
struct MinLength {
  size_t within;
  size_t whole;
};
constexpr MinLength with_letters{5, 4};
constexpr MinLength without_letters{7, 5};

std::uint64_t scrambled(std::uint64_t hash) {
  hash = (hash ^ hash >> 32U) * multiplier;
  return hash ^ hash >> 29U;
}

std::vector<bool>::reference bit_of(std::vector<bool>& bits, std::uint64_t hash) {
  return bits[scrambled(hash) % bits.size()];
}

// For Latin, Greek and Cyrillic letters, whatever the database's locale.
unsigned folded(unsigned code) {
  const auto is_in = [&](unsigned first, unsigned last) { return code >= first && code <= last; };
  if (is_in(0xC0, 0xDE) || is_in(0x391, 0x3AB) || is_in(0x410, 0x42F)) {
    return code + 0x20;
  }
  if (is_in(0x139, 0x148) || is_in(0x179, 0x17E)) {
    return code + code % 2;
  }
  return is_in(0x400, 0x40F) ? code + 0x50 : is_in(0x100, 0x177) ? code | 1U : code == 0x3C2 ? 0x3C3 : code;
}

struct Glyph {
  // Scripts with long codes seldom have spaces, so each such character is a word.
  enum Kind : std::uint8_t { separator, digit, letter, word } kind;
  size_t bytes = 1;
  unsigned code = 0;
};

Glyph first_glyph(std::string_view text) {
  const char first = text.front();
  if (is_alphanumeric(first)) {
    return {is_digit(first) ? Glyph::digit : Glyph::letter, 1, static_cast<unsigned>(lowered(first))};
  }
  if (is_ascii(first)) {  // escapes, as in a URL or in JSON that is stored as text, separate words too
    const bool is_percent = first == '%' && text.size() > 2 && text[1] >= '2' && text[1] <= '4';
    const bool is_control = text.starts_with("\\n") || text.starts_with("\\t") || text.starts_with("\\r");
    return {Glyph::separator, is_percent ? 3U : is_control ? 2U : 1U};
  }
  const auto lead = static_cast<unsigned char>(first);
  const size_t bytes = std::min<size_t>(std::countl_one(lead), text.size());
  unsigned code = lead & (0x7FU >> bytes);
  for (const char byte : text.substr(1, bytes - 1)) {
    code = code << 6U | (static_cast<unsigned char>(byte) & 0x3FU);
  }
  const bool is_punctuation = code < 0xC0 || (code >= 0x2000 && code <= 0x206F) || (code >= 0x3000 && code <= 0x303F);
  return {is_punctuation ? Glyph::separator : bytes > 2 ? Glyph::word : Glyph::letter, bytes, folded(code)};
}

}  // namespace

CopyFinder::CopyFinder(size_t memory_bytes)
    : max_values_(memory_bytes / 2 / bytes_per_value), previewed_(memory_bytes * 3), first_words_(memory_bytes) {}

CopyFinder::Extent CopyFinder::read_words(std::string_view text) {
  prefixes_.assign(1, 0);
  Extent extent;
  size_t start = 0;
  Glyph::Kind last = Glyph::separator;
  std::uint64_t word = 0;
  for (size_t place = 0; place < text.size();) {
    const Glyph glyph = first_glyph(text.substr(place));
    if (glyph.kind != Glyph::separator) {
      if (glyph.kind != last || last == Glyph::word) {
        start = prefixes_.size() == 1 ? place : start;
        prefixes_.push_back(0);
        word = 0;
      }
      word = scrambled(word + glyph.code);
      prefixes_.back() = prefixes_[prefixes_.size() - 2] * multiplier + word;
      extent = {place + glyph.bytes - start, extent.has_letter || glyph.kind != Glyph::digit};
    }
    last = glyph.kind;
    place += glyph.bytes;
  }
  return extent;
}

std::uint64_t CopyFinder::hash_of(size_t first, size_t count) const {
  const std::uint64_t power = count == 1 ? multiplier : count == 2 ? multiplier * multiplier : lengths_.at(count);
  return prefixes_[first + count] - prefixes_[first] * power;
}

void CopyFinder::preview(std::string_view text) {
  read_words(text);
  for (size_t word = 0; word + 1 < prefixes_.size(); ++word) {
    bit_of(previewed_, hash_of(word, 1)) = true;
    if (word > 0) {
      bit_of(previewed_, hash_of(word - 1, 2)) = true;
    }
  }
}

void CopyFinder::add(std::string_view value, std::uint32_t origin) {
  const Extent extent = read_words(value);
  const MinLength min = extent.has_letter ? with_letters : without_letters;
  const size_t words = prefixes_.size() - 1;
  if (extent.bytes < min.whole || !bit_of(previewed_, hash_of(0, 1))) {
    return;
  }
  const size_t length = words <= max_exact_words ? words : std::bit_floor(words);
  for (size_t word = 1; word < length; ++word) {
    if (!bit_of(previewed_, hash_of(word - 1, 2))) {
      return;
    }
  }
  const std::uint64_t hash = extent.bytes < min.within ? ~prefixes_[length] : prefixes_[length];
  const auto [begin, end] = values_.equal_range(hash);
  if (std::none_of(begin, end, [&](const auto& known) { return known.second == origin; })) {
    values_.emplace(hash, origin);
  }
  bit_of(first_words_, hash_of(0, 1)) = true;
  if (const auto [entry, is_new] = lengths_.emplace(length, 1); is_new) {
    for (size_t word = 0; word < length; ++word) {
      entry->second *= multiplier;
    }
  }
}

void CopyFinder::forget_values() {
  values_.clear();
  first_words_.assign(first_words_.size(), false);
}

void CopyFinder::find(std::string_view text, const std::function<void(std::uint32_t)>& report) {
  const auto look_up = [&](std::uint64_t hash) {
    const auto [begin, end] = values_.equal_range(hash);
    std::for_each(begin, end, [&](const auto& value) { report(value.second); });
  };
  read_words(text);
  look_up(~prefixes_.back());
  const size_t words = prefixes_.size() - 1;
  for (size_t first = 0; first < words; ++first) {
    if (!bit_of(first_words_, hash_of(first, 1))) {
      continue;
    }
    for (auto length = lengths_.begin(); length != lengths_.end() && first + length->first <= words; ++length) {
      look_up(hash_of(first, length->first));
    }
  }
}

}  // namespace lu::infer

#include "plan/variants.hpp"

namespace lu::plan {
namespace {

constexpr const char* digit_characters = "0123456789";

// These two use up a part of `number`, as one wheel of a counter does.

// The steps are long, since the neighbours of an order number are likely to be taken, or to be the application's next.
void turn_digit_run(std::string& text, size_t start, size_t end, std::uint64_t& number) {
  std::uint64_t size = 1;
  for (size_t i = start; i < end; ++i) {
    size *= 10;
  }
  const std::uint64_t step = size * 618'034 / 10'000'000 * 10 + 7;  // shares no factor with `size`
  const std::uint64_t old = std::stoull(text.substr(start, end - start));
  text.replace(start, end - start, std::to_string(size + (old + number % size * step) % size).substr(1));
  number /= size;
}

void turn_character(char& character, char first, unsigned size, std::uint64_t& number) {
  if (const auto place = static_cast<unsigned>(character - first); place < size) {
    character = static_cast<char>(first + (place + number % size) % size);
    number /= size;
  }
}

std::optional<std::string> turned(std::string text, std::uint64_t number, size_t room) {
  constexpr size_t max_run = 9;
  if (const size_t last = text.find_last_of(digit_characters); last != std::string::npos) {
    const size_t end = last + 1;
    const size_t start = std::max(text.find_last_not_of(digit_characters, last) + 1, end - std::min(end, max_run));
    turn_digit_run(text, start, end, number);
    for (size_t i = start; number > 0 && i-- > 0;) {
      turn_character(text[i], '0', 10, number);
    }
  }
  for (size_t i = text.size(); number > 0 && i-- > 0;) {
    turn_character(text[i], text[i] < 'a' ? 'A' : 'a', 26, number);
  }
  const std::string rest = number == 0 ? "" : std::to_string(number);
  return rest.size() <= room ? std::optional(text + rest) : std::nullopt;
}

}  // namespace

std::optional<std::string> variant(std::string_view text, std::uint64_t number, size_t room) {
  const size_t at = text.rfind('@');
  if (at == std::string_view::npos || at == 0) {
    return turned(std::string(text), number, room);
  }
  if (const std::string tag = cat(".", number); tag.size() <= room) {
    return cat(text.substr(0, at), tag, text.substr(at));
  }
  const std::optional<std::string> name = turned(std::string(text.substr(0, at)), number, room);
  return name ? std::optional(cat(*name, text.substr(at))) : std::nullopt;
}

}  // namespace lu::plan

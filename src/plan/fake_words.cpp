#include "plan/fake_words.hpp"

#include "plan/symbols.hpp"
#include "plan/word_lists.hpp"

namespace lu::plan {
namespace {

template <const std::string_view& list>
std::string_view word_from(Random& random) {
  static constexpr auto words = [] {
    std::array<std::string_view, std::ranges::count(list, ',')> found{};
    std::string_view rest = list;
    for (std::string_view& word : found) {
      word = rest.substr(0, rest.find(','));
      rest.remove_prefix(word.size() + 1);
    }
    return found;
  }();
  return words.at(random.below(words.size()));
}

std::string made_up_company(Random& random) {
  constexpr std::array forms{"", "", "", " Inc", " Ltd", " LLC"};
  std::string company(word_from<word_lists::brands>(random));
  company += cat(' ', word_from<word_lists::trades>(random));
  return company + forms.at(random.below(forms.size()));
}

// Applications commonly want a letter first, and only letters, digits and underscores.
std::string made_up_username(Random& random, size_t length) {
  std::string name(word_from<word_lists::first_names>(random));
  name.front() = static_cast<char>(name.front() - 'A' + 'a');
  std::string token = fake_token(random);
  token.front() = static_cast<char>('a' + random.below(letter_count));
  return fitted(std::move(name), token, '_', length);
}

// Its host is reserved for examples or tests.
std::string made_up_url(Random& random, size_t length) {
  constexpr size_t frame = shortest_unique_url - shortest_unique_text;
  const std::string token = fake_token(random);
  const std::string url = cat("https://www.example.com/", word_from<word_lists::lorem>(random), '/', token);
  if (length <= frame) {
    return token.substr(0, length);
  }
  return url.size() <= length ? url : cat("http://", token.substr(0, length - frame), ".test");
}

std::string made_up_lorem(Random& random, size_t length) {
  constexpr int sentence_words = 9;
  std::string text;
  while (true) {
    const std::string_view word = word_from<word_lists::lorem>(random);
    const bool starts_sentence = text.empty() || random.below(sentence_words) == 0;
    const std::string_view gap = text.empty() ? "" : starts_sentence ? ". " : " ";
    if (!text.empty() && text.size() + gap.size() + word.size() >= length) {
      return text.size() < length ? text + '.' : text;
    }
    text += gap;
    text += static_cast<char>(starts_sentence ? word.front() - 'a' + 'A' : word.front());
    text += word.substr(1);
  }
}

std::string made_up_words(Wording wording, Random& random, size_t characters, size_t length) {
  switch (wording) {
    case Wording::first_name:
      return std::string(word_from<word_lists::first_names>(random));
    case Wording::last_name:
      return std::string(word_from<word_lists::last_names>(random));
    case Wording::city:
      return std::string(word_from<word_lists::cities>(random));
    case Wording::company:
      return made_up_company(random);
    case Wording::username:
      return made_up_username(random, length);
    case Wording::url:
      return made_up_url(random, length);
    case Wording::lorem:
      break;
  }
  return made_up_lorem(random, std::min(characters, length));
}

}  // namespace

std::string fake_words(Wording wording, std::string_view raw, size_t characters, Room room, const KeyedHash& hash) {
  constexpr int draws_before_cutting = 40;
  const bool needs_token = room.is_unique && wording != Wording::username && wording != Wording::url;
  Random random(hash(cat(static_cast<char>(wording), raw)));
  for (int draw = 1;; ++draw) {
    std::string text = made_up_words(wording, random, characters, room.length);
    if (is_same_ignoring_case(text, raw) || (text.size() > room.length && draw < draws_before_cutting)) {
      continue;
    }
    text = fitted(std::move(text), needs_token ? fake_token(random) : "", ' ', room.length);
    if (!is_same_ignoring_case(text, raw)) {
      return text;
    }
  }
}

}  // namespace lu::plan

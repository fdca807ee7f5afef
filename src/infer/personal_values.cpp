// What one value looks like. Each test takes time in proportion to the value's length.
#include "infer/personal.hpp"

#include "infer/words.hpp"

namespace lu::infer {
namespace {

constexpr size_t npos = std::string_view::npos;

bool is_made_of(std::string_view text, bool (*is_usual)(char), std::string_view others) {
  return std::ranges::all_of(text, [&](char byte) { return is_usual(byte) || others.find(byte) != npos; });
}

bool is_hex_digit(char byte) { return is_digit(byte) || (lowered(byte) >= 'a' && lowered(byte) <= 'f'); }
bool is_word_byte(char byte) { return is_alphanumeric(byte) || !is_ascii(byte); }
bool is_name_byte(char byte) { return is_letter(byte) || !is_ascii(byte); }

bool starts_with_any(std::string_view text, std::initializer_list<std::string_view> prefixes) {
  return std::ranges::any_of(prefixes, [&](std::string_view prefix) { return text.starts_with(prefix); });
}

bool is_email(std::string_view text) {
  static const WordList file_types("png jpg jpeg gif svg webp js css");  // logo@2x.png
  const size_t at = text.find('@');
  const size_t dot = at == npos ? npos : text.rfind('.');
  return at != 0 && dot != npos && dot > at + 1 && dot + 2 < text.size() &&
         is_made_of(text.substr(0, at), is_word_byte, "._%+-'") &&
         is_made_of(text.substr(at + 1), is_word_byte, ".-") && is_made_of(text.substr(dot + 1), is_name_byte, "") &&
         !file_types.has(text.substr(dot + 1));
}

bool is_iban(std::string_view text) {
  if (text.size() < 15 || text.size() > 42 || !is_capital(text[0]) || !is_capital(text[1]) || !is_digit(text[2]) ||
      !is_digit(text[3]) || !is_made_of(text, is_alphanumeric, " ") || std::ranges::any_of(text, is_small)) {
    return false;
  }
  int remainder = 0;
  for (const char byte : cat(text.substr(4), text.substr(0, 4))) {
    if (byte != ' ') {
      remainder = (is_digit(byte) ? remainder * 10 + byte - '0' : remainder * 100 + byte - 'A' + 10) % 97;
    }
  }
  return remainder == 1;
}

bool is_password_hash(std::string_view text) {
  return text.size() >= 20 && text.find(' ') == npos &&
         (starts_with_any(text, {"$2a$",    "$2b$",    "$2y$",    "$argon2",    "argon2$", "$1$",     "$5$",
                                 "$6$",     "$y$",     "$P$",     "$scrypt",    "scrypt",  "$pbkdf2", "pbkdf2_",
                                 "pbkdf2:", "bcrypt_", "bcrypt$", "SCRAM-SHA-", "{SSHA",   "{bcrypt}"}) ||
          (text.size() == 35 && text.starts_with("md5") && is_made_of(text.substr(3), is_hex_digit, "")));
}

bool is_ip(std::string_view text) {
  if (text.size() < 7 || text.size() > 45) {
    return false;
  }
  if (std::ranges::count(text, '.') == 3 && is_made_of(text, is_digit, ".")) {
    const auto is_octet = [](std::string_view part) { return part.size() < 3 || (part.size() == 3 && part <= "255"); };
    return std::ranges::count_if(split(text, "."), is_octet) == 4;
  }
  return (std::ranges::count(text, ':') == 7 || text.find("::") != npos) && is_made_of(text, is_hex_digit, ":.") &&
         std::ranges::any_of(text, is_digit);
}

bool is_card(std::string_view text) {
  const auto digits = std::ranges::count_if(text, is_digit);
  if (digits < 14 || digits > 19 || text.front() < '3' || text.front() > '6' || !is_made_of(text, is_digit, " -")) {
    return false;
  }
  int sum = 0;
  for (auto left = digits; const char byte : text) {
    if (is_digit(byte)) {
      const int value = (byte - '0') * (left-- % 2 == 0 ? 2 : 1);
      sum += value / 10 + value % 10;
    }
  }
  return sum % 10 == 0;
}

// The lengths of the runs of digits: "324" for 123-45-6789.
std::string digit_groups(std::string_view text) {
  return join(split(text, "+()-. /"), "",
              [](std::string_view group) { return static_cast<char>('0' + std::min<size_t>(group.size(), 9)); });
}

// Bare digits could be anything, so a number needs a plus or the grouping of a phone's.
bool is_phone(std::string_view text) {
  const auto digits = std::ranges::count_if(text, is_digit);
  if (digits < 8 || digits > 15 || !is_made_of(text.substr(text.front() == '+' ? 1 : 0), is_digit, "()-. /")) {
    return false;
  }
  const std::string groups = digit_groups(text);
  if (text.front() == '+') {
    return groups.size() > 2 || text.find('.') == npos;  // +12.3456789 is a coordinate
  }
  const bool is_national = text.front() == '0' && groups.size() > 1 && groups.back() > '1' && digits >= 10 &&
                           digits <= 12 && text.find_first_of("./") == npos && !groups.starts_with("224");
  return groups == "334" || groups == "1334" || is_national ||
         (text.front() == '(' && text.find(')') != npos && digits >= 9);
}

Personal kind_of_number(std::string_view text) {
  constexpr size_t longest = 24;
  if (text.size() > longest || is_letter(text.front())) {
    return Personal::none;
  }
  if (text.size() == 11 && text[3] == '-' && text[6] == '-' && is_made_of(text, is_digit, "-")) {
    return Personal::account;  // a social security number
  }
  return is_card(text) ? Personal::card : is_phone(text) ? Personal::phone : Personal::none;
}

bool is_issued_token(std::string_view text) {
  return text.size() >= 20 && is_made_of(text, is_alphanumeric, "._-") &&
         starts_with_any(text, {"eyJ", "sk_live_", "sk_test_", "rk_live_", "whsec_", "ghp_", "gho_", "github_pat_",
                                "glpat-", "xoxb-", "xoxp-", "AKIA", "AIza", "ya29."});
}

// Words and numbers seldom change between capitals, small letters and digits. A UUID is left to its field's name.
bool is_random(std::string_view text) {
  constexpr size_t uuid_length = 36;
  if (text.size() < 20 || !is_made_of(text, is_alphanumeric, "_-+/=") || std::ranges::count(text, '/') > 2 ||
      (text.size() >= uuid_length && std::ranges::count(text, '-') >= 4 && text[text.size() - 13] == '-')) {
    return false;
  }
  size_t changes = 0;
  for (size_t i = 1; i < text.size(); ++i) {
    const bool is_change = is_digit(text[i - 1]) != is_digit(text[i]) || (is_small(text[i - 1]) && is_capital(text[i]));
    changes += is_change && is_alphanumeric(text[i - 1]) && is_alphanumeric(text[i]) ? 1 : 0;
  }
  return changes * 4 >= text.size();
}

bool is_street(std::span<const std::string_view> words) {
  static const WordList kinds(
      "street st road rd avenue ave av lane ln drive dr way boulevard blvd court ct place pl parkway terrace square "
      "circle highway close crescent loop rue rua calle avenida via");
  const auto is_kind = [](std::string_view word) {
    const std::string small = lowered(word);
    return kinds.has(small) || small.ends_with("strasse") ||
           small.ends_with(
               "stra\xC3\x9F"
               "e") ||
           small.ends_with("straat") || small.ends_with("gasse") || small.ends_with("weg");
  };
  const bool has_number = is_digit(words.front().front()) || (words.size() <= 5 && is_digit(words.back().front()));
  return words.size() > 1 && has_number && std::ranges::any_of(words, is_kind);
}

Personal kind_of_phrase(std::string_view text) {
  constexpr size_t longest = 100;
  const bool is_possible = text.size() <= longest && (!is_small(text.front()) || is_digit(text.back()));
  const std::vector<std::string_view> words = split(is_possible ? text : "", " ,.\n");
  if (words.empty()) {
    return Personal::none;
  }
  if (is_street(words)) {
    return Personal::street;
  }
  const auto is_proper = [](std::string_view word) {
    return !is_small(word.front()) && is_made_of(word, is_name_byte, "'-");
  };
  if (words.size() > 4 || !is_proper(words.front()) || !is_proper(words.back())) {
    return Personal::none;
  }
  const std::string first = lowered(words.front());
  const std::string last = lowered(words.back());
  if (words.size() == 1) {
    return is_given_name(first) ? Personal::first_name : is_surname(first) ? Personal::last_name : Personal::none;
  }
  const bool is_reversed = text.find(',') != npos && is_given_name(last);
  return is_given_name(first) || is_surname(last) || is_reversed ? Personal::full_name : Personal::none;
}

// For a text without spaces.
Personal kind_of_word(std::string_view text) {
  return is_email(text)           ? Personal::email
         : is_iban(text)          ? Personal::iban
         : is_password_hash(text) ? Personal::password_hash
         : is_ip(text)            ? Personal::ip
         : is_issued_token(text)  ? Personal::secret
                                  : Personal::none;
}

// Numbers have spaces of their own, so they are found as runs of digits and punctuation that stand apart.
Personal number_within(std::string_view text) {
  for (size_t start = text.find_first_of("+(0123456789"); start != npos;) {
    const size_t end = std::min(text.size(), text.find_first_not_of("0123456789()-. ", start + 1));
    std::string_view run = text.substr(start, end - start);
    run = run.substr(0, run.find_last_of("0123456789") + 1);
    const size_t after = start + run.size();
    const bool stands_apart = start > 0 ? text[start - 1] == ' ' || text[start - 1] == ':' : after < text.size();
    if (!run.empty() && stands_apart && (after == text.size() || !is_letter(text[after]))) {
      if (const Personal kind = kind_of_number(run); kind != Personal::none) {
        return kind;
      }
    }
    start = text.find_first_of("+(0123456789", end);
  }
  return Personal::none;
}

}  // namespace

Personal kind_of_value(std::string_view value) {
  if (value.empty()) {
    return Personal::none;
  }
  for (const auto test : {kind_of_word, kind_of_number, kind_of_phrase}) {
    if (const Personal kind = test(value); kind != Personal::none) {
      return kind;
    }
  }
  const bool is_private_key = value.starts_with("-----BEGIN") && value.find("PRIVATE KEY") != npos;
  return is_private_key || is_random(value) ? Personal::secret : Personal::none;
}

Personal kind_within(std::string_view text) {
  constexpr size_t shortest = 7;
  if (text.size() < shortest || std::ranges::none_of(text, [](char byte) { return byte == '@' || is_digit(byte); })) {
    return Personal::none;
  }
  for (std::string_view word : split(text, " \t\r\n\"'<>()[]{},;=&?|\\")) {
    word = word.substr(0, word.find_last_not_of(".:!") + 1);
    if (word.size() < shortest) {
      continue;
    }
    if (const Personal kind = kind_of_word(word); kind != Personal::none) {
      return kind;
    }
    if (is_email(word.substr(word.find(':') + 1))) {  // mailto:
      return Personal::email;
    }
  }
  return number_within(text);
}

}  // namespace lu::infer

#include "plan/patterns.hpp"

#include <charconv>

// NOLINTBEGIN(misc-no-recursion): groups nest, up to `max_nesting`
namespace lu::plan {
namespace {

constexpr int max_nesting = 50;
constexpr size_t max_atoms = 20'000;
constexpr std::string_view decimal_digits = "0123456789";
constexpr std::string_view lower_case = "abcdefghijklmnopqrstuvwxyz";
constexpr std::string_view upper_case = "ABCDEFGHIJKLMNOPQRSTUVWXYZ";
constexpr std::string_view punctuation = "-_.,:/@#+ ";

std::string members_of_named_class(std::string_view name) {
  if (name == "digit" || name == "xdigit") {
    return std::string(decimal_digits);
  }
  if (name == "space" || name == "blank") {
    return " ";
  }
  return std::string(name == "upper" ? upper_case : name == "punct" ? "-_." : lower_case);
}

std::string members_of_escape(char letter) {
  if (letter == 'd') {
    return std::string(decimal_digits);
  }
  if (letter == 'w' || letter == 'S' || letter == 'D') {
    return std::string(lower_case);
  }
  if (letter == 's' || letter == 'W') {
    return " ";
  }
  // Other letters and digits are anchors, back references and control characters.
  return cat(lower_case, upper_case, decimal_digits).find(letter) == std::string::npos ? std::string(1, letter) : "";
}

class RegexSampler {
 public:
  RegexSampler(std::string_view pattern, Random& random, size_t repeats)
      : rest_(pattern), random_(random), repeats_(repeats) {}

  std::string alternatives() {
    Names options{sequence()};
    while (skip("|")) {
      options.push_back(sequence());
    }
    return options[random_.below(options.size())];
  }

 private:
  bool skip(std::string_view prefix) {
    const bool is_there = rest_.starts_with(prefix);
    rest_.remove_prefix(is_there ? prefix.size() : 0);
    return is_there;
  }

  char take() {
    const char first = rest_.empty() ? ' ' : rest_.front();
    rest_.remove_prefix(rest_.empty() ? 0 : 1);
    return first;
  }

  std::string_view take_until(std::string_view end) {
    const std::string_view part = rest_.substr(0, rest_.find(end));
    rest_.remove_prefix(part.size());
    skip(end);
    return part;
  }

  std::string one_of(const std::string& members) {
    return members.empty() ? "" : members.substr(random_.below(members.size()), 1);
  }

  // An atom is read again for each repeat, so that the repeats differ.
  std::string sequence() {
    std::string text;
    while (!rest_.empty() && !rest_.starts_with('|') && !rest_.starts_with(')')) {
      const std::string_view start = rest_;
      const std::string first = atom();
      const size_t count = quantifier();
      const std::string_view end = rest_;
      text += count > 0 ? first : "";
      for (size_t i = 1; i < count && atoms_ < max_atoms; ++i) {
        rest_ = start;
        text += atom();
      }
      rest_ = end;
    }
    return text;
  }

  size_t quantifier() {
    size_t count = 1;
    if (skip("*") || skip("+")) {
      // A repeated group, such as the labels of a host name, is long already.
      count = std::exchange(was_group_, false) ? 1 : repeats_;
    } else if (skip("?")) {
      count = random_.below(2);
    } else if (rest_.size() > 1 && rest_[0] == '{' && decimal_digits.find(rest_[1]) != std::string_view::npos) {
      const std::string_view bounds = take_until("}").substr(1);
      const char* const end = bounds.data() + bounds.size();
      const char* const comma = std::from_chars(bounds.data(), bounds.data() + bounds.size(), count).ptr;
      size_t most = comma == end ? count : SIZE_MAX;
      std::from_chars(comma == end ? end : comma + 1, end, most);
      count = std::max(count, std::min(repeats_, most));
    }
    skip("?");
    return count;
  }

  std::string atom() {
    ++atoms_;
    was_group_ = false;
    switch (const char first = take()) {
      case '^':
      case '$':
        return "";
      case '.':
        return one_of(std::string(lower_case));
      case '\\':
        return one_of(members_of_escape(take()));
      case '[':
        return one_of(bracket());
      case '(':
        return group();
      default:
        return {first};
    }
  }

  std::string group() {
    const bool is_silent = !skip("?:") && skip("?");
    std::string text;
    if (++nesting_ < max_nesting) {
      text = alternatives();
    }
    --nesting_;
    skip(")");
    was_group_ = true;
    return is_silent ? "" : text;
  }

  // Its letters and digits if it has any, since those make the most ordinary text.
  std::string bracket() {
    const bool is_negated = skip("^");
    std::string listed;
    do {
      if (skip("[:")) {
        listed += members_of_named_class(take_until(":]"));
      } else if (skip("\\")) {
        listed += members_of_escape(take());
      } else {
        const auto from = static_cast<unsigned char>(take());
        const auto to = !rest_.starts_with("-]") && skip("-") ? static_cast<unsigned char>(take()) : from;
        for (int member = from; member <= to; ++member) {
          listed += static_cast<char>(member);
        }
      }
    } while (!rest_.empty() && !skip("]"));
    for (std::string members : {cat(lower_case, decimal_digits), std::string(upper_case), std::string(punctuation)}) {
      std::erase_if(members, [&](char member) { return (listed.find(member) != std::string::npos) == is_negated; });
      if (!members.empty()) {
        const bool lacks_letters = !is_negated && members.front() == '0';
        return lacks_letters ? members + capitals_in(listed) : members;
      }
    }
    return listed;
  }

  static std::string capitals_in(std::string listed) {
    std::erase_if(listed, [](char member) { return member < 'A' || member > 'Z'; });
    return listed;
  }

  std::string_view rest_;
  Random& random_;
  size_t repeats_;
  size_t atoms_ = 0;
  int nesting_ = 0;
  bool was_group_ = false;
};

}  // namespace

std::string sample_of_regex(std::string_view pattern, Random& random, size_t repeats) {
  return RegexSampler(pattern, random, repeats).alternatives();
}

std::string sample_of_like(std::string_view pattern, Random& random) {
  constexpr size_t wildcard_length = 6;
  std::string text;
  for (size_t i = 0; i < pattern.size(); ++i) {
    if (pattern[i] == '%' || pattern[i] == '_') {
      text += fake_token(random, pattern[i] == '%' ? wildcard_length : 1);
    } else {
      text += pattern[pattern[i] == '\\' && i + 1 < pattern.size() ? ++i : i];
    }
  }
  return text;
}

}  // namespace lu::plan
// NOLINTEND(misc-no-recursion)

#include "plan/json_path.hpp"

#include <charconv>

namespace lu::plan {
namespace {

using StepKind = JsonStep::Kind;

constexpr std::string_view json_spaces = " \t\n\r";

// The length of the string that the text starts with, with its quotes. More than the text's if it does not end.
size_t quoted_length(std::string_view text) {
  size_t end = 1;
  while (end < text.size() && text[end] != text.front()) {
    end += text[end] == '\\' ? 2 : 1;
  }
  return end + 1;
}

// NOLINTBEGIN(readability-magic-numbers): UTF-16's
// Of the \u escape that the text starts with, or else zero.
char32_t escaped_unit(std::string_view text) {
  std::uint32_t unit = 0;
  const bool is_escape = text.size() >= 6 && text.starts_with("\\u") &&
                         std::from_chars(text.data() + 2, text.data() + 6, unit, 16).ptr == text.data() + 6;
  return is_escape ? unit : 0;
}

// Adds the character of the \u escape that the text starts with, and returns the escape's length.
size_t add_escaped_character(std::string_view text, EncodeCharacter encode, std::string& result) {
  char32_t code = escaped_unit(text);
  size_t length = std::min<size_t>(text.size(), 6);
  if (const char32_t low = escaped_unit(text.substr(length)); code >> 10U == 0x36 && low >> 10U == 0x37) {
    code = 0x10000 + ((code & 0x3FFU) << 10U) + (low & 0x3FFU);
    length *= 2;
  }
  std::string character;
  if (code != 0 && code >> 11U != 0x1B) {
    character = code < 0x80 ? std::string(1, static_cast<char>(code)) : encode(code);
  }
  result += character.empty() ? text.substr(0, length) : character;
  return length;
}
// NOLINTEND(readability-magic-numbers)

std::string json_unquoted(std::string_view quoted, EncodeCharacter encode) {
  std::string_view text = quoted.substr(1, quoted.size() - 2);
  std::string result;
  for (size_t escape = text.find('\\'); escape < text.size() - 1 && !text.empty(); escape = text.find('\\')) {
    result += text.substr(0, escape);
    text.remove_prefix(escape);
    if (text[1] == 'u') {
      text.remove_prefix(add_escaped_character(text, encode, result));
    } else {
      const size_t control = std::string_view("bfnrt").find(text[1]);
      result += control == std::string_view::npos ? text[1] : std::string_view("\b\f\n\r\t")[control];
      text.remove_prefix(2);
    }
  }
  return result.append(text);
}

bool is_key_letter(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_' || static_cast<signed char>(c) < 0;
}

bool is_key_character(char c) { return is_key_letter(c) || (c >= '0' && c <= '9'); }

class JsonPathParser {
 public:
  JsonPathParser(std::string_view text, EncodeCharacter encode) : given_(text), rest_(text), encode_(encode) {}

  JsonPath parse() {
    expect(take("$"));
    JsonPath path;
    while (!take_spaces().empty()) {
      if (take("[")) {
        path.push_back(subscript());
        expect(take("]"));
      } else {
        expect(take("."));
        if (take(".")) {  // as other dialects write any depth
          path.push_back({StepKind::any_depth});
        }
        path.push_back(member());
      }
    }
    return path;
  }

 private:
  std::string_view take_spaces() {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(json_spaces), rest_.size()));
    return rest_;
  }

  bool take(std::string_view token) {
    const bool is_next = take_spaces().starts_with(token);
    rest_.remove_prefix(is_next ? token.size() : 0);
    return is_next;
  }

  std::string_view take_bytes(size_t count) {
    expect(count > 0 && count <= rest_.size());
    return std::exchange(rest_, rest_.substr(count)).substr(0, count);
  }

  void expect(bool is_valid) const {
    if (!is_valid) {
      throw Error(sqlstate::invalid_parameter, cat("invalid path ", in_quotes(given_)))
          .with_hint(R"(Write $, followed by any of .key, ."any key", .*, .**, [0] and [*], as in $.billing.email.)");
    }
  }

  std::optional<JsonStep> quoted_key() {
    if (!take_spaces().starts_with('"') && !rest_.starts_with('\'')) {
      return std::nullopt;
    }
    return JsonStep{StepKind::key, json_unquoted(take_bytes(quoted_length(rest_)), encode_)};
  }

  JsonStep member() {
    if (take("**")) {
      return {StepKind::any_depth};
    }
    if (take("*")) {
      return {StepKind::any_key};
    }
    if (std::optional<JsonStep> step = quoted_key()) {
      return std::move(*step);
    }
    const auto is_bare = [](char c) { return is_key_character(c) || c == '-' || c == '$'; };
    return {StepKind::key, std::string(take_bytes(std::ranges::find_if_not(rest_, is_bare) - rest_.begin()))};
  }

  JsonStep subscript() {
    if (take("*")) {
      return {StepKind::any_index};
    }
    if (std::optional<JsonStep> step = quoted_key()) {
      return std::move(*step);
    }
    JsonStep step{StepKind::index};
    const std::from_chars_result number = std::from_chars(rest_.data(), rest_.data() + rest_.size(), step.index);
    expect(number.ec == std::errc());
    take_bytes(number.ptr - rest_.data());
    return step;
  }

  std::string_view given_;
  std::string_view rest_;
  EncodeCharacter encode_;
};

// It keeps its own stack, since a document may nest deeply.
class JsonRewriter {
 public:
  JsonRewriter(std::string_view document, std::span<const JsonSelector> selectors, EncodeCharacter encode,
               const RewriteJson& rewrite)
      : document_(document), selectors_(selectors), encode_(encode), rewrite_(rewrite) {}

  [[nodiscard]] const JsonPath& place() const { return place_; }

  std::string run() {
    for (size_t selector = 0; selector < selectors_.size(); ++selector) {
      matches_.push_back({selector, 0});
    }
    visit_value(0, none);
    while (!open_.empty()) {
      if (const char next = skip_separators(); next == ']' || next == '}' || next == '\0') {
        ++at_;
        matches_.resize(open_.back().first_match);
        open_.pop_back();
        place_.pop_back();
      } else {
        const size_t first_match = matches_.size();
        enter_child(open_.back());
        visit_value(first_match, open_.back().selector);
      }
    }
    return std::move(result_.append(document_.substr(copied_)));
  }

 private:
  static constexpr size_t none = SIZE_MAX;

  // A selector whose first steps lead to a value.
  struct Match {
    size_t selector = 0;
    size_t steps = 0;

    bool operator==(const Match&) const = default;
  };

  struct Container {
    bool is_object;
    size_t first_match;
    size_t selector;  // that covers it
    size_t next_index = 0;
  };

  [[nodiscard]] const JsonStep* next_step(Match match) const {
    const JsonPath& path = selectors_[match.selector].path;
    return match.steps < path.size() ? &path[match.steps] : nullptr;
  }

  void add_match(size_t first_match, Match match) {
    if (std::ranges::count(std::span(matches_).subspan(first_match), match) == 0) {
      matches_.push_back(match);
    }
  }

  char skip_separators() {
    while (at_ < document_.size() && (document_[at_] <= ' ' || document_[at_] == ',' || document_[at_] == ':')) {
      ++at_;
    }
    return at_ < document_.size() ? document_[at_] : '\0';
  }

  std::string_view take_value() {
    const size_t start = at_;
    size_t depth = 0;
    do {
      const char next = skip_separators();
      if (next == '"') {
        at_ += quoted_length(document_.substr(at_));
      } else if (next == '[' || next == '{' || next == ']' || next == '}') {
        depth = next == '[' || next == '{' ? depth + 1 : depth - 1;
        ++at_;
      } else {
        at_ = document_.find_first_of(",]} \t\n\r", at_);
      }
      at_ = std::min(at_, document_.size());
    } while (depth > 0 && at_ < document_.size());
    return document_.substr(start, at_ - start);
  }

  // `token` has just been taken.
  void offer(size_t selector, JsonPart part, std::string_view token) {
    const bool is_quoted = part == JsonPart::key || part == JsonPart::string;
    if (const auto changed = rewrite_(selector, part, is_quoted ? json_unquoted(token, encode_) : std::string(token))) {
      result_ += document_.substr(copied_, at_ - token.size() - copied_);
      result_ += *changed;
      copied_ = at_;
    }
  }

  // Takes the next member's key, or counts the next element, and adds the matches that lead on to its value.
  void enter_child(Container& parent) {
    const size_t first_match = matches_.size();
    const size_t index = place_.back().index = parent.next_index++;
    const std::string_view token = parent.is_object ? take_value() : "";
    std::string& key = place_.back().key;
    key = parent.is_object && parent.first_match < first_match ? json_unquoted(token, encode_) : "";
    if (parent.is_object && parent.selector != none) {
      offer(parent.selector, JsonPart::key, token);
    }
    for (size_t i = parent.first_match; i < first_match; ++i) {
      const Match match = matches_[i];
      const JsonStep* const step = next_step(match);
      if (step == nullptr) {
        continue;
      }
      const bool wants_key = step->kind == StepKind::key || step->kind == StepKind::any_key;
      if (step->kind == StepKind::any_depth || (wants_key && !parent.is_object)) {
        add_match(first_match, match);
      } else if (wants_key ? step->kind == StepKind::any_key || step->key == key
                           : !parent.is_object && (step->kind == StepKind::any_index || step->index == index)) {
        add_match(first_match, {match.selector, match.steps + 1});
      }
    }
  }

  // Takes the steps that stay at the value, and returns the first selector that ends there.
  size_t finish_matches(size_t first_match, bool is_array) {
    size_t selector = none;
    for (size_t i = first_match; i < matches_.size(); ++i) {
      const Match match = matches_[i];
      const JsonStep* const step = next_step(match);
      if (step == nullptr) {
        selector = std::min(selector, match.selector);
      } else if (step->kind == StepKind::any_depth ||
                 (!is_array &&
                  (step->kind == StepKind::any_index || (step->kind == StepKind::index && step->index == 0)))) {
        add_match(first_match, {match.selector, match.steps + 1});
      }
    }
    return selector;
  }

  void visit_value(size_t first_match, size_t covering) {
    const char first = skip_separators();
    const size_t own = finish_matches(first_match, first == '[');
    const size_t selector = own == none ? covering : own;
    const bool is_container = first == '[' || first == '{';
    if (is_container && (selector == none ? first_match < matches_.size() : !selectors_[selector].takes_containers)) {
      open_.push_back({first == '{', first_match, selector});
      place_.push_back({first == '{' ? StepKind::key : StepKind::index});
      ++at_;
      return;
    }
    const std::string_view token = take_value();
    matches_.resize(first_match);
    if (selector != none && first != 'n') {
      const JsonPart scalar = first == 't' || first == 'f' ? JsonPart::boolean : JsonPart::number;
      offer(selector, is_container ? JsonPart::container : first == '"' ? JsonPart::string : scalar, token);
    }
  }

  std::string_view document_;
  std::span<const JsonSelector> selectors_;
  EncodeCharacter encode_;
  const RewriteJson& rewrite_;
  size_t at_ = 0;
  size_t copied_ = 0;
  std::string result_;
  std::vector<Match> matches_;  // of each open container, and then of the current value
  std::vector<Container> open_;
  JsonPath place_;  // a step for each open container, with its key if a path could match that
};

std::string step_text(const JsonStep& step) {
  switch (step.kind) {
    case StepKind::any_key:
      return ".*";
    case StepKind::index:
      return cat('[', step.index, ']');
    case StepKind::any_index:
      return "[*]";
    case StepKind::any_depth:
      return ".**";
    case StepKind::key:
      break;
  }
  return json_member_text(step.key);
}

}  // namespace

JsonPath parse_json_path(std::string_view text, EncodeCharacter encode) { return JsonPathParser(text, encode).parse(); }

std::string json_path_text(const JsonPath& path) { return cat('$', join(path, "", step_text)); }

std::string json_member_text(std::string_view key) {
  const bool is_bare = !key.empty() && is_key_letter(key.front()) && std::ranges::all_of(key, is_key_character);
  return is_bare ? cat('.', key) : cat('.', json_quoted(key));
}

std::string json_quoted(std::string_view text) {
  constexpr std::string_view hex = "0123456789abcdef";
  std::string quoted = "\"";
  for (const char c : text) {
    if (const auto byte = static_cast<unsigned char>(c); byte < ' ') {
      quoted += cat("\\u00", hex[byte / hex.size()], hex[byte % hex.size()]);
    } else {
      quoted.append(c == '"' || c == '\\' ? 1 : 0, '\\') += c;
    }
  }
  return quoted + '"';
}

std::string rewrite_json(std::string_view document, std::span<const JsonSelector> selectors, EncodeCharacter encode,
                         const RewriteJson& rewrite) {
  return JsonRewriter(document, selectors, encode, rewrite).run();
}

void walk_json(std::string_view document, EncodeCharacter encode, const VisitJson& visit) {
  const JsonSelector all{{JsonStep{StepKind::any_depth}}};
  RewriteJson keep;
  JsonRewriter walker(document, {&all, 1}, encode, keep);
  keep = [&](size_t, JsonPart part, const std::string& text) {
    visit(walker.place(), part, text);
    return std::optional<std::string>();
  };
  walker.run();
}

}  // namespace lu::plan

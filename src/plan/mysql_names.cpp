#include "plan/mysql_names.hpp"

namespace lu::plan {

std::string in_lower_case(std::string_view text) {
  std::string lower(text);
  std::ranges::transform(lower, lower.begin(), [](char letter) {
    return letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter - 'A' + 'a') : letter;
  });
  return lower;
}

std::string folded_name(std::string_view raw, std::string_view suffix) {
  constexpr size_t max_bytes = 63;
  const auto is_inside_character = [&](size_t at) {
    return at < raw.size() && (static_cast<unsigned char>(raw[at]) & 0xC0U) == 0x80U;
  };
  size_t length = std::min(raw.size(), max_bytes - suffix.size());
  while (length > 0 && is_inside_character(length)) {
    --length;
  }
  return cat(in_lower_case(raw.substr(0, length)), suffix);
}

std::string take_name(std::set<std::string>& taken, std::string_view raw) {
  std::string name = folded_name(raw);
  for (int number = 2; !taken.insert(name).second; ++number) {
    name = folded_name(raw, cat("_", number));
  }
  return name;
}

Names local_names(const Names& raw, bool are_columns) {
  std::set<std::string> taken;
  if (are_columns) {
    taken = {"tableoid", "xmin", "cmin", "xmax", "cmax", "ctid"};
  }
  std::vector<std::tuple<bool, std::string_view, size_t>> order;
  order.reserve(raw.size());
  for (size_t i = 0; i < raw.size(); ++i) {
    order.emplace_back(folded_name(raw[i]) != raw[i], raw[i], i);
  }
  std::ranges::sort(order);
  // A numbered name must not be one that another has by itself.
  Names names(raw.size());
  for (const auto& [is_changed, name, i] : order) {
    names[i] = taken.insert(folded_name(name)).second ? folded_name(name) : "";
  }
  for (const auto& [is_changed, name, i] : order) {
    if (names[i].empty()) {
      names[i] = take_name(taken, name);
    }
  }
  return names;
}

}  // namespace lu::plan

#include "plan/radix_sort.hpp"

#include <bit>

namespace lu::plan {

void sort_by_key(std::vector<KeyedValue>& items, std::vector<KeyedValue>& spare) {
  if (std::ranges::is_sorted(items, {}, &KeyedValue::key)) {
    return;
  }
  constexpr unsigned digit_bits = 11;
  const auto [lowest, highest] = std::ranges::minmax(items, {}, &KeyedValue::key);
  const auto distance = [from = static_cast<std::uint64_t>(lowest.key)](const KeyedValue& item) {
    return static_cast<std::uint64_t>(item.key) - from;
  };
  spare.resize(items.size());
  for (unsigned shift = 0; shift < static_cast<unsigned>(std::bit_width(distance(highest))); shift += digit_bits) {
    std::array<size_t, size_t{1} << digit_bits> starts{};
    const auto digit = [&](const KeyedValue& item) { return (distance(item) >> shift) % starts.size(); };
    for (const KeyedValue& item : items) {
      ++starts[digit(item)];
    }
    std::exclusive_scan(starts.begin(), starts.end(), starts.begin(), size_t{0});
    for (const KeyedValue& item : items) {
      spare[starts[digit(item)]++] = item;
    }
    items.swap(spare);
  }
}

}  // namespace lu::plan

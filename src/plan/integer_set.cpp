#include "plan/integer_set.hpp"

#include <cstring>

namespace lu::plan {

void IntegerSet::give_up() {
  has_given_up_ = true;
  free_pages_ += pages_.size();
  pages_.clear();
  last_ = nullptr;
}

bool IntegerSet::turn_to(std::uint64_t number) {
  if (const auto found = pages_.find(number); found != pages_.end()) {
    last_ = &found->second;
  } else if (has_given_up_ || free_pages_ == 0) {
    give_up();
  } else {
    --free_pages_;
    last_ = &pages_[number];
  }
  last_number_ = number;
  return last_ != nullptr;
}

std::string IntegerSet::pack() const {
  std::string packed(1, static_cast<char>(has_given_up_));
  for (const auto& [number, page] : pages_) {
    packed.append(reinterpret_cast<const char*>(&number), sizeof number);
    packed.append(reinterpret_cast<const char*>(&page), sizeof page);
  }
  return packed;
}

void IntegerSet::merge(std::string_view packed) {
  if (packed.front() != 0) {
    give_up();
  }
  std::uint64_t number = 0;
  Page page;
  for (packed.remove_prefix(1); !packed.empty(); packed.remove_prefix(sizeof number + sizeof page)) {
    std::memcpy(&number, packed.data(), sizeof number);
    std::memcpy(static_cast<void*>(&page), &packed[sizeof number], sizeof page);
    if (turn_to(number)) {
      *last_ |= page;
    }
  }
}

bool IntegerSet::is_known_subset_of(const IntegerSet& other) const {
  return !has_given_up_ && !other.has_given_up_ && std::ranges::all_of(pages_, [&](const auto& page) {
    const auto found = other.pages_.find(page.first);
    return found != other.pages_.end() && (page.second & ~found->second).none();
  });
}

}  // namespace lu::plan

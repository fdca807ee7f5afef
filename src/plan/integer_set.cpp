#include "plan/integer_set.hpp"

namespace lu::plan {

bool IntegerSet::turn_to(std::uint64_t number) {
  if (const auto found = pages_.find(number); found != pages_.end()) {
    last_ = &found->second;
  } else if (has_given_up_ || free_pages_ == 0) {
    has_given_up_ = true;
    free_pages_ += pages_.size();
    pages_.clear();
    last_ = nullptr;
  } else {
    --free_pages_;
    last_ = &pages_[number];
  }
  last_number_ = number;
  return last_ != nullptr;
}

bool IntegerSet::is_known_subset_of(const IntegerSet& other) const {
  return !has_given_up_ && !other.has_given_up_ && std::ranges::all_of(pages_, [&](const auto& page) {
    const auto found = other.pages_.find(page.first);
    return found != other.pages_.end() && (page.second & ~found->second).none();
  });
}

}  // namespace lu::plan

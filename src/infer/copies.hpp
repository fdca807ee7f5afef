// Finds copies of many values in many texts, by hashes, in bounded memory.
//
// A value is its sequence of words, so a copy may stand inside a longer text, in another letter case and with other
// punctuation. A text takes time in proportion to its length, however many values there are. Texts are in UTF-8.
#pragma once

#include "core/base.hpp"

namespace lu::infer {

class CopyFinder {
 public:
  explicit CopyFinder(size_t memory_bytes);

  // First, every text. A value with words that no text has in that order then takes no memory.
  void preview(std::string_view text);

  // Then the values. One that is so short that it could stand anywhere by chance is left out.
  void add(std::string_view value, std::uint32_t origin);
  [[nodiscard]] bool is_empty() const { return values_.empty(); }
  [[nodiscard]] bool is_full() const { return values_.size() >= max_values_; }
  void forget_values();

  // Then the texts again. An origin may be reported several times.
  void find(std::string_view text, const std::function<void(std::uint32_t origin)>& report);

 private:
  struct Extent {
    size_t bytes = 0;  // from the first word to the last
    bool has_letter = false;
  };

  Extent read_words(std::string_view text);
  [[nodiscard]] std::uint64_t hash_of(size_t first, size_t count) const;

  size_t max_values_;
  std::vector<bool> previewed_;  // by the hash of a word, or of two in a row
  std::vector<bool> first_words_;
  std::map<size_t, std::uint64_t> lengths_;  // of the values, in words, each with that power of the hash's multiplier
  std::unordered_multimap<std::uint64_t, std::uint32_t> values_;
  // Of the current text: the hashes of its first words, from none to all.
  std::vector<std::uint64_t> prefixes_;
};

}  // namespace lu::infer

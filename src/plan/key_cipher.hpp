// The permutation of keys behind the mask method `key`. It keeps a key's form, and can be undone.
//
// The result depends on the key's text and not on its type, so columns that a link joins stay joined: an integer equals
// its text, and letter case and trailing spaces are carried over. Masked keys are stored, so no result may ever change.
#pragma once

#include "plan/fakes.hpp"
#include "plan/ff1.hpp"

namespace lu::plan {

inline constexpr size_t max_key_bytes = 4096;

class KeyCipher {
 public:
  explicit KeyCipher(const Digest& secret);

  // Takes valid UTF-8 of up to max_key_bytes.
  std::string apply(Direction direction, std::string_view key);
  // For a number that may have a fraction. That stays, since 1.0 must go on being equal to 1.
  std::string apply_to_number(Direction direction, std::string_view number);

 private:
  void permute(Direction direction, std::uint32_t radix, std::string_view tweak, Numerals& numerals);
  std::string permuted_integer(Direction direction, std::string_view integer);
  std::string permuted_uuid(Direction direction, std::string_view uuid);
  std::string permuted_text(Direction direction, std::string_view text);

  Ff1 ff1_;
};

}  // namespace lu::plan

// What one mask makes of one value: a column's, an array's element, or a part of a JSON document.
#pragma once

#include "plan/fakes.hpp"
#include "plan/json_path.hpp"
#include "transform/hmac.hpp"
#include "transform/key_masks.hpp"

namespace lu::transform {

// Its errors can show the value, so only a Masker calls it.
class ValueMasker {
 public:
  // `values` has the type of the values, and `label` names the masked column. Refuses a mask that does not suit them.
  ValueMasker(Mask mask, Column values, std::string label);

  [[nodiscard]] const Mask& mask() const { return mask_; }

  // `raw` is the same value as `text`, if the caller has it.
  std::optional<std::string> apply(std::string text, std::optional<Datum> raw = std::nullopt);
  // As a plan::RewriteJson.
  std::optional<std::string> apply_in_json(plan::JsonPart part, const std::string& text);

  [[nodiscard]] Error unsuitable(std::string detail, std::string hint) const;

 private:
  [[nodiscard]] bool suits_type() const;
  void check_uniqueness() const;
  [[nodiscard]] plan::KeyedHash keyed_hash() const;
  plan::KeyedHash quick_hash();
  std::string masked_string(const std::string& text);
  std::string masked_number(const std::string& text);
  std::optional<std::string> function_result(Datum raw, const std::string& text);
  int shift_days();
  std::string shifted(Datum raw);
  std::string shifted_string(const std::string& text);

  Mask mask_;
  Hmac hmac_;
  Column values_;
  std::string label_;
  bool is_string_;
  plan::Room room_;
  FmgrInfo output_;
  std::unique_ptr<pg::KeptStatement> function_;
  std::optional<KeyMasker> key_masker_;
  // These follow from the key, and are worked out when they are first needed.
  std::optional<plan::Digest> quick_key_;
  int shift_days_ = 0;
};

// The most characters that the column's values may have, also through domains.
size_t length_limit(const Column& column);

// How Mask::value ends for a function that takes the digest.
inline constexpr std::string_view with_digest = "($1, $2)";

}  // namespace lu::transform

// Applies a mask to the values of its column.
#pragma once

#include "plan/fakes.hpp"
#include "transform/masks.hpp"

namespace lu::transform {

// It lives in the memory context that is current when it is made. No error that it raises shows a value.
class Masker {
 public:
  // Refuses a mask that does not suit the column.
  Masker(const Mask& mask, const TableDef& table, const Column& column);

  // NULL stays NULL. The result lives in the current memory context.
  NullableDatum apply(NullableDatum raw);
  std::optional<std::string> apply_to_text(const std::string& raw);

  // Runs something else that handles a raw value of the column, and keeps the value out of its errors.
  void discreetly(const std::function<void()>& work) const;

 private:
  void check_type() const;
  void check_uniqueness() const;
  [[nodiscard]] Error unsuitable(std::string detail, std::string hint) const;
  [[nodiscard]] plan::Digest hash(std::string_view message) const;
  std::optional<std::string> masked_text(Datum raw);
  std::optional<std::string> function_result(Datum raw, const std::string& text);
  [[nodiscard]] Datum shifted(Datum raw) const;
  std::string text_of(Datum value);
  NullableDatum value_of(std::optional<std::string> text);

  Mask mask_;
  Column column_;
  std::string label_;
  bool is_string_;
  plan::Room room_;
  FmgrInfo output_{};
  FmgrInfo input_{};
  Oid input_parameter_ = InvalidOid;
  std::unique_ptr<pg::KeptStatement> function_;
};

// The most characters that the column's values may have, also through domains.
size_t length_limit(const Column& column);

// The function that `name` means, as Mask::value has it. Empty if there is none for the column's type.
std::string find_mask_function(std::string_view name, const Column& column);

// Whether a parallel worker may apply it.
bool is_parallel_safe(const Mask& mask, const Column& column);

}  // namespace lu::transform

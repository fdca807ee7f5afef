// Applies a column's masks to its values.
#pragma once

#include "transform/value_masker.hpp"

namespace lu::transform {

// It lives in the memory context that is current when it is made. No error that it raises shows a value.
class Masker {
 public:
  // Refuses a mask that does not suit the column. With `only`, which is one of `masks`, the values have been through
  // the others already.
  Masker(const ColumnMasks& masks, const TableDef& table, const Column& column, const Mask* only = nullptr);
  Masker(const Mask& mask, const TableDef& table, const Column& column) : Masker(ColumnMasks{mask}, table, column) {}

  // NULL stays NULL. The result lives in the current memory context.
  NullableDatum apply(NullableDatum raw);
  std::optional<std::string> apply_to_text(const std::string& raw);
  // For the binary form of the column's type. That of jsonb is text, which is masked before it is parsed, so that it is
  // parsed only once. Nothing for any other value.
  std::optional<NullableDatum> apply_to_binary(std::string_view raw);

  // Runs something else that handles a raw value of the column, and keeps the value out of its errors.
  void discreetly(const std::function<void()>& work) const;

 private:
  void add_path(const Mask& mask, bool applies);
  std::optional<std::string> masked_text(Datum raw);
  std::string masked_document(std::string_view document);
  std::string text_of(Datum value);
  NullableDatum value_of(std::optional<std::string> text);

  Column column_;
  std::string label_;
  Names functions_;
  bool needs_settings_ = false;
  int array_depth_ = 0;  // how many arrays are around the column's innermost values
  std::optional<ValueMasker> whole_;
  bool masks_elements_ = false;  // with `whole_`
  std::vector<plan::JsonSelector> selectors_;
  std::vector<std::optional<ValueMasker>> at_paths_;  // by selector; nothing for one that is not to be applied
  FmgrInfo output_{};
  FmgrInfo input_{};
  Oid input_parameter_ = InvalidOid;
};

// The plan::EncodeCharacter of this database.
std::string encoded_character(char32_t code);

// Reads a path as a user has typed it, or as Mask::path has it.
plan::JsonPath parse_mask_path(std::string_view text);

// The function that `name` means, as Mask::value has it. Empty if there is none for the values that `mask` would get.
std::string find_mask_function(std::string_view name, const Mask& mask, const Column& column);

// Whether a parallel worker may apply them.
bool is_parallel_safe(const ColumnMasks& masks, const Column& column);

}  // namespace lu::transform

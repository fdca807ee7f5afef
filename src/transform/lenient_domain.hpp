// A column's domain without those of its checks that are NOT VALID both here and on the source.
//
// The domain's own input function applies every check. So values are read as the base type, and checked here.
#pragma once

#include "rows/key_type.hpp"

namespace lu::transform {

// It lives in the memory context that is current when it is made.
class LenientDomain : NonCopyable {
 public:
  // Null if all checks apply. `unvalidated` names those that are NOT VALID on the source.
  static std::unique_ptr<LenientDomain> of(const Column& column, const Names& unvalidated);

  LenientDomain(const Column& column, Names tolerated);
  ~LenientDomain();

  // The column as if it had the base type.
  [[nodiscard]] const Column& plain_column() const { return plain_column_; }
  void check(NullableDatum value);

 private:
  Oid domain_;
  Column plain_column_;
  Names tolerated_;
  DomainConstraintRef* constraints_ = nullptr;
  ExprContext* context_ = nullptr;
};

}  // namespace lu::transform

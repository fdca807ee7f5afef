// Decides whether a type's input function has kept all that a text says.
//
// Text is only a spelling, so '042' may become 42. But some input functions round, or pass over a time of day, a time
// zone or a repeated key without a word.
#pragma once

#include "pg/base.hpp"

namespace lu::transform {

bool may_drop_part_of_text(Oid type);
// `value` was read from `text`, and is written as `held`.
bool keeps_all_of_text(Oid type, const char* text, Datum value, std::string_view held);

}  // namespace lu::transform

// What an application is likely to mean by the English name of a column, or by a value in a list.
#pragma once

#include "core/base.hpp"

namespace lu::plan {

enum class Meaning : std::uint8_t {
  none,
  retirement,  // when set, the row is hidden or has gone wrong: deleted_at, is_banned, error_message
  expiry,
  activity,  // is_active, enabled
  creation,
  change,
  start,
  birth,
  identifier,
};

Meaning meaning_of(std::string_view name);

// Of a name in snake_case or camelCase, in lower case. A run of digits is a word.
Names words_of(std::string_view name);

}  // namespace lu::plan

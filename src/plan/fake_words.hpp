// Masks that read like real values.
//
// A result fits its room, and is never the raw value. It is stored, so it must not change between versions.
#pragma once

#include "plan/fakes.hpp"

namespace lu::plan {

enum class Wording : char { first_name, last_name, city, company, username, url, lorem };

inline constexpr size_t shortest_unique_url = 24;

// A user name and a URL always have 62 random bits, room permitting, and the others end in those if they must be
// unique. Lorem ipsum is about as long as the raw value, which has that many `characters`.
std::string fake_words(Wording wording, std::string_view raw, size_t characters, Room room, const KeyedHash& hash);

}  // namespace lu::plan

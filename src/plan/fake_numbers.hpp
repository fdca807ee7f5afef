// Masks for card numbers, IBANs, IP addresses and UUIDs, whose results pass an application's validation.
//
// Distinct values stay distinct, and no value stays as it is unless it has nothing to replace. A value that is not of
// the expected kind is masked all the same. Results are stored, so they must not change between versions.
#pragma once

#include "plan/fakes.hpp"

namespace lu::plan {

inline constexpr size_t shortest_card = 12;  // in digits
inline constexpr size_t shortest_unique_ip = 15;
inline constexpr size_t shortest_unique_uuid = 32;

// These keep the format, and the card's network or the IBAN's country. The check digits are right even if they were
// wrong, so two values of which one was invalid can meet, with the odds of equal random digits.
std::string fake_card(std::string_view raw, const KeyedHash& hash, FirstCharacter first_character);
std::string fake_iban(std::string_view raw, const KeyedHash& hash, FirstCharacter first_character);

// Keeps the family and the length of the prefix. A network stays one, and addresses with its prefix stay in it.
std::string fake_ip(std::string_view raw, Room room, const KeyedHash& hash);

// Of version 4, and spelled as the raw one is.
std::string fake_uuid(std::string_view raw, Room room, const KeyedHash& hash);

}  // namespace lu::plan

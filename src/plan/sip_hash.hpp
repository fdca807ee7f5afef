// SipHash-2-4, a keyed hash for short messages. A permutation hashes nine times, which HMAC makes too slow for a load.
#pragma once

#include "plan/fakes.hpp"

namespace lu::plan {

// The 128 bits of the hash, twice. Its key is the first half of `key`.
Digest sip_hash(const Digest& key, std::string_view message);

}  // namespace lu::plan

// HMAC-SHA-256 of many messages under one key. The server's pg_hmac sets the key up again for each, which takes longer
// than the hash.
#pragma once

#include "plan/fakes.hpp"

struct hmac_ctx_st;

namespace lu::transform {

class Hmac {
 public:
  explicit Hmac(std::string_view key);

  [[nodiscard]] plan::Digest of(std::string_view message) const;

 private:
  std::unique_ptr<hmac_ctx_st, void (*)(hmac_ctx_st*)> context_;
};

}  // namespace lu::transform

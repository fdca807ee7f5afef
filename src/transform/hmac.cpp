#include "transform/hmac.hpp"

// It chooses the version of OpenSSL's interface.
#include "pg/base.hpp"
// So this comes second.
#include <openssl/hmac.h>

namespace lu::transform {
namespace {

void check_hmac(bool has_worked) {
  if (!has_worked) {
    throw Error(sqlstate::internal, "could not compute an HMAC");
  }
}

}  // namespace

Hmac::Hmac(std::string_view key) : context_(HMAC_CTX_new(), HMAC_CTX_free) {
  check_hmac(context_ != nullptr &&
             HMAC_Init_ex(context_.get(), key.data(), static_cast<int>(key.size()), EVP_sha256(), nullptr) == 1);
}

plan::Digest Hmac::of(std::string_view message) const {
  std::array<uint8, sizeof(plan::Digest)> bytes{};
  check_hmac(HMAC_Init_ex(context_.get(), nullptr, 0, nullptr, nullptr) == 1 &&
             HMAC_Update(context_.get(), reinterpret_cast<const uint8*>(message.data()), message.size()) == 1 &&
             HMAC_Final(context_.get(), bytes.data(), nullptr) == 1);
  plan::Digest digest{};
  for (size_t i = 0; i < bytes.size(); ++i) {
    digest.at(i / sizeof(uint64)) = digest.at(i / sizeof(uint64)) << BITS_PER_BYTE | bytes.at(i);
  }
  return digest;
}

}  // namespace lu::transform

// Sets the secret from which the keys of all masks are derived.
//
// No stored row or version is ever left with values of a former key, since they would match nothing that comes later.
#pragma once

#include "pg/base.hpp"

namespace lu::define {

void set_masking_key(const std::string& secret);

}  // namespace lu::define

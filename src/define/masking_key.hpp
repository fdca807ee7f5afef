// Sets the secret from which the keys of all masks are derived.
//
// No stored row or version is ever left with values of a former key, since they would match nothing that comes later.
#pragma once

#include "pg/base.hpp"

namespace lu::define {

void set_masking_key(const std::string& secret);

// Whether the current role may read and set it.
bool owns_masking_key();
// As it is stored, whatever the role. Empty if there is none yet.
std::string masking_key();

// These make this database mask as another does.

void adopt_masking_key(const std::string& key);

// What a column's key is derived with there, where its table may have another owner.
struct KeyName {
  Oid table;
  std::string column;
  std::string name;
};

void adopt_key_names(std::vector<KeyName> names);

}  // namespace lu::define

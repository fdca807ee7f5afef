// When each entry of the archive runs.
#pragma once

#include "clone/scope.hpp"

namespace lu::clone {

struct Stages {
  Stages(const Archive& archive, const Scope& scope, const Details& details, bool privileges, bool has_public);

  Entries before_rows;
  Entries after_rows;
  Entries after_refresh;
  std::vector<Object> lost;  // that have an entry
};

}  // namespace lu::clone

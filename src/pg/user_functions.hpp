// What an expression may do besides computing its value.
#pragma once

#include "pg/compat.hpp"

namespace lu::pg {

// Such a function may read any table. It is a tree walker, so `node` may be null, a list or a query.
inline bool calls_mutable_user_function(Node* node, void* /*context*/) noexcept {
  const auto is_one = [](Oid function, void*) {
    return function >= FirstNormalObjectId && func_volatile(function) != PROVOLATILE_IMMUTABLE;
  };
  return node != nullptr && (check_functions_in_node(node, is_one, nullptr) ||
                             compat::walk_tree(node, calls_mutable_user_function, nullptr));
}

}  // namespace lu::pg

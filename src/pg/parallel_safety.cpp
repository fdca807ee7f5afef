#include "pg/parallel_safety.hpp"

#include "pg/compat.hpp"
#include "pg/types.hpp"

namespace lu::pg {
namespace {

bool is_unsafe_function(Oid function, void* /*unused*/) { return func_parallel(function) != PROPARALLEL_SAFE; }

// Adds the domains that values are cast to to a list of OIDs.
bool finds_unsafe_call(Node* node, void* domains) {
  if (node == nullptr) {
    return false;
  }
  if (IsA(node, CoerceToDomain)) {
    List*& list = *static_cast<List**>(domains);
    list = lappend_oid(list, castNode(CoerceToDomain, node)->resulttype);
  }
  return IsA(node, NextValueExpr) || check_functions_in_node(node, is_unsafe_function, nullptr) ||
         compat::walk_tree(node, finds_unsafe_call, domains);
}

bool has_unsafe_input_or_output(Oid type) noexcept {
  const std::array columns = {Anum_pg_type_typinput, Anum_pg_type_typoutput, Anum_pg_type_typreceive};
  return std::ranges::any_of(columns, [&](int column) {
    const Oid function = GetSysCacheOid1(TYPEOID, static_cast<AttrNumber>(column), ObjectIdGetDatum(type));
    return function != InvalidOid && is_unsafe_function(function, nullptr);
  });
}

// A domain's check may name further domains, and even its own.
bool are_parallel_safe(Node* expression, std::vector<Oid> types) {
  std::set<Oid> seen;
  List* domains = NIL;
  const auto has_unsafe_call = [&](Node* node) { return call(finds_unsafe_call, node, static_cast<void*>(&domains)); };
  bool is_safe = !has_unsafe_call(expression);
  while (is_safe && (domains != NIL || !types.empty())) {
    for (; domains != NIL; domains = list_delete_last(domains)) {
      types.push_back(llast_oid(domains));
    }
    for (const Oid type : all_types_in(std::exchange(types, {}))) {
      is_safe =
          is_safe && (!seen.insert(type).second || !(call(has_unsafe_input_or_output, type) ||
                                                     has_unsafe_call(reinterpret_cast<Node*>(domain_checks(type)))));
    }
  }
  return is_safe;
}

}  // namespace

bool is_parallel_safe_function(Oid function) {
  return function != InvalidOid && !call(is_unsafe_function, function, nullptr);
}

bool is_parallel_safe_expression(Node* expression) { return are_parallel_safe(expression, {}); }

bool is_parallel_safe_type(Oid type) { return are_parallel_safe(nullptr, {type}); }

}  // namespace lu::pg

#include "pg/types.hpp"

namespace lu::pg {

std::vector<Oid> types_within(Oid type) {
  switch (call(get_typtype, type)) {
    case TYPTYPE_DOMAIN:
      return {call(getBaseType, type)};
    case TYPTYPE_RANGE:
      return {call(get_range_subtype, type)};
    case TYPTYPE_MULTIRANGE:
      return {call(get_multirange_range, type)};
    case TYPTYPE_COMPOSITE: {
      TupleDesc layout = call(lookup_rowtype_tupdesc_copy, type, -1);
      std::vector<Oid> fields;
      for (int position = 0; position < layout->natts; ++position) {
        if (!TupleDescAttr(layout, position)->attisdropped) {
          fields.push_back(TupleDescAttr(layout, position)->atttypid);
        }
      }
      return fields;
    }
    default:
      const Oid element = call(get_element_type, type);
      return element == InvalidOid ? std::vector<Oid>{} : std::vector<Oid>{element};
  }
}

std::set<Oid> all_types_in(std::vector<Oid> types) {
  std::set<Oid> seen;
  while (!types.empty()) {
    const Oid type = types.back();
    types.pop_back();
    if (seen.insert(type).second) {
      std::ranges::copy(types_within(type), std::back_inserter(types));
    }
  }
  return seen;
}

List* domain_checks(Oid type) {
  return call([&]() noexcept {
    List* checks = NIL;
    if (get_typtype(type) == TYPTYPE_DOMAIN) {
      // The memory context releases it, so it cannot be on the stack.
      auto* const domain = static_cast<DomainConstraintRef*>(palloc(sizeof(DomainConstraintRef)));
      InitDomainConstraintRef(type, domain, CurrentMemoryContext, false);
      for (int i = 0; i < list_length(domain->constraints); ++i) {
        checks = lappend(checks, static_cast<DomainConstraintState*>(list_nth(domain->constraints, i))->check_expr);
      }
    }
    return checks;
  });
}

}  // namespace lu::pg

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

}  // namespace lu::pg

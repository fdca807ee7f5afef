#include "catalog/type_shapes.hpp"

namespace lu::catalog {
namespace {

using Kind = TypeShape::Kind;
using PartsOf = std::function<std::vector<TypePart>(Oid)>;

std::vector<TypePart> fields_of(Oid type) {
  TupleDesc layout = pg::call(lookup_rowtype_tupdesc_copy, type, -1);
  const Oid relation = pg::call(get_typ_typrelid, type);
  std::vector<TypePart> fields;
  for (int i = 0; i < layout->natts; ++i) {
    if (const FormData_pg_attribute* const field = TupleDescAttr(layout, i); !field->attisdropped) {
      fields.push_back({Kind::composite, field->atttypid, field->atttypmod, NameStr(field->attname), relation});
    }
  }
  return fields;
}

std::vector<TypePart> local_parts(Oid type) {
  switch (pg::call(get_typtype, type)) {
    case TYPTYPE_DOMAIN: {
      int32 typmod = -1;
      const Oid base = pg::call(getBaseTypeAndTypmod, type, &typmod);
      return {{Kind::scalar, base, typmod}};
    }
    case TYPTYPE_COMPOSITE:
      return fields_of(type);
    case TYPTYPE_RANGE:
      return {{Kind::range, pg::call(get_range_subtype, type)}};
    case TYPTYPE_MULTIRANGE:
      return {{Kind::multirange, pg::call(get_multirange_range, type)}};
    default:
      break;
  }
  // An oidvector has an element too, but is not written as an array.
  const Oid element = pg::call(get_element_type, type);
  if (element != InvalidOid && pg::call(get_array_type, element) == type) {
    return {{Kind::array, element}};
  }
  return {};
}

// NOLINTNEXTLINE(misc-no-recursion): no type holds itself
TypeShape build_shape(Oid type, int32 typmod, bool is_remote, const PartsOf& parts_of) {
  pg::call([]() noexcept { check_stack_depth(); });
  const std::vector<TypePart> parts = parts_of(type);
  if (!parts.empty() && parts.front().kind == Kind::scalar) {
    return build_shape(parts.front().type, parts.front().typmod, is_remote, parts_of);
  }
  const bool is_known = !is_remote || (is_built_in(type) && pg::call(get_typtype, type) != '\0');
  TypeShape shape{.type = is_known ? type : InvalidOid, .typmod = typmod};
  for (const TypePart& part : parts) {
    shape.kind = part.kind;
    shape.relation = part.relation;
    shape.parts.push_back(build_shape(part.type, part.kind == Kind::array ? typmod : part.typmod, is_remote, parts_of));
    shape.parts.back().name = part.name;
  }
  return shape;
}

}  // namespace

TypeShape shape_of(Oid type, int32 typmod) { return build_shape(type, typmod, false, local_parts); }

TypeShape shape_of(const Column& column) {
  return column.shape ? *column.shape
                      : shape_of(column.type == InvalidOid ? column.base_type : column.type, column.typmod);
}

// The rows begin as those of catalog/table_query do, which includes this query.
std::string RemoteTypes::query(int server_version, std::string_view types_sql) {
  const auto kind = [](Kind whole) { return static_cast<int>(whole); };
  const std::string multirange = cat("UNION ALL SELECT ", kind(Kind::multirange),
                                     ", 0, rngtypid, -1, '' FROM pg_range WHERE rngmultitypid = t.oid");
  return cat(R"(
(WITH RECURSIVE part (whole, relation, kind, place, type, typmod, name) AS (
   SELECT 0::oid, 0::oid, 0, 0, type, -1, ''::name FROM ()",
             types_sql, R"() asked(type)
   UNION
   SELECT t.oid, typrelid, s.* FROM part p,
     LATERAL (SELECT * FROM pg_type WHERE oid = p.type AND p.type >= )",
             FirstGenbkiObjectId, " OFFSET 0) t, LATERAL (SELECT ", kind(Kind::scalar),
             ", 0, typbasetype, typtypmod, ''::name WHERE typtype = 'd' UNION ALL SELECT ", kind(Kind::array),
             ", 0, oid, -1, '' FROM pg_type WHERE oid = t.typelem AND typarray = t.oid UNION ALL SELECT ",
             kind(Kind::composite), R"(, attnum, atttypid, atttypmod, attname FROM pg_attribute
       WHERE attrelid = typrelid AND attnum > 0 AND NOT attisdropped UNION ALL SELECT )",
             kind(Kind::range), ", 0, rngsubtype, -1, '' FROM pg_range WHERE rngtypid = t.oid ",
             server_version >= 140000 ? multirange : "", R"() s)
 SELECT ARRAY[0, 'type part', whole, place, kind, type, typmod, name, relation]::text[] FROM part WHERE whole <> 0))");
}

void RemoteTypes::add(const Names& row) {
  const auto oid = [&](size_t at) { return static_cast<Oid>(std::stoul(row.at(at))); };
  const auto integer = [&](size_t at) { return std::stoi(row.at(at)); };
  parts_[oid(2)][integer(3)] = {static_cast<Kind>(integer(4)), oid(5), integer(6), row.at(7), oid(8)};
}

TypeShape RemoteTypes::shape_of(Oid type, int32 typmod) const {
  return build_shape(type, typmod, true, [&](Oid whole) {
    if (is_built_in(whole)) {
      return local_parts(whole);
    }
    std::vector<TypePart> parts;
    if (const auto found = parts_.find(whole); found != parts_.end()) {
      std::ranges::transform(found->second, std::back_inserter(parts), [](const auto& part) { return part.second; });
    }
    return parts;
  });
}

// NOLINTNEXTLINE(misc-no-recursion): no type holds itself
bool has_part(const TypeShape& shape, const std::function<bool(const TypeShape&)>& test) {
  bool found = test(shape);
  for (const TypeShape& part : shape.parts) {
    found = found || has_part(part, test);
  }
  return found;
}

}  // namespace lu::catalog

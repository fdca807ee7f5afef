// Finds out what types are made of, here and on other servers.
#pragma once

#include "core/type_shape.hpp"
#include "pg/base.hpp"

namespace lu::catalog {

// One step into a type: its base type, its element, its subtype, its range, or one of its fields.
struct TypePart {
  TypeShape::Kind kind;  // of the whole; scalar for a domain
  Oid type;
  int32 typmod = -1;
  std::string name{};
  Oid relation = InvalidOid;
};

// Only hand-assigned OIDs name the same type on every server.
inline bool is_built_in(Oid type) { return type != InvalidOid && type < FirstGenbkiObjectId; }

TypeShape shape_of(Oid type, int32 typmod);
// As its own server has it.
TypeShape shape_of(const Column& column);

// The types of another server.
class RemoteTypes {
 public:
  // A query for all that the types which `types_sql` selects are made of. Its one column is an array of text.
  static std::string query(int server_version, std::string_view types_sql);

  // Takes a row of its answer.
  void add(const Names& row);
  [[nodiscard]] TypeShape shape_of(Oid type, int32 typmod) const;

 private:
  std::map<Oid, std::map<int, TypePart>> parts_;  // by type and place
};

// Whether the shape or a part of it, at any depth, passes the test.
bool has_part(const TypeShape& shape, const std::function<bool(const TypeShape&)>& test);

}  // namespace lu::catalog

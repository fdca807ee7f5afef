// What a type is made of, in terms that mean the same on every server. Domains are taken off at every depth.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace lu {

struct TypeShape {
  enum class Kind : std::uint8_t { scalar, array, composite, range, multirange };

  Kind kind = Kind::scalar;
  unsigned int type = 0;  // zero for another server's type that is not built in
  std::int32_t typmod = -1;
  std::string name{};  // as a field of a composite
  // An array's element, a composite's fields, a range's subtype, or a multirange's range.
  std::vector<TypeShape> parts{};
  unsigned int relation = 0;      // a composite's, in its server's pg_class
  bool has_other_binary = false;  // its server means something else by some binary values than this one does

  bool operator==(const TypeShape&) const = default;  // NOLINT(misc-no-recursion): types nest, and never in a cycle
};

}  // namespace lu

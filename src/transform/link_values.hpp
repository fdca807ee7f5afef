// A link asks the source for rows by the local form of a value, so that form must still equal the source's.
#pragma once

#include "rows/key_type.hpp"
#include "transform/column_map.hpp"

namespace lu::transform {

// The text by which a source's column is asked for a local value.
std::string key_text(const rows::KeyType& type, Datum value, Oid source_type);

// Whether the local column could respell a value of the source's.
bool may_alter_values(const ColumnMap::Item& item);

// Throws if `value`, which was decoded from `field`, would not find the source's row again.
void check_link_value(const ColumnMap::Item& item, const rows::Field& field, Datum value);

}  // namespace lu::transform

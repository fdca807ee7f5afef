#include "testdata/key_patcher.hpp"

#include <charconv>

#include "catalog/type_shapes.hpp"

namespace lu::testdata {

rows::MappedRow KeyPatcher::map(const EntityGraph::Row& row, Form form, const NewValueList& own) {
  table_ = row.table;
  patches_ = &row.patches_of(form);
  own_ = &own;
  KeyStep& step = *this;
  return ways_.try_emplace(row.given, database_.tables[row.table], *row.given, step)
      .first->second.mapper.map(row.values);
}

void KeyPatcher::translate(rows::RowBuffer& row) {
  std::set<int> lists;
  for (const Patch& patch : *patches_) {
    Reader& reader = reader_at(patch.position);
    if (patch.element == rows::absent) {
      const std::optional<std::string>& text = text_of(patch);
      row.set(patch.position, {text ? read(reader, *text) : 0, !text});
    } else if (lists.insert(patch.position).second) {
      row.values[patch.position] = with_elements(reader, row.values[patch.position]);
    }
  }
}

KeyPatcher::Reader& KeyPatcher::reader_at(int position) {
  if (const auto known = readers_.find({table_, position}); known != readers_.end()) {
    return known->second;
  }
  const TableDef& table = database_.tables[table_];
  const Column& column = *std::ranges::find(table.columns, position, &Column::position);
  database_.require_column(table_, column.name);
  const Oid there = database_.described[table_].find(column.name)->base_type;
  return readers_[{table_, position}] = {&column,
                                         rows::is_integer(there) && rows::is_integer(column.type) ? there : InvalidOid,
                                         cat("column ", in_quotes(column.name), " of table ", table.label)};
}

Error KeyPatcher::misfit(const Reader& reader, std::string detail) const {
  Error error = Error(sqlstate::out_of_range,
                      cat(reader.label, " cannot hold its new value in environment ", in_quotes(database_.name)))
                    .with_detail(std::move(detail))
                    .with_hint("Give the column a wider type there.");
  error.schema = database_.tables[table_].schema;
  error.table = database_.tables[table_].name;
  error.column = reader.column->name;
  return error;
}

Datum KeyPatcher::read_integer(const Reader& reader, const std::string& text, Oid type) const {
  int64 number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || *end != '\0' || !rows::fits_integer(number, type)) {
    throw misfit(reader, cat("Its type is ", pg::type_name(type), ", and the value is ", text, "."));
  }
  return Int64GetDatum(number);
}

Datum KeyPatcher::read(Reader& reader, const std::string& text) {
  if (reader.integer_type != InvalidOid) {
    return read_integer(reader, text, reader.integer_type);
  }
  const pg::ErrorContext context(reader.label);
  if (reader.conversion == nullptr) {
    const pg::UseMemory use(memory_);
    reader.conversion = std::make_unique<transform::Conversion>(transform::spelled(catalog::shape_of(*reader.column)),
                                                                TEXTOID, *reader.column);
  }
  try {
    const pg::PortableValues portable;
    return reader.conversion->apply({pg::Value::of(text).datum(), false}).value;
  } catch (const transform::Inexact& inexact) {
    throw misfit(reader, inexact.detail);
  }
}

Datum KeyPatcher::with_elements(const Reader& reader, Datum array) {
  const pg::ErrorContext context(reader.label);
  const pg::PortableValues portable;
  ArrayType* const old = pg::call([&]() noexcept { return DatumGetArrayTypeP(array); });
  const Oid type = ARR_ELEMTYPE(old);
  int16 length = 0;
  bool is_by_value = false;
  char alignment = 0;
  Datum* elements = nullptr;
  bool* nulls = nullptr;
  int count = 0;
  pg::call([&]() noexcept {
    get_typlenbyvalalign(type, &length, &is_by_value, &alignment);
    deconstruct_array(old, type, length, is_by_value, alignment, &elements, &nulls, &count);
  });
  for (const Patch& patch : *patches_) {
    if (patch.position == reader.column->position) {
      const std::optional<std::string>& text = text_of(patch);
      nulls[patch.element] = !text;
      elements[patch.element] =
          text && rows::is_integer(type) ? read_integer(reader, *text, type) : pg::Value::parse(type, text).datum();
    }
  }
  return PointerGetDatum(pg::call([&]() noexcept {
    return construct_md_array(elements, nulls, ARR_NDIM(old), ARR_DIMS(old), ARR_LBOUND(old), type, length, is_by_value,
                              alignment);
  }));
}

}  // namespace lu::testdata

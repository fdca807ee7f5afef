#include "fetch/tuple_former.hpp"

namespace lu::fetch {
namespace {

TableDef table_of(const TupleForm& form) {
  TableDef table;
  table.label = form.label;
  table.columns = form.columns;
  return table;
}

// Built-in types travel in binary, and enums as text, as in the projection that the form was made from.
Projection projection_of(const TableDef& table) {
  Shape shape;
  rows::Columns columns;
  for (const Column& column : table.columns) {
    SourceColumn& source = shape.columns.emplace_back();
    source.name = column.name;
    source.type = column.type;
    columns.push_back(&column);
  }
  return {SourceKind::local, shape, table, columns};
}

// A NULL takes no room in a tuple, so any type will do for the columns that are not read.
TupleDesc layout_of(const TupleForm& form) {
  return pg::call([&]() noexcept {
    TupleDesc layout = CreateTemplateTupleDesc(form.width);
    for (int number = 1; number <= form.width; ++number) {
      TupleDescInitEntry(layout, static_cast<AttrNumber>(number), nullptr, BOOLOID, -1, 0);
    }
    for (const Column& column : form.columns) {
      TupleDescInitEntry(layout, static_cast<AttrNumber>(column.position + 1), nullptr, column.type, column.typmod, 0);
    }
    return layout;
  });
}

}  // namespace

TupleForm tuple_form(const Projection& projection, int width, bool sees_user_types) {
  const auto is_plain = [&](const Projection::Item& item) {
    if (item.mask != nullptr) {
      return false;
    }
    return item.as_text ? sees_user_types && pg::call(type_is_enum, item.column->type)
                        : item.wire_type == item.column->type;
  };
  TupleForm form{projection.table->label, width, {}};
  if (projection.large_object_checks.empty() && std::ranges::all_of(projection.items, is_plain)) {
    for (const Projection::Item& item : projection.items) {
      form.columns.push_back(*item.column);
    }
  }
  return form;
}

TupleFormer::TupleFormer(const TupleForm& form)
    : table_(table_of(form)),
      projection_(projection_of(table_)),
      decoder_(projection_, form.width),
      layout_(layout_of(form)) {}

Fields TupleFormer::form(Fields row) {
  row_memory_.reset();
  const pg::UseMemory use(row_memory_);
  const rows::Row values = decoder_.decode(row);
  const HeapTupleData* const tuple =
      pg::call(heap_form_tuple, layout_, const_cast<Datum*>(values.values), const_cast<bool*>(values.nulls));
  tuple_ = {reinterpret_cast<const char*>(tuple->t_data), static_cast<int>(tuple->t_len)};
  return {&tuple_, 1};
}

}  // namespace lu::fetch

#include "transform/tuple_former.hpp"

namespace lu::transform {
namespace {

TableDef table_of(const TupleForm& form) {
  TableDef table;
  table.label = form.label;
  table.width = form.width;
  table.columns = form.columns;
  table.keys = {form.key};
  return table;
}

}  // namespace

TupleForm tuple_form(const ColumnMap& map, bool sees_user_types) {
  const auto is_plain = [&](const ColumnMap::Item& item) {
    return item.mask == nullptr && !item.converts &&
           (item.as_text ? sees_user_types && pg::call(type_is_enum, item.column->type)
                         : item.source_type == item.column->type);
  };
  TupleForm form{map.target->label, map.target->width, {}};
  if (std::ranges::all_of(map.items, is_plain)) {
    for (const ColumnMap::Item& item : map.items) {
      form.columns.emplace_back(*item.column).generated = false;  // the map has chosen the columns already
    }
    for (const size_t item : map.key) {
      form.key.push_back(map.items[item].column->name);
    }
  }
  return form;
}

// Built-in types travel in binary, and enums as text, as in the map that the form was made from.
TupleFormer::TupleFormer(const TupleForm& form)
    : table_(table_of(form)),
      map_(Input::fetched, table_, table_),
      mapper_(map_),
      layout_(rows::layout_of(form.columns, form.width)) {}

rows::Fields TupleFormer::form(rows::Fields row) {
  row_memory_.reset();
  const pg::UseMemory use(row_memory_);
  const HeapTupleData* const tuple = rows::form_tuple(layout_, mapper_.map(row));
  tuple_ = {reinterpret_cast<const char*>(tuple->t_data), static_cast<int>(tuple->t_len)};
  return {&tuple_, 1};
}

}  // namespace lu::transform

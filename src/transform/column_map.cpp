#include "transform/column_map.hpp"

#include "transform/link_values.hpp"

namespace lu::transform {
namespace {

// The binary form of these holds OIDs of the source's catalogs, or an encoding of its own.
constexpr std::array text_only_types = {REGPROCOID,      REGPROCEDUREOID, REGOPEROID, REGOPERATOROID,
                                        REGCLASSOID,     REGCOLLATIONOID, REGTYPEOID, REGROLEOID,
                                        REGNAMESPACEOID, REGCONFIGOID,    XMLOID,     REGDICTIONARYOID};

// Only hand-assigned OIDs name the same type on every server.
bool is_portable(Oid type) noexcept {
  HeapTuple tuple = type < FirstGenbkiObjectId ? SearchSysCache1(TYPEOID, ObjectIdGetDatum(type)) : nullptr;
  if (tuple == nullptr) {
    return false;
  }
  const auto* const form = reinterpret_cast<Form_pg_type>(GETSTRUCT(tuple));
  const bool usable = form->typreceive != InvalidOid && form->typtype != TYPTYPE_PSEUDO &&
                      form->typtype != TYPTYPE_COMPOSITE && std::ranges::count(text_only_types, type) == 0;
  const Oid element = IsTrueArrayType(form) ? form->typelem : InvalidOid;
  ReleaseSysCache(tuple);
  return usable && (element == InvalidOid || is_portable(element));
}

// By assignment, as INSERT would: an explicit cast cuts off a string that is too long. Null if there is no such cast.
Node* assignment_cast(Oid from, const Column& to) noexcept {
  CaseTestExpr* const value = makeNode(CaseTestExpr);
  value->typeId = from;
  value->typeMod = -1;
  value->collation = get_typcollation(from);
  return coerce_to_target_type(nullptr, reinterpret_cast<Node*>(value), from, to.type, to.typmod, COERCION_ASSIGNMENT,
                               COERCE_IMPLICIT_CAST, -1);
}

bool travels_in_binary(Oid source_type, const Column& column) {
  return pg::call([&]() noexcept {
    return is_portable(source_type) &&
           (source_type == column.base_type || assignment_cast(source_type, column) != nullptr);
  });
}

template <typename Word>
Word load(const char* data) {
  Word word;
  memcpy(&word, data, sizeof word);
  return word;
}

bool is_among(const Columns& columns, const Column& column) {
  return std::ranges::any_of(columns, std::bind_front(&Column::is, &column));
}

}  // namespace

bool has_portable_binary(Oid type) { return pg::call(is_portable, type); }

bool is_skipped(std::span<const SkippedColumn> skipped, Oid table, std::string_view column) {
  return std::ranges::any_of(skipped,
                             [&](const SkippedColumn& one) { return one.table == table && one.column == column; });
}

ColumnMap::ColumnMap(Input input, const TableDef& source, const TableDef& target, const ColumnChoice& choice)
    : input(input), target(&target) {
  const auto masks = input == Input::fetched ? masks_by_column(target)
                                             : std::vector<std::shared_ptr<const Mask>>(target.columns.size());
  for (const Column& column : target.columns) {
    const Column* const from = source.find(column.name);
    if (from == nullptr || is_skipped(choice.skipped, target.oid, column.name) ||
        !(choice.only.empty() ? !column.generated || is_among(choice.generated, column)
                              : is_among(choice.only, column))) {
      continue;
    }
    const bool as_text = input == Input::fetched ? !travels_in_binary(from->base_type, column)
                                                 : input == Input::text || from->base_type != column.base_type;
    Item& item = items.emplace_back(Item{&column, from->position, from->base_type, as_text, false,
                                         cat("column ", in_quotes(column.name), " of table ", target.label),
                                         masks[&column - target.columns.data()]});
    item.is_checked_link = is_among(choice.linked, column) && may_alter_values(item);
    if (!column.generated) {
      positions.push_back(column.position);
    }
    if (input == Input::fetched && !from->oid_paths.empty()) {
      large_object_checks.push_back(&column);
    }
  }
}

bool ColumnMap::reads(const Columns& columns) const {
  return std::ranges::all_of(columns, [&](const Column* column) {
    return std::ranges::any_of(items, std::bind_front(&Column::is, column), &Item::column);
  });
}

struct RowMapper::Converter {
  enum class Form : std::uint8_t { int32, int64, binary, text };

  Form form = Form::binary;
  int position = 0;
  FmgrInfo output{};  // for a stored value of another type
  FmgrInfo input{};
  Oid io_parameter = InvalidOid;
  int32 typmod = -1;
  ExprState* cast = nullptr;
  std::unique_ptr<Masker> masker;
};

RowMapper::RowMapper(const ColumnMap& map) : map_(map), converters_(map.items.size()), row_(map.target->width) {
  for (size_t i = 0; i < converters_.size(); ++i) {
    const ColumnMap::Item& item = map.items[i];
    if (map.input != Input::stored || item.as_text) {
      prepare(item, converters_[i]);
    }
    if (item.mask != nullptr) {
      converters_[i].masker = std::make_unique<Masker>(*item.mask, *map.target, *item.column);
    }
    if (item.mask != nullptr || item.is_checked_link) {
      watched_.push_back(i);
    }
  }
}

RowMapper::~RowMapper() {
  if (cast_context_ != nullptr) {
    pg::release([&]() noexcept { FreeExprContext(cast_context_, true); });
  }
}

void RowMapper::prepare(const ColumnMap::Item& item, Converter& converter) {
  const Column& column = *item.column;
  converter.position = column.position;
  const bool is_int32 = column.type == INT4OID || column.type == DATEOID;
  const bool is_int64 = column.type == INT8OID || column.type == TIMESTAMPOID || column.type == TIMESTAMPTZOID;
  if (item.wire_type() == column.type && column.typmod < 0 && (is_int32 || is_int64)) {
    converter.form = is_int32 ? Converter::Form::int32 : Converter::Form::int64;
    return;
  }
  const bool needs_cast = !item.as_text && item.source_type != column.base_type;
  converter.form = item.as_text ? Converter::Form::text : Converter::Form::binary;
  converter.typmod = needs_cast ? -1 : column.typmod;
  if (map_.input == Input::stored) {
    converter.output = pg::output_function(item.source_type);
  }
  pg::call([&]() noexcept {
    Oid function = InvalidOid;
    (item.as_text ? getTypeInputInfo : getTypeBinaryInputInfo)(needs_cast ? item.source_type : column.type, &function,
                                                               &converter.io_parameter);
    fmgr_info(function, &converter.input);
    if (needs_cast) {
      Node* const cast = assignment_cast(item.source_type, column);
      assign_expr_collations(nullptr, cast);
      converter.cast = ExecInitExpr(expression_planner(reinterpret_cast<Expr*>(cast)), nullptr);
      cast_context_ = cast_context_ == nullptr ? CreateStandaloneExprContext() : cast_context_;
    }
  });
}

void RowMapper::convert(Converter& converter, const rows::Field& field) noexcept {
  Datum& value = row_.values[converter.position];
  bool& is_null = row_.nulls[converter.position];
  is_null = field.length < 0;
  char* const data = is_null ? nullptr : const_cast<char*>(field.data);
  switch (converter.form) {
    case Converter::Form::int32:
      value = is_null ? 0 : Int32GetDatum(static_cast<int32>(pg_ntoh32(load<uint32>(data))));
      return;
    case Converter::Form::int64:
      value = is_null ? 0 : Int64GetDatum(static_cast<int64>(pg_ntoh64(load<uint64>(data))));
      return;
    case Converter::Form::text:
      value = InputFunctionCall(&converter.input, data, converter.io_parameter, converter.typmod);
      return;
    case Converter::Form::binary:
      break;
  }
  // NULL goes through the function too, since a domain may refuse it.
  StringInfoData buffer{data, field.length, field.length + 1, 0};
  value = ReceiveFunctionCall(&converter.input, is_null ? nullptr : &buffer, converter.io_parameter, converter.typmod);
  if (converter.cast != nullptr) {
    cast_context_->caseValue_datum = value;
    cast_context_->caseValue_isNull = is_null;
    value = ExecEvalExpr(converter.cast, cast_context_, &is_null);
  }
}

void RowMapper::refuse_large_objects(rows::Fields fields) const {
  for (size_t i = 0; i < map_.large_object_checks.size(); ++i) {
    if (fields[converters_.size() + i].data[0] != 0) {
      throw Error(sqlstate::not_supported, cat("column ", in_quotes(map_.large_object_checks[i]->name), " of table ",
                                               map_.target->label, " names a large object, which is not copied"))
          .with_hint("Leave the column out with lu.skip_column, or read lo_get() into a bytea column with a query.");
    }
  }
}

rows::MappedRow RowMapper::map(rows::Fields fields) {
  Assert(map_.input != Input::stored && fields.size() == converters_.size() + map_.large_object_checks.size());
  refuse_large_objects(fields);
  const pg::PortableValues portable;
  pg::ErrorContext context(map_.target->label);
  pg::call([&]() noexcept {
    for (size_t i = 0; i < converters_.size(); ++i) {
      if (converters_[i].masker == nullptr) {
        context.set(map_.items[i].context);
        convert(converters_[i], fields[i]);
      }
    }
  });
  for (const size_t i : watched_) {
    context.set(map_.items[i].context);
    const int position = converters_[i].position;
    if (Masker* const masker = converters_[i].masker.get()) {
      masker->discreetly([&] { pg::call([&]() noexcept { convert(converters_[i], fields[i]); }); });
      row_.set(position, masker->apply({row_.values[position], row_.nulls[position]}));
    }
    if (map_.items[i].is_checked_link && !row_.nulls[position]) {
      check_link_value(map_.items[i], fields[i], row_.values[position]);
    }
  }
  return {row_.row(), map_.positions};
}

rows::MappedRow RowMapper::map(rows::Row stored) {
  Assert(map_.input == Input::stored);
  for (size_t i = 0; i < converters_.size(); ++i) {
    const ColumnMap::Item& item = map_.items[i];
    const NullableDatum value{stored.values[item.source_position], stored.nulls[item.source_position]};
    row_.set(item.column->position, value);
    if (item.as_text && !value.isnull) {
      const pg::PortableValues portable;
      const pg::ErrorContext context(item.context);
      pg::call([&]() noexcept {
        convert(converters_[i], {OutputFunctionCall(&converters_[i].output, value.value), 0});
      });
    }
  }
  return {row_.row(), map_.positions};
}

rows::MappedRow RowMapper::adopt(std::string_view tuple, TupleDesc layout) {
  Assert(watched_.empty());
  return {row_.deform(*pg::call(rows::copy_tuple, tuple), layout), map_.positions};
}

}  // namespace lu::transform

#include "transform/column_map.hpp"

#include "catalog/tables.hpp"
#include "catalog/type_shapes.hpp"
#include "transform/conversion.hpp"
#include "transform/guard.hpp"
#include "transform/lenient_domain.hpp"
#include "transform/link_values.hpp"

namespace lu::transform {
namespace {

// The binary form of these holds OIDs of the source's catalogs.
constexpr std::array object_name_types = {REGPROCOID,      REGPROCEDUREOID, REGOPEROID,      REGOPERATOROID,
                                          REGCLASSOID,     REGCOLLATIONOID, REGTYPEOID,      REGROLEOID,
                                          REGNAMESPACEOID, REGCONFIGOID,    REGDICTIONARYOID};

bool names_object(Oid type) noexcept { return std::ranges::count(object_name_types, type) > 0; }

// The binary form of xml has an encoding of its own.
bool is_portable(Oid type) noexcept {
  HeapTuple tuple = catalog::is_built_in(type) ? SearchSysCache1(TYPEOID, ObjectIdGetDatum(type)) : nullptr;
  if (tuple == nullptr) {
    return false;
  }
  const auto* const form = reinterpret_cast<Form_pg_type>(GETSTRUCT(tuple));
  const bool usable = form->typreceive != InvalidOid && form->typtype != TYPTYPE_PSEUDO &&
                      form->typtype != TYPTYPE_COMPOSITE && type != XMLOID && !names_object(type);
  const Oid element = IsTrueArrayType(form) ? form->typelem : InvalidOid;
  ReleaseSysCache(tuple);
  return usable && (element == InvalidOid || is_portable(element));
}

// The binary form of money counts the smallest coins of its server's locale, so its amount is asked for instead.
void choose_wire_form(ColumnMap::Item& item) {
  const Oid to = item.column->base_type;
  item.is_amount = item.source_type == MONEYOID && !is_string(to);
  if (item.is_amount) {
    item.source_type = NUMERICOID;
    item.shape = {.type = NUMERICOID};
  }
  item.as_text = !has_portable_binary(item.source_type) || catalog::has_part(item.shape, [](const TypeShape& part) {
    return part.has_other_binary || part.type == MONEYOID;
  });
  if (item.as_text && item.shape.kind == TypeShape::Kind::scalar && item.shape.type != to) {
    item.shape = {.type = TEXTOID};
  }
}

// Money that has been kept as text may be in another locale's notation.
bool needs_conversion(const ColumnMap::Item& item) {
  return (item.shape.type == MONEYOID && item.source_type == TEXTOID) ||
         !(item.as_text || item.source_type == item.column->base_type) ||
         !holds_every_value(item.shape, catalog::shape_of(*item.column));
}

Names unvalidated_domain_checks(const TableDef& table) {
  Names names;
  for (const UnvalidatedCheck& check : table.unvalidated_checks) {
    if (check.table == InvalidOid) {
      names.push_back(check.name);
    }
  }
  return names;
}

bool is_among(const Columns& columns, const Column& column) {
  return std::ranges::any_of(columns, std::bind_front(&Column::is, &column));
}

// The items of the first key that is read whole, and whose values may be shown.
std::vector<size_t> key_items(const ColumnMap& map) {
  const bool has_masks =
      std::ranges::any_of(map.items, [](const ColumnMap::Item& item) { return item.mask != nullptr; });
  for (const Names& key : map.target->keys) {
    std::vector<size_t> numbers;
    for (const std::string& name : key) {
      const auto item = std::ranges::find(map.items, map.target->find(name), &ColumnMap::Item::column);
      if (item != map.items.end() && item->mask == nullptr && !(has_masks && item->column->generated)) {
        numbers.push_back(item - map.items.begin());
      }
    }
    if (numbers.size() == key.size()) {
      return numbers;
    }
  }
  return {};
}

template <typename Word>
Word load(const char* data) {
  Word word;
  memcpy(&word, data, sizeof word);
  return word;
}

// The source's value of such a generated column was computed from a raw one.
bool follows_mask(const TableDef& table, const Column& generated,
                  const std::vector<std::shared_ptr<const ColumnMasks>>& masks) {
  return std::ranges::any_of(masks, [&](const std::shared_ptr<const ColumnMasks>& mask) {
    return mask != nullptr &&
           std::ranges::count(catalog::columns_computed_from(table.oid, mask->front().column), generated.name) > 0;
  });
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
                                             : std::vector<std::shared_ptr<const ColumnMasks>>(target.columns.size());
  for (const Column& column : target.columns) {
    const Column* const from = source.find(column.name);
    if (from == nullptr || is_skipped(choice.skipped, target.oid, column.name) ||
        !(choice.only.empty()
              ? !column.generated || (is_among(choice.generated, column) && !follows_mask(target, column, masks))
              : is_among(choice.only, column))) {
      continue;
    }
    Item& item = items.emplace_back(Item{.column = &column,
                                         .source_position = from->position,
                                         .source_type = from->base_type,
                                         .shape = identified_shape(*from, column),
                                         .as_text = input == Input::text,
                                         .context = cat("column ", in_quotes(column.name), " of table ", target.label),
                                         .mask = masks[&column - target.columns.data()]});
    names_objects =
        names_objects || catalog::has_part(item.shape, [](const TypeShape& part) { return names_object(part.type); });
    if (input == Input::fetched) {
      choose_wire_form(item);
      item.unvalidated_checks = column.type == column.base_type ? Names{} : unvalidated_domain_checks(source);
    }
    item.converts = needs_conversion(item);
    item.is_checked_link = is_among(choice.linked, column) && may_alter_values(item);
    if (!column.generated) {
      positions.push_back(column.position);
    }
  }
  key = key_items(*this);
  if (input == Input::fetched) {
    stopped = find_stopped_columns(*this);
  }
}

ColumnMap::ColumnMap(const TableDef& target, std::vector<Item> made)
    : input(Input::fetched), target(&target), items(std::move(made)), key(key_items(*this)) {
  for (const Item& item : items) {
    if (!item.column->generated) {
      positions.push_back(item.column->position);
    }
  }
}

bool ColumnMap::reads(const Columns& columns) const {
  return std::ranges::all_of(columns, [&](const Column* column) {
    return std::ranges::any_of(items, std::bind_front(&Column::is, column), &Item::column);
  });
}

struct RowMapper::Converter {
  enum class Form : std::uint8_t { int32, int64, string, binary, text };

  Form form = Form::binary;
  int position = 0;
  FmgrInfo input{};  // of the column's type, or before a conversion of the source's
  Oid io_parameter = InvalidOid;
  int32 typmod = -1;
  std::unique_ptr<LenientDomain> domain;
  const Column* column = nullptr;  // as which values are read: without the domain, if that is checked apart
  std::unique_ptr<Conversion> conversion;
  std::unique_ptr<Masker> masker;
};

// Names the column and the row in the server's errors. The key is only looked at once there is one.
class RowMapper::Whereabouts : NonCopyable {
 public:
  Whereabouts(const ColumnMap& map, rows::Fields fields, rows::Row stored)
      : map_(map), fields_(fields), stored_(stored), callback_{error_context_stack, add_context, this} {
    error_context_stack = &callback_;
  }
  ~Whereabouts() { error_context_stack = callback_.previous; }

  // Gives our own errors the same.
  template <typename Work>
  void run(Work work) {
    try {
      work();
    } catch (const Inexact& inexact) {
      throw refusal(inexact);
    } catch (Error& error) {
      error.context = error.context.empty() ? row_line() : error.context;
      throw;
    }
  }

  size_t item = 0;

 private:
  // After other errors, such as a lack of memory, it may not be safe to call a type's functions.
  static void add_context(void* argument) noexcept {
    auto& self = *static_cast<Whereabouts*>(argument);
    const int category = ERRCODE_TO_CATEGORY(geterrcode());
    const bool is_about_value = category == ERRCODE_DATA_EXCEPTION || category == ERRCODE_PLPGSQL_ERROR ||
                                category == ERRCODE_INTEGRITY_CONSTRAINT_VIOLATION ||
                                category == ERRCODE_SYNTAX_ERROR_OR_ACCESS_RULE_VIOLATION;
    const char* const key = is_about_value ? self.key_text() : nullptr;
    errcontext("%s%s%s", self.map_.items[self.item].context.c_str(), key == nullptr ? "" : ", in row ",
               key == nullptr ? "" : key);
  }

  // As the source has it, since the key may be the value at fault.
  [[nodiscard]] const char* value_text(size_t number) const noexcept {
    const ColumnMap::Item& part = map_.items[number];
    const bool is_stored = map_.input == Input::stored;
    if (is_stored ? stored_.nulls[part.source_position] : fields_[number].length < 0) {
      return "null";
    }
    if (part.as_text) {
      return fields_[number].data;
    }
    Oid function = InvalidOid;
    Datum value = is_stored ? stored_.values[part.source_position] : 0;
    if (!is_stored) {
      Oid parameter = InvalidOid;
      StringInfoData buffer{const_cast<char*>(fields_[number].data), fields_[number].length, fields_[number].length + 1,
                            0};
      getTypeBinaryInputInfo(part.source_type, &function, &parameter);
      value = OidReceiveFunctionCall(function, &buffer, parameter, -1);
    }
    bool is_varlena = false;
    getTypeOutputInfo(part.source_type, &function, &is_varlena);
    return OidOutputFunctionCall(function, value);
  }

  // `(a, b)=(1, 2)`, or null. It may raise an error, for which it is not asked again.
  const char* key_text() noexcept {
    if (map_.key.empty() || std::exchange(reads_key_, true)) {
      return nullptr;
    }
    const char* names = "";
    const char* values = "";
    for (const size_t number : map_.key) {
      const char* const comma = number == map_.key.front() ? "" : ", ";
      names = psprintf("%s%s%s", names, comma, map_.items[number].column->name.c_str());
      values = psprintf("%s%s%s", values, comma, value_text(number));
    }
    reads_key_ = false;
    return psprintf("(%s)=(%s)", names, values);
  }

  std::string row_line() {
    const char* const key = pg::call([&]() noexcept { return key_text(); });
    return key == nullptr ? "" : cat("row ", key);
  }

  Error refusal(const Inexact& inexact) {
    const ColumnMap::Item& at_fault = map_.items[item];
    const std::string row = row_line();
    Error error(inexact_value,
                cat(at_fault.context, " cannot hold ", row.empty() ? "a value" : "the value of ", row, " exactly"));
    error.detail = at_fault.mask == nullptr ? inexact.detail : "The value is withheld, because the column is masked.";
    error.hint = "Give the column the type that its values have, or convert them in a population's query.";
    error.schema = map_.target->schema;
    error.table = map_.target->name;
    error.column = at_fault.column->name;
    return error;
  }

  static constexpr std::string_view inexact_value = "22000";

  const ColumnMap& map_;
  rows::Fields fields_;
  rows::Row stored_;
  ErrorContextCallback callback_;
  bool reads_key_ = false;
};

RowMapper::RowMapper(const ColumnMap& map) : map_(map), converters_(map.items.size()), row_(map.target->width) {
  for (size_t i = 0; i < converters_.size(); ++i) {
    const ColumnMap::Item& item = map.items[i];
    Converter& converter = converters_[i];
    converter.position = item.column->position;
    converter.domain = LenientDomain::of(*item.column, item.unvalidated_checks);
    converter.column = converter.domain == nullptr ? item.column : &converter.domain->plain_column();
    // The fields of a local type can have changed since the map was made.
    const bool may_have_fields = item.as_text && !item.shape.parts.empty();
    if (item.converts || (may_have_fields && needs_conversion(item))) {
      converter.conversion = std::make_unique<Conversion>(item.shape, item.wire_type(), *converter.column);
    }
    if (map.input != Input::stored) {
      prepare(item, converter);
    }
    if (item.mask != nullptr) {
      converter.masker = std::make_unique<Masker>(*item.mask, *map.target, *item.column);
    }
    if (item.mask != nullptr || item.is_checked_link || converter.conversion != nullptr ||
        converter.domain != nullptr) {
      watched_.push_back(i);
    }
  }
}

RowMapper::~RowMapper() = default;

void RowMapper::prepare(const ColumnMap::Item& item, Converter& converter) {
  const Oid type = converter.conversion == nullptr ? converter.column->type : item.wire_type();
  converter.typmod = converter.conversion == nullptr ? converter.column->typmod : -1;
  const bool is_int32 = type == INT4OID || type == DATEOID;
  const bool is_int64 = type == INT8OID || type == TIMESTAMPOID || type == TIMESTAMPTZOID || type == FLOAT8OID;
  if (item.wire_type() == type && converter.typmod < 0 && (is_int32 || is_int64)) {
    converter.form = is_int32 ? Converter::Form::int32 : Converter::Form::int64;
    return;
  }
  const bool is_string = type == TEXTOID || type == VARCHAROID;
  converter.form = item.as_text ? Converter::Form::text : is_string ? Converter::Form::string : Converter::Form::binary;
  pg::call([&]() noexcept {
    Oid function = InvalidOid;
    (item.as_text ? getTypeInputInfo : getTypeBinaryInputInfo)(type, &function, &converter.io_parameter);
    fmgr_info(function, &converter.input);
  });
}

void RowMapper::decode(Converter& converter, const rows::Field& field) noexcept {
  Datum& value = row_.values[converter.position];
  const bool is_null = row_.nulls[converter.position] = field.length < 0;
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
    case Converter::Form::string:  // the type's function makes two copies, and is needed only to count characters
      if (!is_null && (converter.typmod < 0 || field.length <= converter.typmod - VARHDRSZ)) {
        pg_verifymbstr(data, field.length, false);
        value = PointerGetDatum(cstring_to_text_with_len(data, field.length));
        return;
      }
      break;
    case Converter::Form::binary:
      break;
  }
  // NULL goes through the function too, since a domain may refuse it.
  StringInfoData buffer{data, field.length, field.length + 1, 0};
  value = ReceiveFunctionCall(&converter.input, is_null ? nullptr : &buffer, converter.io_parameter, converter.typmod);
}

void RowMapper::convert(const Converter& converter) {
  const int position = converter.position;
  if (converter.conversion != nullptr) {
    row_.set(position, converter.conversion->apply({row_.values[position], row_.nulls[position]}));
  }
  if (converter.domain != nullptr) {
    converter.domain->check({row_.values[position], row_.nulls[position]});
  }
}

void RowMapper::finish(size_t item, const rows::Field& field) {
  Converter& converter = converters_[item];
  const int position = converter.position;
  const auto check_link = [&] {
    if (map_.items[item].is_checked_link && !row_.nulls[position]) {
      check_link_value(map_.items[item], field, row_.values[position]);
    }
  };
  if (Masker* const masker = converter.masker.get()) {
    const bool is_plain = converter.form == Converter::Form::binary && converter.conversion == nullptr &&
                          converter.domain == nullptr && field.length > 0;
    std::optional<NullableDatum> masked =
        is_plain ? masker->apply_to_binary({field.data, static_cast<size_t>(field.length)}) : std::nullopt;
    if (!masked) {
      masker->discreetly([&] {
        pg::call([&]() noexcept { decode(converter, field); });
        convert(converter);
        check_link();
      });
      masked = masker->apply({row_.values[position], row_.nulls[position]});
    }
    row_.set(position, *masked);
  } else {
    convert(converter);
    check_link();
  }
}

rows::MappedRow RowMapper::map(rows::Fields fields) {
  Assert(map_.input != Input::stored && fields.size() == converters_.size());
  const pg::PortableValues portable;
  Whereabouts at(map_, fields, {});
  pg::call([&]() noexcept {
    for (size_t i = 0; i < converters_.size(); ++i) {
      if (converters_[i].masker == nullptr) {
        at.item = i;
        decode(converters_[i], fields[i]);
      }
    }
  });
  for (const size_t i : watched_) {
    at.item = i;
    at.run([&] { finish(i, fields[i]); });
  }
  return {row_.row(), map_.positions};
}

rows::MappedRow RowMapper::map(rows::Row stored) {
  Assert(map_.input == Input::stored);
  if (map_.keys != nullptr) {
    row_.assign(stored);
    map_.keys->translate(row_);
  }
  for (const ColumnMap::Item& item : map_.items) {
    row_.set(item.column->position, {stored.values[item.source_position], stored.nulls[item.source_position]});
  }
  if (!watched_.empty()) {
    const pg::PortableValues portable;
    Whereabouts at(map_, {}, stored);
    for (const size_t i : watched_) {
      at.item = i;
      at.run([&] { convert(converters_[i]); });
    }
  }
  return {row_.row(), map_.positions};
}

rows::MappedRow RowMapper::adopt(std::string_view tuple, TupleDesc layout) {
  Assert(watched_.empty());
  return {row_.deform(*pg::call(rows::copy_tuple, tuple), layout), map_.positions};
}

}  // namespace lu::transform

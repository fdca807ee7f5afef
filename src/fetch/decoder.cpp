#include "fetch/decoder.hpp"

#include "fetch/link_values.hpp"
#include "transform/masker.hpp"

extern "C" {
#include "access/transam.h"
#include "catalog/pg_type.h"
#include "lib/stringinfo.h"
#include "nodes/makefuncs.h"
#include "parser/parse_collate.h"
#include "port/pg_bswap.h"
}

namespace lu::fetch {
namespace {

// The binary form of these holds OIDs of the source's catalogs, or an encoding of its own.
constexpr std::array text_only_types = {REGPROCOID,      REGPROCEDUREOID, REGOPEROID, REGOPERATOROID,
                                        REGCLASSOID,     REGCOLLATIONOID, REGTYPEOID, REGROLEOID,
                                        REGNAMESPACEOID, REGCONFIGOID,    XMLOID,     REGDICTIONARYOID};

// Only hand-assigned OIDs name the same type on every server.
bool has_portable_binary(Oid type) noexcept {
  HeapTuple tuple = type < FirstGenbkiObjectId ? SearchSysCache1(TYPEOID, ObjectIdGetDatum(type)) : nullptr;
  if (tuple == nullptr) {
    return false;
  }
  const auto* const form = reinterpret_cast<Form_pg_type>(GETSTRUCT(tuple));
  const bool usable = form->typreceive != InvalidOid && form->typtype != TYPTYPE_PSEUDO &&
                      form->typtype != TYPTYPE_COMPOSITE && std::ranges::count(text_only_types, type) == 0;
  const Oid element = IsTrueArrayType(form) ? form->typelem : InvalidOid;
  ReleaseSysCache(tuple);
  return usable && (element == InvalidOid || has_portable_binary(element));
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
    return has_portable_binary(source_type) &&
           (source_type == column.base_type || assignment_cast(source_type, column) != nullptr);
  });
}

// The right-hand sides of comparisons with each OID that a column's value holds.
std::vector<std::string> oids_in(const SourceColumn& column, const std::string& value) {
  if (column.type == OIDOID || column.type == OIDARRAYOID) {
    return {cat(column.type == OIDOID ? "(" : "ANY (", value, ")")};
  }
  std::vector<std::string> lists;
  lists.reserve(column.oid_paths.size());
  for (const auto& [before, after] : column.oid_paths) {
    lists.push_back(cat("ANY (ARRAY(SELECT (", before, value, after, ")::pg_catalog.oid))"));
  }
  return lists;
}

std::string is_large_object_sql(const std::string& oids) {
  return cat(R"(EXISTS (SELECT FROM pg_catalog.pg_largeobject_metadata "lu object" WHERE "lu object".oid )",
             "OPERATOR(pg_catalog.=) ", oids, ")");
}

template <typename Word>
Word load(const char* data) {
  Word word;
  memcpy(&word, data, sizeof word);
  return word;
}

}  // namespace

Projection::Projection(SourceKind kind, const Shape& shape, const TableDef& target, const rows::Columns& columns,
                       const rows::Columns& linked)
    : table(&target) {
  const auto source_sql = [&](const Column* column) { return sql_name(target.name, column->name); };
  const auto masks = transform::masks_by_column(target);
  std::vector<std::string> list;
  for (const Column* column : columns) {
    const Oid source_type = shape.find(column->name)->type;
    const bool as_text = !travels_in_binary(source_type, *column);
    items.push_back({column, as_text ? TEXTOID : source_type, as_text,
                     cat("column ", in_quotes(column->name), " of table ", target.label),
                     masks.at(target.find(column->name) - target.columns.data())});
    result_types.push_back(items.back().wire_type);
    if (kind == SourceKind::postgres && may_alter_values(items.back(), source_type) &&
        std::ranges::count(linked, column) > 0) {
      link_checks.push_back(items.size() - 1);
    }
    // concat() calls the type's output function, which a cast to text may not. IS NULL would look inside a composite.
    const std::string name = source_sql(column);
    list.push_back(as_text ? cat("CASE WHEN pg_catalog.num_nulls(", name,
                                 ") OPERATOR(pg_catalog.=) 0 THEN pg_catalog.concat(", name, ") END AS ",
                                 sql_name(column->name))
                           : name);
  }
  for (const Column* column : columns) {
    const std::vector<std::string> oids = oids_in(*shape.find(column->name), source_sql(column));
    if (kind == SourceKind::postgres && !oids.empty()) {
      large_object_checks.push_back(column);
      list.push_back(join(oids, " OR ", is_large_object_sql));
      result_types.push_back(BOOLOID);
    }
  }
  select_list = join(list);
}

struct Decoder::Input {
  enum class Form : std::uint8_t { int32, int64, binary, text };

  Form form = Form::binary;
  int position = 0;
  FmgrInfo function{};
  Oid io_parameter = InvalidOid;
  int32 typmod = -1;
  ExprState* cast = nullptr;
  std::unique_ptr<transform::Masker> masker;
};

Decoder::Decoder(const Projection& projection, int width)
    : projection_(projection),
      inputs_(projection.items.size()),
      values_(width),
      nulls_(std::make_unique<bool[]>(width)) {
  std::fill_n(nulls_.get(), width, true);
  for (size_t i = 0; i < inputs_.size(); ++i) {
    prepare(projection.items[i], inputs_[i]);
    if (const Projection::Item& item = projection.items[i]; item.mask != nullptr) {
      inputs_[i].masker = std::make_unique<transform::Masker>(*item.mask, *projection.table, *item.column);
      masked_.push_back(i);
    }
  }
}

Decoder::~Decoder() {
  if (cast_context_ != nullptr) {
    pg::release([&]() noexcept { FreeExprContext(cast_context_, true); });
  }
}

void Decoder::prepare(const Projection::Item& item, Input& input) {
  const Column& column = *item.column;
  input.position = column.position;
  const bool is_int32 = column.type == INT4OID || column.type == DATEOID;
  const bool is_int64 = column.type == INT8OID || column.type == TIMESTAMPOID || column.type == TIMESTAMPTZOID;
  if (item.wire_type == column.type && column.typmod < 0 && (is_int32 || is_int64)) {
    input.form = is_int32 ? Input::Form::int32 : Input::Form::int64;
    return;
  }
  const bool needs_cast = !item.as_text && item.wire_type != column.base_type;
  input.form = item.as_text ? Input::Form::text : Input::Form::binary;
  input.typmod = needs_cast ? -1 : column.typmod;
  pg::call([&]() noexcept {
    Oid function = InvalidOid;
    (item.as_text ? getTypeInputInfo : getTypeBinaryInputInfo)(needs_cast ? item.wire_type : column.type, &function,
                                                               &input.io_parameter);
    fmgr_info(function, &input.function);
    if (needs_cast) {
      Node* const cast = assignment_cast(item.wire_type, column);
      assign_expr_collations(nullptr, cast);
      input.cast = ExecInitExpr(expression_planner(reinterpret_cast<Expr*>(cast)), nullptr);
      cast_context_ = cast_context_ == nullptr ? CreateStandaloneExprContext() : cast_context_;
    }
  });
}

void Decoder::decode_field(Input& input, const Field& field) noexcept {
  Datum& value = values_[input.position];
  bool& is_null = nulls_[input.position];
  is_null = field.length < 0;
  char* const data = is_null ? nullptr : const_cast<char*>(field.data);
  switch (input.form) {
    case Input::Form::int32:
      value = is_null ? 0 : Int32GetDatum(static_cast<int32>(pg_ntoh32(load<uint32>(data))));
      return;
    case Input::Form::int64:
      value = is_null ? 0 : Int64GetDatum(static_cast<int64>(pg_ntoh64(load<uint64>(data))));
      return;
    case Input::Form::text:
      value = InputFunctionCall(&input.function, data, input.io_parameter, input.typmod);
      return;
    case Input::Form::binary:
      break;
  }
  // NULL goes through the function too, since a domain may refuse it.
  StringInfoData buffer{data, field.length, field.length + 1, 0};
  value = ReceiveFunctionCall(&input.function, is_null ? nullptr : &buffer, input.io_parameter, input.typmod);
  if (input.cast != nullptr) {
    cast_context_->caseValue_datum = value;
    cast_context_->caseValue_isNull = is_null;
    value = ExecEvalExpr(input.cast, cast_context_, &is_null);
  }
}

void Decoder::decode_masked(Input& input, const Field& field) {
  input.masker->discreetly([&] { pg::call([&]() noexcept { decode_field(input, field); }); });
  const NullableDatum masked = input.masker->apply({values_[input.position], nulls_[input.position]});
  values_[input.position] = masked.value;
  nulls_[input.position] = masked.isnull;
}

rows::Row Decoder::decode(Fields fields) {
  for (size_t i = 0; i < projection_.large_object_checks.size(); ++i) {
    if (fields[inputs_.size() + i].data[0] != 0) {
      throw Error(sqlstate::not_supported,
                  cat("column ", in_quotes(projection_.large_object_checks[i]->name), " of table ",
                      projection_.table->label, " names a large object, which is not copied"))
          .with_hint("Leave the column out with lu.skip_column, or read lo_get() into a bytea column with a query.");
    }
  }
  const pg::PortableValues portable;
  pg::ErrorContext context(projection_.table->label);
  pg::call([&]() noexcept {
    for (size_t i = 0; i < inputs_.size(); ++i) {
      if (inputs_[i].masker == nullptr) {
        context.set(projection_.items[i].context);
        decode_field(inputs_[i], fields[i]);
      }
    }
  });
  for (const size_t i : masked_) {
    context.set(projection_.items[i].context);
    decode_masked(inputs_[i], fields[i]);
  }
  for (const size_t i : projection_.link_checks) {
    context.set(projection_.items[i].context);
    if (!nulls_[inputs_[i].position]) {
      check_link_value(projection_.items[i], fields[i], values_[inputs_[i].position]);
    }
  }
  return {values_.data(), nulls_.get()};
}

}  // namespace lu::fetch

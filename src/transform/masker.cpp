// A column's paths are masked first, and then the column as a whole. An array is masked element by element, unless the
// mask is a constant, NULL, or a function that takes the array.
#include "transform/masker.hpp"

#include "pg/parallel_safety.hpp"
#include "pg/user_sql.hpp"
#include "rows/key_type.hpp"
#include "transform/nested_text.hpp"

namespace lu::transform {
namespace {

Oid function_named(std::string_view name, const Column& column) {
  const bool is_string = pg::call(TypeCategory, column.base_type) == TYPCATEGORY_STRING;
  for (const Oid type :
       {column.type, column.base_type, is_string ? Oid{TEXTOID} : column.base_type, Oid{ANYELEMENTOID}}) {
    for (const std::vector<Oid>& arguments : {std::vector{type, Oid{BYTEAOID}}, std::vector{type}}) {
      if (const Oid function = pg::find_function(name, arguments); function != InvalidOid) {
        return function;
      }
    }
  }
  return InvalidOid;
}

std::string function_name(const Mask& mask) { return mask.value.substr(0, mask.value.rfind('(')); }

// The column as if it held the elements of its arrays, and how many arrays are around those. An array's elements can
// be of a domain over another array.
std::pair<Column, int> innermost_values(Column column) {
  for (int depth = 0;; ++depth) {
    const Oid element = pg::call(get_element_type, column.base_type);
    if (element == InvalidOid || pg::call(get_array_type, element) != column.base_type) {
      return {std::move(column), depth};
    }
    column.typmod = rows::base_typmod(column);
    column.type = element;
    column.base_type = pg::call(getBaseType, element);
  }
}

// The column with the type of the values that the mask gets.
Column masked_values(const Mask& mask, const Column& column, std::string_view function) {
  if (!mask.path.empty()) {
    return {.name = column.name, .type = TEXTOID, .base_type = TEXTOID};
  }
  Column elements = innermost_values(column).first;
  const bool takes_array =
      mask.method == Method::function && elements.type != column.type &&
      (function_named(function, column) != InvalidOid || function_named(function, elements) == InvalidOid);
  return mask.is_fixed() || takes_array ? column : elements;
}

// NOLINTNEXTLINE(misc-no-recursion): as deep as the column's type
std::optional<std::string> each_element(const std::string& text, int depth, const RewriteElement& rewrite) {
  if (depth == 0) {
    return rewrite(text);
  }
  return rewrite_elements(text, [&](const std::string& element) { return each_element(element, depth - 1, rewrite); });
}

// Where two paths find the same value, the one with fewer wildcards counts.
std::vector<const Mask*> by_precedence(const ColumnMasks& masks) {
  std::vector<const Mask*> sorted;
  std::ranges::transform(masks, std::back_inserter(sorted), [](const Mask& mask) { return &mask; });
  std::ranges::sort(sorted, {},
                    [](const Mask* mask) { return std::pair(std::ranges::count(mask->path, '*'), mask->path); });
  return sorted;
}

}  // namespace

// A SQL_ASCII database gets UTF-8, as most of its clients send.
std::string encoded_character(char32_t code) {
  constexpr int room = 32;
  std::array<unsigned char, room> utf8{};
  std::array<unsigned char, room> converted{};
  unicode_to_utf8(code, utf8.data());
  const int encoding = GetDatabaseEncoding();
  if (encoding == PG_UTF8 || encoding == PG_SQL_ASCII) {
    converted = utf8;
  } else if (const Oid conversion = pg::call(FindDefaultConversionProc, int{PG_UTF8}, encoding);
             conversion != InvalidOid) {
    pg::call(pg_do_encoding_conversion_buf, conversion, int{PG_UTF8}, encoding, utf8.data(), pg_utf_mblen(utf8.data()),
             converted.data(), room, true);
  }
  return reinterpret_cast<const char*>(converted.data());
}

plan::JsonPath parse_mask_path(std::string_view text) { return plan::parse_json_path(text, encoded_character); }

// The value is $1, and its digest $2.
std::string find_mask_function(std::string_view name, const Mask& mask, const Column& column) {
  const Column values = masked_values(mask, column, name);
  const Oid function = function_named(name, values);
  if (function == InvalidOid) {
    return {};
  }
  const char* const schema = pg::call(get_namespace_name, pg::call(get_func_namespace, function));
  std::string call = cat(pg::call(quote_qualified_identifier, schema, pg::call(get_func_name, function)),
                         pg::call(get_func_nargs, function) == 2 ? with_digest : "($1)");
  // Only planned, to see that it takes their type.
  pg::KeptStatement(cat("SELECT ", call, " WHERE false"))
      .run({pg::Value::null(values.type), pg::Value::null(BYTEAOID)});
  return call;
}

bool is_parallel_safe(const ColumnMasks& masks, const Column& column) {
  return std::ranges::all_of(masks, [&](const Mask& mask) {
    const std::string name = function_name(mask);
    return mask.method != Method::function ||
           pg::is_parallel_safe_function(function_named(name, masked_values(mask, column, name)));
  });
}

Masker::Masker(const ColumnMasks& masks, const TableDef& table, const Column& column, const Mask* only)
    : column_(column),
      label_(cat("column ", in_quotes(column.name), " of table ", table.label)),
      array_depth_(innermost_values(column).second),
      output_(pg::output_function(column.type)) {
  const bool is_replaced =
      std::ranges::any_of(masks, [](const Mask& mask) { return mask.path.empty() && mask.is_fixed(); });
  for (const Mask* const mask : by_precedence(masks)) {
    const bool applies = only == nullptr || mask->has_place_of(*only);
    if (!mask->path.empty()) {
      add_path(*mask, applies && !is_replaced);
    } else if (applies) {
      Column values = masked_values(*mask, column, function_name(*mask));
      masks_elements_ = values.type != column.type;
      whole_.emplace(*mask, std::move(values), label_);
      needs_settings_ =
          mask->method == Method::constant && pg::call(TypeCategory, column.base_type) != TYPCATEGORY_STRING;
    }
    if (mask->method == Method::function) {
      functions_.push_back(mask->value);
    }
  }
  needs_settings_ = needs_settings_ || !functions_.empty();
  pg::call([&]() noexcept {
    Oid function = InvalidOid;
    getTypeInputInfo(column.type, &function, &input_parameter_);
    fmgr_info(function, &input_);
  });
}

void Masker::add_path(const Mask& mask, bool applies) {
  ValueMasker masker(mask, masked_values(mask, column_, ""), label_);
  if (const Oid type = innermost_values(column_).first.base_type; type != JSONOID && type != JSONBOID) {
    throw masker.unsuitable(cat("It is of type ", pg::type_name(column_.type), ", and a path needs json or jsonb."),
                            "Mask the column as a whole, and remove its paths with lu.unmask_column.");
  }
  selectors_.push_back({parse_mask_path(mask.path), mask.is_fixed()});
  at_paths_.push_back(applies ? std::optional(std::move(masker)) : std::nullopt);
}

std::string Masker::text_of(Datum value) { return pg::call(OutputFunctionCall, &output_, value); }

NullableDatum Masker::value_of(std::optional<std::string> text) {
  return {pg::call(InputFunctionCall, &input_, text ? text->data() : nullptr, input_parameter_, column_.typmod), !text};
}

std::string Masker::masked_document(std::string_view document) {
  return plan::rewrite_json(document, selectors_, encoded_character,
                            [&](size_t selector, plan::JsonPart part, const std::string& text) {
                              pg::check_for_interrupts();
                              std::optional<ValueMasker>& masker = at_paths_[selector];
                              return masker ? masker->apply_in_json(part, text) : std::nullopt;
                            });
}

std::optional<std::string> Masker::masked_text(Datum raw) {
  if (whole_ && whole_->mask().is_fixed()) {
    return whole_->apply("");
  }
  std::string text = text_of(raw);
  if (!selectors_.empty()) {
    text = *each_element(text, array_depth_, [&](const std::string& document) { return masked_document(document); });
  }
  if (!whole_) {
    return text;
  }
  if (masks_elements_) {
    return each_element(text, array_depth_, [&](const std::string& element) { return whole_->apply(element); });
  }
  return whole_->apply(std::move(text), selectors_.empty() ? std::optional(raw) : std::nullopt);
}

void Masker::discreetly(const std::function<void()>& work) const {
  pg::withholding_errors(work, [&](const std::string& sqlstate) {
    return Error(sqlstate, cat("could not convert or mask a value for ", label_, " (SQLSTATE ", sqlstate, ")"))
        .with_detail("The message is withheld, because it could show the value.")
        .with_hint(
            !functions_.empty()
                ? cat("Check that the column takes the source's values, and the results of ", join(functions_), ".")
                : "Check that the column's type, length and domain take the source's values and the mask's.");
  });
}

NullableDatum Masker::apply(NullableDatum raw) {
  NullableDatum masked = raw;
  if (!raw.isnull) {
    // The other methods see no time zone and no bytea, and are spared the cost.
    std::optional<pg::LocalSettings> settings;
    if (needs_settings_) {
      settings.emplace().set("timezone", "UTC");
      settings->set("bytea_output", "hex");
    }
    const pg::PortableValues portable;
    discreetly([&] { masked = value_of(masked_text(raw.value)); });
  }
  return masked;
}

std::optional<NullableDatum> Masker::apply_to_binary(std::string_view raw) {
  constexpr char jsonb_version = 1;
  if (column_.base_type != JSONBOID || whole_ || needs_settings_ || !raw.starts_with(jsonb_version)) {
    return std::nullopt;
  }
  raw.remove_prefix(1);
  const pg::PortableValues portable;
  NullableDatum masked{};
  discreetly([&] {
    pg::call(pg_verifymbstr, raw.data(), static_cast<int>(raw.size()), false);
    masked = value_of(masked_document(raw));
  });
  return masked;
}

std::optional<std::string> Masker::apply_to_text(const std::string& raw) {
  const pg::PortableValues portable;
  NullableDatum value{};
  discreetly([&] { value = value_of(raw); });
  value = apply(value);
  return value.isnull ? std::nullopt : std::optional(text_of(value.value));
}

}  // namespace lu::transform

#include "transform/conversion.hpp"

#include "catalog/type_shapes.hpp"
#include "transform/nested_text.hpp"

namespace lu::transform {
namespace {

using Kind = TypeShape::Kind;

// One that any server reads alike, so that its values can be examined here.
bool is_known_scalar(const TypeShape& shape) { return shape.kind == Kind::scalar && catalog::is_built_in(shape.type); }

// One of an extension in this database, whose input function may round. An enum's takes a label or fails.
bool is_extension_scalar(const TypeShape& shape) {
  return shape.kind == Kind::scalar && shape.type != InvalidOid && !catalog::is_built_in(shape.type) &&
         !pg::call(type_is_enum, shape.type);
}

bool typmod_holds(Oid type, int32 from, int32 to) {
  constexpr std::array<Oid, 6> ordered = {VARCHAROID, VARBITOID, TIMEOID, TIMETZOID, TIMESTAMPOID, TIMESTAMPTZOID};
  return to < 0 || from == to || (from >= 0 && from < to && std::ranges::count(ordered, type) > 0);
}

bool scalar_holds(const TypeShape& from, const TypeShape& to) {
  if (is_known_scalar(from) && is_known_scalar(to) && from.type == to.type) {
    return typmod_holds(to.type, from.typmod, to.typmod);
  }
  if (is_extension_scalar(to)) {
    return from.type == to.type;
  }
  const bool is_only_text = !is_known_scalar(from) || from.type == TEXTOID;
  return is_only_text && (!is_known_scalar(to) || to.type == TEXTOID);
}

bool is_discrete(const TypeShape& range) {
  return range.type == INT4RANGEOID || range.type == INT8RANGEOID || range.type == DATERANGEOID;
}

// The type in the schema of `neighbour` that has the name of another server's, or else text.
Oid type_beside(Oid neighbour, std::string_view type_sql) {
  std::string name(type_sql.substr(type_sql.rfind('.') + 1));
  name.erase(std::min(name.find('['), name.size()));
  std::erase(name, '"');
  const Oid type = pg::call([&]() noexcept {
    const Oid schema = GetSysCacheOid1(TYPEOID, Anum_pg_type_typnamespace, ObjectIdGetDatum(neighbour));
    return GetSysCacheOid2(TYPENAMENSP, Anum_pg_type_oid, CStringGetDatum(name.c_str()), ObjectIdGetDatum(schema));
  });
  return type == InvalidOid ? TEXTOID : type;
}

// Whether the text is a plain number, and the money is that amount.
bool is_amount_of(const std::string& text, Datum money) {
  return text.find_first_not_of("-0123456789.") == std::string::npos &&
         DatumGetBool(pg::call(DirectFunctionCall2Coll, numeric_eq, InvalidOid,
                               pg::Value::parse(NUMERICOID, text).datum(),
                               pg::call(DirectFunctionCall1Coll, cash_numeric, InvalidOid, money)));
}

// What stands between the first and the last character, if these are among the given ones.
std::optional<std::string_view> enclosed(std::string_view text, std::string_view opening, std::string_view closing) {
  const bool is_enclosed = text.size() >= 2 && opening.find(text.front()) != std::string_view::npos &&
                           closing.find(text.back()) != std::string_view::npos;
  return is_enclosed ? std::optional(text.substr(1, text.size() - 2)) : std::nullopt;
}

}  // namespace

TypeShape identified_shape(const Column& remote, const Column& local) {
  const auto element_of = [](TypeShape& shape) -> TypeShape& {
    return shape.kind == Kind::array ? shape.parts.front() : shape;
  };
  TypeShape shape = catalog::shape_of(remote);
  TypeShape& theirs = element_of(shape);
  if (theirs.kind != Kind::scalar || theirs.type != InvalidOid || remote.type_sql.empty()) {
    return shape;
  }
  TypeShape local_shape = catalog::shape_of(local);
  if (const TypeShape& own = element_of(local_shape); is_extension_scalar(own)) {
    TypeShape namesake = catalog::shape_of(type_beside(own.type, remote.type_sql), -1);
    theirs.type = is_extension_scalar(element_of(namesake)) ? element_of(namesake).type : InvalidOid;
  }
  return shape;
}

// NOLINTBEGIN(misc-no-recursion): these follow the parts of a type, and no type holds itself

bool holds_every_value(const TypeShape& from, const TypeShape& to) {
  if (to.kind == Kind::scalar) {
    return scalar_holds(from, to);
  }
  bool holds =
      from.kind == to.kind && from.parts.size() == to.parts.size() && (from.type == to.type || !is_discrete(to));
  for (size_t i = 0; holds && i < to.parts.size(); ++i) {
    // The text of money is that of its server's locale.
    holds = from.parts[i].name == to.parts[i].name && from.parts[i].type != MONEYOID &&
            holds_every_value(from.parts[i], to.parts[i]);
  }
  return holds;
}

TypeShape spelled(TypeShape shape, Oid kept) {
  if (shape.type != kept) {
    shape.type = shape.kind == Kind::scalar ? TEXTOID : InvalidOid;
  }
  shape.typmod = -1;
  for (TypeShape& part : shape.parts) {
    part = spelled(std::move(part), kept);
  }
  return shape;
}

// Turns the text of a value of one type into that of its equal in another. A text that is malformed is passed on, for
// the input function to refuse.
class Conversion::Rewriter {
 public:
  Rewriter(const TypeShape& from, TypeShape to)
      : from_(from.kind == to.kind || to.kind == Kind::scalar ? from : spelled(to)), to_(std::move(to)) {
    if (to_.kind == Kind::scalar) {
      if (from_.type == MONEYOID || !scalar_holds(from_, to_)) {
        const bool is_here = is_known_scalar(to_) || is_extension_scalar(to_);
        cast_.emplace(is_known_scalar(from_) ? from_.type : TEXTOID, is_here ? to_.type : TEXTOID,
                      is_here ? to_.typmod : -1);
      }
      return;
    }
    if (holds_every_value(from_, to_)) {
      return;
    }
    for (const TypeShape& part : from_.parts) {
      const auto match = std::ranges::find(to_.parts, part.name, &TypeShape::name);
      places_.push_back(match - to_.parts.begin());
      parts_.push_back(match == to_.parts.end() ? nullptr : std::make_unique<Rewriter>(part, *match));
    }
  }

  std::string rewrite(const std::string& text) {
    if (cast_) {
      return rewrite_scalar(*cast_, text);
    }
    const RewritePart rewrite_part = [&](const std::string& part) { return parts_.front()->rewrite(part); };
    switch (parts_.empty() ? Kind::scalar : to_.kind) {
      case Kind::array:
        return rewrite_elements(text, rewrite_part);
      case Kind::multirange:
        return rewrite_ranges(text, rewrite_part);
      case Kind::range:
        return rewrite_bounds(trimmed_text(text));
      case Kind::composite:
        return rewrite_fields(trimmed_text(text));
      case Kind::scalar:
        break;
    }
    return text;
  }

 private:
  static std::string trimmed_text(const std::string& text) { return std::string(trimmed(text)); }

  std::string rewrite_scalar(ExactCast& cast, const std::string& text) const {
    const Datum value = cast.from_text.read(text.c_str());
    if (from_.type == MONEYOID && text != cast.from_text.write(value) && !is_amount_of(text, value)) {
      throw Inexact::change(text, cast.from_text.write(value));
    }
    return cast.to_text.write(cast.apply(value));
  }

  std::string rewrite_bounds(const std::string& range) {
    const std::optional<std::string_view> inside = enclosed(range, "[(", "])");
    PartTexts bounds = inside ? split_parts(*inside) : PartTexts{};
    if (bounds.size() != 2) {
      return range;
    }
    // A discrete range moves such a bound by a whole step.
    const bool is_continuous = !is_discrete(from_) && from_.parts.front().type != TEXTOID;
    if (is_continuous && is_discrete(to_) &&
        ((bounds[0] && range.front() == '(') || (bounds[1] && range.back() == ']'))) {
      throw Inexact{cat("A bound of ", range, " would move to the next whole value.")};
    }
    for (std::optional<std::string>& bound : bounds) {
      bound = bound ? std::optional(parts_.front()->rewrite(*bound)) : std::nullopt;
    }
    return cat(range.front(), join_parts(bounds, "()[]"), range.back());
  }

  std::string rewrite_fields(const std::string& composite) {
    const std::optional<std::string_view> inside = enclosed(composite, "(", ")");
    if (!inside) {
      return composite;
    }
    const PartTexts given = split_parts(*inside);
    if (given.size() != parts_.size()) {
      throw Inexact{cat("It has ", given.size(), " fields, where ", parts_.size(), " are known.")};
    }
    PartTexts fields(to_.parts.size());
    for (size_t i = 0; const std::optional<std::string>& field : given) {
      if (field && parts_[i] == nullptr) {
        throw Inexact{cat("The column's type has no field ", in_quotes(from_.parts[i].name), ".")};
      }
      if (field) {
        fields[places_[i]] = parts_[i]->rewrite(*field);
      }
      ++i;
    }
    return cat("(", join_parts(fields, "()"), ")");
  }

  TypeShape from_;
  TypeShape to_;
  std::optional<ExactCast> cast_;
  // By part of `from_`: its way into `to_`, if it has one, and its place there. Empty if the text needs no change.
  std::vector<std::unique_ptr<Rewriter>> parts_;
  std::vector<size_t> places_;
};

// NOLINTEND(misc-no-recursion)

Conversion::Conversion(const TypeShape& from, Oid given, const Column& to)
    : column_(to), given_(given), given_text_(given), column_text_(to.base_type) {
  const TypeShape shape = catalog::shape_of(to);
  const bool is_as_given = given == from.type || !is_known_scalar(from);
  // A type of the user's may have a cast from an array, as a vector does.
  const bool is_whole = from.kind == Kind::scalar ||
                        (!is_known_scalar(shape) && shape.type != InvalidOid && has_assignment_cast(given, shape.type));
  if (shape.kind == Kind::scalar && shape.type != InvalidOid && is_as_given && is_whole) {
    cast_to_ = shape.type;
    cast_.emplace(given, shape.type, shape.typmod);
  } else {
    rewriter_ = std::make_unique<Rewriter>(from, shape);
    typmod_ = to.shape ? -1 : shape.typmod;
  }
}

Conversion::~Conversion() = default;

// A column that stands for another server's may have a third type, in which the values of both sides are compared.
Datum Conversion::convert(Datum value) {
  if (!cast_) {
    return column_text_.read(rewriter_->rewrite(given_text_.write(value)).c_str(), typmod_);
  }
  const Datum result = cast_->apply(value);
  if (column_.base_type == cast_to_) {
    return result;
  }
  return column_.base_type == given_ ? value : column_text_.read(cast_->to_text.write(result));
}

NullableDatum Conversion::apply(NullableDatum value) {
  value.value = value.isnull ? 0 : convert(value.value);
  if (column_.type != column_.base_type) {
    pg::call(domain_check, value.value, value.isnull, column_.type, &domain_cache_, memory_);
  }
  return value;
}

}  // namespace lu::transform

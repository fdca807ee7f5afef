#include "transform/lenient_domain.hpp"

namespace lu::transform {
namespace {

// Asked of the catalogs each time, since ALTER DOMAIN invalidates no table's description. The domains below this one
// may each have a check of the same name.
bool is_unvalidated(Oid type, const char* name) noexcept {
  bool exists = false;
  while (get_typtype(type) == TYPTYPE_DOMAIN) {
    if (HeapTuple check = SearchSysCache1(CONSTROID, ObjectIdGetDatum(get_domain_constraint_oid(type, name, true)))) {
      const bool is_validated = reinterpret_cast<Form_pg_constraint>(GETSTRUCT(check))->convalidated;
      ReleaseSysCache(check);
      if (is_validated) {
        return false;
      }
      exists = true;
    }
    type = GetSysCacheOid1(TYPEOID, Anum_pg_type_typbasetype, ObjectIdGetDatum(type));
  }
  return exists;
}

}  // namespace

std::unique_ptr<LenientDomain> LenientDomain::of(const Column& column, const Names& unvalidated) {
  Names tolerated;
  std::ranges::copy_if(unvalidated, std::back_inserter(tolerated),
                       [&](const std::string& name) { return pg::call(is_unvalidated, column.type, name.c_str()); });
  return tolerated.empty() ? nullptr : std::make_unique<LenientDomain>(column, std::move(tolerated));
}

LenientDomain::LenientDomain(const Column& column, Names tolerated)
    : domain_(column.type), plain_column_(column), tolerated_(std::move(tolerated)) {
  plain_column_.type = column.base_type;
  plain_column_.typmod = rows::base_typmod(column);
  pg::call([&]() noexcept {
    // The memory context releases it, so it cannot be a member.
    constraints_ = static_cast<DomainConstraintRef*>(palloc(sizeof(DomainConstraintRef)));
    InitDomainConstraintRef(domain_, constraints_, CurrentMemoryContext, true);
    context_ = CreateStandaloneExprContext();
  });
}

LenientDomain::~LenientDomain() {
  pg::release([&]() noexcept { FreeExprContext(context_, true); });
}

void LenientDomain::check(NullableDatum value) {
  context_->domainValue_datum = value.value;
  context_->domainValue_isNull = value.isnull;
  for (int i = 0; i < list_length(constraints_->constraints); ++i) {
    const auto& constraint = *static_cast<DomainConstraintState*>(list_nth(constraints_->constraints, i));
    const auto passes = [&]() noexcept {
      ResetExprContext(context_);
      return ExecCheck(constraint.check_exprstate, context_);
    };
    if (constraint.constrainttype == DOM_CONSTRAINT_NOTNULL && value.isnull) {
      throw Error(sqlstate::not_null_violation, cat("domain ", pg::type_name(domain_), " does not allow null values"));
    }
    if (constraint.constrainttype == DOM_CONSTRAINT_CHECK && std::ranges::count(tolerated_, constraint.name) == 0 &&
        !pg::call(passes)) {
      throw Error(sqlstate::check_violation, cat("value for domain ", pg::type_name(domain_),
                                                 " violates check constraint ", in_quotes(constraint.name)));
    }
  }
}

}  // namespace lu::transform

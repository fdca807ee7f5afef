#include "pg/scopes.hpp"

namespace lu::pg {

Memory::Memory(MemoryContext parent)
    : context_(
          call([&]() noexcept { return AllocSetContextCreate(parent, "lu_population", ALLOCSET_DEFAULT_SIZES); })) {}

Memory::~Memory() {
  // After an error, the abort still reads scans and slots that live here. It then deletes the parent context.
  release([&]() noexcept { MemoryContextDelete(context_); });
}

LocalSettings::LocalSettings() : level_(NewGUCNestLevel()) {}

LocalSettings::~LocalSettings() {
  release([&]() noexcept { AtEOXact_GUC(false, level_); });
}

// NOLINTNEXTLINE(readability-convert-member-functions-to-static): only right while an instance lives
void LocalSettings::set(const char* name, const std::string& value) {
  call(set_config_option, name, value.c_str(), PGC_USERSET, PGC_S_SESSION, GUC_ACTION_SAVE, true, 0, false);
}

RunAs::RunAs(Oid role, const std::string& search_path) {
  if (search_path != namespace_search_path) {
    settings_.set("search_path", search_path);
  }
  // Stored SQL must parse as it did when it was checked.
  if (!standard_conforming_strings) {
    settings_.set("standard_conforming_strings", "on");
  }
  if (Transform_null_equals) {
    settings_.set("transform_null_equals", "off");
  }
  GetUserIdAndSecContext(&caller_, &caller_flags_);
  if (role != caller_) {
    SetUserIdAndSecContext(role, caller_flags_ | SECURITY_LOCAL_USERID_CHANGE | SECURITY_RESTRICTED_OPERATION);
  }
}

// The variables are set directly: none of them has an assign hook that matters here, and this runs for every batch.
PortableValues::PortableValues()
    : client_encoding_(pg_get_client_encoding()),
      date_style_(std::exchange(DateStyle, USE_ISO_DATES)),
      date_order_(std::exchange(DateOrder, DATEORDER_YMD)),
      interval_style_(std::exchange(IntervalStyle, INTSTYLE_POSTGRES)),
      float_digits_(std::exchange(extra_float_digits, 3)),
      xml_option_(std::exchange(xmloption, XMLOPTION_CONTENT)),
      array_nulls_(std::exchange(Array_nulls, true)) {
  SetClientEncoding(GetDatabaseEncoding());
}

PortableValues::~PortableValues() {
  SetClientEncoding(client_encoding_);
  DateStyle = date_style_;
  DateOrder = date_order_;
  IntervalStyle = interval_style_;
  extra_float_digits = float_digits_;
  xmloption = xml_option_;
  Array_nulls = array_nulls_;
}

}  // namespace lu::pg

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

}  // namespace lu::pg

#include "pg/file_error.hpp"

namespace lu::pg {

void raise_file_error(const char* doing, const char* path, const char* hint) {
  call([&]() noexcept {
    ereport(ERROR, errcode_for_file_access(), errmsg("could not %s \"%s\": %m", doing, path), errhint("%s", hint));
  });
  pg_unreachable();
}

}  // namespace lu::pg

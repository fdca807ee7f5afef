// Adding and removing masks, which reaches into the stored rows and the versions.
#pragma once

#include "pg/base.hpp"

namespace lu::define {

// `method` is one of transform::method_names, or else the name of a function.
void mask_column(Oid table, std::string_view column, std::string_view method, const std::optional<std::string>& value);
void unmask_column(Oid table, std::string_view column);

}  // namespace lu::define

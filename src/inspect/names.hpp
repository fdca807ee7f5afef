// Tables and links as people read them.
#pragma once

#include "pg/base.hpp"

#include "plan/links.hpp"

namespace lu::inspect {

// Quoted only where SQL needs it.
std::string identifier(const std::string& name);

// With its schema only where the search_path needs it.
std::string table_name(Oid table);

// `customer_id = customer.id`. Empty if there is no parent, or no longer one.
std::string link_condition(const plan::Link& link);

}  // namespace lu::inspect

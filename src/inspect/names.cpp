// Tables and links as people read them.
#include "inspect/inspect.hpp"

namespace lu::inspect {

std::string identifier(const std::string& name) { return pg::identifier(name); }

std::string table_name(Oid table) { return pg::Value(REGCLASSOID, ObjectIdGetDatum(table)).text(); }

std::string link_condition(const plan::Link& link) {
  const char* const parent = pg::call(get_rel_name, link.parent);
  Names conditions;
  for (size_t i = 0; parent != nullptr && i < link.columns.size(); ++i) {
    conditions.push_back(
        cat(identifier(link.columns[i]), " = ", identifier(parent), ".", identifier(link.parent_columns[i])));
  }
  return join(conditions, " AND ");
}

}  // namespace lu::inspect

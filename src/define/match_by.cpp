// Says by which columns tasks find a referenced table's rows in an environment.
#include "define/define.hpp"

#include "catalog/matches.hpp"
#include "catalog/names.hpp"
#include "catalog/tables.hpp"
#include "rows/key_type.hpp"

namespace lu::define {

void match_by(Oid target, const Names& given) {
  catalog::check_is_target(target);
  const TableDef table = catalog::read_table(target);
  Names columns;
  for (const std::string& name : given) {
    const Column& column = catalog::find_column(table, name, "lu.match_by");
    const rows::KeyType comparable(column);
    if (std::ranges::count(columns, column.name) == 0) {
      columns.push_back(column.name);
    }
  }
  if (catalog::read_matches({&target, 1})[target] == columns) {
    return;
  }
  if (!is_own_table(target)) {
    throw Error(sqlstate::insufficient_privilege, cat("must be owner of table ", table.label))
        .with_hint("Only a table's owner says which of its rows are the same.");
  }
  catalog::save_match(target, columns);
}

}  // namespace lu::define

#include "write/targets.hpp"

namespace lu::write {

void Targets::with_table(const KeyEnd& end, Oid declared_on, const Names& columns,
                         const std::function<void(const LocalTable&, const Columns&)>& use) const {
  if (end.is_whole) {
    use(tables[end.table].local, end.columns);
    return;
  }
  pg::call(LockRelationOid, declared_on, RowShareLock);
  const TableDef table = read_table(declared_on);
  use(LocalTable(table), table.find_all(columns));
}

rows::KeySet convert_keys(const rows::KeySet& keys, const Columns& from, const Columns& to,
                          std::vector<uint32>& original_numbers) {
  rows::KeySet converted(to);
  rows::KeyReader converter(from, to);
  for (uint32 number = 0; number < keys.size(); ++number) {
    pg::check_for_interrupts();
    const rows::Key key = converter.convert(keys[number]);
    if (key != nullptr && converted.insert(key).second) {
      original_numbers.push_back(number);
    }
  }
  return converted;
}

}  // namespace lu::write

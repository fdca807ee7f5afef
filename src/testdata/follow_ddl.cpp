#include "testdata/follow_ddl.hpp"

#include "catalog/definitions.hpp"
#include "catalog/tables.hpp"
#include "testdata/versions.hpp"
#include "transform/masks.hpp"

namespace lu::testdata {
namespace {

std::vector<pg::Row> event_rows(const char* sql) {
  const catalog::AsExtensionOwner as_owner;
  return pg::query(sql);
}

}  // namespace

// A dropped column's values must leave the versions: no mask could reach them there any more.
void follow_drops() {
  std::vector<Oid> tables;
  for (const pg::Row& row : event_rows(R"(
           SELECT objid, address_names[3] FROM pg_event_trigger_dropped_objects()
           WHERE object_type IN ('table', 'table column') AND NOT is_temporary)")) {
    for (const transform::Mask& mask : transform::own_masks_of(row[0].oid())) {
      if (row[1].is_null() || mask.column == row[1].text()) {
        transform::delete_mask(mask.table, mask.column);
      }
    }
    if (row[1].is_null()) {
      tables.push_back(row[0].oid());
    } else {
      rename_in_versions(row[0].oid(), row[1].text(), "");
    }
  }
  drop_from_versions(tables);
}

void follow_column_rename(const std::string& old_name, const std::string& new_name) {
  for (const pg::Row& row : event_rows("SELECT objid FROM pg_event_trigger_ddl_commands()")) {
    std::vector<Oid> family = catalog::inheritance_children(row[0].oid());
    family.push_back(row[0].oid());
    for (const Oid table : family) {
      for (transform::Mask& mask : transform::own_masks_of(table)) {
        if (mask.column == old_name) {
          transform::delete_mask(table, old_name);
          mask.column = new_name;
          transform::save_mask(mask);
        }
      }
      rename_in_versions(table, old_name, new_name);
    }
  }
}

}  // namespace lu::testdata

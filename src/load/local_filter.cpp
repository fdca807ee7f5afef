// Decides which local rows stand for those that a load reads: the ones that a mirror may delete.
//
// The source cannot say, since it no longer has the row. So the filter runs here too, and it must do so before any
// table is written: a subquery has to find the parent that is about to go with its children.
#include "load/matcher.hpp"

#include "catalog/definitions.hpp"
#include "catalog/tables.hpp"
#include "load/ranges.hpp"
#include "pg/user_sql.hpp"
#include "source_fdw/local_query.hpp"

namespace lu::load {
namespace {

class PlaceCollector : public source::RowSink {
 public:
  explicit PlaceCollector(const TableDef& table) : leaves_(table.leaves) {}

  // A tableoid and a ctid.
  void receive(size_t /*statement*/, rows::Fields row) override {
    const uint64 leaf = big_endian(row[0]);
    if (const auto found = std::ranges::lower_bound(leaves_, leaf); found != leaves_.end() && *found == leaf) {
      places.insert({rows::Place::of(big_endian(row[1])).tid, static_cast<uint16>(found - leaves_.begin())});
    }
  }

  PlaceSet places;

 private:
  static uint64 big_endian(rows::Field field) {
    return std::accumulate(field.data, field.data + field.length, uint64{0},
                           [](uint64 high, char byte) { return high << 8U | static_cast<unsigned char>(byte); });
  }

  const std::vector<Oid>& leaves_;
};

void refuse_if_read(Oid table, const std::string& column, std::string_view why, const std::set<int>& read,
                    const TableDef& filtered) {
  Names affected = catalog::columns_computed_from(table, column);
  affected.push_back(column);
  const auto is_read = [&](const std::string& name) {
    return read.contains(pg::call(get_attnum, table, name.c_str()));
  };
  if (read.contains(InvalidAttrNumber) || std::ranges::any_of(affected, is_read)) {
    throw Error(sqlstate::invalid_parameter,
                cat("the filter of table ", filtered.label, " depends on ", why, " column ", in_quotes(column),
                    " of table ", catalog::table_label(table)))
        .with_detail("The filter also chooses the local rows to compare, and those lack the source's values there.")
        .with_hint("Filter by other columns, or use when_not_empty => 'merge', which deletes nothing.");
  }
}

void refuse_altered_columns(const source_fdw::LocalQuery& query, const TableDef& filtered) {
  for (const auto& [table, read] : query.columns_read()) {
    for (const transform::Mask& mask : transform::masks_of(table)) {
      refuse_if_read(table, mask.column, "masked", read, filtered);
    }
    for (const SkippedColumn& skipped : catalog::read_skipped_columns({&table, 1})) {
      refuse_if_read(table, skipped.column, "skipped", read, filtered);
    }
  }
}

}  // namespace

PlaceSet compared_rows(const Plan& plan, size_t table, Snapshot snapshot) {
  const TableDef& local = plan.tables[table];
  const std::string line = cat("the filter of table ", local.label, ", on the local table");
  const pg::ErrorContext context(line);
  const pg::ScratchMemory memory;
  const SourceSettings settings(plan.access);
  const std::string from = cat("SELECT tableoid, ctid FROM ", local.partitioned ? "" : "ONLY ",
                               sql_name(local.schema, local.name), " AS ", sql_name(local.name), " WHERE ");
  const TablePlan& table_plan = plan.table_plans[table];
  const std::string filtered = from + (table_plan.filter.empty() ? "true" : pg::parenthesized(table_plan.filter));
  if (!table_plan.filter.empty()) {
    refuse_altered_columns(source_fdw::LocalQuery(filtered), local);
  }
  PlaceCollector collector(local);
  source_fdw::LocalQuery(cat(filtered, " AND ", table_plan.differing)).run(collector, snapshot);
  return std::move(collector.places);
}

}  // namespace lu::load

// Decides which local rows stand for those that a load reads: the ones that a mirror may delete.
//
// The source cannot say, since it no longer has the row. So the filter runs here too, and it must do so before any
// table is written: a subquery has to find the parent that is about to go with its children.
#include "load/phases.hpp"

#include "catalog/definitions.hpp"
#include "catalog/tables.hpp"
#include "load/changed_rows.hpp"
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

// While it lives, SQL runs here as the filter does on the source.
class LocalFilter {
 public:
  LocalFilter(const Plan& plan, size_t table)
      : table_(plan.tables[table]),
        filter_(plan.table_plans[table].filter),
        line_(cat("the filter of table ", table_.label, ", on the local table")),
        context_(line_),
        settings_(plan.access) {}

  // For the places of the rows that match both.
  [[nodiscard]] source_fdw::LocalQuery query(const std::string& condition = "true") const {
    return source_fdw::LocalQuery(cat("SELECT tableoid, ctid FROM ", table_.partitioned ? "" : "ONLY ",
                                      sql_name(table_.schema, table_.name), " AS ", sql_name(table_.name), " WHERE ",
                                      filter_.empty() ? "true" : pg::parenthesized(filter_), " AND ", condition));
  }

 private:
  const TableDef& table_;
  const std::string& filter_;
  std::string line_;
  pg::ErrorContext context_;
  pg::ScratchMemory memory_;
  SourceSettings settings_;
};

bool filters_local_rows(const Plan& plan, size_t table) {
  const TablePlan& table_plan = plan.table_plans[table];
  return !table_plan.filter.empty() &&
         (plan.request.only_compares || plan.request.is_round || table_plan.deletes_by_difference());
}

bool depends_on(const std::set<int>& read, Oid table, const std::string& column) {
  Names affected = catalog::columns_computed_from(table, column);
  affected.push_back(column);
  return read.contains(InvalidAttrNumber) || std::ranges::any_of(affected, [&](const std::string& name) {
           return read.contains(pg::call(get_attnum, table, name.c_str()));
         });
}

Error altered_column(const Plan& plan, size_t filtered, std::string_view why, Oid table, const std::string& column) {
  return Error(sqlstate::invalid_parameter,
               cat("the filter of table ", plan.tables[filtered].label, " depends on ", why, " column ",
                   in_quotes(column), " of table ", catalog::table_label(table)))
      .with_detail("The filter also chooses the local rows to compare, and those lack the source's values there.")
      .with_hint(plan.request.only_compares
                     ? "Filter by other columns, or compare the whole table."
                     : "Filter by other columns, or use when_not_empty => 'merge', which deletes nothing.");
}

}  // namespace

void check_local_filter(const Plan& plan, size_t table) {
  if (!filters_local_rows(plan, table)) {
    return;
  }
  const LocalFilter filter(plan, table);
  for (const auto& [relation, read] : filter.query().columns_read()) {
    for (const transform::Mask& mask : transform::masks_of(relation)) {
      if (depends_on(read, relation, mask.column)) {
        throw altered_column(plan, table, "masked", relation, mask.column);
      }
    }
    for (const SkippedColumn& skipped : catalog::read_skipped_columns({&relation, 1})) {
      if (depends_on(read, relation, skipped.column)) {
        throw altered_column(plan, table, "skipped", relation, skipped.column);
      }
    }
  }
}

// A function may read any.
std::vector<size_t> tables_read_by_filter(const Plan& plan, size_t table) {
  if (!filters_local_rows(plan, table)) {
    return {};
  }
  const std::optional<std::vector<Oid>> read = LocalFilter(plan, table).query().tables();
  std::vector<size_t> tables;
  for (size_t other = 0; other < plan.tables.size(); ++other) {
    if (!read || std::ranges::any_of(plan.tables[other].leaves,
                                     [&](Oid leaf) { return std::ranges::binary_search(*read, leaf); })) {
      tables.push_back(other);
    }
  }
  return tables;
}

PlaceSet filtered_rows(const Plan& plan, size_t table, const std::string& condition, Snapshot snapshot) {
  PlaceCollector collector(plan.tables[table]);
  LocalFilter(plan, table).query(condition).run(collector, snapshot);
  return std::move(collector.places);
}

PlaceSet compared_rows(const Plan& plan, size_t table, Snapshot snapshot) {
  const TablePlan& table_plan = plan.table_plans[table];
  return table_plan.changed == nullptr ? filtered_rows(plan, table, table_plan.differing, snapshot)
                                       : find_changed_rows(plan, table, snapshot);
}

}  // namespace lu::load

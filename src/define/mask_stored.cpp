// Takes a column's raw values out of the stored rows, the versions and the statistics, with the large objects that
// they name.
//
// Every row stays, and nothing of it changes but that column and those that are computed from it.
#include "define/masking.hpp"

#include "catalog/names.hpp"
#include "catalog/tables.hpp"
#include "define/follow_columns.hpp"
#include "transform/row_expression.hpp"
#include "unit/versions.hpp"
#include "write/change_writer.hpp"
#include "write/local_objects.hpp"
#include "write/provenance.hpp"

namespace lu::define {
namespace {

// The column's other masks decide which parts of a JSON value are this one's, and are not applied again.
transform::Masker masker_for(const TableDef& table, const transform::Mask& mask) {
  transform::ColumnMasks masks = transform::masks_of(table.oid);
  std::erase_if(masks,
                [&](const transform::Mask& other) { return other.column != mask.column || other.path == mask.path; });
  masks.push_back(mask);
  return {masks, table, *table.find(mask.column), &mask};
}

// Runs a mask with the rights of the role that chose it, which an inheritance child's owner need not trust.
struct AuthoredMasker {
  template <typename Apply, typename Raw>
  auto operator()(Apply apply, const Raw& raw) {
    std::optional<pg::RunAs> as_author;
    if (author != GetUserId()) {
      as_author.emplace(author, namespace_search_path);
    }
    return (masker.*apply)(raw);
  }

  transform::Masker masker;
  Oid author;
};

void check_is_at_rest(const TableDef& table, const std::string& column) {
  for (const Oid leaf : table.leaves) {
    // A deferred check passes over a row that has been deleted, as each is about to be.
    if (pg::call(AfterTriggerPendingOnRel, leaf)) {
      refuse_mask(table, column, "It has pending trigger events.", "Run SET CONSTRAINTS ALL IMMEDIATE first.");
    }
  }
  check_versions_are_visible(table);
}

// All rows go and come back, since a masked value may be another row's raw one. No trigger of the user's fires: one
// would see a raw value, or take a row for a new one and skip or renumber it. Returns whether there were any.
bool mask_stored_rows(const write::LocalTable& table, const Column& column, AuthoredMasker& masker) {
  const pg::HeldSnapshot snapshot = pg::HeldSnapshot::latest();
  write::RowReader reader(table, snapshot.get());
  bool has_rows = false;
  const auto for_each_raw_row = [&](CmdType command, const auto& change) {
    write::ChangeWriter writer(table, snapshot.get(), {.triggers = write::Triggers::constraints});
    writer.begin(command);
    reader.scan_all([&](rows::Place place, rows::Row row, uint32) {
      if (!row.nulls[column.position]) {
        change(writer, place, row);
        has_rows = true;
      }
    });
    writer.end();
  };
  // Rows that have taken the key of a synced one could not be told from it afterwards.
  const std::unordered_set<uint64> synced = synced_places(table, snapshot.get());
  write::begin_after_triggers();
  for_each_raw_row(CMD_DELETE, [](write::ChangeWriter& writer, rows::Place place, rows::Row) { writer.remove(place); });
  if (has_rows) {
    rows::RowBuffer masked(table.layout()->natts);
    const write::Fingerprints fingerprints(table);
    std::vector<int64> renamed;  // a row without a key is noted by its values
    for_each_raw_row(CMD_INSERT, [&](write::ChangeWriter& writer, rows::Place place, rows::Row row) {
      masked.assign(row);
      masked.set(column.position, masker(&transform::Masker::apply, NullableDatum{row.values[column.position], false}));
      if (synced.contains(place.number()) && fingerprints.of(masked.row()) != fingerprints.of(row)) {
        renamed.push_back(fingerprints.of(masked.row()));
      }
      writer.insert(masked.row());
    });
    write::note_synced_rows(table.table().oid, renamed);
    write::follow_rewrite(table.table().oid);
  }
  write::fire_after_triggers();
  return has_rows;
}

using Cell = unit::Cells::value_type;

// Null if the version was made without the column.
Cell* find_cell(const Names& names, std::span<Cell> cells, const std::string& column) {
  const auto found = std::ranges::find(names, column);
  return found == names.end() ? nullptr : &cells[found - names.begin()];
}

// Computes a generated column again from the other cells of a version's row.
class ComputedCell {
 public:
  ComputedCell(const write::LocalTable& table, const Column& column)
      : column_(column),
        expression_(reinterpret_cast<Expr*>(pg::call(build_column_default, table.relation(), column.position + 1)),
                    table.layout()),
        row_(table.layout()->natts) {
    for (const Column& input : table.table().columns) {
      if (std::ranges::count(catalog::columns_computed_from(table.table().oid, input.name), column.name) > 0) {
        inputs_.push_back(&input);
      }
    }
  }

  void update(const Names& names, std::span<Cell> cells) {
    Cell* const own = find_cell(names, cells, column_.name);
    if (own == nullptr) {
      return;
    }
    const pg::PortableValues portable;
    for (const Column* input : inputs_) {
      const Cell* const cell = find_cell(names, cells, input->name);
      const bool is_null = cell == nullptr || !cell->has_value();
      row_.nulls[input->position] = is_null;
      row_.values[input->position] = is_null ? 0 : pg::Value::parse(input->type, *cell, input->typmod).datum();
    }
    const NullableDatum result = expression_.evaluate(row_.row());
    *own = result.isnull ? std::nullopt : Cell(pg::Value(column_.type, result.value).text());
  }

 private:
  const Column& column_;
  transform::RowExpression expression_;
  rows::MergedRow row_;
  Columns inputs_;
};

void mask_versions(const write::LocalTable& table, const std::string& column, AuthoredMasker& masker) {
  std::vector<ComputedCell> computed;
  for (const std::string& name : catalog::columns_computed_from(table.table().oid, column)) {
    computed.emplace_back(table, *table.table().find(name));
  }
  unit::rewrite_in_versions(table.table().oid, column, [&](const Names& names, std::span<Cell> cells) {
    if (Cell& cell = *find_cell(names, cells, column)) {
      cell = masker(&transform::Masker::apply_to_text, *cell);
      for (ComputedCell& other : computed) {
        masker.masker.discreetly([&] { other.update(names, cells); });
      }
    }
  });
}

// With those of the indexes and statistics objects that use the column. ANALYZE would keep them all for a table that
// is empty by now.
void forget_statistics(Oid table, const std::string& column) {
  // A parent need not have the column.
  if (pg::call(get_attnum, table, column.c_str()) == InvalidAttrNumber) {
    return;
  }
  for (const std::string& name : with_computed_columns(table, column)) {
    const AttrNumber number = pg::call(get_attnum, table, name.c_str());
    pg::call(RemoveStatistics, table, number);
    const catalog::AsExtensionOwner as_owner;
    for (const pg::Row& row :
         pg::query(R"(
             SELECT DISTINCT objid, classid = 'pg_class'::regclass FROM pg_depend
             WHERE refclassid = 'pg_class'::regclass AND refobjid = $1 AND refobjsubid = $2
               AND (classid = 'pg_statistic_ext'::regclass
                    OR classid = 'pg_class'::regclass AND objid IN (SELECT indexrelid FROM pg_index)))",
                   {pg::Value::of(table), pg::Value::of(int32{number})}, pg::HeldSnapshot::latest().get())) {
      if (row[1].boolean()) {
        pg::call(RemoveStatistics, row[0].oid(), AttrNumber{0});
      } else {
        pg::call(RemoveStatisticsDataById, row[0].oid(), false);
        pg::call(RemoveStatisticsDataById, row[0].oid(), true);
      }
    }
    pg::call([]() noexcept { CommandCounterIncrement(); });
  }
}

}  // namespace

bool has_stored_value(const TableDef& table, const std::string& column) {
  const write::LocalTable local(table);
  const pg::HeldSnapshot snapshot = pg::HeldSnapshot::latest();
  const int position = table.find(column)->position;
  bool is_found = false;
  write::RowReader(local, snapshot.get())
      .scan_all([&](rows::Place, rows::Row row, uint32) { is_found = is_found || !row.nulls[position]; },
                [&](rows::Place) { return !is_found; });
  return is_found;
}

void check_versions_are_visible(const TableDef& table) {
  if (IsolationUsesXactSnapshot() && !unit::task_tables_with_versions_of({table.oid}).empty()) {
    throw Error(sqlstate::not_supported,
                cat("cannot mask the versions of table ", table.label, " at this isolation level"))
        .with_detail("The transaction's snapshot could miss a version.")
        .with_hint("Add the mask in a READ COMMITTED transaction.");
  }
}

bool StoredValues::mask(const TableDef& table, const transform::Mask& mask) {
  check_is_at_rest(table, mask.column);
  // The table's owner chooses what its indexes and constraints run.
  const pg::RunAs as_owner(catalog::table_owner(table.oid), catalog::current_search_path());
  const Column& column = *table.find(mask.column);
  AuthoredMasker masker{masker_for(table, mask), author_};
  write::LocalTable local(table);
  write::Tolerated not_valid;
  not_valid.add(table, table);
  local.tolerate(not_valid);
  const bool names_objects = rows::may_name_objects(column.base_type);
  std::vector<Oid> objects;
  write::add_stored_oids(table, names_objects ? Columns{&column} : Columns{}, objects);
  const bool has_rows = mask_stored_rows(local, column, masker);
  mask_versions(local, column.name, masker);
  if (names_objects) {
    write::remove_unnamed_copies(std::move(objects));
    unit::drop_unnamed_objects_from_versions(table.oid);
  }

  // ANALYZE of a partitioned table covers all its partitions, which is too much for one more of them.
  std::vector<Oid> samplers = catalog::ancestors_by_inheritance(table.oid);
  if (pg::call(get_rel_relispartition, table.oid)) {
    samplers.clear();
  }
  samplers.push_back(table.oid);
  if (has_rows) {
    to_analyze_.insert(samplers.begin(), samplers.end());
  }
  for (const Relative& member : table.family) {
    if (table.partitioned && member.oid != table.oid) {
      samplers.push_back(member.oid);
    }
  }
  for (const Oid sampler : samplers) {
    forget_statistics(sampler, column.name);
  }
  return has_rows;
}

void StoredValues::mask_versions_only(const TableDef& table, transform::Mask mask) const {
  check_is_at_rest(table, mask.column);
  const pg::RunAs as_owner(catalog::table_owner(table.oid), catalog::current_search_path());
  mask.is_unique = false;  // which may be why the rows could not be masked
  AuthoredMasker masker{masker_for(table, mask), author_};
  mask_versions(write::LocalTable(table), mask.column, masker);
}

void StoredValues::analyze() const {
  // From PostgreSQL 18 on, ANALYZE goes on to the children and warns about another owner's, which have their own turn.
  pg::LocalSettings settings;
  settings.set("client_min_messages", "error");
  for (const Oid table : to_analyze_) {
    const pg::RunAs as_owner(catalog::table_owner(table), catalog::current_search_path());
    pg::query(cat("ANALYZE ", catalog::table_label(table)));
  }
}

}  // namespace lu::define

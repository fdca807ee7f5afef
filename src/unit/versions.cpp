#include "unit/versions.hpp"

#include "catalog/rights.hpp"
#include "catalog/type_shapes.hpp"
#include "pg/best_effort.hpp"
#include "transform/conversion.hpp"
#include "unit/version_objects.hpp"

namespace lu::unit {
namespace {

using pg::Value;

constexpr std::string_view is_kept = "(expires_at <= statement_timestamp()) IS NOT TRUE";

Value cells_value(const Cells& cells) {
  std::vector<Datum> datums;
  const auto nulls = std::make_unique<bool[]>(cells.size());
  for (const std::optional<std::string>& cell : cells) {
    nulls[datums.size()] = !cell;
    datums.push_back(cell ? Value::of(*cell).datum() : 0);
  }
  int length = static_cast<int>(cells.size());
  int lower_bound = 1;
  return {TEXTARRAYOID, PointerGetDatum(pg::call(construct_md_array, datums.data(), nulls.get(), 1, &length,
                                                 &lower_bound, Oid{TEXTOID}, -1, false, TYPALIGN_INT))};
}

// One stored row of a version holds a piece: the owned, or the referenced, rows of one table of one entity.
class VersionTarget final : public write::Target {
 public:
  VersionTarget(const TaskTables& tables, std::string name, const Model& model, std::span<const std::string> ids,
                Oid creator)
      : tables_(tables),
        name_(std::move(name)),
        model_(model),
        ids_(ids),
        creator_(creator),
        outputs_(model.tables.size()),
        insert_(cat("INSERT INTO ", tables.versions, " VALUES ($1, $2, $3, $4, $5, $6, $7, statement_timestamp(), ",
                    "(SELECT expires_at FROM ", tables.versions, " WHERE version = $1 ORDER BY id LIMIT 1))")) {
    for (size_t table = 0; table < outputs_.size(); ++table) {
      for (const Column& column : model.tables[table].columns) {
        outputs_[table].push_back(pg::output_function(column.type));
      }
    }
  }

  [[nodiscard]] const TableDef& table(size_t table) const override { return model_.tables[table]; }

  void add(size_t table, const rows::MappedRow& row, write::Scope scope) override {
    if (scope.entity != entity_) {
      Assert(scope.entity > entity_);
      store_pieces();
      entity_ = scope.entity;
    }
    Cells& cells = pieces_[{table, scope.is_owned}];
    const pg::PortableValues portable;
    for (size_t i = 0; const Column& column : model_.tables[table].columns) {
      FmgrInfo* const output = &outputs_[table][i++];
      cells.push_back(row.nulls[column.position]
                          ? std::nullopt
                          : Cells::value_type(pg::call(OutputFunctionCall, output, row.values[column.position])));
    }
  }

  void add_objects(const rows::EntityObjects& objects) override {
    store_pieces();
    store_version_objects(tables_, name_, ids_, objects);
  }

  std::vector<write::Counts> finish() override {
    store_pieces();
    return {};
  }

 private:
  void store_pieces() {
    const pg::ScratchMemory memory;
    const pg::RunAs as_owner(tables_.owner, "pg_catalog, pg_temp");
    for (const auto& [piece, cells] : std::exchange(pieces_, {})) {
      const TableDef& table = model_.tables[piece.first];
      insert_.run({Value::of(name_), Value::of(ids_[entity_]), Value::of(table.oid), Value::of(piece.second),
                   Value::of(names_of(table.all_columns())), cells_value(cells), Value::of(creator_)});
    }
  }

  const TaskTables& tables_;
  std::string name_;
  const Model& model_;
  std::span<const std::string> ids_;
  Oid creator_;
  std::vector<std::vector<FmgrInfo>> outputs_;  // by table and column
  pg::KeptStatement insert_;
  uint32 entity_ = 0;
  std::map<std::pair<size_t, bool>, Cells> pieces_;  // of that entity
};

// The cells were written under types that may have changed since, so only the order of a composite's fields is assumed.
// Money keeps its type, so that a cell in another locale's notation is refused.
TableDef table_with(const Names& columns, const TableDef& stored) {
  TableDef table;
  for (const std::string& name : columns) {
    table.columns.push_back({.name = name, .position = table.width++, .base_type = TEXTOID});
    if (const Column* const column = stored.find(name)) {
      table.columns.back().shape = transform::spelled(catalog::shape_of(*column), MONEYOID);
    }
  }
  return table;
}

// The way to the target for pieces that have the same columns.
struct PieceReader {
  PieceReader(const Names& columns, const TableDef& stored, const TableDef& to)
      : width(columns.size()),
        map(transform::Input::text, table_with(columns, stored), to, {.only = to.all_columns()}),
        mapper(map) {}

  void copy(const Cells& cells, size_t table, write::Scope scope, write::Target& target) {
    std::vector<rows::Field> fields(map.items.size());
    for (size_t start = 0; width > 0 && start + width <= cells.size(); start += width) {
      pg::check_for_interrupts();
      std::ranges::transform(map.items, fields.begin(), [&](const transform::ColumnMap::Item& item) {
        const std::optional<std::string>& cell = cells[start + item.source_position];
        return cell ? rows::Field{cell->c_str(), static_cast<int>(cell->size())} : rows::Field{};
      });
      target.add(table, mapper.map(fields), scope);
    }
  }

  size_t width;
  transform::ColumnMap map;
  transform::RowMapper mapper;
};

using PieceChange = std::function<void(Names&, Cells&, size_t)>;

void change_pieces_in(const TaskTables& tables, Oid table, const std::string& column, const PieceChange& change) {
  pg::Memory piece_memory;
  for (const pg::Row& place :
       tables.query(cat("SELECT ctid FROM ", tables.versions, " WHERE target = $1 AND $2 = ANY (columns) FOR UPDATE"),
                    {Value::of(table), Value::of(column)})) {
    piece_memory.reset();
    const pg::UseMemory use(piece_memory);
    for (const pg::Row& piece :
         tables.query(cat("SELECT columns::text[], cells::text[] FROM ", tables.versions, " WHERE ctid = $1"), place)) {
      Names columns = piece[0].texts();
      Cells cells = cells_in(piece[1]);
      change(columns, cells, std::ranges::find(columns, column) - columns.begin());
      tables.query(cat("UPDATE ", tables.versions, " SET columns = $2, cells = $3 WHERE ctid = $1"),
                   {place[0], Value::of(columns), cells_value(cells)});
    }
  }
}

// Anybody can make a unit, and then lock or alter its table of versions.
void change_versions(const TaskTables& tables, bool must_succeed, const std::function<void()>& change) {
  must_succeed ? change()
               : pg::try_or_warn(cat("could not bring the versions in ", tables.versions, " up to date"),
                                 "Their owner should drop them.", change);
}

// Calls `change` with the columns and the cells of every piece that has this column, and stores them again.
void change_pieces(Oid table, const std::string& column, const PieceChange& change) {
  for (const TaskTables& tables : task_tables_with_versions_of({table})) {
    change_versions(tables, catalog::may_write(tables.owner, table),
                    [&] { change_pieces_in(tables, table, column, change); });
  }
}

}  // namespace

Cells cells_in(const Value& array) {
  Cells cells;
  for (const Value& element : array.elements()) {
    cells.push_back(element.is_null() ? std::nullopt : std::optional(element.text()));
  }
  return cells;
}

Version Version::to_write(const TaskTables& tables, std::string_view name) {
  // All pieces of a version expire together, so one step through the index for each version finds those that have.
  const std::string piece = cat("SELECT version, expires_at FROM ", tables.versions);
  const Names expired = first_texts(tables.query(
      cat("WITH RECURSIVE one AS ((", piece, " ORDER BY version LIMIT 1) UNION ALL SELECT later.* FROM one, LATERAL (",
          piece, " WHERE version > one.version ORDER BY version LIMIT 1) later) SELECT version FROM one WHERE NOT ",
          is_kept)));
  if (!expired.empty()) {
    tables.query(cat("DELETE FROM ", tables.versions, " WHERE version = ANY ($1) AND NOT ", is_kept),
                 {Value::of(expired)});
  }
  return {tables, checked_new_name(name, "version")};
}

Version Version::find(const TaskTables& tables, const Unit& unit, std::string_view given) {
  const std::string kept = cat(" FROM ", tables.versions, " WHERE ", is_kept);
  if (!tables.query(cat("SELECT", kept, " AND version = $1 LIMIT 1"), {Value::of(given)}).empty()) {
    return {tables, std::string(given)};
  }
  const Names names = first_texts(tables.query(cat("SELECT DISTINCT version", kept, " ORDER BY 1")));
  if (std::optional<std::string> name = match_name(names, given)) {
    return {tables, std::move(*name)};
  }
  throw Error(sqlstate::undefined_object, cat("unit ", in_quotes(unit.name), " has no version ", in_quotes(given)))
      .with_hint(names.empty() ? "Action 'extract' makes one." : cat("It has ", short_list(names), "."));
}

Names Version::ids() const {
  return first_texts(tables_.query(
      cat("SELECT DISTINCT id FROM ", tables_.versions, " WHERE version = $1 AND ", holds_rows, " ORDER BY 1"),
      {Value::of(name_)}));
}

Names Version::ids_among(const Names& wanted) const {
  return first_texts(tables_.query(cat("SELECT wanted FROM unnest($2) wanted, LATERAL (SELECT FROM ", tables_.versions,
                                       " WHERE version = $1 AND id = wanted LIMIT 1) piece"),
                                   {Value::of(name_), Value::of(wanted)}));
}

void Version::check_may_change(Oid role) const {
  if (!pg::call(has_privs_of_role, role, tables_.owner) &&
      !tables_
           .query(cat("SELECT FROM ", tables_.versions, " WHERE version = $1 AND created_by::oid <> $2 LIMIT 1"),
                  {Value::of(name_), Value::of(role)})
           .empty()) {
    throw Error(sqlstate::insufficient_privilege, cat("version ", in_quotes(name_), " is another role's"))
        .with_hint("Only the role that made a version, and the unit's owner, can add to it or drop it.");
  }
}

std::unique_ptr<write::Target> Version::target(const Model& model, std::span<const std::string> ids,
                                               Oid creator) const {
  return std::make_unique<VersionTarget>(tables_, name_, model, ids, creator);
}

// Every piece holds the expiry, so moving it for each chunk of a job would take quadratic time. New pieces take it from
// the first one, and lack it only if another task has begun the version meanwhile.
void Version::expire_in(const Value& lifetime, const Names& added) const {
  const std::string pieces = cat("(SELECT expires_at FROM ", tables_.versions, " WHERE version = $1");
  tables_.query(
      cat("UPDATE ", tables_.versions, " SET expires_at = statement_timestamp() + $2 WHERE version = $1 AND (",
          "SELECT bool_or((expires_at - statement_timestamp() BETWEEN $2 * 0.99 AND $2) IS NOT TRUE) FROM (", pieces,
          " ORDER BY id LIMIT 1) UNION ALL SELECT piece.* FROM unnest($3) added, LATERAL ", pieces,
          " AND id = added LIMIT 1) piece) sample)"),
      {Value::of(name_), lifetime, Value::of(added)});
}

void Version::drop() const {
  tables_.query(cat("DELETE FROM ", tables_.versions, " WHERE version = $1"), {Value::of(name_)});
}

void Version::copy_entities(const Model& model, std::span<const std::string> ids, write::Target& target) const {
  const pg::ScratchMemory memory;
  std::map<std::pair<size_t, Names>, PieceReader> readers;
  const std::vector<pg::Row> pieces = tables_.query(cat(R"(
           SELECT number - 1, target::oid, owned::bool, columns::text[], cells::text[]
           FROM unnest($2) WITH ORDINALITY wanted(id, number) JOIN )",
                                                        tables_.versions, R"( USING (id)
           WHERE version = $1 ORDER BY number, owned DESC)"),
                                                    {Value::of(name_), Value::of(Names(ids.begin(), ids.end()))});
  std::vector<std::tuple<const pg::Row*, size_t, PieceReader*>> readable;
  for (const pg::Row& piece : pieces) {
    if (const size_t table = model.table_number(piece[1].oid()); table != none) {
      const Names columns = piece[3].texts();
      readable.emplace_back(
          &piece, table,
          &readers.try_emplace({table, columns}, columns, model.tables[table], target.table(table)).first->second);
    }
  }
  for (const auto& [shape, reader] : readers) {
    target.expect_only(shape.first, shape.second);
  }
  std::vector<Columns> object_columns;
  std::ranges::transform(model.tables, std::back_inserter(object_columns), rows::object_columns);
  rows::EntityObjects objects;
  rows::RowMemory piece_memory;
  for (const auto& [piece, table, reader] : readable) {
    const Cells cells = cells_in(piece->at(4));
    const auto entity = static_cast<uint32>(piece->at(0).integer());
    reader->copy(cells, table, {entity, piece->at(2).boolean()}, target);
    if (!object_columns[table].empty()) {
      add_named_objects(object_columns[table], piece->at(3).texts(), cells, objects.named[entity]);
    }
    piece_memory.next_row();
  }
  if (!objects.all().empty()) {
    objects.source = version_objects(tables_, name_, ids);
    target.add_objects(objects);
  }
}

std::vector<pg::Row> list_versions(const TaskTables& tables) {
  return tables.query(cat(R"(
      SELECT version::text, count(DISTINCT id), array_agg(DISTINCT id::text),
             (array_agg(created_by::regrole ORDER BY created_at))[1], min(created_at::timestamptz),
             max(expires_at::timestamptz)
      FROM )",
                          tables.versions, " WHERE ", is_kept, " AND ", holds_rows, " GROUP BY version"));
}

std::optional<std::string> version_with_column(Oid table, const std::string& column) {
  std::optional<std::string> label;
  for (const TaskTables& tables : task_tables_with_versions_of({table})) {
    change_versions(tables, catalog::may_write(tables.owner, table), [&] {
      for (const pg::Row& row : tables.query(cat("SELECT version FROM ", tables.versions, " WHERE ", is_kept,
                                                 " AND target::oid = $1 AND $2 = ANY (columns) LIMIT 1"),
                                             {Value::of(table), Value::of(column)})) {
        label = cat("version ", in_quotes(row[0].text()), " of unit ", in_quotes(tables.unit));
      }
    });
  }
  return label;
}

void drop_from_versions(const std::vector<Oid>& tables) {
  for (const TaskTables& of_unit : task_tables_with_versions_of(tables)) {
    change_versions(of_unit, pg::call(has_privs_of_role, GetUserId(), of_unit.owner), [&] {
      of_unit.query(cat("DELETE FROM ", of_unit.versions, " WHERE target::oid = ANY ($1)"), {Value::of(tables)});
    });
  }
}

void rename_in_versions(Oid table, const std::string& old_name, const std::string& new_name) {
  change_pieces(table, old_name, [&](Names& columns, Cells& cells, size_t position) {
    columns[position] = new_name;
    if (new_name.empty()) {
      Cells kept;
      for (size_t i = 0; i < cells.size(); ++i) {
        if (i % columns.size() != position) {
          kept.push_back(std::move(cells[i]));
        }
      }
      cells = std::move(kept);
      std::erase(columns, "");
    }
  });
}

void drop_unnamed_objects_from_versions(Oid table) {
  for (const TaskTables& tables : task_tables_with_versions_of({table})) {
    change_versions(tables, catalog::may_write(tables.owner, table), [&] { drop_unnamed_version_objects(tables); });
  }
}

void rewrite_in_versions(Oid table, const std::string& column, const RowRewriter& rewrite) {
  change_pieces(table, column, [&](const Names& columns, Cells& cells, size_t) {
    for (size_t start = 0; start + columns.size() <= cells.size(); start += columns.size()) {
      rewrite(columns, std::span(cells).subspan(start, columns.size()));
    }
  });
}

}  // namespace lu::unit

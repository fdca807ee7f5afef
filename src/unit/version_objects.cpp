#include "unit/version_objects.hpp"

#include "catalog/tables.hpp"

namespace lu::unit {
namespace {

using pg::Value;
using rows::LargeObject;
using rows::LargeObjects;

constexpr size_t cells_per_object = 3;

std::string piece_id(const LargeObject& object, int64 offset) { return cat(object.digest, "/", offset); }

// It takes its creator and its expiry from a row that the version has. Another task may be adding the same piece.
void insert_object_row(const TaskTables& tables, const std::string& version, const std::string& id, bool is_list,
                       const std::string& cells_sql, const Value& cells) {
  tables.query(cat("INSERT INTO ", tables.versions, " SELECT version, $2, 'pg_largeobject', $3, '{}', ", cells_sql,
                   ", created_by, statement_timestamp(), expires_at FROM ", tables.versions,
                   " WHERE version = $1 ORDER BY id LIMIT 1 ON CONFLICT DO NOTHING"),
               {Value::of(version), Value::of(id), Value::of(is_list), cells});
}

void store_contents(const TaskTables& tables, const std::string& version, rows::ObjectSource& source,
                    const LargeObjects& objects) {
  std::vector<LargeObject> missing;
  for (const auto& [oid, object] : objects) {
    const pg::ScratchMemory memory;
    if (!object.is_readable) {
      throw rows::unreadable_object(oid);
    }
    if (tables
            .query(cat("SELECT FROM ", tables.versions, " WHERE version = $1 AND id = $2 AND NOT ", holds_rows),
                   {Value::of(version), Value::of(piece_id(object, 0))})
            .empty()) {
      missing.push_back(object);
    }
  }
  source.read(missing, [&](Oid oid, int64 offset, std::string_view bytes) {
    insert_object_row(tables, version, piece_id(objects.at(oid), offset), false, "ARRAY[encode($4, 'base64')]",
                      {BYTEAOID, Value::of(bytes).datum()});
  });
}

class VersionObjects final : public rows::ObjectSource {
 public:
  // Where entities were extracted with different contents of one object, the first counts, as for a row that they
  // share.
  VersionObjects(const TaskTables& tables, std::string version, std::span<const std::string> ids)
      : tables_(tables), version_(std::move(version)) {
    const pg::ScratchMemory memory;
    for (const pg::Row& row :
         tables.query(cat(R"(
             SELECT cell[1]::text::oid, cell[2]::text::int8, cell[3]::text
             FROM unnest($2) WITH ORDINALITY wanted(id, number) JOIN )",
                          tables.versions, " USING (id), generate_series(1, cardinality(cells), ", cells_per_object,
                          ") start, LATERAL (SELECT cells[start:start + ", cells_per_object - 1,
                          "]) object(cell) WHERE version = $1 AND owned AND NOT ", holds_rows, " ORDER BY number"),
                      {Value::of(version_), Value::of(Names(ids.begin(), ids.end()))})) {
      listed_.try_emplace(row[0].oid(),
                          LargeObject{.oid = row[0].oid(), .size = row[1].integer(), .digest = row[2].text()});
    }
  }

  LargeObjects describe(std::span<const Oid> oids, std::span<const Oid> /*to_digest*/) override {
    LargeObjects objects;
    for (const Oid oid : oids) {
      if (const auto found = listed_.find(oid); found != listed_.end()) {
        objects.insert(*found);
      }
    }
    return objects;
  }

  void read(std::span<const LargeObject> objects, const PieceVisitor& visit) override {
    rows::RowMemory memory;
    for (const LargeObject& object : objects) {
      for (int64 offset = 0; offset < object.size; offset += rows::object_piece_bytes) {
        memory.next_row();
        visit(object.oid, offset, read_piece(object, offset));
      }
    }
  }

 private:
  [[nodiscard]] std::string_view read_piece(const LargeObject& object, int64 offset) const {
    for (const pg::Row& row : tables_.query(
             cat("SELECT decode(cells[1]::text, 'base64') FROM ", tables_.versions,
                 " WHERE version = $1 AND id = $2 AND cells[1] IS NOT NULL AND NOT owned AND NOT ", holds_rows),
             {Value::of(version_), Value::of(piece_id(object, offset))})) {
      const bytea* const piece = pg::call([&]() noexcept { return DatumGetByteaPP(row[0].datum()); });
      if (std::cmp_equal(VARSIZE_ANY_EXHDR(piece), std::min(rows::object_piece_bytes, object.size - offset))) {
        return {VARDATA_ANY(piece), VARSIZE_ANY_EXHDR(piece)};
      }
    }
    throw Error(sqlstate::wrong_state,
                cat("version ", in_quotes(version_), " has lost part of large object ", object.oid))
        .with_hint("It has been dropped or altered meanwhile. Extract the entities again.");
  }

  const TaskTables& tables_;
  std::string version_;
  LargeObjects listed_;
};

// `entity` is its version and its id.
std::set<Oid> named_by(const TaskTables& tables, const pg::Row& entity, std::map<Oid, TableDef>& definitions) {
  std::set<Oid> named;
  for (const pg::Row& piece : tables.query(cat("SELECT target::oid, columns::text[], cells::text[] FROM ",
                                               tables.versions, " WHERE version = $1 AND id = $2 AND ", holds_rows),
                                           entity)) {
    const Oid table = piece[0].oid();
    if (!definitions.contains(table) && catalog::table_exists(table)) {
      definitions[table] = catalog::read_table(table);
    }
    add_named_objects(rows::object_columns(definitions[table]), piece[1].texts(), cells_in(piece[2]), named);
  }
  return named;
}

}  // namespace

void store_version_objects(const TaskTables& tables, const std::string& version, std::span<const std::string> ids,
                           const rows::EntityObjects& objects) {
  const std::vector<Oid> oids = objects.all();
  const LargeObjects described = objects.source->describe(oids, oids);
  store_contents(tables, version, *objects.source, described);
  for (const auto& [entity, named] : objects.named) {
    const pg::ScratchMemory memory;
    Names cells;
    for (const Oid oid : named) {
      if (const auto found = described.find(oid); found != described.end()) {
        cells.insert(cells.end(), {cat(oid), cat(found->second.size), found->second.digest});
      }
    }
    if (!cells.empty()) {
      insert_object_row(tables, version, ids[entity], true, "$4", Value::of(cells));
    }
  }
}

void add_named_objects(const Columns& columns, const Names& names, const Cells& cells, std::set<Oid>& named) {
  for (const Column* column : columns) {
    const size_t first = std::ranges::find(names, column->name) - names.begin();
    for (size_t cell = first; first < names.size() && cell < cells.size(); cell += names.size()) {
      if (cells[cell]) {
        const pg::PortableValues portable;
        rows::for_each_oid(Value::parse(column->base_type, cells[cell]), [&](Oid oid) { named.insert(oid); });
      }
    }
  }
}

std::shared_ptr<rows::ObjectSource> version_objects(const TaskTables& tables, const std::string& version,
                                                    std::span<const std::string> ids) {
  return std::make_shared<VersionObjects>(tables, version, ids);
}

void drop_unnamed_version_objects(const TaskTables& tables) {
  std::map<Oid, TableDef> definitions;
  const std::string is_list = cat("owned AND NOT ", holds_rows);
  for (const pg::Row& entity :
       tables.query(cat("SELECT version::text, id::text FROM ", tables.versions, " WHERE ", is_list))) {
    const pg::ScratchMemory memory;
    const std::set<Oid> named = named_by(tables, entity, definitions);
    tables.query(cat("UPDATE ", tables.versions,
                     " SET cells = ARRAY(SELECT cell FROM unnest(cells) WITH ORDINALITY c(cell, n)"
                     " WHERE cells[n - (n - 1) % ",
                     cells_per_object, "]::oid = ANY ($3) ORDER BY n) WHERE version = $1 AND id = $2 AND ", is_list),
                 {entity[0], entity[1], Value::of(std::vector(named.begin(), named.end()))});
  }
  tables.query(cat("DELETE FROM ", tables.versions, " piece WHERE NOT owned AND NOT ", holds_rows,
                   " AND NOT EXISTS (SELECT FROM (SELECT version, unnest(cells) AS cell FROM ", tables.versions,
                   " WHERE ", is_list,
                   ") list WHERE list.version = piece.version AND cell = split_part(piece.id, '/', 1))"));
}

}  // namespace lu::unit

#include "pool/source_objects.hpp"

namespace lu::pool {
namespace {

constexpr const char* reading_objects = "copying large objects";

std::string text_of(const rows::Field& field) {
  return field.length < 0 ? std::string() : std::string(field.data, field.length);
}

Oid oid_in(const rows::Field& field) { return static_cast<Oid>(std::stoul(text_of(field))); }

}  // namespace

Columns copied_object_columns(const source::Abilities& source, const transform::ColumnMap& map) {
  Columns columns;
  for (const transform::ColumnMap::Item& item : map.items) {
    if (source.has_large_objects && item.mask == nullptr && !item.column->generated &&
        rows::may_name_objects(item.column->base_type)) {
      columns.push_back(item.column);
    }
  }
  return columns;
}

void SourceObjects::run(source::Statement statement, const std::function<void(rows::Fields)>& visit) {
  struct Visitor final : Receiver {
    explicit Visitor(const std::function<void(rows::Fields)>& visit) : visit(visit) {}
    void receive(size_t /*read*/, rows::Fields fields) override { visit(fields); }

    const std::function<void(rows::Fields)>& visit;
  } visitor(visit);
  const Read read{source_, std::move(statement), Reader::caller};
  readers_.read({&read, 1}, visitor);
}

rows::LargeObjects SourceObjects::describe(std::span<const Oid> oids, std::span<const Oid> to_digest) {
  std::vector<Names> answer;
  run(source::question(rows::describe_objects_sql(), rows::described_object_columns, reading_objects,
                       rows::describe_objects_parameters(oids, to_digest)),
      [&](rows::Fields row) { std::ranges::transform(row, std::back_inserter(answer.emplace_back()), text_of); });
  return rows::parse_objects(answer);
}

void SourceObjects::read(std::span<const rows::LargeObject> objects, const PieceVisitor& visit) {
  Names oids;
  Names sizes;
  for (const rows::LargeObject& object : objects) {
    oids.push_back(cat(object.oid));
    sizes.push_back(cat(object.size));
  }
  const std::string sql = cat(R"(
SELECT o.oid::pg_catalog.text, start::pg_catalog.text, pg_catalog.lo_get(o.oid, start, )",
                              rows::object_piece_bytes, R"()
FROM ROWS FROM (pg_catalog.unnest($1::pg_catalog.oid[]), pg_catalog.unnest($2::pg_catalog.int8[])) o(oid, size),
     pg_catalog.generate_series(0, o.size OPERATOR(pg_catalog.-) 1, )",
                              rows::object_piece_bytes, ") start");
  run({sql, {array_literal(oids), array_literal(sizes)}, {TEXTOID, TEXTOID, BYTEAOID}, reading_objects},
      [&](rows::Fields row) {
        visit(oid_in(row[0]), std::stoll(text_of(row[1])), {row[2].data, static_cast<size_t>(row[2].length)});
      });
}

int64 SourceObjects::list(const rows::OidVisitor& visit) {
  int64 unreadable = 0;
  run(source::question(cat("SELECT CASE WHEN ", rows::object_is_readable_sql,
                           " THEN m.oid::pg_catalog.text END FROM pg_catalog.pg_largeobject_metadata m"),
                       1, reading_objects),
      [&](rows::Fields row) {
        if (row[0].length < 0) {
          ++unreadable;
        } else {
          visit(oid_in(row[0]));
        }
      });
  return unreadable;
}

}  // namespace lu::pool

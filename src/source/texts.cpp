#include "source/texts.hpp"

#include "catalog/type_shapes.hpp"
#include "source/dialect.hpp"

namespace lu::source {
namespace {

bool is_nested(const Column& column) {
  const TypeShape::Kind kind = catalog::shape_of(column).kind;
  return kind == TypeShape::Kind::array || kind == TypeShape::Kind::composite;
}

Statement select_texts_from(const Selection& selection, const Columns& columns, const std::string& from,
                            const NeededRows& needed = {}) {
  const std::string list = join(columns, ", ", [&](const Column* column) {
    const std::string value = selection.column_sql(column);
    return cat("pg_catalog.concat(",
               is_nested(selection.source_column(column)) ? cat("pg_catalog.to_json(", value, ")") : value, ")");
  });
  return in_dialect(question(cat("SELECT ", list, from), columns.size(), selection.context), selection, needed);
}

}  // namespace

bool is_read_as_json(const Column& column) {
  return column.base_type == JSONOID || column.base_type == JSONBOID || is_nested(column);
}

Statement select_texts(const Selection& selection, const Columns& columns) {
  return select_texts_from(selection, columns, from_where(selection, "true"));
}

// The innermost queries hold only columns and a LIMIT, which a wrapper can pass on to its server.
Statement select_sample(const Selection& selection, const Columns& columns, const Sample& sample) {
  const std::string alias = sql_name(selection.map->target->name);
  const std::string list = join(columns, ", ", std::bind_front(&Selection::column_sql, &selection));
  const NeededRows needed{.slices = sample.slices, .rows_per_slice = sample.rows_per_slice};
  const std::string rows =
      selection.from->dialect != nullptr
          ? cat("SELECT ", list, from_where(selection, "true"))
          : join(sample.slices, " UNION ALL ", [&](const std::string& slice) {
              return cat("(SELECT ", list, from_where(selection, slice), " LIMIT ", sample.rows_per_slice, ")");
            });
  if (sample.rows_per_group == 0) {
    return select_texts_from(selection, columns, cat(" FROM (", rows, ") AS ", alias), needed);
  }
  return select_texts_from(
      selection, columns,
      cat(" FROM (SELECT *, pg_catalog.row_number() OVER (PARTITION BY pg_catalog.concat(",
          selection.column_sql(columns.front()), R"() COLLATE pg_catalog."C") AS "lu place" FROM ()", rows, ") AS ",
          alias, ") AS ", alias, R"( WHERE "lu place" OPERATOR(pg_catalog.<=) )", sample.rows_per_group),
      needed);
}

}  // namespace lu::source

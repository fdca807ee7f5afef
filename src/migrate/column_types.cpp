// Decides whether a change of a column's type is a widening, and whether anything here is in its way.
//
// In a widening, each value of the old type stays the same value in the new one, in any session. So timestamp to
// timestamptz is none, nor is bigint to double precision, nor numeric(10,2) to numeric(10,4).
#include "migrate/probes.hpp"

#include "rows/key_type.hpp"
#include "transform/masks.hpp"

namespace lu::migrate {
namespace {

struct Digits {
  int before_point;
  int after_point;
};

std::optional<Digits> digits_of(Oid type, int typmod) {
  if (type == NUMERICOID && typmod >= 0) {
    const int scale = (((typmod - VARHDRSZ) & 0x7ff) ^ 1024) - 1024;  // 11 bits with a sign
    return Digits{((typmod - VARHDRSZ) >> 16) - scale, scale};
  }
  static const std::map<Oid, Digits> integers{{INT2OID, {5, 0}}, {INT4OID, {10, 0}}, {INT8OID, {19, 0}}};
  return integers.contains(type) ? std::optional(integers.at(type)) : std::nullopt;
}

bool is_string(Oid type) { return type == TEXTOID || type == VARCHAROID; }

// The views that read the column, at any depth, each with the statements that drop it and make it again.
constexpr const char* views_sql = R"(
WITH RECURSIVE readers (oid, part, path) AS (
  SELECT attrelid, attnum, '{}'::oid[] FROM pg_attribute WHERE attrelid = ANY ($1) AND attname = $2::name
  UNION
  SELECT ev_class, NULL, path || ev_class FROM readers r, LATERAL (
    SELECT (SELECT ev_class FROM pg_rewrite WHERE oid = objid AND rulename = '_RETURN') FROM pg_depend
    WHERE refclassid = 'pg_class'::regclass AND refobjid = r.oid AND refobjsubid = coalesce(part, refobjsubid)
      AND classid = 'pg_rewrite'::regclass OFFSET 0) d
  WHERE ev_class <> ALL (path))
SELECT format('DROP %s;', view), concat_ws(E'\n',
         format('CREATE %s%s AS %s%s;', view, ' WITH (' || array_to_string(reloptions, ', ') || ')',
                btrim(pg_get_viewdef(c.oid), ' ;'), CASE WHEN NOT relispopulated THEN ' WITH NO DATA' END),
         (SELECT string_agg(pg_get_indexdef(indexrelid) || ';', E'\n') FROM pg_index WHERE indrelid = c.oid),
         (SELECT string_agg(pg_get_triggerdef(oid) || ';', E'\n') FROM pg_trigger WHERE tgrelid = c.oid),
         'COMMENT ON ' || view || ' IS ' || quote_literal(obj_description(c.oid, 'pg_class')) || ';',
         CASE WHEN pg_get_userbyid(relowner) <> current_user
              THEN format('ALTER %s OWNER TO %s;', view, relowner::regrole) END,
         (SELECT string_agg(format('GRANT %s ON %s TO %s%s;', privilege_type, c.oid::regclass,
                                   CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END,
                                   CASE WHEN is_grantable THEN ' WITH GRANT OPTION' END), E'\n')
          FROM aclexplode(relacl) WHERE grantee <> relowner))
FROM (SELECT oid, max(cardinality(path)) FROM readers WHERE part IS NULL GROUP BY oid) r(oid, depth),
     LATERAL (SELECT * FROM pg_class WHERE oid = r.oid OFFSET 0) c,
     format('%sVIEW %s', CASE relkind WHEN 'm' THEN 'MATERIALIZED ' END, c.oid::regclass) view
ORDER BY depth, view)";

// A row for each foreign key, with true, and for each thing that makes the server refuse, with false: a view, policy,
// trigger, routine, publication, generated column or partition key.
constexpr const char* users_sql = R"(
SELECT is_key FROM pg_attribute, LATERAL (
  SELECT classid = 'pg_constraint'::regclass FROM pg_depend
  WHERE (refclassid, refobjid, refobjsubid) = ('pg_class'::regclass, attrelid, attnum) AND CASE classid
    WHEN 'pg_constraint'::regclass THEN (SELECT contype = 'f' FROM pg_constraint WHERE oid = objid)
    WHEN 'pg_attrdef'::regclass THEN (SELECT adnum <> attnum FROM pg_attrdef WHERE oid = objid)
    ELSE classid NOT IN ('pg_class'::regclass, 'pg_statistic_ext'::regclass) END
  UNION ALL
  SELECT false FROM pg_depend
  WHERE (classid, objid, objsubid) = ('pg_class'::regclass, attrelid, attnum) AND deptype = 'i'
  OFFSET 0) u(is_key)
WHERE attrelid = ANY ($1) AND attname = $2::name)";

std::vector<pg::Row> ask_about_column(const char* sql, const Table& table, const ColumnDefinition& column) {
  const std::vector<Oid> family = pg::oids_in(pg::call(find_all_inheritors, table.oid, NoLock, nullptr));
  return pg::query(sql, {pg::Value::of(family), pg::Value::of(column.raw_name)}, pg::HeldSnapshot::latest().get());
}

bool is_in_the_way(const Pair& pair, const ColumnDefinition& here, const ColumnDefinition& wanted) {
  const bool stops_being_integer = rows::is_integer(here.element_type) && !rows::is_integer(wanted.element_type);
  const auto refuses = [&](const pg::Row& user) { return !user.front().boolean() || stops_being_integer; };
  if (std::ranges::any_of(ask_about_column(users_sql, *pair.local, here), refuses) || pair.local->is_typed ||
      is_type_of_column(*pair.local)) {
    return true;
  }
  if (here.element_type == wanted.element_type || is_string(here.element_type)) {
    return false;
  }
  // A mask, a check or an index may have been made for the old type alone.
  const auto breaks = [&](const Part& part) {
    return columns_named_in(part.expressions).contains(here.name) && !meaning_of(pair, part.expressions);
  };
  return std::ranges::count(transform::masks_of(pair.local->oid), here.raw_name, &transform::Mask::column) > 0 ||
         std::ranges::any_of(pair.local->parts, breaks);
}

// Without USING, a string that is too long is an error. An explicit cast would cut it.
std::string conversion_sql(const ColumnDefinition& here, const ColumnDefinition& wanted) {
  const auto has_cast = [&](CoercionContext context) {
    return std::max(here.element_type, wanted.element_type) < FirstGenbkiObjectId && here.is_array == wanted.is_array &&
           pg::call(can_coerce_type, 1, &here.element_type, &wanted.element_type, context);
  };
  const bool becomes_string = !wanted.is_array && (is_string(wanted.element_type) || wanted.element_type == BPCHAROID);
  if (here.type == wanted.type || !here.generated.empty() || becomes_string || has_cast(COERCION_ASSIGNMENT)) {
    return {};
  }
  return cat(" USING ", here.name, has_cast(COERCION_EXPLICIT) ? "::" : "::text::", wanted.type);
}

std::string around_views(std::string statement, const Table& table, const ColumnDefinition& column) {
  for (const pg::Row& view : ask_about_column(views_sql, table, column)) {
    statement = cat(view[0].text(), "\n", statement, "\n", view[1].text());
  }
  return statement;
}

}  // namespace

bool is_widening(Oid from, int from_typmod, Oid to, int to_typmod) {
  const bool is_no_shorter = to_typmod < 0 || (from_typmod >= 0 && from_typmod <= to_typmod);
  switch (to) {
    case INT4OID:
    case FLOAT4OID:
      return from == INT2OID;
    case INT8OID:
      return from == INT2OID || from == INT4OID;
    case FLOAT8OID:
      return from == INT2OID || from == INT4OID || from == FLOAT4OID;
    case NUMERICOID: {
      const std::optional<Digits> had = digits_of(from, from_typmod);
      const std::optional<Digits> has = digits_of(to, to_typmod);
      return had && (!has || (had->before_point <= has->before_point && had->after_point <= has->after_point));
    }
    case TEXTOID:
    case VARCHAROID:
      return is_string(from) && is_no_shorter;
    case VARBITOID:
      return (from == VARBITOID || from == BITOID) && is_no_shorter;
    case BPCHAROID:
      return from == to && is_no_shorter;
    case TIMEOID:
    case TIMETZOID:
    case TIMESTAMPOID:
    case TIMESTAMPTZOID:
      return from == to && (is_no_shorter || to_typmod == MAX_TIMESTAMP_PRECISION);
    case INTERVALOID:
      return from == to && is_no_shorter && (to_typmod < 0 || INTERVAL_RANGE(from_typmod) == INTERVAL_RANGE(to_typmod));
    default:
      return false;
  }
}

void change_type(Diff& diff, const Pair& pair, ColumnDefinition& here, const ColumnDefinition& wanted) {
  const pg::ScratchMemory memory;
  const bool widens = here.is_array == wanted.is_array && here.collation == wanted.collation &&
                      is_widening(here.element_type, here.typmod, wanted.element_type, wanted.typmod);
  const bool is_safe = widens && !is_in_the_way(pair, here, wanted);
  const std::string conversion = conversion_sql(here, wanted);
  std::string action = cat("ALTER COLUMN ", here.name, " TYPE ", wanted.type, wanted.collation, conversion);
  // USING does not apply to the default.
  if (!conversion.empty() && !std::exchange(here.expression, "").empty()) {
    action = cat("ALTER COLUMN ", here.name, " DROP DEFAULT, ", action);
  }
  Step& step = diff.add(Phase::retype,
                        {cat(pair.local->name, ".", here.name), widens ? "widen column" : "alter type",
                         is_safe ? pair.alter(action) : around_views(pair.alter(action), *pair.local, here), is_safe});
  step.provides = {column_mark(pair.local->name, here.name), shape_mark(pair.local->name)};
  step.uses = wanted.uses;
  need_columns(step, *pair.source, {here.name});
}

}  // namespace lu::migrate

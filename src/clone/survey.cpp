// The questions run with pg_catalog as the search path, on PostgreSQL 12 or later. Their number does not depend on the
// number of objects.
#include "clone/survey.hpp"

namespace lu::clone {
namespace {

constexpr const char* surveying = "reading the catalogs";

constexpr const char* facts_sql = R"(
SELECT round(extract(epoch FROM pg_postmaster_start_time() - '2000-01-01 00:00+00'::timestamptz) * 1000000)::int8::text,
       oid::text, pg_is_in_recovery()::text, current_user::text
FROM pg_database WHERE datname = current_database())";

constexpr const char* schemas_sql = R"(
SELECT oid::text, nspname::text, has_schema_privilege(oid, 'USAGE')::text FROM pg_namespace
WHERE nspname !~ '^pg_' AND nspname <> 'information_schema')";

constexpr const char* relations_sql = R"(
SELECT c.oid::text, relnamespace::text, relname::text, relkind::text, relispartition::text,
       has_table_privilege(c.oid, 'SELECT')::text, (relrowsecurity AND row_security_active(c.oid))::text,
       relispopulated::text, (relpersistence = 'u')::text,
       ARRAY(SELECT inhparent FROM pg_inherits WHERE inhrelid = c.oid)::text, config.extension::text,
       regexp_replace(config.condition, '^\s*where\M', '', 'i')
FROM pg_class c LEFT JOIN (SELECT oid, unnest(extconfig), unnest(extcondition) FROM pg_extension)
                          config(extension, relation, condition) ON config.relation = c.oid
WHERE relkind IN ('r', 'p', 'f', 'v', 'm', 'S') AND c.oid >= 16384
  AND (config.extension IS NOT NULL
       OR c.oid NOT IN (SELECT objid FROM pg_depend WHERE classid = 'pg_class'::regclass AND deptype = 'e')))";

constexpr const char* extensions_sql = "SELECT oid::text, extname::text, extnamespace::text FROM pg_extension";

constexpr const char* dependencies_sql = R"(
SELECT classid::text, objid::text, refclassid::text, refobjid::text, deptype::text FROM pg_depend
WHERE objid >= 16384 AND (refobjid >= 16384 OR refclassid = 'pg_namespace'::regclass)
  AND (classid, objid) <> (refclassid, refobjid))";

// Only a key with PERIOD is backed by an index that is no b-tree.
constexpr const char* constraints_sql = R"(
SELECT c.tableoid::text, c.oid::text, (contype = 'c')::text, (NOT convalidated OR contype = 'f')::text
FROM pg_constraint c
WHERE c.oid >= 16384 AND (contype = 'c' OR NOT convalidated OR contype = 'f' AND EXISTS (
        SELECT FROM pg_index WHERE indexrelid = conindid AND indisexclusion)))";

constexpr const char* connections_sql = R"(
SELECT catalog::text, object::text, format('%s %I', kind, name) FROM (
  SELECT tableoid, oid, 'publication', pubname FROM pg_publication
  UNION ALL SELECT tableoid, oid, 'event trigger', evtname FROM pg_event_trigger
  UNION ALL SELECT tableoid, oid, 'server', srvname FROM pg_foreign_server
  UNION ALL SELECT 'pg_subscription'::regclass::oid, row_number() OVER ()::int8::oid, 'subscription', subname
            FROM pg_subscription WHERE subdbid = (SELECT oid FROM pg_database WHERE datname = current_database())
) found(catalog, object, kind, name)
WHERE NOT EXISTS (SELECT FROM pg_depend WHERE classid = catalog AND objid = object AND deptype = 'e'))";

constexpr const char* global_objects_sql = R"(
SELECT tableoid::text, oid::text FROM (
  SELECT tableoid, oid FROM pg_cast UNION ALL SELECT tableoid, oid FROM pg_language
  UNION ALL SELECT tableoid, oid FROM pg_transform UNION ALL SELECT tableoid, oid FROM pg_am
  UNION ALL SELECT tableoid, oid FROM pg_foreign_data_wrapper UNION ALL SELECT tableoid, oid FROM pg_default_acl
) found(tableoid, oid) WHERE oid >= 16384)";

constexpr const char* roles_sql = R"(
SELECT tableoid::text, oid::text, pg_get_userbyid(role)::text FROM pg_policy, unnest(polroles) role WHERE role <> 0
UNION ALL
SELECT classid::text, objid::text, pg_get_userbyid(refobjid)::text FROM pg_shdepend s
WHERE $1::bool AND dbid = (SELECT oid FROM pg_database WHERE datname = current_database())
  AND (deptype = 'a' OR deptype = 'o' AND classid <> 'pg_extension'::regclass AND NOT EXISTS (
         SELECT FROM pg_depend d WHERE (d.classid, d.objid) = (s.classid, s.objid) AND d.deptype = 'e')))";

Object object_at(const Names& row, size_t column) { return {oid_of(row[column]), oid_of(row[column + 1])}; }

source::Statement about(const char* sql, size_t columns, Names parameters = {}) {
  return source::question(sql, columns, surveying, std::move(parameters));
}

// A row for each object, in their order. `from` can use `catalog` and `object`.
std::vector<Names> ask_about_each(source::Snapshot& snapshot, std::span<const Object> objects, const Names& results,
                                  std::string_view from) {
  if (objects.empty()) {
    return {};
  }
  const auto list = [&](Oid Object::*part) {
    return cat("{", join(objects, ",", [&](const Object& object) { return cat(object.*part); }), "}");
  };
  const std::string sql =
      cat("SELECT ", join(results), " FROM unnest($1::oid[], $2::oid[]) WITH ORDINALITY o(catalog, object, position), ",
          from, " ORDER BY position");
  const std::array questions = {about(sql.c_str(), results.size(), {list(&Object::catalog), list(&Object::oid)})};
  return source::ask(snapshot, questions).front();
}

bool has_object_at(const Names& address) {
  try {
    pg::subtransaction([&] {
      pg::query("SELECT pg_catalog.pg_get_object_address($1, $2, $3)",
                {pg::Value::of(address[0]), pg::Value::parse(TEXTARRAYOID, address[1]),
                 pg::Value::parse(TEXTARRAYOID, address[2])});
      return pg::Outcome::roll_back;  // for its lock
    });
  } catch (const pg::CaughtError& error) {
    if (const std::string state = error.sqlstate(); state.starts_with("42") || state == "3F000" || state == "22023") {
      return false;
    }
    throw;
  }
  return true;
}

}  // namespace

std::string SourceRelation::label() const {
  return pg::call(quote_qualified_identifier, schema->name.c_str(), name.c_str());
}

Outline::Outline(source::Snapshot& snapshot) {
  const pg::ScratchMemory memory;
  const auto answers = source::ask(snapshot, std::array{about(facts_sql, 4), about(schemas_sql, 3),
                                                        about(relations_sql, 12), about(extensions_sql, 3)});
  const Names& facts = answers[0].at(0);
  is_this_database = std::stoll(facts[0]) == PgStartTime && oid_of(facts[1]) == MyDatabaseId;
  is_standby = facts[2] == "true";
  role = facts[3];
  for (const Names& row : answers[1]) {
    schemas[oid_of(row[0])] = {oid_of(row[0]), row[1], row[2] == "true"};
  }
  for (const Names& row : answers[2]) {
    const auto schema = schemas.find(oid_of(row[1]));
    if (schema == schemas.end()) {
      continue;
    }
    std::vector<Oid> parents;
    for (const pg::Value& parent : pg::Value::parse(OIDARRAYOID, row[9]).elements()) {
      parents.push_back(parent.oid());
    }
    relations[oid_of(row[0])] = {.oid = oid_of(row[0]),
                                 .schema = &schema->second,
                                 .name = row[2],
                                 .kind = row[3].at(0),
                                 .is_partition = row[4] == "true",
                                 .is_readable = row[5] == "true" && schema->second.is_usable,
                                 .hides_rows = row[6] == "true",
                                 .is_filled = row[7] == "true",
                                 .is_unlogged = row[8] == "true",
                                 .parents = std::move(parents),
                                 .extension = oid_of(row[10]),
                                 .condition = trimmed(row[11])};
  }
  for (const Names& row : answers[3]) {
    extensions.push_back({oid_of(row[0]), row[1], oid_of(row[2])});
  }
}

Details::Details(source::Snapshot& snapshot, bool privileges) {
  const auto answers =
      source::ask(snapshot, std::array{about(dependencies_sql, 5), about(constraints_sql, 4), about(connections_sql, 3),
                                       about(roles_sql, 3, {privileges ? "t" : "f"}), about(global_objects_sql, 2)});
  for (const Names& row : answers[0]) {
    dependencies.push_back({object_at(row, 0), object_at(row, 2), row[4].at(0)});
  }
  for (const Names& row : answers[1]) {
    if (row[2] == "true") {
      checks.insert(object_at(row, 0));
    }
    if (row[3] == "true") {
      late_constraints.insert(object_at(row, 0));
    }
  }
  for (const Names& row : answers[2]) {
    connections[object_at(row, 0)] = row[2];
  }
  for (const Names& row : answers[3]) {
    roles.emplace_back(object_at(row, 0), row[2]);
  }
  for (const Names& row : answers[4]) {
    global_objects.push_back(object_at(row, 0));
  }
}

Names describe(source::Snapshot& snapshot, std::span<const Object> objects) {
  Names descriptions;
  for (Names& row : ask_about_each(snapshot, objects, {"words"}, "pg_describe_object(catalog, object, 0) words")) {
    descriptions.push_back(std::move(row[0]));
  }
  return descriptions;
}

std::set<Object> found_here(source::Snapshot& snapshot, std::span<const Object> objects) {
  const std::vector<Names> addresses = ask_about_each(
      snapshot, objects, {"type", "coalesce(object_names, '{}')::text", "coalesce(object_args, '{}')::text"},
      "pg_identify_object_as_address(catalog, object, 0)");
  std::set<Object> found;
  for (size_t i = 0; i < addresses.size(); ++i) {
    if (has_object_at(addresses[i])) {
      found.insert(objects[i]);
    }
  }
  return found;
}

}  // namespace lu::clone

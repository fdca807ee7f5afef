// Decides which rows, sequence values and large objects a clone copies, and which materialized views it refreshes.
#include "clone/contents.hpp"

#include "pg/progress.hpp"
#include "write/local_objects.hpp"
#include "write/sequences.hpp"

namespace lu::clone {
namespace {

std::string sql_of(const SourceRelation& relation) { return sql_name(relation.schema->name, relation.name); }

// Zero if an extension has another version here, which lacks it.
Oid local_namesake(const SourceRelation& relation) {
  return pg::call(get_relname_relid, relation.name.c_str(),
                  pg::call(get_namespace_oid, relation.schema->name.c_str(), true));
}

// $1 says whether privileges are wanted. Each row has an object and a statement about it.
constexpr const char* large_object_statements_sql = R"(
SELECT objoid::text, format('COMMENT ON LARGE OBJECT %s IS %L', objoid, description) FROM pg_description
WHERE classoid = 'pg_largeobject'::regclass
UNION ALL
SELECT oid::text, format('ALTER LARGE OBJECT %s OWNER TO %s', oid, lomowner::regrole) FROM pg_largeobject_metadata
WHERE $1::bool
UNION ALL
SELECT oid::text, format('GRANT %s ON LARGE OBJECT %s TO %s%s', privilege_type, oid,
                         coalesce(nullif(grantee, 0)::regrole::text, 'PUBLIC'),
                         CASE WHEN is_grantable THEN ' WITH GRANT OPTION' END)
FROM pg_largeobject_metadata, aclexplode(lomacl) WHERE $1::bool AND grantee <> lomowner)";

// The load's one lock stands for those on single objects, which would exhaust the lock table.
void release_object(Oid oid) {
  LOCKTAG tag;
  SET_LOCKTAG_OBJECT(tag, MyDatabaseId, LargeObjectRelationId, oid, 0);
  for (const LOCKMODE mode : {AccessShareLock, ShareUpdateExclusiveLock, AccessExclusiveLock}) {
    if (pg::call(pg::compat::holds_lock, &tag, mode)) {
      pg::call(LockRelease, &tag, mode, false);
    }
  }
}

}  // namespace

Contents::Contents(const Request& request, source::Snapshot& snapshot, const Outline& outline, const Choice& choice,
                   const Scope& scope)
    : request_(request), snapshot_(snapshot), outline_(outline), choice_(choice) {
  std::map<Object, bool> can_be_read;
  for (const auto& [oid, relation] : outline.relations) {
    if (!scope.copies(relation)) {
      absent_.insert(absent_.end(), relation.parents.empty() ? 0 : 1, &relation);
    } else if (relation.is_unlogged && outline.is_standby) {
      unread.push_back(cat(relation.label(), ", which is unlogged on a standby"));
      unlogged_children_.insert(unlogged_children_.end(), relation.parents.empty() ? 0 : 1, &relation);
    } else if (relation.is_table()) {
      tables_.push_back(&relation);
    } else if (relation.kind == RELKIND_SEQUENCE) {
      sequences_.push_back(&relation);
    } else if (relation.kind == RELKIND_MATVIEW && !plan_refresh(scope.graph, relation.object(), can_be_read) &&
               relation.is_filled) {
      unread.push_back(cat(relation.label(), ", which reads a materialized view that is not filled"));
    }
  }
  std::erase_if(views_, [&](const SourceRelation* view) { return !scope.copies(*view); });
  check_source_rights(request, outline, tables_);
  check_source_rights(request, outline, sequences_);
  drop_unused_extension_tables();
  check_large_objects();
}

// Whether a query can read the object once the views that are listed so far have been refreshed.
bool Contents::plan_refresh(const Graph& graph, Object object, std::map<Object, bool>& can_be_read) {
  if (const auto [known, is_new] = can_be_read.try_emplace(object, true); !is_new) {
    return known->second;
  }
  pg::call([]() noexcept { check_stack_depth(); });
  const auto found = outline_.relations.find(object.oid);
  const SourceRelation* const relation =
      object.catalog == RelationRelationId && found != outline_.relations.end() ? &found->second : nullptr;
  std::vector<Object> parts;
  if (object.catalog == ProcedureRelationId || object.catalog == rules_catalog) {
    std::ranges::transform(graph.needs_of(object), std::back_inserter(parts), &Dependency::needed);
  }
  for (const Dependency& use : graph.users_of(object)) {
    if (use.type == DEPENDENCY_INTERNAL && use.object.catalog == rules_catalog) {
      parts.push_back(use.object);
    }
  }
  const bool is_readable = (relation == nullptr || relation->is_filled) && std::ranges::all_of(parts, [&](Object part) {
                             return plan_refresh(graph, part, can_be_read);
                           });
  if (is_readable && relation != nullptr && relation->kind == RELKIND_MATVIEW) {
    views_.push_back(relation);
  }
  return can_be_read[object] = is_readable;
}

// Such a table belongs to a superuser, so a role needs rights on it only if there is something to write.
void Contents::drop_unused_extension_tables() {
  Relations asked;
  std::vector<source::Statement> questions;
  for (const SourceRelation* const table : tables_) {
    if (table->extension != InvalidOid) {
      asked.push_back(table);
      const std::string filter = table->condition.empty() ? "" : cat(" WHERE ", table->condition, "\n");
      questions.push_back(source::question(cat("SELECT EXISTS (SELECT FROM ", sql_of(*table), filter, ")::text"), 1,
                                           cat("reading table ", table->label())));
    }
  }
  for (size_t i = 0; const std::vector<Names>& answer : source::ask(snapshot_, questions)) {
    std::erase(tables_, answer.at(0)[0] == "true" ? nullptr : asked[i]);
    ++i;
  }
}

// With less than the whole database, the load says which ones it needs.
void Contents::check_large_objects() const {
  if (!choice_.has_all_schemas || !choice_.excluded.empty()) {
    return;
  }
  const std::array questions = {source::question(
      cat("SELECT m.oid::text FROM pg_largeobject_metadata m WHERE NOT (", rows::object_is_readable_sql, ") LIMIT 1"),
      1, "looking for large objects")};
  if (const std::vector<Names> found = source::ask(snapshot_, questions).front(); !found.empty()) {
    throw Error(sqlstate::insufficient_privilege, cat("permission denied for large object ", found.front()[0],
                                                      " on server ", in_quotes(request_.load.source)))
        .with_hint(cat("Grant SELECT on each large object to ", pg::identifier(outline_.role), " there."));
  }
}

// The tables are empty, but for an extension's, which may have had the same rows from its script or an earlier clone.
std::vector<load::TableReport> Contents::load_rows() const {
  load::Request request = request_.load;
  request.when_not_empty = load::WhenNotEmpty::merge;
  request.held_snapshot = snapshot_.share();
  request.is_clone = true;
  request.wants_all_objects = choice_.excluded.empty() && !choice_.schemas.empty();
  load::Choice wanted;
  for (const SourceRelation* const table : tables_) {
    const Oid local = local_namesake(*table);
    if (local == InvalidOid) {
      throw Error(sqlstate::undefined_table, cat("table ", table->label(), " of an extension does not exist here"))
          .with_hint("Install the source's version of the extension in the same schema, or exclude the table.");
    }
    wanted.tables.push_back(local);
    if (!table->condition.empty()) {
      wanted.filters.emplace_back(local, table->condition);
    }
  }
  for (const SourceRelation* const table : absent_) {
    request.absent.emplace(table->schema->name, table->name);
  }
  std::ranges::transform(unlogged_children_, std::back_inserter(wanted.excluded),
                         [](const auto* child) { return local_namesake(*child); });
  load::choose_tables(request, wanted);
  return load::load(request);
}

// A load only moves sequences forwards, and past the rows. A clone's are exactly where the source's are.
void Contents::set_sequences(const source::Source& source) const {
  Names names;
  std::ranges::transform(sequences_, std::back_inserter(names), [](const auto* sequence) { return sql_of(*sequence); });
  for (size_t i = 0; const source::SequenceState& state : source.read_sequences(names)) {
    const SourceRelation& sequence = *sequences_[i++];
    const Oid local = local_namesake(sequence);
    if (sequence.extension == InvalidOid) {
      pg::call([&]() noexcept {
        DirectFunctionCall3(setval3_oid, ObjectIdGetDatum(local), Int64GetDatum(state.last_value),
                            BoolGetDatum(state.is_called));
      });
    } else {
      write::Sequences::catch_up(local, state.last_value, state.is_called);  // it may be in use here
    }
  }
}

// The archive has no large objects, so it has nothing about them either.
void Contents::describe_large_objects() const {
  write::unmark_copies(request_.load.source, [&](const std::set<Oid>& copies) {
    const std::array questions = {
        source::question(large_object_statements_sql, 2, "copying large objects", {request_.privileges ? "t" : "f"})};
    const std::vector<Names> answer = source::ask(snapshot_, questions).front();
    const pg::RunAs caller(GetUserId(), "pg_catalog, pg_temp");
    for (const Names& row : answer) {
      if (const Oid oid = oid_of(row[0]); copies.contains(oid)) {
        const pg::ScratchMemory memory;
        pg::query(row[1]);
        release_object(oid);
      }
    }
  });
}

void Contents::refresh_views() const {
  pg::progress::begin(pg::progress::Phase::refreshing);
  for (const SourceRelation* const view : views_) {
    pg::progress::enter(pg::progress::Phase::refreshing, local_namesake(*view));
    pg::query(cat("REFRESH MATERIALIZED VIEW ", sql_of(*view)));
  }
}

}  // namespace lu::clone

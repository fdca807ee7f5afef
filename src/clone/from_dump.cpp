// Clones a PostgreSQL source, with the definitions in pg_dump's archive.
//
// One transaction on the source locks the tables, takes the snapshot and holds both to the end. The catalog questions,
// pg_dump and the load all read that snapshot. Whatever can be refused is refused before the first row.
#include "clone/cloning.hpp"

#include "clone/contents.hpp"
#include "clone/stages.hpp"
#include "pg/progress.hpp"
#include "pg/settings.hpp"

namespace lu::clone {
namespace {

using pg::progress::Phase;

Names locks_for(const Choice& choice) {
  Names names;
  for (const SourceRelation* const table : choice.tables) {
    names.push_back(cat("ONLY ", sql_name(table->schema->name, table->name)));
  }
  return names;
}

// A first look, in a transaction of its own, since the locks must come before the snapshot.
source::Access access_for(const Request& request, const source::Source& source) {
  check_can_dump(source);
  source::Access access;
  access.qualifies_names = true;
  access.lifts_timeouts = true;
  access.snapshot = request.load.snapshot;
  const Outline outline(*source.open(access, ""));
  if (outline.is_this_database) {
    throw Error(sqlstate::invalid_parameter, cat("server ", in_quotes(source.server.name), " is this very database"))
        .with_hint("Run the clone in another database, or correct the server's dbname.");
  }
  const Choice choice(request, outline);
  check_source_rights(request, outline, choice.tables);
  access.locked_tables = locks_for(choice);
  return access;
}

void check_roles(source::Snapshot& snapshot, const Details& details, const std::function<bool(Object)>& is_created) {
  std::map<std::string, Object> missing;
  for (const auto& [object, role] : details.roles) {
    if (is_created(object) && pg::call(get_role_oid, role.c_str(), true) == InvalidOid) {
      missing.emplace(role, object);
    }
  }
  if (missing.empty()) {
    return;
  }
  Names names;
  std::ranges::transform(missing, std::back_inserter(names), [](const auto& role) { return in_quotes(role.first); });
  const Object user = missing.begin()->second;
  throw Error(sqlstate::undefined_object, names.size() == 1 ? cat("role ", names.front(), " does not exist")
                                                            : cat("roles ", join(names), " do not exist"))
      .with_detail(cat("Role ", names.front(), " is needed by ", describe(snapshot, {&user, 1}).at(0), "."))
      .with_hint("Roles belong to no database, so a clone makes none. Create them first with CREATE ROLE.");
}

// It points into itself, and holds the source's transaction.
class DumpCloning final : public Cloning {
 public:
  DumpCloning(const Request& request, const source::Source& source)
      : request_(request),
        source_(source),
        access_(access_for(request, source)),
        snapshot_(source.open(access_, "")),
        outline_(*snapshot_),
        choice_(request, outline_),
        details_(*snapshot_, request.privileges),
        scope_(*snapshot_, outline_, choice_, details_) {
    if (locks_for(choice_) != access_.locked_tables) {
      throw source::changed_meanwhile(sqlstate::serialization_failure,
                                      "a source table was added or renamed while it was read");
    }
    check_roles(*snapshot_, details_, [&](Object object) { return is_created(object); });
    if (request.rows) {
      contents_.emplace(request, *snapshot_, outline_, choice_, scope_);
    }
  }

  std::vector<load::TableReport> run() override;

 private:
  [[nodiscard]] bool is_created(Object object) const {
    return object.catalog == LargeObjectRelationId ? request_.rows : scope_.creates(object);
  }
  [[nodiscard]] DumpRequest dump_request() const;
  [[nodiscard]] bool prepare_public() const;
  [[nodiscard]] std::vector<load::TableReport> create_and_fill(const Archive& archive, const Stages& stages) const;
  [[nodiscard]] Names left_out(const Stages& stages) const;

  const Request& request_;
  const source::Source& source_;
  source::Access access_;
  std::unique_ptr<source::Snapshot> snapshot_;
  Outline outline_;
  Choice choice_;
  Details details_;
  Scope scope_;
  std::optional<Contents> contents_;
};

// pg_dump must not see the tables that are left out, since it would need the right to lock them.
DumpRequest DumpCloning::dump_request() const {
  DumpRequest dump{.snapshot = snapshot_->share(), .privileges = request_.privileges};
  std::set<Oid> hidden;
  for (const auto& [oid, schema] : outline_.schemas) {
    if (!choice_.schemas.contains(oid) && !scope_.needs_schema(oid)) {
      dump.without_schemas.push_back(dump_pattern(schema.name));
      hidden.insert(oid);
    }
  }
  for (const auto& [oid, relation] : outline_.relations) {
    if (!choice_.has(relation) && !hidden.contains(relation.schema->oid)) {
      dump.without_tables.push_back(dump_pattern(relation.schema->name, relation.name));
    }
  }
  return dump;
}

// pg_dump takes schema public for granted. Returns whether its comment and grants are to be copied.
bool DumpCloning::prepare_public() const {
  const auto found =
      std::ranges::find(outline_.schemas, "public", [](const auto& schema) { return schema.second.name; });
  if (found == outline_.schemas.end()) {
    return false;
  }
  if (scope_.creates({NamespaceRelationId, found->first}) &&
      pg::call(get_namespace_oid, "public", true) == InvalidOid) {
    pg::query("CREATE SCHEMA public");
  }
  return choice_.schemas.contains(found->first) &&
         (request_.privileges ||
          pg::query(R"(SELECT pg_catalog.pg_has_role(nspowner, 'USAGE') FROM pg_catalog.pg_namespace
                                              WHERE nspname OPERATOR(pg_catalog.=) 'public')")
              .at(0)[0]
              .boolean());
}

std::vector<load::TableReport> DumpCloning::create_and_fill(const Archive& archive, const Stages& stages) const {
  pg::progress::begin(Phase::creating);
  archive.run(stages.before_rows);
  std::vector<load::TableReport> reports;
  if (contents_) {
    reports = contents_->load_rows();
  } else if (request_.completion) {
    reports = request_.completion->fill();
  }
  pg::progress::begin(Phase::finishing);
  if (contents_) {
    contents_->set_sequences(source_);
    contents_->describe_large_objects();
  }
  archive.run(stages.after_rows);
  if (contents_) {
    contents_->refresh_views();
  }
  archive.run(stages.after_refresh);
  return reports;
}

Names DumpCloning::left_out(const Stages& stages) const {
  Names connections;
  Names children;
  for (const auto& [object, label] : details_.connections) {
    connections.push_back(label);
  }
  for (const auto& [oid, relation] : outline_.relations) {
    const auto is_copied = [&](Oid parent) { return scope_.creates({RelationRelationId, parent}); };
    if (choice_.excluded.contains(oid)) {
      continue;
    }
    if (!choice_.schemas.contains(relation.schema->oid)) {
      children.insert(children.end(), std::ranges::any_of(relation.parents, is_copied) ? 1 : 0, relation.label());
    } else if (relation.kind == RELKIND_FOREIGN_TABLE) {
      connections.push_back(cat("foreign table ", relation.label()));
    }
  }
  Names remarks;
  const auto remark = [&](std::string_view start, Names names, std::string_view separator) {
    std::ranges::sort(names);
    names.erase(std::unique(names.begin(), names.end()), names.end());
    if (!names.empty()) {
      remarks.push_back(cat(start, join(names, separator), "."));
    }
  };
  remark("These are never cloned: ", connections, ", ");
  remark("These partitions and children are in other schemas: ", children, ", ");
  remark("These need something that is left out: ", describe(*snapshot_, stages.lost), ", ");
  remark("These stay empty: ", contents_ ? contents_->unread : Names{}, "; ");
  return remarks;
}

// pg_dump and the load lock tables that we hold. They wait only behind a statement that waits for us, which is a
// deadlock that no server can see. So they give up soon, and the clone starts again after that statement.
std::vector<load::TableReport> DumpCloning::run() {
  constexpr int patience_ms = 2000;
  const pg::LocalValue<int> lock_timeout(pg::settings::source_lock_timeout_ms, patience_ms);
  try {
    pg::progress::begin(Phase::dumping);
    const Archive archive(source_, dump_request());
    const Stages stages(archive, scope_, details_, request_.privileges, prepare_public());
    report_left_out(request_, choice_, left_out(stages));
    return create_and_fill(archive, stages);
  } catch (Error& error) {
    // The source has ended the transaction, as a standby does after a conflict with recovery.
    if (error.message.find(snapshot_->share()) != std::string::npos) {
      throw source::changed_meanwhile(sqlstate::serialization_failure,
                                      cat("lost the clone's snapshot on server ", in_quotes(source_.server.name)));
    }
    error.retry = error.sqlstate == sqlstate::lock_not_available ? Retry::stale_source : error.retry;
    throw;
  }
}

}  // namespace

std::unique_ptr<Cloning> cloning_from_dump(const Request& request, const source::Source& source) {
  return std::make_unique<DumpCloning>(request, source);
}

}  // namespace lu::clone

#include "follow/survey.hpp"

#include "source_pg/replication.hpp"

namespace lu::follow {
namespace {

constexpr const char* server_sql = R"(
SELECT pg_is_in_recovery(), current_setting('wal_level'), rolreplication OR rolsuper, quote_ident(rolname)
FROM pg_roles WHERE rolname = session_user)";

// Row filters and published schemas came with version 15.
std::string publication_sql(bool is_recent) {
  return cat(R"(
SELECT p.oid, current_setting('synchronous_standby_names'), current_setting('application_name'),
       pubinsert AND pubupdate AND pubdelete AND pubtruncate, )",
             is_recent ? R"(
       (SELECT min(prrelid::regclass::text) FROM pg_publication_rel WHERE prpubid = p.oid AND prqual IS NOT NULL),
       ARRAY(SELECT oid FROM pg_publication_namespace WHERE pnpubid = p.oid ORDER BY 1))"
                       : "'', ''",
             R"(, p.xmin
FROM (SELECT) one LEFT JOIN pg_publication p ON pubname = $1)");
}

// A row for each table, partition and inheritance child, the watched table first. Since version 18, the application
// cannot update a published table whose identity has a generated column.
constexpr const char* members_sql = R"(
WITH RECURSIVE member (number, oid, descends, depth) AS (
  SELECT number, to_regclass(name)::oid, descends, 0
  FROM unnest($2::text[], $3::boolean[]) WITH ORDINALITY watched (name, descends, number)
  UNION
  SELECT m.number, i.inhrelid, true, 1
  FROM member m, LATERAL (SELECT inhrelid FROM pg_inherits WHERE inhparent = m.oid OFFSET 0) i WHERE m.descends),
published AS MATERIALIZED (
  SELECT t.relid FROM (SELECT pubname FROM pg_publication WHERE pubname = $1 OFFSET 0) p,
                      pg_get_publication_tables(p.pubname::text) t)
SELECT m.number - 1, c.oid, c.relkind,
       concat(CASE WHEN c.relkind = 'r' AND EXISTS (SELECT FROM pg_inherits WHERE inhparent = c.oid) THEN 'ONLY ' END,
              c.oid::regclass),
       (SELECT min(a.oid)
        FROM (SELECT c.oid UNION ALL SELECT relid::oid FROM pg_partition_ancestors(c.oid) WHERE c.relispartition) a
        WHERE a.oid IN (SELECT relid FROM published)),
       c.relreplident = 'f', identity.columns,
       c.relpersistence = 'p' AND identity.columns IS NOT NULL
         AND NOT (identity.is_generated AND current_setting('server_version_num')::integer >= 180000),
       ARRAY(SELECT unnest(ARRAY[attname::text, format_type(atttypid, atttypmod)]) FROM pg_attribute
             WHERE m.depth = 0 AND attrelid = c.oid AND attnum > 0 AND NOT attisdropped ORDER BY attnum),
       c.relfilenode, c.relnatts,
       ARRAY(SELECT xmin::text FROM pg_inherits WHERE inhrelid = c.oid ORDER BY inhseqno),
       (SELECT r.oid FROM pg_publication_rel r
        WHERE prrelid = c.oid AND prpubid = (SELECT oid FROM pg_publication WHERE pubname = $1))
FROM member m, LATERAL (SELECT * FROM pg_class WHERE oid = m.oid AND relpersistence <> 't' OFFSET 0) c,
LATERAL (
  SELECT array_agg(attname ORDER BY attnum) AS columns, bool_or(attgenerated <> '') AS is_generated FROM pg_attribute
  WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped AND (c.relreplident = 'f' OR attnum = ANY (ARRAY(
    SELECT unnest(indkey[0:indnkeyatts - 1]) FROM pg_index
    WHERE indrelid = c.oid AND indisvalid AND indimmediate
      AND CASE c.relreplident WHEN 'd' THEN indisprimary WHEN 'i' THEN indisreplident END)))) identity
ORDER BY m.number, m.depth, c.oid)";

Names texts_in(const std::string& array) {
  return array.empty() ? Names{} : pg::Value::parse(TEXTARRAYOID, array).texts();
}

struct Member {
  explicit Member(const Names& row)
      : table(std::stoul(row.at(0))),
        oid(std::stoul(row.at(1))),
        kind(row.at(2).at(0)),
        name(row.at(3)),
        published_as(row.at(4).empty() ? InvalidOid : std::stoul(row.at(4))),
        identity{.is_full = row.at(5) == "t", .columns = texts_in(row.at(6))},
        may_be_published(row.at(7) == "t" && (kind == RELKIND_RELATION || kind == RELKIND_PARTITIONED_TABLE)),
        columns(texts_in(row.at(8))),
        facts(join(row)) {}

  size_t table;
  Oid oid;
  char kind;
  std::string name;  // for a publication's list
  Oid published_as;
  Identity identity;
  bool may_be_published;  // without making the application's updates fail
  Names columns;
  std::string facts;
};

void narrow_identity(Identity& common, const Identity& leaf) {
  if (common.is_full && !leaf.is_full) {
    common.is_full = false;
    common.columns = leaf.columns;
  }
  std::erase_if(common.columns, [&](const std::string& column) { return !leaf.has(column); });
}

// Adds to `missing` what has to be published. A partitioned table stands for its partitions only if it has a key, since
// a later one could otherwise lack an identity.
Coverage cover(std::span<const Member> members, Names& missing) {
  Coverage coverage{
      .relations = {}, .identity = {.is_full = true}, .columns = members.front().columns, .signature = {}};
  Names unpublished;
  for (const Member& member : members) {
    coverage.signature += member.facts.substr(member.facts.find(','));
    coverage.relations.insert({member.oid, member.published_as});
    if (member.kind == RELKIND_PARTITIONED_TABLE) {
      continue;
    }
    if (member.published_as != InvalidOid) {
      narrow_identity(coverage.identity, member.identity);
    } else if (member.may_be_published) {
      unpublished.push_back(member.name);
    } else {
      coverage.identity.is_fed = false;
    }
  }
  const Member& top = members.front();
  if (!unpublished.empty() && top.kind == RELKIND_PARTITIONED_TABLE && !top.identity.is_full &&
      std::ranges::all_of(members, &Member::may_be_published)) {
    unpublished = {top.name};
  }
  std::ranges::copy(unpublished, std::back_inserter(missing));
  return coverage;
}

// The source would take us for a standby, and hold each commit until we confirm it, which we do once it is visible.
void refuse_synchronous_role(const FeedRequest& request, std::string standbys, const std::string& own_name) {
  std::ranges::replace_if(
      standbys, [](char c) { return std::string_view("(),\"\t").find(c) != std::string_view::npos; }, ' ');
  const auto names = [&](const std::string& name) {
    return strcasestr(cat(' ', standbys, ' ').c_str(), cat(' ', name, ' ').c_str()) != nullptr;
  };
  if (names("*") || (!own_name.empty() && names(own_name))) {
    throw Error(sqlstate::wrong_state,
                cat("server ", in_quotes(request.source), " would take a follow for a synchronous standby"))
        .with_detail("Its commits would wait for the follow, which waits for them.")
        .with_hint("List only the real standbys, by name, in the source's synchronous_standby_names.");
  }
}

void check_publication(const Names& row, const FeedRequest& request, const Names& missing, const Names& unfed) {
  const std::string label =
      cat("publication ", in_quotes(request.publication), " of server ", in_quotes(request.source));
  const std::string name = pg::identifier(request.publication);
  const std::string left_out =
      unfed.empty() ? ""
                    : cat("These tables have no replica identity, or cannot be published, so they are left out and "
                          "mirrored at an interval: ",
                          join(unfed), ".");
  refuse_synchronous_role(request, row.at(1), row.at(2));
  if (row.at(0).empty()) {
    throw Error(sqlstate::undefined_object, cat(label, " does not exist"))
        .with_detail(left_out)
        .with_hint(cat("On the source, as the tables' owner, run: CREATE PUBLICATION ", name,
                       missing.empty() ? "" : " FOR TABLE ", join(missing), ";"));
  }
  if (row.at(3) != "t") {
    throw Error(sqlstate::wrong_state, cat(label, " does not publish all operations"))
        .with_hint(cat("Name another publication, or on the source run: ALTER PUBLICATION ", name,
                       " SET (publish = 'insert, update, delete, truncate');"));
  }
  if (!row.at(4).empty()) {
    throw Error(sqlstate::wrong_state, cat(label, " has a row filter on table ", row.at(4)))
        .with_hint("Name a publication without row filters, and choose the rows with filters or a unit.");
  }
  if (!missing.empty()) {
    throw Error(sqlstate::wrong_state, cat(label, " does not cover ", short_list(missing)))
        .with_detail(left_out)
        .with_hint(cat("On the source, as the tables' owner, run: ALTER PUBLICATION ", name, " ADD TABLE ",
                       join(missing), ";"));
  }
}

}  // namespace

void check_source(ControlSession& control) {
  const Names row = control.ask(server_sql).at(0);
  const std::string server = cat("server ", in_quotes(control.server().name));
  if (row.at(0) == "t") {
    throw Error(sqlstate::wrong_state, cat("cannot follow ", server, ", which is a standby"))
        .with_hint("Give lu.add_source the address of its primary.");
  }
  if (row.at(1) != "logical") {
    throw Error(sqlstate::wrong_state, cat("cannot follow ", server, ", whose wal_level is ", row.at(1)))
        .with_hint("On the source, run ALTER SYSTEM SET wal_level = logical, and restart it.");
  }
  if (row.at(2) == "t") {
    return;
  }
  try {  // a hosted server may grant the right in another way
    const source_pg::ReplicationSession trial(control.server());
  } catch (const Error&) {
    throw Error(sqlstate::insufficient_privilege, cat("role ", row.at(3), " of ", server, " lacks REPLICATION"))
        .with_hint(cat("On the source, run: ALTER ROLE ", row.at(3), " REPLICATION;"));
  }
}

std::string publication_name(ControlSession& control, const std::string& given) {
  Names names;
  for (const Names& row : control.ask("SELECT pubname FROM pg_publication")) {
    names.push_back(row.at(0));
  }
  return match_name(names, given).value_or(spellings(given).back());
}

Survey take_survey(ControlSession& control, const std::string& publication, const std::vector<Watched>& tables) {
  constexpr int first_version_with_row_filters = 150000;
  Names names;
  Names descends;
  for (const Watched& watched : tables) {
    names.push_back(sql_name(watched.table->schema, watched.table->name));
    descends.emplace_back(watched.with_children || watched.table->partitioned ? "t" : "f");
  }
  return {control.ask(publication_sql(control.version() >= first_version_with_row_filters), {publication}),
          control.ask(members_sql, {publication, array_literal(names), array_literal(descends)})};
}

std::vector<Coverage> check_coverage(const Survey& survey, const FeedRequest& request,
                                     const std::vector<Watched>& tables) {
  const Names& publication = survey.publication.at(0);
  const std::vector<Member> members(survey.members.begin(), survey.members.end());
  std::vector<Coverage> coverages;
  Names missing;
  Names unfed;
  for (auto first = members.begin(); const Watched& watched : tables) {
    const auto end = std::ranges::upper_bound(members, coverages.size(), {}, &Member::table);
    if (first == end) {
      throw source::changed_meanwhile(sqlstate::undefined_table,
                                      cat("source table ", watched.table->label, " has gone"));
    }
    Coverage& coverage = coverages.emplace_back(cover({first, end}, missing));
    coverage.signature += cat(publication.at(0), ' ', publication.at(5), publication.at(6));
    if (!coverage.identity.is_fed) {
      unfed.push_back(watched.table->label);
    }
    first = end;
  }
  std::ranges::sort(missing);
  missing.erase(std::unique(missing.begin(), missing.end()), missing.end());
  check_publication(publication, request, missing, unfed);
  return coverages;
}

}  // namespace lu::follow

// A node's part of a load: its missing tables, the router's rules and key, and its share of the rows, all or nothing.
//
// The call's row in lu.node_load is locked for as long as that takes, and gets the outcome in the same transaction.
#include "cluster/cluster.hpp"

#include "catalog/definitions.hpp"
#include "catalog/names.hpp"
#include "catalog/tables.hpp"
#include "clone/clone.hpp"
#include "cluster/messages.hpp"
#include "define/masking_key.hpp"
#include "load/job_request.hpp"
#include "pg/settings.hpp"

namespace lu::cluster {
namespace {

using pg::Value;
using TableNames = std::set<std::pair<std::string, std::string>>;

// The router holds the source's tables, so a wait for one is behind a statement that waits for the router.
constexpr int source_patience_ms = 2000;

std::string query_calls(const char* sql, const pg::Row& parameters) {
  const catalog::AsExtensionOwner as_owner;
  const std::vector<pg::Row> rows = pg::query(sql, parameters);
  return rows.empty() ? "" : rows[0][0].text();
}

Names list_in(const jobs::Arguments& order, const std::string& name) { return order.get(name, TEXTARRAYOID).texts(); }

TableNames names_in(const jobs::Arguments& order, const std::string& name) {
  const Names schemas = list_in(order, name + "_schemas");
  TableNames names;
  for (size_t i = 0; const std::string& table : list_in(order, name + "_names")) {
    names.emplace(schemas.at(i++), table);
  }
  return names;
}

void take_key(const jobs::Arguments& order, const std::string& pad) {
  const std::string proof = order.text("key_proof");
  if (proof.empty() || proof == key_proof(define::masking_key(), pad)) {
    return;
  }
  const std::string key = under_pad(order.text("padded_key"), pad);
  if (key.empty() || !define::owns_masking_key()) {
    throw Error(sqlstate::insufficient_privilege, "the node lacks the router's masking key")
        .with_detail("Only the owner of the router's database can send it, and only that of the node's can take it.")
        .with_hint("Call as these roles, or give each database the same secret with lu.set_masking_key.");
  }
  define::adopt_masking_key(key);
}

void take_rules(const jobs::Arguments& order, const std::string& pad) {
  take_key(order, pad);
  if (const std::string rules = order.text("rules"); !rules.empty()) {
    pg::query(rules);
  }
  const Names texts = list_in(order, "key_names");
  std::vector<define::KeyName> names;
  for (size_t i = 0; i + 2 < texts.size(); i += 3) {
    names.push_back({catalog::find_table(texts[i]), texts[i + 1], texts[i + 2]});
  }
  define::adopt_key_names(names);
}

// A column that the router lacks has no mask there, and may have been left out on purpose.
void drop_source_only_columns(const jobs::Arguments& order, const Names& new_tables) {
  const std::set<std::string> is_new(new_tables.begin(), new_tables.end());
  const Names pairs = list_in(order, "source_only_columns");
  for (size_t i = 0; i + 1 < pairs.size(); i += 2) {
    if (is_new.contains(pairs[i])) {
      pg::query(cat("ALTER TABLE ", pairs[i], " DROP COLUMN IF EXISTS ", sql_name(pairs[i + 1]), " CASCADE"));
    }
  }
}

load::Request share_request(const jobs::Arguments& order, int default_workers) {
  const Names tables = list_in(order, "tables");
  load::Request request =
      load::stored_request({.kind = "", .subject = order.text("source"), .arguments = order}, tables);
  request.when_not_empty = static_cast<load::WhenNotEmpty>(order.choice("when_not_empty", load::when_not_empty_names));
  if (!order.flag("has_workers")) {
    request.workers = default_workers;
    request.slices = order.flag("has_slices") ? request.slices : default_workers;
  }
  request.absent = names_in(order, "excluded");
  for (size_t i = 0; const std::string& condition : list_in(order, "shares")) {
    if (const Oid table = catalog::find_table(tables.at(i++)); !condition.empty()) {
      request.shares[table] = condition;
    }
  }
  request.share_of_rows = static_cast<double>(order.number("node_size", 1, 1, INT_MAX)) /
                          static_cast<double>(order.number("cluster_size", 1, 1, INT_MAX));
  return request;
}

std::vector<load::TableReport> load_share(const jobs::Arguments& order, const std::string& pad, int default_workers) {
  pg::LocalSettings settings;
  const Names forwarded = list_in(order, "settings");
  for (size_t i = 0; i + 1 < forwarded.size(); i += 2) {
    settings.set(forwarded[i].c_str(), forwarded[i + 1]);
  }
  const pg::LocalValue<int> patience(pg::settings::source_lock_timeout_ms, source_patience_ms);
  Names missing = list_in(order, "tables");
  std::erase_if(missing, [](const std::string& table) { return catalog::find_table(table) != InvalidOid; });
  const auto fill = [&] {
    drop_source_only_columns(order, missing);
    take_rules(order, pad);
    return load::load(share_request(order, default_workers));
  };
  if (missing.empty()) {
    return fill();
  }
  if (!order.text("source_schema").empty()) {
    throw Error(sqlstate::undefined_table, cat("the node lacks table ", short_list(missing)))
        .with_hint("A clone keeps the source's schemas. Create the tables on the node, or leave source_schema out.");
  }
  clone::Request request;
  request.load.source = order.text("source");
  request.load.snapshot = order.text("snapshot");
  request.rows = false;
  request.completion = {names_in(order, "needed"), fill};
  const Names schemas = list_in(order, "needed_schemas");
  request.schemas.clear();
  for (const std::string& schema : std::set(schemas.begin(), schemas.end())) {
    request.schemas.push_back(sql_name(schema));
  }
  return clone::clone(request);
}

// The router may have dropped the connection because of another node. That must not be noticed before the commit.
void carry_out(const Value& call, const std::string& order, int default_workers) {
  const std::string pad =
      query_calls("SELECT pad FROM lu.node_load WHERE call = $1 AND outcome IS NULL FOR UPDATE", {call});
  if (pad.empty()) {
    return;
  }
  pg::query(R"(
      SELECT pg_catalog.set_config('client_min_messages', 'error', true),
             pg_catalog.set_config('client_connection_check_interval', '0', true))");
  Outcome outcome;
  const auto load_and_count = [&] {
    for (const load::TableReport& table : load_share(parse_order(order), pad, default_workers)) {
      outcome.rows.emplace_back(catalog::table_label(table.table), table.rows);
    }
  };
  outcome.failure = pg::failure_of(load_and_count, pg::Cancel::is_a_failure);
  query_calls("UPDATE lu.node_load SET outcome = $2 WHERE call = $1", {call, Value::of(outcome.text())});
}

}  // namespace

std::string serve(std::string_view step, const std::string& call, const std::string& order, int default_workers) {
  const Value id = Value::parse(UUIDOID, call);
  if (step == step::load) {
    carry_out(id, order, default_workers);
    return {};
  }
  if (step == step::end) {
    pg::LocalSettings settings;
    settings.set("lock_timeout", "0");
    return query_calls("DELETE FROM lu.node_load WHERE call = $1 RETURNING outcome", {id});
  }
  if (step != step::begin) {
    throw Error(sqlstate::invalid_parameter, cat("a load has no step ", in_quotes(step)))
        .with_hint("Give the router and the nodes the same version of the extension.");
  }
  // A router that was cancelled has left its row behind.
  return query_calls(R"(
      WITH forgotten AS (
        DELETE FROM lu.node_load WHERE call IN (
          SELECT call FROM lu.node_load WHERE begun_at < now() - interval '30 days' FOR UPDATE SKIP LOCKED))
      INSERT INTO lu.node_load (call, begun_at, pad)
      VALUES ($1, now(), encode(sha256(concat(gen_random_uuid(), gen_random_uuid(), gen_random_uuid())::bytea), 'hex'))
      RETURNING pad)",
                     {id});
}

}  // namespace lu::cluster

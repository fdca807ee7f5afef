// Plans a load for the router's own tables, and gives each node its order.
//
// One transaction on the source locks the tables, answers what only the rows can tell about the keys, and holds the
// snapshot until the last node is done. Whatever can be refused is refused before any node is called.
#include "cluster/cluster.hpp"

#include "catalog/names.hpp"
#include "catalog/tables.hpp"
#include "cluster/nodes.hpp"
#include "cluster/shares.hpp"
#include "define/masking_key.hpp"
#include "define/script.hpp"
#include "load/job_request.hpp"
#include "load/parts.hpp"
#include "source/ask.hpp"
#include "transform/masks.hpp"

namespace lu::cluster {
namespace {

using pg::Value;

// What a filter or a conversion means depends on them.
constexpr std::array forwarded_settings = {"DateStyle", "TimeZone", "timezone_abbreviations",
                                           "default_text_search_config"};

// What is kept of the load's plan, which holds locks here that a node in this very database would wait for.
struct Orders {
  source::Access access;
  std::vector<PlannedTable> tables;
  std::vector<source::Statement> questions;
  std::vector<Error> refusals;  // by question
  std::map<int, jobs::Arguments> by_node;
  bool needs_key = false;
};

// The tables of a node's clone, or those that it must not read through their parents.
void set_names(jobs::Arguments& order, const std::string& name, const std::vector<Oid>& tables,
               const load::Plan& plan) {
  Names schemas;
  Names names;
  for (const Oid table : tables) {
    schemas.push_back(load::source_schema_of(plan.request, table, plan.source_schema));
    names.push_back(catalog::relation_name(table));
  }
  order.set(name + "_schemas", Value::of(schemas));
  order.set(name + "_names", Value::of(names));
}

// Pairs of a table and a column that only the source has. Parents come first, since children inherit theirs.
Names source_only_columns(const load::Plan& plan) {
  std::multimap<size_t, size_t> by_depth;
  for (size_t table = 0; table < plan.tables.size(); ++table) {
    by_depth.emplace(catalog::ancestors_by_inheritance(plan.tables[table].oid).size(), table);
  }
  Names pairs;
  for (const auto& [depth, table] : by_depth) {
    for (const Column& column : plan.table_plans[table].selection.from->columns) {
      if (plan.tables[table].find(column.name) == nullptr) {
        pairs.insert(pairs.end(), {catalog::table_label(plan.tables[table].oid), column.name});
      }
    }
  }
  return pairs;
}

jobs::Arguments common_order(const Request& request, const load::Plan& plan) {
  const std::vector<Oid>& tables = request.load.tables;
  jobs::Arguments order = load::job_arguments(request.load, request.load.is_whole_schema);
  order.set("source", Value::of(request.load.source));
  order.set("tables", Value::of(load::labels_of(tables)));
  order.set("has_workers", Value::of(request.has_workers));
  order.set("has_slices", Value::of(request.has_slices));
  std::vector<Oid> needed = tables;
  Names key_names;
  for (const Oid table : tables) {
    std::ranges::copy(catalog::ancestors_by_inheritance(table), std::back_inserter(needed));
    for (const transform::Mask& mask : transform::masks_of(table)) {
      if (!mask.is_fixed()) {
        key_names.insert(key_names.end(), {catalog::table_label(table), mask.column, mask.key_name});
      }
    }
  }
  set_names(order, "needed", needed, plan);
  set_names(order, "excluded", request.load.excluded, plan);
  order.set("source_only_columns", Value::of(source_only_columns(plan)));
  order.set("rules", Value::of(define::column_rule_statements({tables.begin(), tables.end()})));
  if (!key_names.empty()) {
    order.set("key_names", Value::of(key_names));
  }
  Names settings{"search_path", catalog::current_search_path()};
  for (const char* const name : forwarded_settings) {
    settings.insert(settings.end(), {name, pg::call(GetConfigOption, name, false, false)});
  }
  order.set("settings", Value::of(settings));
  return order;
}

std::vector<PlannedTable> planned_tables(const Distribution& distribution) {
  const load::Plan& plan = distribution.load;
  std::vector<size_t> order(plan.tables.size());
  std::iota(order.begin(), order.end(), size_t{0});
  std::ranges::sort(order, {}, [&](size_t table) {
    return std::tie(plan.table_plans[table].wave, plan.tables[table].schema, plan.tables[table].name);
  });
  std::vector<PlannedTable> tables;
  for (const size_t table : order) {
    const plan::Placement& placement = distribution.placements[table];
    tables.push_back({load::reported_table(plan.request, plan.tables[table].oid), placement.model, placement.columns,
                      InvalidOid, distribution.facts[table].bytes, placement.reason});
    if (!placement.followed.empty()) {
      const plan::Reference& key = distribution.facts[table].references[placement.followed.front()];
      tables.back().columns = key.columns;
      tables.back().parent = plan.tables[key.parent].oid;
    }
  }
  return tables;
}

bool recodes(const source::Source& source) {
  const std::array questions = {source::question("SELECT pg_catalog.getdatabaseencoding()::pg_catalog.text", 1, "")};
  return source.ask({}, questions).at(0).at(0).at(0) != GetDatabaseEncodingName();
}

Orders orders_for(const Request& request, const load::Plan& plan, const std::vector<int>& partitions) {
  const Distribution distribution(plan, request.rules);
  const jobs::Arguments common = common_order(request, plan);
  const bool has_other_encoding = recodes(*plan.source);
  Orders orders;
  orders.access = plan.access;
  orders.access.search_path = catalog::current_search_path();
  orders.tables = planned_tables(distribution);
  orders.needs_key = common.texts.contains("key_names");
  for (const int node : std::set(partitions.begin(), partitions.end())) {
    std::vector<bool> is_own;
    std::ranges::transform(partitions, std::back_inserter(is_own), [&](int one) { return one == node; });
    const Shares shares(distribution, is_own, has_other_encoding);
    Names conditions;
    for (size_t table = 0; table < plan.tables.size(); ++table) {
      conditions.push_back(shares.condition(table));
      for (const size_t key : distribution.placements[table].doubtful) {
        orders.questions.push_back(shares.stray_question(table, key));
        orders.refusals.push_back(plan::broken_key(distribution.facts, distribution.placements, table, key));
      }
    }
    jobs::Arguments& order = orders.by_node[node] = common;
    order.set("shares", Value::of(conditions));
    order.set("cluster_size", Value::of(int64{std::ssize(partitions)}));
    order.set("node_size", Value::of(int64{std::ranges::count(is_own, true)}));
  }
  return orders;
}

void refuse_strays(source::Snapshot& snapshot, const Orders& orders) {
  for (size_t i = 0; i < orders.questions.size(); ++i) {
    std::string answer;
    try {
      answer = source::ask(snapshot, {&orders.questions[i], 1}).at(0).at(0).at(0);
    } catch (const Error& error) {
      if (transform::may_quote_value(error.sqlstate) && transform::any_mask_exists()) {  // as a filter's may
        throw transform::without_values(error);
      }
      throw;
    }
    if (answer == "true") {
      throw Error(orders.refusals[i]);
    }
  }
}

// `work` gets the name of the snapshot.
void with_orders(const Request& request, const std::function<void(const Orders&, const std::string&)>& work) {
  const std::vector<int> partitions = partitions_of(request.cluster);
  const std::shared_ptr<const source::Source> source = source::find_source(request.load.source);
  if (!source->can.has_snapshots || !source->can.hashes_rows) {
    throw Error(sqlstate::not_supported,
                cat("server ", in_quotes(request.load.source), " cannot share a snapshot between nodes"))
        .with_hint("A load across nodes takes a PostgreSQL source. Copy this one into PostgreSQL first.");
  }
  load::Request planned = request.load;
  planned.when_not_empty = load::WhenNotEmpty::append;  // what the router's tables hold plays no part
  planned.exact_counts = false;
  planned.slices = 1;
  pg::with_retries({Retry::stale_source}, [&](Retry) {
    Orders orders;
    pg::subtransaction([&] {
      load::explain(planned, [&](const load::Plan& plan) { orders = orders_for(request, plan, partitions); });
      return pg::Outcome::roll_back;
    });
    const std::unique_ptr<source::Snapshot> snapshot = source->open(orders.access, "");
    const std::string name = snapshot->share();
    refuse_strays(*snapshot, orders);
    work(orders, name);
    return pg::Outcome::keep;
  });
}

// Whoever may not read the key could fetch it from a node of their own. Their nodes must have it already.
void add_key(jobs::Arguments& order, const Orders& orders, const std::string& pad) {
  const std::string key = define::masking_key();
  const bool may_send = define::owns_masking_key();
  if (!key.empty() && (may_send || orders.needs_key)) {
    order.set("key_proof", Value::of(key_proof(key, pad)));
    order.set("padded_key", Value::of(may_send ? under_pad(key, pad) : ""));
  }
}

void warn_of(int node, const Error& failure) {
  pg::report(WARNING,
             Error(sqlstate::warning, cat("the call failed on node ", node))
                 .with_detail(cat(failure.message, failure.detail.empty() ? "" : "\n", failure.detail))
                 .with_hint(failure.hint.empty() ? "Repeat it with when_not_empty => 'mirror'." : failure.hint));
}

}  // namespace

std::vector<PlannedTable> explain(const Request& request) {
  std::vector<PlannedTable> tables;
  with_orders(request, [&](const Orders& orders, const std::string&) { tables = orders.tables; });
  return tables;
}

std::vector<NodeReport> load(const Request& request) {
  std::vector<NodeReport> reports;
  with_orders(request, [&](const Orders& orders, const std::string& snapshot) {
    std::set<int> nodes;
    for (const auto& [node, order] : orders.by_node) {
      nodes.insert(node);
    }
    const auto order_for = [&](int node, const std::string& pad) {
      jobs::Arguments order = orders.by_node.at(node);
      order.set("snapshot", Value::of(snapshot));
      add_key(order, orders, pad);
      return order;
    };
    for (const auto& [node, outcome] : run_orders(request.cluster, nodes, order_for)) {
      if (outcome.failure) {
        warn_of(node, *outcome.failure);
        reports.push_back({.node = node, .failure = outcome.failure});
        continue;
      }
      std::map<std::string, int64> rows(outcome.rows.begin(), outcome.rows.end());
      for (const PlannedTable& table : orders.tables) {
        reports.push_back({node, table.table, table.model, rows[catalog::table_label(table.table)]});
      }
    }
  });
  return reports;
}

}  // namespace lu::cluster

#include "cluster/nodes.hpp"

#include <bit>

namespace lu::cluster {
namespace {

using pg::Value;

struct Answer {
  std::string text;
  std::optional<Error> failure;
};

class Call {
 public:
  explicit Call(std::string cluster)
      : cluster_(std::move(cluster)), id_(pg::query("SELECT pg_catalog.gen_random_uuid()").at(0)[0].text()) {}

  // `orders` is by node.
  [[nodiscard]] Answer send(std::string_view step, const std::map<int, std::string>& orders) const {
    std::vector<Datum> nodes;
    Names texts;
    for (const auto& [node, order] : orders) {
      nodes.push_back(Int32GetDatum(node));
      texts.push_back(order);
    }
    Answer answer;
    const auto call_nodes = [&] {
      answer.text = pg::query("SELECT * FROM lu.proxy_load($1, $2, $3, $4, $5)",
                              {Value::of(cluster_), Value::array(INT4OID, nodes), Value::of(step), Value::of(id_),
                               Value::of(texts)})
                        .at(0)[0]
                        .text();
    };
    answer.failure = pg::failure_of(call_nodes, pg::Cancel::is_a_failure);
    if (answer.failure && answer.failure->sqlstate == sqlstate::query_canceled) {
      throw Error(sqlstate::query_canceled, answer.failure->message)
          .with_hint("Some nodes may have committed. Repeat the call with when_not_empty => 'mirror'.");
    }
    return answer;
  }

  // PL/Proxy may find out only by using it that a kept connection is dead.
  [[nodiscard]] Answer ask(std::string_view step, int node) const {
    const Answer answer = send(step, {{node, ""}});
    return answer.failure ? send(step, {{node, ""}}) : answer;
  }

 private:
  std::string cluster_;
  std::string id_;
};

}  // namespace

std::vector<int> partitions_of(const std::string& cluster) {
  std::vector<int> nodes;
  for (const pg::Row& row : pg::query("SELECT node FROM lu.cluster_partitions($1)", {Value::of(cluster)})) {
    nodes.push_back(DatumGetInt32(row[0].datum()));
  }
  if (!std::has_single_bit(nodes.size())) {
    throw Error(sqlstate::invalid_parameter, cat("cluster ", in_quotes(cluster), " has ", nodes.size(), " partitions"))
        .with_hint("Give it a power of two.");
  }
  if (!pg::query("SELECT pg_catalog.has_function_privilege(pg_catalog.to_regproc('lu.proxy_load'), 'EXECUTE')")
           .at(0)[0]
           .boolean()) {
    throw Error(sqlstate::wrong_state, "this router was enabled by an older version")
        .with_hint("Have a superuser call lu.enable_cluster again, for each role that it had let in.");
  }
  if (!pg::query("SELECT pg_catalog.has_server_privilege($1, 'USAGE')", {Value::of(cluster)}).at(0)[0].boolean()) {
    throw Error(sqlstate::insufficient_privilege, cat("permission denied for cluster ", in_quotes(cluster)))
        .with_hint("It takes USAGE on that foreign server.");
  }
  return nodes;
}

// A node that is down would fail the call to all, so each is first asked by itself.
std::map<int, Outcome> run_orders(const std::string& cluster, const std::set<int>& nodes,
                                  const std::function<jobs::Arguments(int, const std::string&)>& order_for) {
  pg::LocalSettings settings;
  settings.set("client_min_messages", client_min_messages > WARNING ? "error" : "warning");  // of stale connections
  const Call call(cluster);
  std::map<int, Outcome> outcomes;
  std::map<int, std::string> orders;
  for (const int node : nodes) {
    if (const Answer pad = call.ask(step::begin, node); pad.failure) {
      outcomes[node].failure = pad.failure;
    } else {
      orders[node] = order_text(order_for(node, pad.text));
    }
  }
  const Answer all = orders.empty() ? Answer{} : call.send(step::load, orders);
  for (const auto& [node, order] : orders) {
    if (const Answer answer = call.ask(step::end, node); answer.failure) {
      outcomes[node].failure = answer.failure;
    } else if (answer.text.empty()) {
      outcomes[node].failure =
          Error(sqlstate::connection_failure, "the node's transaction ended before it had committed its share")
              .with_detail(all.failure ? cat("The call's first error was: ", all.failure->message) : "");
    } else {
      outcomes[node] = Outcome::parse(answer.text);
    }
  }
  return outcomes;
}

}  // namespace lu::cluster

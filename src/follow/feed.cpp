// The messages are those of pgoutput's first protocol version, which sends a transaction whole, at its commit.
#include "follow/feed.hpp"

namespace lu::follow {
namespace {

using namespace std::chrono_literals;

// Transactions that change no watched table are held too, since a table may prove to have a new partition.
constexpr size_t max_held_transactions = 10'000;
constexpr auto patience_for_flush = 30ms;
constexpr int64 max_backlog_bytes = int64{256} << 20U;
constexpr size_t copy_header_bytes = 19;

std::string position_text(Position position) { return pg::Value(PG_LSNOID, UInt64GetDatum(position)).text(); }

// The replication grammar has no escapes but the doubled quote.
std::string replication_literal(std::string_view text) {
  std::string literal = "'";
  for (const char character : text) {
    literal.append(character == '\'' ? 2 : 1, character);
  }
  return literal + "'";
}

}  // namespace

class Feed::Message {
 public:
  explicit Message(std::span<const char> bytes) : rest_(bytes.data(), bytes.size()) {}

  template <typename Number>
  Number take() {
    uint64 number = 0;
    for (const char byte : take_bytes(sizeof(Number))) {
      number = number << 8U | static_cast<unsigned char>(byte);
    }
    return static_cast<Number>(number);
  }

  std::string_view take_bytes(size_t count) {
    if (count > rest_.size()) {
      throw Error(sqlstate::internal, "the source's change feed has sent a message that is cut short");
    }
    const std::string_view bytes = rest_.substr(0, count);
    rest_.remove_prefix(count);
    return bytes;
  }

  std::string_view take_string() {
    const std::string_view text = take_bytes(rest_.find('\0'));
    take_bytes(1);
    return text;
  }

  void take_row(std::vector<rows::Field>& values) {
    values.resize(take<uint16>());
    for (rows::Field& value : values) {
      const char kind = take<char>();
      const std::string_view text = kind == 't' ? take_bytes(take<uint32>()) : "";
      value = {text.data(), kind == 't' ? static_cast<int>(text.size()) : kind == 'n' ? -1 : unsent};
    }
  }

 private:
  std::string_view rest_;
};

// The source would end a session that is silent during a long round, so keepalives notice a lost follower instead.
// It also has to notice one while it makes the slot, which waits for its open transactions, or decodes a backlog.
Feed::Feed(const source::Server& server, std::string slot, const std::string& publication)
    : server_(server), slot_(std::move(slot)), publications_(sql_name(publication)), session_(server) {
  session_.run(cat("SET transaction_isolation = 'read committed';", session_setup_sql,
                   "; SET timezone = ", sql_literal(pg_get_timezone_name(session_timezone)), R"(;
      SELECT set_config(name, '200ms', false) FROM pg_settings
      WHERE name = 'client_connection_check_interval' AND version() ~ 'linux')"));
}

void Feed::guarded(const std::function<void()>& work) {
  is_sound_ = false;
  work();
  is_sound_ = true;
}

Visibility Feed::create_slot(bool is_temporary) {
  std::string snapshot;
  guarded([&] {
    session_.run("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY");
    session_.run(cat("CREATE_REPLICATION_SLOT ", sql_name(slot_), is_temporary ? " TEMPORARY" : "",
                     " LOGICAL pgoutput USE_SNAPSHOT"));
    snapshot = source_pg::text_at(session_.run("SELECT txid_current_snapshot()"), 0, 0);
    session_.run("COMMIT");
  });
  return Visibility(snapshot);
}

// The stream leaves out the transactions that committed before its start, and does not move the slot to it.
void Feed::start(const Visibility& visibility) {
  has_started_ = true;
  guarded([&] {
    read_backlog(visibility);
    session_.run(cat("START_REPLICATION SLOT ", sql_name(slot_), " LOGICAL ", position_text(position_),
                     " (proto_version '1', publication_names ", replication_literal(publications_), ")"));
  });
}

// A stream sends each message by itself, which costs the source several times as much as decoding it. A query sends
// them together, but the source stores them first, so it gets a limited stretch of WAL.
void Feed::read_backlog(const Visibility& visibility) {
  const source_pg::Result end = session_.run(cat(R"(
      SELECT until FROM pg_replication_slots,
        least(pg_current_wal_flush_lsn() - '0/0', restart_lsn - '0/0' + )",
                                                 max_backlog_bytes, R"() AS until
      WHERE until > confirmed_flush_lsn - '0/0' AND slot_name = )",
                                                 sql_literal(slot_)));
  if (PQntuples(end.get()) == 0) {
    return;
  }
  const Position until = std::stoull(std::string(source_pg::text_at(end, 0, 0)));
  size_t header_bytes = copy_header_bytes;
  session_.copy(cat("COPY (SELECT data FROM pg_logical_slot_peek_binary_changes(", sql_literal(slot_), ", '",
                    position_text(until), "', NULL, 'proto_version', '1', 'publication_names', ",
                    sql_literal(publications_), ")) TO STDOUT (FORMAT binary)"),
                [&](std::span<const char> row) {
                  Message message(row);
                  message.take_bytes(std::exchange(header_bytes, 0));
                  if (message.take<int16>() == 1) {  // the number of fields, which the trailer lacks
                    message.take<uint32>();
                    decode(message, &visibility);
                  }
                });
  position_ = std::max(position_, until);
}

void Feed::set_routes(std::vector<Route> routes) {
  for (const Route& route : routes) {
    if (!routes_.empty() && std::ranges::count(routes_, route) == 0) {
      seen_.add_all(route.table);
      for (Transaction& transaction : held_) {
        transaction.changes.add_all(route.table);
        has_held_changes_ = true;
      }
    }
  }
  routes_ = std::move(routes);
  for (auto& [oid, relation] : relations_) {
    find_legs(oid, relation);
  }
}

void Feed::find_legs(Oid oid, Relation& relation) const {
  relation.legs.clear();
  for (const Route& route : routes_) {
    if (!route.relations.contains(oid)) {
      continue;
    }
    Leg& leg = relation.legs.emplace_back(Leg{&route, {}, {}});
    for (const std::string& column : route.columns) {
      const auto found = std::ranges::find(relation.columns, column);
      leg.positions.push_back(found == relation.columns.end() ? -1
                                                              : static_cast<int>(found - relation.columns.begin()));
      leg.is_identity.push_back(route.identity.has(column));
    }
  }
}

void Feed::describe(Message& message) {
  const auto oid = message.take<Oid>();
  message.take_string();  // the schema
  message.take_string();  // the name
  message.take<char>();   // the kind of identity, which for a partitioned table need not be its partitions'
  Relation& relation = relations_[oid];
  relation.columns.resize(message.take<uint16>());
  for (std::string& column : relation.columns) {
    message.take<char>();
    column = message.take_string();
    message.take<uint64>();  // the type and its modifier
  }
  find_legs(oid, relation);
}

// An update sends no old row if it leaves the identity alone, and no new value of what stays out of line.
void Feed::add_change(Message& message, char kind) {
  const Relation& relation = relations_.at(message.take<Oid>());
  if (relation.legs.empty()) {
    return;
  }
  const bool sends_old_row = message.take<char>() != 'N';
  message.take_row(sends_old_row ? old_values_ : new_values_);
  if (sends_old_row && kind == 'U') {
    message.take<char>();
    message.take_row(new_values_);
  }
  for (const Leg& leg : relation.legs) {
    old_row_.clear();
    new_row_.clear();
    for (size_t column = 0; column < leg.positions.size(); ++column) {
      const auto value_in = [&, position = leg.positions[column]](const std::vector<rows::Field>& values) {
        return position < 0 ? rows::Field{nullptr, unsent} : values.at(position);
      };
      rows::Field before{nullptr, unsent};
      if (kind != 'I') {
        before = leg.is_identity[column] ? value_in(sends_old_row ? old_values_ : new_values_) : before;
        old_row_.push_back(before);
      }
      if (kind != 'D') {
        const rows::Field after = value_in(new_values_);
        new_row_.push_back(after.length == unsent ? before : after);
      }
    }
    current().add(leg.route->table, {old_row_, new_row_});
    has_held_changes_ = has_held_changes_ || is_held_;
  }
}

void Feed::decode(Message& message, const Visibility* visibility) {
  const char kind = message.take<char>();
  if (kind == 'B') {
    const auto commit = message.take<Position>();
    message.take<TimestampTz>();
    const auto id = message.take<TransactionId>();
    is_in_transaction_ = true;
    is_held_ = visibility == nullptr || !visibility->sees(id);
    if (is_held_) {
      held_.push_back({id, commit});
    }
  } else if (kind == 'C') {
    message.take_bytes(sizeof(char) + sizeof(Position));
    position_ = std::max(position_, message.take<Position>());
    is_in_transaction_ = is_held_ = false;
  } else if (kind == 'R') {
    describe(message);
  } else if (kind == 'I' || kind == 'U' || kind == 'D') {
    add_change(message, kind);
  } else if (kind == 'T') {
    auto count = message.take<uint32>();
    for (message.take<char>(); count > 0; --count) {
      for (const Leg& leg : relations_.at(message.take<Oid>()).legs) {
        current().add_all(leg.route->table);
        has_held_changes_ = has_held_changes_ || is_held_;
      }
    }
  }
}

bool Feed::read_message(const Visibility* visibility) {
  const std::span<const char> bytes = session_.receive();
  if (bytes.empty()) {
    return false;
  }
  Message message(bytes);
  if (const char kind = message.take<char>(); kind == 'w') {
    message.take_bytes(2 * sizeof(Position) + sizeof(TimestampTz));
    decode(message, visibility);
  } else if (kind == 'k') {
    const auto sent = message.take<Position>();
    position_ = is_in_transaction_ ? position_ : std::max(position_, sent);
    message.take<TimestampTz>();
    if (message.take<char>() != 0) {
      send_status();
    }
  }
  return true;
}

bool Feed::needs_round() const {
  return !has_started_ || !seen_.empty() || has_held_changes_ || held_.size() >= max_held_transactions;
}

bool Feed::read_ahead() {
  bool has_read = false;
  guarded([&] {
    while (!needs_round() && read_message(nullptr)) {
      has_read = true;
    }
  });
  return has_read;
}

// With asynchronous commit, a transaction is visible before it is flushed. So this reads up to the insert position.
void Feed::read_for(const SourceSnapshot& snapshot) {
  is_held_ = is_held_ && !snapshot.visibility.sees(held_.back().id);
  std::erase_if(held_, [&](const Transaction& transaction) {
    const bool is_seen = snapshot.visibility.sees(transaction.id);
    if (is_seen) {
      seen_.add(transaction.changes);
    }
    return is_seen;
  });
  has_held_changes_ = std::ranges::any_of(held_, [](const Transaction& held) { return !held.changes.empty(); });
  if (!has_started_) {
    start(snapshot.visibility);
  }
  const auto is_read = [&] { return position_ >= snapshot.wal_end.position && !is_in_transaction_; };
  for (bool will_flush = snapshot.wal_end.is_flushed; !is_read();) {
    const auto silent_since = std::chrono::steady_clock::now();
    guarded([&] {
      while (!is_read() && !read_message(&snapshot.visibility) &&
             (will_flush || std::chrono::steady_clock::now() < silent_since + patience_for_flush)) {
        session_.wait(will_flush ? 1000ms : patience_for_flush);
      }
    });
    if (!will_flush && std::chrono::steady_clock::now() >= silent_since + patience_for_flush) {
      will_flush = true;
      ask_for_flush(server_);
    }
  }
}

// The source sends again every transaction whose commit is not before the confirmed position.
void Feed::confirm() {
  const Position needed_from = held_.empty() ? position_ : std::min(position_, held_.front().commit);
  if (seen_.empty() && needed_from > confirmed_) {
    confirmed_ = needed_from;
    guarded([&] { send_status(); });
  }
}

void Feed::send_status() {
  std::string status = "r";
  for (const uint64 number : {confirmed_, confirmed_, confirmed_, static_cast<uint64>(GetCurrentTimestamp())}) {
    const uint64 big_endian = pg_hton64(number);
    status.append(reinterpret_cast<const char*>(&big_endian), sizeof big_endian);
  }
  session_.send(status + '\0');
}

}  // namespace lu::follow

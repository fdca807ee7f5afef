// Reads a slot's changes, and sorts them by whether a snapshot has seen their transaction.
//
// A transaction is in the feed once its commit is in the WAL, and visible only some time after. Reading its rows from a
// snapshot that does not see it yet would lose the change, so it is held over until one does.
#pragma once

#include "follow/changes.hpp"
#include "follow/control.hpp"
#include "follow/followed.hpp"
#include "source_pg/replication.hpp"

namespace lu::follow {

// How the changes of some relations become those of a watched table.
struct Route {
  Oid table = InvalidOid;
  std::set<Oid> relations;
  Names columns;
  Identity identity;
  std::string signature;  // of the table's definitions on both sides

  bool operator==(const Route&) const = default;
};

// After any exception, is_sound() stays false.
class Feed : NonCopyable {
 public:
  Feed(const source::Server& server, std::string slot, const std::string& publication);

  // Returns a snapshot that sees all the transactions which the slot will leave out.
  Visibility create_slot(bool is_temporary);
  // With the first read_for(). Until then the source waits for no answer, so a first copy may take any time.
  [[nodiscard]] bool has_started() const { return has_started_; }
  [[nodiscard]] bool is_sound() const { return is_sound_; }

  // All rows of a table whose route is new count as changed by each transaction that has been read.
  void set_routes(std::vector<Route> routes);

  // Reads what has arrived, until a round is due. Returns whether there was anything.
  bool read_ahead();
  [[nodiscard]] bool needs_round() const;
  void wait(std::chrono::milliseconds time) { session_.wait(time); }
  // Reads every transaction that the snapshot sees.
  void read_for(const SourceSnapshot& snapshot);

  // Of the transactions that a snapshot has seen.
  Changes& changes() { return seen_; }
  // Once the changes are committed here, durably.
  void forget_changes() { seen_ = {}; }
  // Lets the source drop the WAL of all transactions that are no longer needed.
  void confirm();
  // Every transaction that committed before it has been read.
  [[nodiscard]] Position position() const { return position_; }

 private:
  struct Transaction {
    TransactionId id;
    Position commit;
    Changes changes = {};
  };
  // A route, with the position of each of its columns in a relation's rows, or -1.
  struct Leg {
    const Route* route;
    std::vector<int> positions;
    std::vector<bool> is_identity;
  };
  struct Relation {
    Names columns;
    std::vector<Leg> legs = {};
  };
  class Message;

  void start(const Visibility& visibility);
  void read_backlog(const Visibility& visibility);
  bool read_message(const Visibility* visibility);
  void decode(Message& message, const Visibility* visibility);
  void describe(Message& message);
  void find_legs(Oid oid, Relation& relation) const;
  void add_change(Message& message, char kind);
  Changes& current() { return is_held_ ? held_.back().changes : seen_; }
  void send_status();
  void guarded(const std::function<void()>& work);

  source::Server server_;
  std::string slot_;
  std::string publications_;  // as pgoutput takes them
  source_pg::ReplicationSession session_;
  std::vector<Route> routes_;
  std::unordered_map<Oid, Relation> relations_;
  Changes seen_;
  std::deque<Transaction> held_;  // in the order of their commits
  bool is_in_transaction_ = false;
  bool is_held_ = false;  // that transaction is the last of them
  bool has_held_changes_ = false;
  bool has_started_ = false;
  bool is_sound_ = true;
  Position position_ = 0;
  Position confirmed_ = 0;
  std::vector<rows::Field> old_values_, new_values_, old_row_, new_row_;
};

}  // namespace lu::follow

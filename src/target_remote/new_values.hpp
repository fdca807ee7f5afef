// Decides which values an environment gives to the keys and unique columns of rows that go there under new ids.
//
// Values are drawn in the transaction that writes them, for all columns in the same round trips, and none is one that
// the column holds there. A task first rehearses all its draws, which changes nothing there, not even a sequence. So
// it knows before its first write whether the values will last.
#pragma once

#include "target_remote/database.hpp"

namespace lu::target_remote {

struct NewValue {
  std::optional<std::string> text;
  std::string memo;  // what recall() makes the text from. That of a variant holds nothing of the old value.
};

class NewValues : NonCopyable {
 public:
  enum class Kind : std::uint8_t { none, sequence, number, time, uuid, variant };

  struct Wish {
    size_t table;
    const Column* column;
    std::string_view old;  // for a variant
    NewValue* value;
  };

  // In one round trip.
  explicit NewValues(Database& database);

  // The columns that each unique index there reads, also through an expression or a generated column.
  [[nodiscard]] const std::vector<Columns>& unique_keys(size_t table) const { return keys_[table]; }
  [[nodiscard]] Kind kind_of(size_t table, const Column& column) const { return sources_[table][column.position].kind; }
  // Nothing if the memo no longer suits the column.
  [[nodiscard]] std::optional<std::string> recall(const Wish& wish, const std::string& memo) const;

  // For a value that the task will write otherwise.
  void avoid(size_t table, const Column& column, std::string_view text);
  void draw(std::span<const Wish> wishes);
  // Makes other tasks wait that would add rows by looking at which are there. False if it has done so already.
  bool take_turn();

  [[nodiscard]] bool is_rehearsing() const { return is_rehearsing_; }
  // The values of a transaction that is given up are drawn again by the next, unless they have been spent: written, or
  // found to be taken.
  void begin_transaction();
  void spend(bool were_written);

 private:
  // Where one column's values come from.
  struct Source {
    size_t table = 0;
    const Column* column = nullptr;
    Kind kind = Kind::none;
    bool ignores_case = false;
    std::unordered_set<std::string> avoided;
    std::unordered_set<std::string> drawn;  // in this transaction, other than from a sequence
    std::vector<const Wish*> open;
    // For a count, and for a sequence during the rehearsal.
    std::optional<int64> last;
    // For a sequence.
    const write::SequenceFeed* feed = nullptr;
    std::string sequence;
    bool may_draw = false;
    std::deque<std::string> spare;
    size_t spare_used = 0;
    // For variants.
    std::unordered_map<std::string, uint64> last_variant;  // by old value, in this transaction
    std::unordered_map<std::string, uint64> last_written;  // likewise, in those that have committed
    struct Proposal {
      std::string_view old;
      uint64 number;
      std::string text;
    };
    std::vector<Proposal> proposals;
  };

  void parse_keys(const source_pg::Result& answer);
  void parse_sequences(const source_pg::Result& answer);
  [[nodiscard]] std::string label_of(const Source& source) const;
  [[nodiscard]] Oid type_there(const Source& source) const {
    return database_.described[source.table].find(source.column->name)->base_type;
  }
  [[nodiscard]] Error used_up(const Source& source) const;
  static size_t room_in(const Source& source, std::string_view old);

  // Serves what it can of the open wishes, and returns what the environment has to be asked for the rest.
  std::optional<Command> serve(Source& source, unsigned round);
  void take_answer(Source& source, const source_pg::Result& answer);
  void count_on(Source& source);
  [[nodiscard]] Command select_largest(const Source& source) const;
  std::optional<Command> draw_from_sequence(Source& source, unsigned round);
  Command propose_variants(Source& source, unsigned round);
  static void accept_variants(Source& source, const source_pg::Result& taken);
  void lock_counted_tables(std::span<Source* const> sources);

  Database& database_;
  std::vector<std::vector<Columns>> keys_;    // by table
  std::vector<std::vector<Source>> sources_;  // by table and position
  bool is_rehearsing_ = true;
  bool has_turn_ = false;
};

}  // namespace lu::target_remote

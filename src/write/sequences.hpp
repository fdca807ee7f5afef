// Moves the sequences that feed a table's columns past the values that were written to them. None ever moves back.
#pragma once

#include "rows/key_type.hpp"
#include "write/local_table.hpp"

namespace lu::write {

// A column that a sequence feeds, and how far the values that were written to it have come.
struct SequenceFeed {
  void note(rows::Row row);
  void advance() const;  // past `furthest`

  const Column* column;
  Oid sequence;
  int64 increment;
  int64 min_value;
  int64 max_value;
  std::optional<int64> furthest;
};

class Sequences {
 public:
  explicit Sequences(const LocalTable& table);

  [[nodiscard]] bool empty() const { return feeds_.empty(); }
  // The sequence of the column at this position, or zero.
  [[nodiscard]] Oid feeding(int position) const;
  [[nodiscard]] const std::vector<SequenceFeed>& feeds() const { return feeds_; }
  void note_written(rows::Row row);
  // Like nextval, this is not undone by a rollback.
  void advance() const;
  // Moves any sequence as far as one with this state has come.
  static void catch_up(Oid sequence, int64 last_value, bool is_called);

 private:
  std::vector<SequenceFeed> feeds_;
};

}  // namespace lu::write

// A row while it is being made.
#pragma once

#include "generator/values.hpp"

namespace lu::generator {

// What may still change a value.
enum class Hold : std::uint8_t {
  open,      // it has none yet
  free,      // any candidate
  linked,    // the choice of another parent, or of none
  computed,  // a change of the columns that it is computed from
  fixed,     // nothing: it came with the row, or other rows may have copied it
};

struct Draft {
  // Nothing if a part is NULL.
  [[nodiscard]] std::optional<Names> key_at(const Positions& positions) const;
  [[nodiscard]] bool has_open(const Positions& positions) const;

  size_t table;
  Standing standing;
  std::vector<Text> texts;  // by position
  std::vector<Hold> holds;
  std::vector<const Draft*> parents{};
  Names claims{};                       // its values for the table's keys
  std::vector<Dependency*> deferred{};  // until the rest of the entity is made
  size_t number = SIZE_MAX;             // in the entity, once it is kept
};

// Changes a draft, and can take the changes back. It keeps the row's datums, which live in the current memory context,
// equal to its texts. Every value passes through its column's mask here.
class Trial : NonCopyable {
 public:
  Trial(TableRecipe& table, Draft& draft);

  [[nodiscard]] rows::Row row() const { return datums_.row(); }
  [[nodiscard]] pg::Value value(int position) const;

  // For a first value, which computes nothing. Returns the error if the column does not take it.
  std::optional<Error> start(int position, Text text, Hold hold, bool may_fail);
  // Once the other columns have started. Errors in the user's expressions are not caught.
  void compute_all();

  // These return false if a value is refused, and the caller then takes the changes back.
  bool change(int position, Text text);
  bool link(const Dependency& dependency, const Names& key);
  bool unlink(const Dependency& dependency);

  // Whether the choice of a parent for `dependency` has to leave the column as it is.
  [[nodiscard]] bool is_held(const Dependency& dependency, int position) const;
  [[nodiscard]] bool may_unlink(const Dependency& dependency) const;

  [[nodiscard]] size_t mark() const { return undo_.size(); }
  void take_back(size_t mark);
  [[nodiscard]] bool has_changed(const Positions& positions, size_t mark) const;

  TableRecipe& table;
  Draft& draft;

 private:
  struct Undo {
    int position;
    Text text;
    Hold hold;
    NullableDatum datum;
  };

  void put(int position, Text text, Hold hold);
  void compute(int position);
  bool compute_after(size_t mark);

  rows::RowBuffer datums_;
  std::vector<Undo> undo_;
};

}  // namespace lu::generator

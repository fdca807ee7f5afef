// One entity's rows, with the references among them, along which a changed key reaches every row that holds it.
//
// A reference is followed from row to row, not from column to column. So of two rows that hold keys in one column, one
// may point at a row that is copied and the other at one that is shared, or at a row of another table.
#pragma once

#include "testdata/key_edges.hpp"

namespace lu::testdata {

// An owned row has both forms: a shared row that references it needs the original.
enum class Form : std::uint8_t { original, copied };

// A value that takes the place of a row's own.
struct Patch {
  int position;
  uint32 element;  // of an array of keys, or else absent
  uint32 value;    // a number among the values of each copy, or else among those that all rows have in common
  bool is_per_copy;
};

class EntityGraph {
 public:
  // What has become of a row of a table that is matched by its columns. Other rows are `sent`.
  enum class Fate : std::uint8_t { sent, undecided, found };

  struct Arc {
    const KeyEdge* edge;
    uint32 row;  // at the other end
    uint32 element;
  };
  struct Row {
    [[nodiscard]] const std::vector<Patch>& patches_of(Form form) const { return patches[static_cast<size_t>(form)]; }

    size_t table;
    rows::Row values;
    const std::vector<int>* given;
    bool is_owned;
    Fate fate;
    std::vector<Arc> leaving{};
    std::vector<Arc> holders{};
    std::array<std::vector<Patch>, 2> patches{};  // by form
  };
  struct Node {
    uint32 row;
    Form form;
  };

  // Is told the keys that rows hold and no row has.
  using OrphanVisitor = std::function<void(const KeyEdge&, rows::Key)>;

  // Once all rows are there.
  void connect(const KeyEdges& edges, const OrphanVisitor& visit);

  // Changes the row, unless it has a patch there, and all rows that hold the value.
  void patch(Node node, Patch patch);
  // Settles an undecided row, which until then has passed nothing on. One that is found keeps only these patches.
  void decide(uint32 row, Fate fate, const std::vector<Patch>& patches);
  // Whether each copy of the row has its own value in one of the columns.
  [[nodiscard]] bool differs_by_copy(uint32 row, const Columns& columns) const;
  // The owned rows in this form, and all that they need. A row that is found there needs nothing.
  [[nodiscard]] std::vector<Node> needed(Form form) const;

  std::vector<Row> rows;

 private:
  void connect(const KeyEdge& edge, std::span<const uint32> from, std::span<const uint32> to,
               const OrphanVisitor& visit);
  bool add_patch(Node node, const Patch& patch);
  void pass_on(Node node, const Patch& patch);

  std::set<std::tuple<uint32, Form, int, uint32>> patched_elements_;
};

}  // namespace lu::testdata

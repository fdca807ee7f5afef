// An open table with its leaf partitions and their indexes. All of them are opened at once, so that the table can be
// used in subtransactions that are rolled back.
#pragma once

#include "write/tolerated.hpp"

namespace lu::write {

class LocalTable : NonCopyable {
 public:
  struct Leaf {
    Relation relation = nullptr;
    AttrMap* from_leaf = nullptr;  // both null where the leaf has the table's layout
    AttrMap* to_leaf = nullptr;
    std::vector<Relation> indexes;
    std::vector<const UnvalidatedCheck*> tolerated;
  };

  // The caller has locked the table and its leaves.
  explicit LocalTable(const TableDef& table);
  ~LocalTable();

  // Lets the rows that are written from now on break these checks.
  void tolerate(const Tolerated& tolerated);

  [[nodiscard]] const TableDef& table() const { return table_; }
  [[nodiscard]] Relation relation() const { return relation_; }
  [[nodiscard]] TupleDesc layout() const { return RelationGetDescr(relation_); }
  [[nodiscard]] std::span<const Leaf> leaves() const { return leaves_; }

 private:
  Leaf open_leaf(Oid oid) const;

  const TableDef& table_;
  Relation relation_;
  std::vector<Leaf> leaves_;
};

}  // namespace lu::write

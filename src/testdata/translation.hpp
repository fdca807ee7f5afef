// Translates the keys of a batch of entities on their way to an environment.
//
// It takes each entity's rows once, as a target does. It then finds the environment's own rows of the matched tables,
// decides which values each copy needs for itself, and gets those from the stored mapping or from the environment.
// What it hands on are ordinary entities under their new ids, so the environment's target replaces them as any others.
#pragma once

#include "rows/large_objects.hpp"
#include "target_remote/environment_target.hpp"
#include "testdata/copies.hpp"
#include "testdata/copy_expressions.hpp"
#include "testdata/key_patcher.hpp"

namespace lu::testdata {

// What the translations of one task have in common.
struct Translator {
  Translator(target_remote::Database& database, const Copies& copies)
      : database(database), copies(copies), edges(database), values(database) {}

  target_remote::Database& database;
  const Copies& copies;
  KeyEdges edges;
  target_remote::NewValues values;
};

// It lives in the memory context that is current when it is made, and within one transaction of the environment.
class Translation final : public write::Target, NonCopyable {
 public:
  // The copies have the same expressions, and those of one entity are neighbours.
  Translation(Translator& translator, std::span<Copy* const> copies);

  // The entities whose rows it wants.
  [[nodiscard]] const Names& ids() const { return ids_; }
  [[nodiscard]] const TableDef& table(size_t table) const override { return database_.tables[table]; }
  void expect_only(size_t table, const Names& columns) override { partial_tables_.emplace_back(table, columns); }
  void add(size_t table, const rows::MappedRow& row, write::Scope scope) override;
  void add_objects(const rows::EntityObjects& objects) override { objects_ = objects; }
  // Decides all values. It may reject copies. Several whose rows are too many at once are an error of class 54.
  std::vector<write::Counts> finish() override;

  // The copies as they will be once they are written.
  [[nodiscard]] const std::vector<Copy>& placed() const { return placed_; }
  // Without a target, it only makes sure that every value fits.
  void hand_on(write::Target* target);
  // After the write.
  void record();
  // For rows whose keys have turned out to be others' there. Returns whether another try may help.
  bool give_up_keys(std::span<const target_remote::EnvironmentTarget::TakenRow> taken);

 private:
  using Kind = target_remote::NewValues::Kind;
  using Node = EntityGraph::Node;

  // A value that each copy has for itself.
  struct Slot {
    uint32 row;  // the first that has it
    const Column* column;
    int64 hash;
    std::string old;
    CopyExpressions::Item* expression;
    bool is_row_key;
  };
  struct Entity {
    EntityGraph graph;
    uint32 root = rows::absent;
    std::vector<Slot> slots;
    std::unordered_map<int64, uint32> slot_by_hash;
    std::array<std::vector<Node>, 2> needed;  // by form
  };
  // One row of a matched table, wherever the entities have it.
  struct Lookup {
    std::vector<std::pair<EntityGraph*, uint32>> places;
  };

  static Form form_of(const Copy& copy) { return copy.number == 0 ? Form::original : Form::copied; }
  Entity& entity_of(size_t copy) { return entities_[entity_numbers_[copy]]; }
  // Without the padding of a char(n), which a column that references it may keep.
  static std::string unpadded(const Column& column, std::string text);
  static std::string text_at(const EntityGraph::Row& row, const Column& column);
  void find_root(Entity& entity, const std::string& id) const;
  void avoid_originals(const Entity& entity, std::span<const Node> nodes);
  void recall_values(size_t copy, std::vector<target_remote::NewValues::Wish>& wishes);
  void recall_id(size_t copy);
  void place(size_t copy);

  // In matched_rows.cpp.
  std::vector<Lookup> list_lookups();
  std::vector<Lookup> take_ready(std::vector<Lookup>& open) const;
  void match_rows();
  void match(std::span<const Lookup> lookups);
  [[nodiscard]] Columns columns_to_take_over(size_t table) const;
  [[nodiscard]] Columns columns_to_renew_in_lookup(const EntityGraph::Row& row) const;

  // In renewal.cpp.
  [[nodiscard]] std::vector<Columns> keys_of(size_t table) const;
  [[nodiscard]] bool is_free(const EntityGraph::Row& row, const Column& column) const;
  [[nodiscard]] const Column* column_to_renew(const EntityGraph::Row& row, const Columns& key) const;
  void add_slot(Entity& entity, uint32 row, const Column& column, CopyExpressions::Item* expression = nullptr);
  void renew(Entity& entity);
  void check_renewed(const EntityGraph& graph, uint32 row, bool is_root) const;

  Translator& translator_;
  target_remote::Database& database_;
  const unit::Model& model_;
  std::span<Copy* const> copies_;
  MemoryContext memory_ = CurrentMemoryContext;
  Names ids_;
  std::vector<Entity> entities_;
  std::vector<size_t> entity_numbers_;  // by copy
  std::vector<TupleDesc> layouts_;      // by table
  std::vector<std::set<std::vector<int>>> given_;
  std::vector<std::vector<Columns>> keys_;  // by table: the columns in which a copied row has to differ
  std::vector<std::pair<size_t, Names>> partial_tables_;
  rows::EntityObjects objects_;
  CopyExpressions expressions_;
  NewValueList common_;
  std::vector<NewValueList> own_;  // by copy
  std::vector<KeyMap> key_maps_;   // likewise
  std::vector<Copy> placed_;
  KeyPatcher patcher_;
};

}  // namespace lu::testdata

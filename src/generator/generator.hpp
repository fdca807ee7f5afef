// Makes up one entity after another: decides how many rows each parent gets, and which of them may be left out.
#pragma once

#include "generator/row_maker.hpp"

namespace lu::generator {

class Generator {
 public:
  using Receiver = std::function<void(size_t table, rows::Row row, bool is_root)>;

  // `salt` keeps unique values apart from those that earlier calls made with the same seed.
  Generator(const unit::Model& model, Recipe& recipe, Snapshot snapshot, int64 seed, uint64 salt);

  void make_entity(const Receiver& receive);
  // With a notice for each table that no parent row suited.
  void report_empty_tables() const;

 private:
  void add_stage(const Recipe::Stage& stage);
  void add_children(size_t number);
  void add_siblings(Wish wish, const Recipe::Count& count, bool is_extra);

  const unit::Model& model_;
  Recipe& recipe_;
  Dice dice_;
  Parents parents_;
  RowMaker maker_;
  std::vector<Given> demands_;                // by link
  std::optional<RowMaker::Failure> failure_;  // the first of the stage
  std::vector<bool> has_rows_;                // by table
  std::map<size_t, Error> left_out_;          // by table
};

}  // namespace lu::generator

// The copies that tasks have made of entities in an environment: under which ids they are, and which keys they have.
//
// An old value is known only by a hash, and a variant by its number. So the record holds no value that a mask would
// have to reach.
#pragma once

#include "unit/task_tables.hpp"

namespace lu::testdata {

// One place of an entity in an environment.
struct Copy {
  [[nodiscard]] const std::string& id_there() const { return new_id.empty() ? id : new_id; }

  std::string id;
  int32 number = 0;        // zero for the entity under its own keys
  std::string new_id{};    // empty unless it is there under another id
  bool is_loaded = false;  // a task has put it there
  bool is_generated = false;
  std::string expressions{};  // as JSON, or empty
  std::string reason{};       // why the task has rejected it
  // What the task has learned from failed writes.
  std::set<int64> lost_keys{};  // other rows have taken them there
  int redraws = 0;
  bool has_lost_unique_values = false;
};

// By the hash of a column and its old value: the memo of the new one.
using KeyMap = std::unordered_map<int64, std::string>;

class Copies {
 public:
  // `identity` is that of the environment's database, or empty for whichever it was.
  Copies(const unit::TaskTables& tables, const std::string& environment, const std::string& identity)
      : tables_(tables), environment_(environment), identity_(identity) {}

  // By id, in the order of their numbers.
  [[nodiscard]] std::map<std::string, std::vector<Copy>> of(const Names& ids) const;
  // By new id.
  [[nodiscard]] std::map<std::string, Copy> under(const Names& new_ids) const;
  [[nodiscard]] std::vector<KeyMap> keys_of(std::span<Copy* const> copies) const;

  // An older copy that had one of their ids has evidently gone, and is forgotten.
  void save(std::span<const Copy> copies, std::span<const KeyMap> keys) const;
  void forget(std::span<Copy* const> copies) const;

 private:
  [[nodiscard]] std::vector<Copy> select(std::string_view column, const Names& values) const;

  const unit::TaskTables& tables_;
  std::string environment_;
  std::string identity_;
};

// The rows of lu.placements.
std::vector<pg::Row> list_placements(const unit::TaskTables& tables);

}  // namespace lu::testdata

// Decides how each table's rows are spread over several nodes, so that every foreign key holds on each of them.
//
// A row of a table that is not replicated goes by the first of these that it has: the hash of Placement::columns, the
// parent of each of Placement::followed, and otherwise any even spread.
#pragma once

#include "core/base.hpp"

namespace lu::plan {

inline constexpr std::int64_t default_replicate_below = std::int64_t{4} << 30U;

enum class Model : std::uint8_t { replicate, hash, round_robin, follow };

inline constexpr std::array model_names = {"replicate", "hash", "round_robin", "follow"};

// A user's choice. It is never Model::follow.
struct ChosenModel {
  Model model = Model::replicate;
  Names columns = {};  // to hash

  bool operator==(const ChosenModel&) const = default;
};

// A foreign key, as its child has it.
struct Reference {
  std::string name;
  size_t parent = 0;
  Names columns;
  Names parent_columns;
  bool is_total = true;      // every row has a parent: no column is NULL, and the key is valid
  bool hashes_alike = true;  // equal values of its two ends have one hash
  std::string filter = {};   // of a declared key that only some rows hold, as SQL
};

struct TableToPlace {
  std::string label;
  std::int64_t bytes = 0;
  Names key = {};  // the primary key, or else a unique one
  std::vector<Reference> references = {};
  std::optional<ChosenModel> chosen = {};
};

// Its numbers are positions in the table's references.
struct Placement {
  Model model = Model::replicate;
  Names columns = {};                 // a follower has some if its own columns hold the values that its parent hashes
  std::vector<size_t> followed = {};  // by a follower; the first leads to its parent, and none leads back to it
  size_t root = 0;                    // the table at the end of those first keys, or else itself
  std::vector<size_t> doubtful = {};  // keys that hold only if each row's two ways to the root end on one node
  std::vector<size_t> broken = {};    // keys that cannot hold
  std::string reason = {};
};

// One for each table.
std::vector<Placement> distribute(std::span<const TableToPlace> tables, std::int64_t replicate_below);

// For one of a table's broken or doubtful keys.
Error broken_key(std::span<const TableToPlace> tables, std::span<const Placement> placements, size_t table, size_t key);
void refuse_broken_keys(std::span<const TableToPlace> tables, std::span<const Placement> placements);

}  // namespace lu::plan

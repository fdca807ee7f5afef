#include "plan/distribution.hpp"

#include "plan/load_plan.hpp"

namespace lu::plan {
namespace {

bool has_followers(const Placement& placement) {
  return placement.model == Model::hash || placement.model == Model::follow;
}

// The child's columns that hold the values which place its parent. Empty unless it has them all.
Names columns_like_parent(const Reference& key, const Placement& parent) {
  Names columns;
  for (const std::string& column : parent.columns) {
    const auto found = std::ranges::find(key.parent_columns, column);
    if (found == key.parent_columns.end() || !key.hashes_alike || !key.filter.empty()) {
      return {};
    }
    columns.push_back(key.columns[found - key.parent_columns.begin()]);
  }
  return columns;
}

class Distributor {
 public:
  Distributor(std::span<const TableToPlace> tables, std::int64_t replicate_below)
      : tables_(tables), replicate_below_(replicate_below), placements_(tables.size()), is_placed_(tables.size()) {}

  std::vector<Placement> run() && {
    std::vector<std::vector<size_t>> parents(tables_.size());
    for (size_t table = 0; table < tables_.size(); ++table) {
      std::ranges::transform(tables_[table].references, std::back_inserter(parents[table]), &Reference::parent);
      if (const std::optional<ChosenModel>& chosen = tables_[table].chosen) {
        place(table, {.model = chosen->model, .columns = chosen->columns, .root = table}, "chosen in distribute");
      }
    }
    for (const LoadGroup& group : load_groups(parents)) {
      place_group(group.tables);
    }
    for (size_t table = 0; table < tables_.size(); ++table) {
      judge_keys(table);
    }
    return std::move(placements_);
  }

 private:
  void place(size_t table, Placement placement, std::string reason) {
    placement.reason = std::move(reason);
    placements_[table] = std::move(placement);
    is_placed_[table] = true;
  }

  // In a cycle, the others follow a table that the fewest of them own, and of those the largest.
  void place_group(std::vector<size_t> waiting) {
    const auto is_done = [&](size_t table) { return is_placed_[table] || follow(table); };
    const auto rank = [&](size_t table) {
      const auto owners = std::ranges::count_if(tables_[table].references, [&](const Reference& key) {
        return key.is_total && key.parent != table && !is_placed_[key.parent];
      });
      return std::tuple(tables_[table].bytes < replicate_below_, owners, -tables_[table].bytes);
    };
    while (!waiting.empty()) {
      if (std::erase_if(waiting, is_done) == 0) {
        place_by_size(*std::ranges::min_element(waiting, {}, rank));
      }
    }
  }

  void place_by_size(size_t table) {
    const TableToPlace& facts = tables_[table];
    if (facts.bytes < replicate_below_) {
      place(table, {.model = Model::replicate, .root = table}, "smaller than replicate_below");
    } else if (facts.key.empty()) {
      place(table, {.model = Model::round_robin, .root = table}, "not smaller than replicate_below, and has no key");
    } else {
      place(table, {.model = Model::hash, .columns = facts.key, .root = table},
            cat("not smaller than replicate_below, so hashed by its key (", join(facts.key), ")"));
    }
  }

  // The best key is one that every row has, and then one that spares the source a join.
  bool follow(size_t table) {
    const std::vector<Reference>& keys = tables_[table].references;
    std::vector<size_t> followed;
    for (size_t key = 0; key < keys.size(); ++key) {
      if (has_followers(placements_[keys[key].parent])) {
        followed.push_back(key);
      }
    }
    if (followed.empty()) {
      return false;
    }
    const auto columns_of = [&](size_t key) { return columns_like_parent(keys[key], placements_[keys[key].parent]); };
    std::ranges::stable_sort(followed, {},
                             [&](size_t key) { return std::pair(!keys[key].is_total, columns_of(key).empty()); });
    const Reference& first = keys[followed.front()];
    followed.resize(first.is_total ? 1 : followed.size());
    place(table,
          {.model = Model::follow,
           .columns = columns_of(followed.front()),
           .followed = followed,
           .root = placements_[first.parent].root},
          cat("goes with its parent ", tables_[first.parent].label, " by foreign key ", in_quotes(first.name)));
    return true;
  }

  void judge_keys(size_t table) {
    Placement& child = placements_[table];
    for (size_t number = 0; number < tables_[table].references.size(); ++number) {
      const Reference& key = tables_[table].references[number];
      const Placement& parent = placements_[key.parent];
      const bool is_followed = !child.followed.empty() && child.followed.front() == number;
      const bool hashes_same_values = !child.columns.empty() && columns_like_parent(key, parent) == child.columns;
      if (parent.model == Model::replicate || is_followed || hashes_same_values) {
        continue;
      }
      // With two optional parents, each row may well have only one.
      const bool has_choice_of_parent =
          !key.is_total && !child.followed.empty() && !tables_[table].references[child.followed.front()].is_total;
      const bool may_hold = has_followers(parent) && (parent.root == child.root || has_choice_of_parent);
      (may_hold ? child.doubtful : child.broken).push_back(number);
    }
  }

  std::span<const TableToPlace> tables_;
  std::int64_t replicate_below_;
  std::vector<Placement> placements_;
  std::vector<bool> is_placed_;
};

std::string described(std::span<const TableToPlace> tables, std::span<const Placement> placements, size_t table) {
  const Placement& placement = placements[table];
  const std::string& label = tables[table].label;
  switch (placement.model) {
    case Model::replicate:
      return cat(label, " is on every node");
    case Model::hash:
      return cat(label, " is hashed by (", join(placement.columns), ")");
    case Model::round_robin:
      return cat(label, " is spread round robin");
    case Model::follow:
      break;
  }
  return cat(label, " ", placement.reason);
}

}  // namespace

std::vector<Placement> distribute(std::span<const TableToPlace> tables, std::int64_t replicate_below) {
  return Distributor(tables, replicate_below).run();
}

Error broken_key(std::span<const TableToPlace> tables, std::span<const Placement> placements, size_t table,
                 size_t key) {
  const Reference& reference = tables[table].references[key];
  const std::string parent =
      reference.parent == table ? "" : cat(", and table ", described(tables, placements, reference.parent));
  const bool can_follow = tables[table].chosen && reference.parent != table &&
                          has_followers(placements[reference.parent]) && placements[reference.parent].root != table;
  Error error = Error(sqlstate::invalid_parameter, cat("the distribution breaks foreign key ",
                                                       in_quotes(reference.name), " of table ", tables[table].label))
                    .with_detail(cat("Table ", described(tables, placements, table), parent,
                                     ". A row and the one that it references would be on different nodes."))
                    .with_hint(cat(can_follow ? cat("Leave ", tables[table].label,
                                                    " out of distribute, so that it goes with its parent, or give ")
                                              : "In distribute, give ",
                                   tables[placements[reference.parent].root].label, " the model \"replicate\"."));
  error.constraint = reference.name;
  return error;
}

void refuse_broken_keys(std::span<const TableToPlace> tables, std::span<const Placement> placements) {
  for (size_t table = 0; table < tables.size(); ++table) {
    if (!placements[table].broken.empty()) {
      throw broken_key(tables, placements, table, placements[table].broken.front());
    }
  }
}

}  // namespace lu::plan

// Orders the owning links, so that a row usually finds all its parents made.
#include "generator/recipe.hpp"

namespace lu::generator {
namespace {

class StagePlanner {
 public:
  StagePlanner(const unit::Model& model, const Recipe& recipe)
      : model_(model), recipe_(recipe), is_made_(model.tables.size()) {
    for (size_t link = 0; link < model.links.size(); ++link) {
      const Population& population = *model.links[link].population;
      if (population.owns_rows() && population.enabled && !population.is_root()) {
        waiting_.push_back(link);
      }
    }
    is_made_[model.root] = true;
  }

  std::vector<Recipe::Stage> run() {
    std::vector<Recipe::Stage> stages;
    for (size_t table = next_table(); table != unit::none; table = next_table()) {
      is_made_[table] = true;
      const auto is_due = [&](size_t link) {
        return model_.links[link].table == table && is_made_[model_.links[link].parent];
      };
      std::vector<size_t>& links = stages.emplace_back(Recipe::Stage{table, {}}).links;
      std::ranges::copy_if(waiting_, std::back_inserter(links), is_due);
      std::erase_if(waiting_, is_due);
      // Later links only add what is missing, so a count that the user gave is exact if it comes first.
      std::ranges::stable_sort(links, {}, [&](size_t link) {
        const Positions columns = positions_of(model_.links[link].columns);
        return std::tuple(model_.links[link].parent == table, !recipe_.counts[link].is_given,
                          recipe_.tables[table].is_a_mark(columns), recipe_.tables[table].may_be_null(columns));
      });
    }
    return stages;
  }

 private:
  // Of those that a link leads to from a table that is made.
  size_t next_table() {
    std::pair best(INT_MAX, unit::none);
    for (const size_t number : waiting_) {
      if (const unit::Link& link = model_.links[number]; is_made_[link.parent] && best.first > 0) {
        const int lack = lack_of(link.table);
        best = lack < best.first ? std::pair(lack, link.table) : best;
      }
    }
    return best.second;
  }

  // How much the table would miss the parents that are still to be made. In a cycle one has to go first.
  int lack_of(size_t table) {
    int lack = 0;
    for (const Dependency& dependency : recipe_.tables[table].dependencies) {
      if (const size_t parent = dependency.parent;
          parent != unit::none && parent != table && !is_made_[parent] && !model_.owning_links[parent].empty()) {
        const int need = recipe_.tables[table].may_be_null(dependency.columns) ? 1 : 2;
        lack = std::max(lack, tables_below(table).contains(parent) ? need : need + 2);
      }
    }
    return lack;
  }

  const std::set<size_t>& tables_below(size_t table) {
    const auto [below, is_new] = below_.try_emplace(table);
    for (std::vector<size_t> open(is_new ? 1 : 0, table); !open.empty();) {
      const size_t parent = open.back();
      open.pop_back();
      for (const size_t link : model_.owning_links_below[parent]) {
        if (below->second.insert(model_.links[link].table).second) {
          open.push_back(model_.links[link].table);
        }
      }
    }
    return below->second;
  }

  const unit::Model& model_;
  const Recipe& recipe_;
  std::vector<bool> is_made_;
  std::vector<size_t> waiting_;
  std::map<size_t, std::set<size_t>> below_;
};

}  // namespace

std::vector<Recipe::Stage> plan_stages(const unit::Model& model, const Recipe& recipe) {
  return StagePlanner(model, recipe).run();
}

}  // namespace lu::generator

#include "sync/row_limit.hpp"

namespace lu::sync {

void RowLimit::count_row(size_t step, uint32 entry) {
  std::vector<bool>& is_counted = is_counted_[plan_.steps[step].link.table];
  is_counted.resize(std::max(is_counted.size(), size_t{entry} + 1));
  if (is_counted[entry]) {
    return;
  }
  is_counted[entry] = true;
  ++steps_[step].rows;
  if (++rows_ > max_rows_) {
    throw exceeded();
  }
}

// Goes up by the feeder that gave the most keys, and steps back where that only leads round a cycle.
std::vector<size_t> RowLimit::chain_to(size_t last) const {
  std::vector<size_t> chain{last};
  std::set<size_t> tried{last};
  while (!chain.empty() && !steps_[chain.back()].keys_by_feeder.empty()) {
    std::pair<size_t, int64> best(unit::none, 0);
    for (const auto& [feeder, keys] : steps_[chain.back()].keys_by_feeder) {
      if (keys > best.second && !tried.contains(feeder)) {
        best = {feeder, keys};
      }
    }
    if (best.first == unit::none) {
      chain.pop_back();
    } else {
      chain.push_back(best.first);
      tried.insert(best.first);
    }
  }
  std::ranges::reverse(chain);
  return chain.empty() ? std::vector{last} : chain;
}

std::string RowLimit::describe(size_t step) const {
  const Step& own = plan_.steps[step];
  const unit::Link& link = own.link;
  const auto end = [&](size_t table, const Columns& columns) {
    return cat(model_.tables[table].label, " (", join(names_of(columns)), ")");
  };
  const std::string rows = cat(steps_[step].rows, steps_[step].rows == 1 ? " row of " : " rows of ");
  if (link.parent == unit::none || link.columns.empty()) {
    return cat(rows, model_.tables[link.table].label, link.columns.empty() ? ", which is kept whole" : "");
  }
  return cat(rows, end(link.table, link.columns), plan_.suppliers[step].owned ? ", owned by " : ", referenced by ",
             end(link.parent, link.parent_columns),
             own.kind == Step::Kind::population ? cat(", in population ", in_quotes(link.population->name)) : "");
}

Error RowLimit::exceeded() const {
  const std::vector<size_t> chain = chain_to(std::ranges::max_element(steps_, {}, &Counts::rows) - steps_.begin());
  const auto table_name = [&](size_t step) { return model_.tables[plan_.steps[step].link.table].name; };
  return Error(sqlstate::limit_exceeded, cat("the sync of unit ", in_quotes(model_.unit.name), " exceeds max_rows (",
                                             max_rows_, "), mostly through ", join(chain, " -> ", table_name)))
      .with_detail(cat("Until it stopped, these links brought:\n",
                       join(chain, "\n", [&](size_t step) { return describe(step); })))
      .with_hint("Narrow the chain with lu.filter_table, lu.choose_owner or lu.drop_population, or raise max_rows.");
}

}  // namespace lu::sync

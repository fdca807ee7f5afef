#include "generator/row_maker.hpp"

#include "catalog/tables.hpp"

// NOLINTBEGIN(misc-no-recursion): a row may need a parent that needs one; `max_depth` bounds it
namespace lu::generator {
namespace {

constexpr int tries_with_chance = 50;
constexpr int tries_for_a_needed_row = 4;
constexpr size_t max_depth = 100;
constexpr size_t max_rows_per_entity = 1'000'000;
constexpr int64 days_before_a_child = 30;
constexpr std::array ranks{Rank::any, Rank::high, Rank::low};

bool is_read_by_a_check(const Trial& trial, const Dependency& dependency) {
  return std::ranges::any_of(dependency.columns, [&](int position) {
    return trial.table.columns[position].is_checked && !trial.is_held(dependency, position);
  });
}

// A generated column can only happen to have the value that the row was given.
bool has_given_values(const Draft& row, const Given& given) {
  return std::ranges::all_of(given, [&](const auto& value) { return row.texts[value.first] == value.second; });
}

}  // namespace

RowMaker::RowMaker(const unit::Model& model, Recipe& recipe, Parents& parents, Dice& dice, Snapshot snapshot)
    : is_made(model.tables.size()), model_(model), recipe_(recipe), parents_(parents), dice_(dice), taken_(snapshot) {}

Draft* RowMaker::make(const Wish& wish) {
  if (parents_.rows().size() == max_rows_per_entity) {
    throw Error(sqlstate::limit_exceeded, cat("a generated entity can have at most ", max_rows_per_entity, " rows"))
        .with_hint("Lower its counts.");
  }
  TableRecipe& table = recipe_.tables[wish.table];
  const auto width = static_cast<size_t>(table.table.width);
  const int max_tries = table.has_chance ? tries_with_chance : wish.need == Need::optional ? 1 : tries_for_a_needed_row;
  Draft* kept = nullptr;
  under_way_.push_back(wish.table);
  has_failed_for_a_parent_ = false;
  for (int tries = 0; tries < max_tries && kept == nullptr && !has_failed_for_a_parent_; ++tries) {
    pg::check_for_interrupts();
    const pg::ScratchMemory memory;
    Draft row{wish.table, wish.standing, std::vector<Text>(width), std::vector<Hold>(width, Hold::open)};
    if (table.next_free_day) {
      row.standing.day = *table.next_free_day += days_of_a_row(table.table) * (1 + tries * tries * tries * tries);
    }
    if (Trial trial(table, row);
        fill(trial, wish) && link_parents(trial, wish.need) && settle(trial, wish.filter, wish.need)) {
      for (const Column& column : table.table.columns) {
        const bool is_copied = table.columns[column.position].is_pointed_at && row.texts[column.position];
        row.holds[column.position] = is_copied ? Hold::fixed : row.holds[column.position];
      }
      kept = &parents_.keep(std::move(row), wish.is_guest);
    }
  }
  under_way_.pop_back();
  return kept;
}

void RowMaker::finish(Draft& row) {
  if (row.deferred.empty()) {
    return;
  }
  const pg::ScratchMemory memory;
  Trial trial(recipe_.tables[row.table], row);
  taken_.release(row);
  const auto link = [&](Dependency* dependency) { return link_parent(trial, *dependency, Need::required); };
  if (!std::ranges::all_of(std::exchange(row.deferred, {}), link) || !settle(trial, nullptr, Need::required)) {
    throw Error(failure_.error);
  }
}

bool RowMaker::fill(Trial& trial, const Wish& wish) {
  TableRecipe& table = trial.table;
  if (wish.owner != nullptr) {
    trial.draft.parents.push_back(wish.owner);
  }
  const auto refuse = [&](std::string_view sqlstate, const std::string& problem) {
    Positions given;
    std::ranges::transform(wish.given, std::back_inserter(given), &Given::value_type::first);
    failure_ = {needs_expression(sqlstate, problem, table.table, table.names_at(given)), true};
    return false;
  };
  Given generated;
  for (const auto& [position, text] : wish.given) {
    const ColumnRecipe& own = table.columns[position];
    if (own.column->generated) {
      generated.emplace_back(position, text);
    } else if (const std::optional<Error> error = trial.start(position, text, Hold::fixed, own.is_restricted)) {
      return refuse(error->sqlstate, error->message + ".");
    }
  }
  for (const Column& column : table.table.columns) {
    ColumnRecipe& own = table.columns[column.position];
    if (trial.draft.holds[column.position] == Hold::open && !own.computed && !own.is_reference &&
        !start_column(trial, own)) {
      return false;
    }
  }
  trial.compute_all();
  return has_given_values(trial.draft, generated) ||
         refuse(sqlstate::foreign_key_violation, "A generated column differs from the key of the row's parent.");
}

bool RowMaker::start_column(Trial& trial, ColumnRecipe& own) {
  const Column& column = *own.column;
  plan::Random& random = dice_.of(own);
  std::optional<Error> first_error;
  const auto takes = [&](const Text& text, bool may_fail = true) {
    std::optional<Error> error = trial.start(column.position, text, Hold::free, may_fail);
    first_error = first_error ? first_error : error;
    return !error;
  };
  if (own.start != ColumnRecipe::Start::made_up) {
    if (takes(own.constant, own.is_restricted)) {
      return true;
    }
  } else if (const Text text = make_up(own, random, trial.draft.standing)) {
    if (takes(text, own.is_restricted || !is_common_type(column.base_type))) {
      return true;
    }
  } else if (!own.last_key) {
    const Names forms = guesses(column, random, trial.draft.standing);
    for (size_t i = 0; i < forms.size(); ++i, own.guess = (own.guess + 1) % forms.size()) {
      if (takes(forms[own.guess])) {
        return true;
      }
    }
    first_error.reset();
  }
  const bool is_explained = first_error.has_value();
  if (std::ranges::any_of(candidates(own, random, trial.draft.standing, std::nullopt, own.clues, 2), takes)) {
    return true;
  }
  failure_ = {needs_expression(is_explained ? first_error->sqlstate : sqlstate::not_supported,
                               is_explained
                                   ? first_error->message + "."
                                   : cat("The generator has no values of type ", pg::type_name(column.type), "."),
                               trial.table.table, {column.name})};
  return false;
}

bool RowMaker::link_parents(Trial& trial, Need need) {
  Draft& row = trial.draft;
  for (Dependency& dependency : trial.table.dependencies) {
    if (!row.has_open(dependency.columns)) {
      continue;
    }
    if (has_to_wait(trial, dependency)) {
      row.deferred.push_back(&dependency);
    } else if (!link_parent(trial, dependency, need)) {
      return false;
    }
  }
  // The parent that is yet to come takes these from the row.
  return std::ranges::all_of(trial.table.table.columns, [&](const Column& column) {
    ColumnRecipe& own = trial.table.columns[column.position];
    return row.holds[column.position] != Hold::open || !own.is_copied_back || start_column(trial, own);
  });
}

bool RowMaker::has_to_wait(const Trial& trial, const Dependency& dependency) const {
  const bool is_under_way = std::ranges::count(under_way_, dependency.parent) > 0;
  if (!is_under_way && (!parents_.is_owned(dependency.parent) || is_made[dependency.parent])) {
    return false;
  }
  if (trial.may_unlink(dependency)) {
    return is_read_by_a_check(trial, dependency);
  }
  // The row's own children need these now.
  return is_under_way || std::ranges::none_of(dependency.columns, [&](int position) {
           const ColumnRecipe& own = trial.table.columns[position];
           return trial.draft.holds[position] == Hold::open && own.is_pointed_at && !own.is_copied_back;
         });
}

// An optional key is set only where that is harmless: to a row that is there anyway, and that no entity owns.
bool RowMaker::link_parent(Trial& trial, Dependency& dependency, Need need) {
  const bool is_optional = trial.may_unlink(dependency);
  const bool is_shared = !parents_.is_owned(dependency.parent);
  if (is_optional && (!is_shared || dependency.is_one_to_one || is_read_by_a_check(trial, dependency) ||
                      trial.table.is_a_mark(dependency.columns))) {
    return trial.unlink(dependency) || add_parent(trial, dependency, need);
  }
  const size_t mark = trial.mark();
  const auto take = [&](const Names& key, const Draft* parent) {
    if (!trial.link(dependency, key)) {
      trial.take_back(mark);
      return false;
    }
    if (parent != nullptr) {
      trial.draft.parents.push_back(parent);
    }
    return true;
  };
  // The stored parents of a one-to-one key are likely to be taken. The search still tries them if none can be made.
  const bool wants_new =
      is_shared && dependency.is_one_to_one && dependency.parent != unit::none && !under_way_.empty();
  return (wants_new && add_parent(trial, dependency, need)) || parents_.offer(trial, dependency, dice_.plain, take) ||
         (is_optional && trial.unlink(dependency)) || (!wants_new && add_parent(trial, dependency, need));
}

bool RowMaker::add_parent(Trial& trial, Dependency& dependency, Need need, Rank rank) {
  const Draft* parent = nullptr;
  if (dependency.parent != unit::none && under_way_.size() < max_depth) {
    Wish wish{dependency.parent,
              {},
              {std::max<int64>(trial.draft.standing.day - days_before_a_child, 0), 0, rank},
              std::max(need, Need::wanted)};
    for (size_t i = 0; i < dependency.columns.size(); ++i) {
      if (const Text& text = trial.draft.texts[dependency.columns[i]];
          text && trial.is_held(dependency, dependency.columns[i])) {
        wish.given.emplace_back(dependency.parent_positions[i], *text);
      }
    }
    wish.is_guest = dependency.parent == model_.root;
    give_owner(wish, trial.draft);
    parent = make(wish);
    has_failed_for_a_parent_ = parent == nullptr;
    if (parent == nullptr) {
      return false;
    }
  }
  const std::optional<Names> key = parent == nullptr ? std::nullopt : parent->key_at(dependency.parent_positions);
  if (key && trial.link(dependency, *key)) {
    return true;
  }
  failure_ = {needs_expression(
      sqlstate::foreign_key_violation,
      cat("Table ", catalog::table_label(dependency.parent_table), " has no row that it could reference."),
      trial.table.table, trial.table.names_at(dependency.columns))};
  return false;
}

// A new row of an owned table has to be the entity's, though its link may be optional or have no foreign key.
void RowMaker::give_owner(Wish& wish, const Draft& child) {
  for (const size_t number : model_.owning_links[wish.table]) {
    const unit::Link& link = model_.links[number];
    const Positions columns = positions_of(link.columns);
    if (link.parent == unit::none || has_list(link.parent_columns) ||
        std::ranges::any_of(wish.given, [&](const auto& value) { return has(columns, value.first); })) {
      return;
    }
    const Draft* owner =
        child.table == link.parent && child.number != SIZE_MAX ? &child : ancestor_in(child, link.parent);
    if (owner == nullptr && !parents_.rows_of(link.parent).empty()) {
      owner = parents_.rows_of(link.parent).back();
    }
    if (const auto key = owner == nullptr ? std::nullopt : owner->key_at(positions_of(link.parent_columns))) {
      for (size_t i = 0; i < columns.size(); ++i) {
        wish.given.emplace_back(columns[i], held_form(*link.columns[i], (*key)[i]));
      }
      wish.owner = owner;
      wish.filter = recipe_.filter_of(number);
      return;
    }
  }
}

// Where no parent that exists will do, a new one may.
bool RowMaker::settle(Trial& trial, Rule* filter, Need need) {
  std::multiset<Dependency*> tried;
  while (const Rule* const broken = Search(trial, parents_, taken_, dice_, filter, need != Need::optional).run()) {
    Dependency* const dependency = parent_to_add(trial, *broken, need, tried);
    if (dependency == nullptr) {
      return fail(trial, *broken);
    }
    const Rank rank = ranks.at(tried.count(dependency));
    tried.insert(dependency);
    if (const size_t mark = trial.mark(); !add_parent(trial, *dependency, need, rank)) {
      trial.take_back(mark);
    }
  }
  taken_.claim(trial);
  return true;
}

// A referenced row changes the entity least, and a guest most.
Dependency* RowMaker::parent_to_add(const Trial& trial, const Rule& broken, Need need,
                                    const std::multiset<Dependency*>& tried) {
  const size_t max_new = need == Need::optional ? 1 : ranks.size();
  const bool is_clash = broken.kind == Rule::Kind::key || broken.kind == Rule::Kind::stored;
  const auto cost = [&](Dependency& dependency) {
    return std::tuple(tried.count(&dependency), trial.table.is_a_mark(dependency.columns),
                      parents_.is_owned(dependency.parent), dependency.parent == model_.root);
  };
  Dependency* best = nullptr;
  for (Dependency& dependency : trial.table.dependencies) {
    const bool is_read = std::ranges::any_of(dependency.columns, [&](int position) {
      return has(broken.reads(), position) && !trial.is_held(dependency, position);
    });
    const bool is_worth_it =
        !parents_.is_owned(dependency.parent) || need >= (is_clash ? Need::required : Need::wanted);
    if (is_read && is_worth_it && dependency.parent != unit::none && tried.count(&dependency) < max_new &&
        !trial.draft.has_open(dependency.columns) && std::ranges::count(under_way_, dependency.parent) == 0 &&
        (!is_clash || trial.draft.key_at(dependency.columns)) && (best == nullptr || cost(dependency) < cost(*best))) {
      best = &dependency;
    }
  }
  return best;
}

bool RowMaker::fail(const Trial& trial, const Rule& broken) {
  const TableRecipe& table = trial.table;
  Positions open = broken.reads();
  std::erase_if(open, [&](int position) {
    return table.columns[position].column->generated ||
           (trial.draft.holds[position] == Hold::fixed && table.columns[position].is_reference);
  });
  failure_.is_due_to_owner = open.empty() && !broken.reads().empty();
  const Names columns = table.names_at(open.empty() ? broken.reads() : open);
  if (broken.kind == Rule::Kind::key && open.empty()) {
    failure_.error = Error(sqlstate::unique_violation,
                           cat("table ", table.table.label, " can have only one row for each ", join(columns)))
                         .with_hint("Lower its population's count.");
  } else if (broken.kind == Rule::Kind::key || broken.kind == Rule::Kind::stored) {
    failure_.error =
        needs_expression(sqlstate::unique_violation, "Its unique values have run out.", table.table, columns);
  } else {
    failure_.error =
        needs_expression(broken.kind == Rule::Kind::filter ? sqlstate::invalid_parameter : "23514",
                         cat("No value that was tried satisfies ", broken.label, "."), table.table, columns);
  }
  return false;
}

}  // namespace lu::generator
// NOLINTEND(misc-no-recursion)

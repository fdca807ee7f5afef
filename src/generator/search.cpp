#include "generator/search.hpp"

// NOLINTBEGIN(misc-no-recursion): as deep as the term, whose constructor has checked the stack
namespace lu::generator {
namespace {

constexpr int max_passes = 16;
constexpr int cautious_passes = 3;
constexpr int max_joint_tries = 300;
constexpr int max_preference_failures = 3;
constexpr int fresh_for_checks = 2;
constexpr int fresh_for_keys = 30;

// How much it spoils a row to change a column.
enum Reluctance : int { unconcerned, leaves_default, retires_row };

bool is_about_keys(const Rule& rule) { return rule.kind == Rule::Kind::key || rule.kind == Rule::Kind::stored; }

int reluctance_of(const ColumnRecipe& own) {
  if (own.meaning == plan::Meaning::retirement || own.meaning == plan::Meaning::activity) {
    return retires_row;
  }
  const bool is_event = own.start == ColumnRecipe::Start::null && is_moment(own.column->base_type);
  return is_event || (own.start == ColumnRecipe::Start::constant && !own.is_reference) ? leaves_default : unconcerned;
}

}  // namespace

Search::Search(Trial& trial, Parents& parents, TakenKeys& taken, Dice& dice, Rule* filter, bool is_needed)
    : trial_(trial), parents_(parents), taken_(taken), dice_(dice), is_needed_(is_needed), first_mark_(trial.mark()) {
  if (filter != nullptr && !trial.draft.has_open(filter->reads())) {
    rules_.push_back(filter);
  }
  for (Rule& rule : trial.table.rules) {
    if (rule.kind != Rule::Kind::preference && !trial.draft.has_open(rule.reads())) {
      rules_.push_back(&rule);
    }
  }
}

const Rule* Search::run() {
  const Rule* const broken = mend_all();
  if (broken == nullptr) {
    mend_preferences();
  }
  return broken;
}

// Mending one rule may break another, so it ends with a pass that changes nothing.
const Rule* Search::mend_all() {
  const Rule* broken = nullptr;
  for (int pass = 0; pass < max_passes; ++pass) {
    broken = nullptr;
    for (Rule* const rule : rules_) {
      if ((broken != nullptr && rule->kind == Rule::Kind::stored) || passes(*rule, rule->term)) {
        continue;
      }
      broken = current_ = rule;
      if (rule->kind == Rule::Kind::stored) {
        // An earlier call may have drawn the same values, and then all that follow too.
        dice_.unique =
            plan::Random({dice_.unique.next(), dice_.unique.next(), dice_.unique.next(), dice_.unique.next()});
      }
      const int most = is_about_keys(*rule) && !is_needed_ ? unconcerned : retires_row;
      boldness_ = std::min(pass / cautious_passes, most);
      while (!mend(rule->term)) {
        if (++boldness_ > most) {
          return rule;
        }
      }
    }
    if (broken == nullptr) {
      break;
    }
  }
  return broken;
}

void Search::mend_preferences() {
  for (Rule& rule : trial_.table.rules) {
    if (rule.kind != Rule::Kind::preference || rule.failures >= max_preference_failures ||
        trial_.draft.has_open(rule.reads())) {
      continue;
    }
    const size_t mark = trial_.mark();
    rules_.insert(rules_.begin(), &rule);
    if (!passes(rule, rule.term) && mend_all() != nullptr) {
      trial_.take_back(mark);
      rules_.erase(rules_.begin());
      ++rule.failures;
    }
  }
}

// NULL passes a check. That carries over to the sides of AND and OR.
bool Search::passes(Rule& rule, Term& term) {
  pg::check_for_interrupts();
  if (is_about_keys(rule)) {
    return rule.kind == Rule::Kind::key ? !taken_.is_taken(rule, trial_) : !taken_.conflicts_with_stored(trial_);
  }
  const std::optional<pg::Value> result = term.formula.try_value(trial_.row());
  return result && (result->is_null() ? rule.kind != Rule::Kind::filter : result->boolean());
}

// The term is broken. If it stays so, the row is as it was.
bool Search::mend(Term& term) {
  if (term.kind != Term::Kind::any) {
    return term.kind == Term::Kind::all ? mend_conjunction(term) : mend_single(term);
  }
  const size_t start = dice_.plain.below(term.parts.size());
  for (size_t i = 0; i < term.parts.size(); ++i) {
    if (mend(term.parts[(start + i) % term.parts.size()])) {
      return true;
    }
  }
  return false;
}

bool Search::mend_conjunction(Term& term) {
  // As for most partitions of a table whose key the row has from its parent.
  if (std::ranges::any_of(term.parts,
                          [&](Term& part) { return variables_of(part).empty() && !passes(*current_, part); })) {
    return false;
  }
  const size_t mark = trial_.mark();
  const size_t outer = beside_.size();
  for (Term& part : term.parts) {
    beside_.push_back(&part);
  }
  bool is_mended = false;
  for (int pass = 0; pass < cautious_passes && !is_mended; ++pass) {
    if (!std::ranges::all_of(term.parts, [&](Term& part) { return passes(*current_, part) || mend(part); })) {
      break;
    }
    is_mended = passes(*current_, term);
  }
  beside_.resize(outer);
  if (!is_mended) {
    trial_.take_back(mark);
  }
  return is_mended;
}

// How many of the other conditions that read what has changed are broken.
int Search::harm_since(size_t mark) {
  int harm = 0;
  for (Rule* const rule : rules_) {
    if (rule != current_ && rule->kind != Rule::Kind::stored && trial_.has_changed(rule->reads(), mark)) {
      harm += passes(*rule, rule->term) ? 0 : 1;
    }
  }
  for (Term* const term : beside_) {
    harm += trial_.has_changed(term->formula.reads, mark) && !passes(*current_, *term) ? 1 : 0;
  }
  return harm;
}

// Takes the first move that mends the term and harms nothing, or else the one that harms least.
bool Search::mend_single(Term& term) {
  const size_t mark = trial_.mark();
  std::vector<std::vector<Move>> moves;
  std::pair<int, Move> best(INT_MAX, nullptr);
  for (const Variable& variable : variables_of(term)) {
    for (const Move& move : moves.emplace_back(moves_of(variable, term))) {
      // Stored rows can only be asked about a row that has a partition.
      if (move() && (current_->kind != Rule::Kind::stored || harm_since(mark) == 0) && passes(*current_, term)) {
        const int harm = harm_since(mark);
        if (harm == 0) {
          return true;
        }
        best = harm < best.first ? std::pair(harm, move) : best;
      }
      trial_.take_back(mark);
    }
  }
  if (best.second && best.second()) {
    return true;
  }
  trial_.take_back(mark);
  return moves.size() > 1 && mend_together(term, moves);
}

bool Search::mend_together(Term& term, const std::vector<std::vector<Move>>& moves) {
  const size_t mark = trial_.mark();
  for (int tries = 0; tries < max_joint_tries; ++tries) {
    const bool has_moved = std::ranges::all_of(moves, [&](const std::vector<Move>& own) {
      return own.empty() || dice_.plain.below(4) == 0 || own[dice_.plain.below(own.size())]();
    });
    if (has_moved && (current_->kind != Rule::Kind::stored || harm_since(mark) == 0) && passes(*current_, term)) {
      return true;
    }
    trial_.take_back(mark);
  }
  return false;
}

// Those that have not been changed yet come first, so that two rules do not undo each other's work for ever.
std::vector<Search::Variable> Search::variables_of(const Term& term) {
  std::vector<Variable> variables;
  for (const int position : term.formula.reads) {
    if (trial_.draft.holds[position] == Hold::free) {
      variables.push_back({position, nullptr, reluctance_of(trial_.table.columns[position])});
    }
  }
  for (Dependency& dependency : trial_.table.dependencies) {
    const auto loose = std::ranges::find_if(dependency.columns, [&](int position) {
      return has(term.formula.reads, position) && !trial_.is_held(dependency, position);
    });
    if (loose != dependency.columns.end() && !trial_.draft.has_open(dependency.columns)) {
      variables.push_back({*loose, &dependency, reluctance_of(trial_.table.columns[*loose])});
    }
  }
  std::erase_if(variables, [&](const Variable& variable) { return variable.reluctance > boldness_; });
  shuffle(variables, dice_.plain);
  std::ranges::stable_sort(variables, {}, [&](const Variable& variable) {
    return std::tuple(trial_.has_changed({variable.position}, first_mark_), variable.reluctance,
                      trial_.table.columns[variable.position].is_pointed_at);
  });
  return variables;
}

std::vector<Search::Move> Search::moves_of(const Variable& variable, Term& term) {
  std::vector<Move> moves;
  if (Dependency* const dependency = variable.dependency) {
    moves.emplace_back([this, dependency] { return trial_.unlink(*dependency); });
    parents_.offer(trial_, *dependency, dice_.plain, [&](const Names& key, const Draft*) {
      moves.emplace_back([this, dependency, key] { return trial_.link(*dependency, key); });
      return false;
    });
    return moves;
  }
  const int position = variable.position;
  ColumnRecipe& own = trial_.table.columns[position];
  const int fresh = is_about_keys(*current_) && !own.last_key ? fresh_for_keys : fresh_for_checks;
  for (Text& text : candidates(own, dice_.of(own), trial_.draft.standing, trial_.draft.texts[position],
                               clues_for(position, term), fresh)) {
    moves.emplace_back([this, position, text = std::move(text)] { return trial_.change(position, text); });
  }
  return moves;
}

// The nearest first: the term's own, those of the terms beside it, and those of the column's checks.
Clues Search::clues_for(int position, Term& term) {
  Clues clues;
  const auto add_from = [&](Term& source) {
    for (Formula& operand : source.operands) {
      if (const auto value = has(operand.reads, position) ? std::nullopt : operand.try_value(trial_.row())) {
        clues.push_back(*value);
      }
    }
    clues.insert(clues.end(), source.constants.begin(), source.constants.end());
    for (const int other : source.formula.reads) {
      if (is_about_keys(*current_) == (other == position)) {
        clues.push_back(trial_.value(other));
      }
    }
  };
  add_from(term);
  for (Term* const other : beside_) {
    if (other != &term && other->kind == Term::Kind::single && has(other->formula.reads, position)) {
      add_from(*other);
    }
  }
  const Clues& own = trial_.table.columns[position].clues;
  clues.insert(clues.end(), own.begin(), own.end());
  std::erase_if(clues, [](const pg::Value& clue) { return clue.is_null(); });
  return clues;
}

}  // namespace lu::generator
// NOLINTEND(misc-no-recursion)

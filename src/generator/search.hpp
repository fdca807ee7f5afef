// Makes a row satisfy the rules of its table: it proposes values and parents for what a broken rule reads, and has the
// server evaluate the rule again. The effort for a row is bounded, so it can miss a solution but never hangs.
#pragma once

#include "generator/parents.hpp"
#include "generator/taken_keys.hpp"

namespace lu::generator {

class Search {
 public:
  // Unless the row `is_needed`, it is given up rather than made unique by leaving a default or setting an optional
  // date.
  Search(Trial& trial, Parents& parents, TakenKeys& taken, Dice& dice, Rule* filter, bool is_needed);

  // Returns a rule that is still broken, or null. A rule that reads an open column has to wait.
  const Rule* run();

 private:
  // A column, or the choice of a parent.
  struct Variable {
    int position;
    Dependency* dependency;
    int reluctance;
  };
  using Move = std::function<bool()>;

  const Rule* mend_all();
  void mend_preferences();
  bool passes(Rule& rule, Term& term);
  bool mend(Term& term);
  bool mend_conjunction(Term& term);
  bool mend_single(Term& term);
  bool mend_together(Term& term, const std::vector<std::vector<Move>>& moves);
  int harm_since(size_t mark);
  std::vector<Variable> variables_of(const Term& term);
  std::vector<Move> moves_of(const Variable& variable, Term& term);
  Clues clues_for(int position, Term& term);

  Trial& trial_;
  Parents& parents_;
  TakenKeys& taken_;
  Dice& dice_;
  bool is_needed_;
  size_t first_mark_;
  std::vector<Rule*> rules_;
  Rule* current_ = nullptr;
  std::vector<Term*> beside_;  // the other parts of the conjunctions that the term at hand is in
  int boldness_ = 0;           // the highest reluctance that is overcome
};

}  // namespace lu::generator

#include "generator/generator.hpp"

#include "pg/user_sql.hpp"

namespace lu::generator {
namespace {

constexpr int days_to_choose_from = 1500;
constexpr int max_days_between_siblings = 5;
// Without this limit, a schema in which many tables have several owners would double its rows at every step.
constexpr size_t enough_rows = 30;

Node* without_relabel(Node* node) {
  return IsA(node, RelabelType) ? reinterpret_cast<Node*>(reinterpret_cast<RelabelType*>(node)->arg) : node;
}

// What a filter of the form `column = constant [AND ...]` asks of a row, as for a polymorphic link.
Given demands_of(const TableDef& table, const std::string& filter) {
  Given demands;
  Expr* const condition = filter.empty() ? nullptr : pg::compile_row_expression(table.oid, filter, BOOLOID, -1);
  const List* const parts = pg::call([&]() noexcept { return make_ands_implicit(expression_planner(condition)); });
  const pg::PortableValues portable;
  for (int i = 0; i < list_length(parts); ++i) {
    const auto* const part = static_cast<const OpExpr*>(list_nth(parts, i));
    if (!IsA(part, OpExpr) || list_length(part->args) != 2 ||
        std::string_view(pg::call(get_opname, part->opno)) != "=") {
      continue;
    }
    const auto* const variable = reinterpret_cast<Var*>(without_relabel(static_cast<Node*>(linitial(part->args))));
    const auto* const constant = static_cast<const Const*>(lsecond(part->args));
    if (IsA(variable, Var) && variable->varattno > 0 && IsA(constant, Const) && !constant->constisnull) {
      demands.emplace_back(variable->varattno - 1, pg::Value(constant->consttype, constant->constvalue).text());
    }
  }
  return demands;
}

plan::Random random_for(int64 seed, uint64 salt) {
  plan::Random start({static_cast<uint64>(seed), salt, 0, 0});
  const uint64 from_seed = start.next();
  const uint64 word = from_seed ^ start.next();
  return plan::Random({word, ~word, word + from_seed, word - from_seed});
}

}  // namespace

Generator::Generator(const unit::Model& model, Recipe& recipe, Snapshot snapshot, int64 seed, uint64 salt)
    : model_(model),
      recipe_(recipe),
      dice_{random_for(seed, 0), random_for(seed, ~salt)},
      parents_(model),
      maker_(model, recipe, parents_, dice_, snapshot),
      has_rows_(model.tables.size()) {
  for (const unit::Link& link : model.links) {
    demands_.push_back(link.population->owns_rows() ? demands_of(model.tables[link.table], link.condition()) : Given{});
  }
}

void Generator::make_entity(const Receiver& receive) {
  const size_t root_link = model_.owning_links[model_.root].at(0);
  maker_.is_made.assign(model_.tables.size(), false);
  const Draft* const root = maker_.make({model_.root,
                                         demands_[root_link],
                                         {static_cast<int64>(dice_.plain.below(days_to_choose_from)), 0},
                                         Need::required,
                                         nullptr,
                                         recipe_.filter_of(root_link)});
  if (root == nullptr) {
    throw Error(maker_.failure().error);
  }
  maker_.is_made[model_.root] = true;
  for (const Recipe::Stage& stage : recipe_.stages) {
    add_stage(stage);
  }
  maker_.is_made.assign(model_.tables.size(), true);
  std::deque<Draft>& rows = parents_.rows();
  for (size_t i = 0; i < rows.size(); ++i) {  // NOLINT(modernize-loop-convert): it grows
    maker_.finish(rows[i]);
  }
  rows::RowMemory memory;
  for (Draft& row : rows) {
    memory.next_row();
    has_rows_[row.table] = true;
    receive(row.table, Trial(recipe_.tables[row.table], row).row(), &row == root);
  }
  parents_.end_entity();
}

void Generator::report_empty_tables() const {
  for (const auto& [table, error] : left_out_) {
    if (!has_rows_[table]) {
      pg::report(NOTICE, Error(sqlstate::success, cat("no rows were generated for table ", model_.tables[table].label))
                             .with_detail(cat("No parent row suited it. ", error.detail))
                             .with_hint("Give the parent's columns expressions."));
    }
  }
}

// A table that gets no row at all is an error, unless that depends on its owner, as the table of a subtype does.
void Generator::add_stage(const Recipe::Stage& stage) {
  failure_.reset();
  for (const size_t link : stage.links) {
    add_children(link);
  }
  maker_.is_made[stage.table] = true;
  if (failure_ && parents_.rows_of(stage.table).empty()) {
    if (!failure_->is_due_to_owner) {
      throw Error(failure_->error);
    }
    left_out_.try_emplace(stage.table, failure_->error);
  }
}

// Rows that another link has brought count too.
void Generator::add_children(size_t number) {
  const unit::Link& link = model_.links[number];
  const Positions columns = positions_of(link.columns);
  const Recipe::Count& count = recipe_.counts[number];
  const std::vector<const Draft*>& made = parents_.rows_of(link.table);
  const bool is_extra = !count.is_given && !made.empty();
  if (is_extra && recipe_.tables[link.table].is_a_mark(columns)) {
    return;
  }
  std::map<Names, int64> children;
  for (const Draft* row : made) {
    if (const std::optional<Names> key = link.condition().empty() ? row->key_at(columns) : std::nullopt) {
      ++children[*key];
    }
  }
  for (const Draft* parent : std::vector(parents_.rows_of(link.parent))) {
    const std::optional<Names> key = parent->key_at(positions_of(link.parent_columns));
    if (is_extra && made.size() >= enough_rows) {
      return;
    }
    if (key && !has_list(link.parent_columns)) {
      Wish wish{link.table,     demands_[number], {parent->standing.day, children[*key]},
                Need::optional, parent,           recipe_.filter_of(number)};
      for (size_t i = 0; i < columns.size(); ++i) {
        wish.given.emplace_back(columns[i], held_form(*link.columns[i], (*key)[i]));
      }
      add_siblings(std::move(wish), count, is_extra);
    }
  }
}

void Generator::add_siblings(Wish wish, const Recipe::Count& count, bool is_extra) {
  const int64 wanted = count.min + static_cast<int64>(dice_.plain.below(count.max - count.min + 1));
  for (int64& sibling = wish.standing.sibling; sibling < wanted; ++sibling) {
    wish.standing.day += 1 + static_cast<int64>(dice_.plain.below(max_days_between_siblings));
    wish.need = sibling >= count.min || is_extra ? Need::optional : count.is_given ? Need::required : Need::wanted;
    if (maker_.make(wish) == nullptr) {
      if (wish.need == Need::required) {
        throw Error(maker_.failure().error);
      }
      failure_ = failure_ || wish.need == Need::optional ? failure_ : maker_.failure();
      return;
    }
  }
}

}  // namespace lu::generator

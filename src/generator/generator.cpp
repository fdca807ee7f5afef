#include "generator/generator.hpp"

#include "catalog/tables.hpp"
#include "pg/user_sql.hpp"

// NOLINTBEGIN(misc-no-recursion): a row may need a parent that needs one; `depth_` bounds it
namespace lu::generator {
namespace {

constexpr int max_tries = 50;
constexpr int max_depth = 100;
constexpr size_t max_candidates = 100;
constexpr size_t max_rows_per_entity = 1'000'000;
constexpr int days_to_choose_from = 1500;

const std::vector<Names>& stored_keys(Dependency& dependency) {
  if (!dependency.stored) {
    const std::string columns = join(dependency.parent_columns, ", ", [](auto& name) { return sql_name(name); });
    const bool has_children = !catalog::inheritance_children(dependency.parent_table).empty();
    dependency.stored.emplace();
    for (const pg::Row& row : pg::query(cat(
             "SELECT ", columns, " FROM ", has_children ? "ONLY " : "", catalog::table_label(dependency.parent_table),
             " WHERE pg_catalog.num_nulls(", columns, ") = 0 ORDER BY ", columns, " LIMIT ", max_candidates))) {
      std::ranges::transform(row, std::back_inserter(dependency.stored->emplace_back()), &pg::Value::text);
    }
  }
  return *dependency.stored;
}

Node* without_relabel(Node* node) {
  return IsA(node, RelabelType) ? reinterpret_cast<Node*>(reinterpret_cast<RelabelType*>(node)->arg) : node;
}

// What a filter of the form `column = constant [AND ...]` asks of a row, as for a polymorphic link.
std::vector<std::pair<const Column*, std::string>> demands_of(const TableDef& table, const std::string& filter) {
  std::vector<std::pair<const Column*, std::string>> demands;
  Expr* const condition = filter.empty() ? nullptr : pg::compile_row_expression(table.oid, filter, BOOLOID, -1);
  const List* const parts = pg::call([&]() noexcept { return make_ands_implicit(expression_planner(condition)); });
  for (int i = 0; i < list_length(parts); ++i) {
    const auto* const part = static_cast<const OpExpr*>(list_nth(parts, i));
    if (!IsA(part, OpExpr) || list_length(part->args) != 2 ||
        std::string_view(pg::call(get_opname, part->opno)) != "=") {
      continue;
    }
    const auto* const variable = reinterpret_cast<Var*>(without_relabel(static_cast<Node*>(linitial(part->args))));
    const auto* const constant = static_cast<const Const*>(lsecond(part->args));
    if (IsA(variable, Var) && variable->varattno > 0 && IsA(constant, Const) && !constant->constisnull) {
      demands.emplace_back(&*std::ranges::find(table.columns, variable->varattno - 1, &Column::position),
                           pg::Value(constant->consttype, constant->constvalue).text());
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

Generator::Generator(const unit::Model& model, write::LocalTarget& store, Recipe& recipe, int64 seed, uint64 salt,
                     CurrentColumn& current)
    : model_(model),
      store_(store),
      recipe_(recipe),
      current_(current),
      random_(random_for(seed, 0)),
      unique_random_(random_for(seed, ~salt)),
      shared_rows_(model.tables.size()),
      datums_(MaxHeapAttributeNumber) {}

void Generator::make_entity(const std::function<void(size_t, rows::Row)>& receive) {
  rows_.clear();
  const Population& root = *model_.links[model_.owning_links[model_.root].at(0)].population;
  add_row(model_.root, demands_of(model_.tables[model_.root], root.filter), 0, true);
  for (size_t link = 0; link < model_.links.size(); ++link) {
    const Population& population = *model_.links[link].population;
    if (population.owns_rows() && population.enabled && !population.is_root()) {
      add_children(link);
    }
  }
  // Only now can a row point at any other of the entity.
  for (size_t i = 0; i < rows_.size(); ++i) {  // NOLINT(modernize-loop-convert): it grows
    for (Dependency& dependency : recipe_.dependencies[rows_[i].table]) {
      satisfy(rows_[i], dependency);
    }
  }
  for (Draft& row : rows_) {
    receive(row.table, datums_of(row));
    if (!is_owned(row.table) && shared_rows_[row.table].size() < max_candidates) {
      shared_rows_[row.table].push_back(std::move(row));
    }
  }
}

void Generator::add_children(size_t number) {
  const unit::Link& link = model_.links[number];
  const TableDef& table = model_.tables[link.table];
  const Recipe::Count count = recipe_.counts[number];
  const Given demands = demands_of(table, link.population->filter);
  transform::RowFilter filter(store_[link.table].local.layout(), *link.population);
  for (size_t parent = 0, end = rows_.size(); parent < end; ++parent) {
    const auto key =
        rows_[parent].table == link.parent ? key_of(rows_[parent], link.population->parent_columns) : std::nullopt;
    Given given = demands;
    for (size_t i = 0; key && i < key->size(); ++i) {
      given.emplace_back(link.columns[i], (*key)[i]);
    }
    const int64 wanted = key ? count.min + static_cast<int64>(random_.below(count.max - count.min + 1)) : 0;
    for (int64 sibling = 0; sibling < wanted; ++sibling) {
      const Draft* const row = add_row(link.table, given, sibling, sibling < count.min);
      if (row != nullptr && !link.population->filter.empty() && !filter.passes(datums_of(*row))) {
        Expr* const condition = pg::compile_row_expression(table.oid, link.population->filter, BOOLOID, -1);
        const Names columns = pg::columns_read_by(table.oid, condition);
        throw needs_expression(
            sqlstate::invalid_parameter,
            cat("A row does not pass the filter of ", unit::population_label(model_.unit, *link.population), "."),
            table, columns.empty() ? link.population->columns : columns);
      }
    }
  }
}

// Null if its unique values have run out, as for a second child in a one-to-one link.
Generator::Draft* Generator::add_row(size_t table, const Given& given, int64 sibling, bool is_needed) {
  const auto width = static_cast<size_t>(store_[table].staged.width());
  if (rows_.size() == max_rows_per_entity) {
    throw Error(sqlstate::limit_exceeded, cat("a generated entity can have at most ", max_rows_per_entity, " rows"))
        .with_hint("Lower its counts.");
  }
  Names clashing;
  for (int tries = 0; tries < max_tries; ++tries) {
    pg::check_for_interrupts();
    Draft row{table, std::vector<std::optional<std::string>>(width), std::vector<bool>(width),
              std::vector<bool>(model_.tables[table].keys.size())};
    for (const auto& [column, text] : given) {
      set(row, *column, text);
    }
    fill(row, sibling + tries);
    clashing = claim_keys(row);
    if (clashing.empty()) {
      Draft& added = rows_.emplace_back(std::move(row));
      for (Dependency& dependency : recipe_.dependencies[table]) {
        if (!is_owned(dependency.parent)) {
          satisfy(added, dependency);
        }
      }
      return &added;
    }
  }
  const auto is_given = [&](const std::string& name) {
    return std::ranges::any_of(given, [&](const auto& value) { return value.first->name == name; });
  };
  if (is_needed && std::ranges::all_of(clashing, is_given)) {
    throw Error(sqlstate::unique_violation,
                cat("table ", model_.tables[table].label, " can have only one row for each ", join(clashing)))
        .with_hint("Lower its population's count.");
  }
  if (is_needed) {
    throw needs_expression(sqlstate::unique_violation, "Its unique values have run out.", model_.tables[table],
                           clashing);
  }
  return nullptr;
}

void Generator::set(Draft& row, const Column& column, const std::optional<std::string>& text) {
  row.texts[column.position] = text;
  row.is_set[column.position] = true;
}

void Generator::fill(Draft& row, int64 sibling) {
  const int day = static_cast<int>(random_.below(days_to_choose_from));
  const std::vector<bool> is_given = row.is_set;
  for (ColumnRecipe& own : recipe_.columns[row.table]) {
    const bool may_stay_null = own.is_nullable && !own.is_unique && !own.fixed;
    if (is_given[own.column->position] || own.column->generated || own.expression || own.is_reference) {
      continue;
    }
    // NULL passes any check.
    set(row, *own.column,
        may_stay_null && own.is_checked ? std::nullopt
                                        : own.make_up(own.is_unique ? unique_random_ : random_, day, sibling));
    if (!row.texts[own.column->position] && !may_stay_null) {
      throw needs_expression(sqlstate::not_supported,
                             cat("The generator has no values of type ", pg::type_name(own.column->type), "."),
                             model_.tables[row.table], {own.column->name});
    }
  }
  evaluate(row);
  for (ColumnRecipe& own : recipe_.columns[row.table]) {
    if (std::optional<std::string>& text = row.texts[own.column->position]; text && own.masker != nullptr) {
      text = own.masker->apply_to_text(*text);
    }
  }
}

// Defaults first, so that the user's expressions see them. Each also sees those of the columns before it.
void Generator::evaluate(Draft& row) {
  std::optional<rows::Row> values;
  for (const bool is_users : {false, true}) {
    for (ColumnRecipe& own : recipe_.columns[row.table]) {
      const int position = own.column->position;
      if (own.expression && own.is_users == is_users && !row.is_set[position]) {
        values = values ? values : datums_of(row);
        const NullableDatum result = own.expression->evaluate(*values);
        datums_.set(position, result);
        set(row, *own.column,
            result.isnull ? std::nullopt : std::optional(pg::Value(own.column->type, result.value).text()));
      }
    }
  }
}

rows::Row Generator::datums_of(const Draft& row) {
  std::fill_n(datums_.nulls.get(), row.texts.size(), true);
  for (const Column& column : model_.tables[row.table].columns) {
    if (std::optional<std::string> text = row.texts[column.position]) {
      current_ = {row.table, &column};
      datums_.set(column.position, {pg::Value::parse(column.type, std::move(text), column.typmod).datum(), false});
    }
  }
  current_ = {unit::none, nullptr};
  return datums_.row();
}

std::optional<Names> Generator::key_of(const Draft& row, const Names& columns) const {
  Names key;
  for (const std::string& name : columns) {
    const std::optional<std::string>& text = row.texts[model_.tables[row.table].find(name)->position];
    if (!text) {
      return std::nullopt;
    }
    key.push_back(*text);
  }
  return key;
}

// Takes the unique values that are complete by now, or returns the columns of one that another row has taken.
Names Generator::claim_keys(Draft& row) {
  const std::vector<Names>& keys = model_.tables[row.table].keys;
  std::vector<std::pair<size_t, std::string>> claims;
  for (size_t i = 0; i < keys.size(); ++i) {
    if (const std::optional<Names> key = row.is_claimed[i] ? std::nullopt : key_of(row, keys[i])) {
      claims.emplace_back(i, cat(row.table, " ", i, " ", join(*key, ",", sql_literal)));
      if (taken_keys_.contains(claims.back().second)) {
        return keys[i];
      }
    }
  }
  for (auto& [i, claim] : claims) {
    row.is_claimed[i] = true;
    taken_keys_.insert(std::move(claim));
  }
  return {};
}

bool Generator::try_parent(Draft& row, const Dependency& dependency, const Names& key) {
  Draft linked = row;
  for (size_t i = 0; i < key.size(); ++i) {
    const int position = dependency.columns[i]->position;
    if (row.is_set[position] && row.texts[position] != key[i]) {
      return false;
    }
    set(linked, *dependency.columns[i], key[i]);
  }
  const bool is_free = claim_keys(linked).empty();
  if (is_free) {
    row = std::move(linked);
  }
  return is_free;
}

// Not if a stored row could hold the unique value that this would make.
bool Generator::may_share_stored_parent(const Draft& row, const Dependency& dependency) const {
  const TableDef& table = model_.tables[row.table];
  const Names columns = names_of(dependency.columns);
  return std::ranges::none_of(table.keys, [&](const Names& key) {
    return std::ranges::find_first_of(key, columns) != key.end() &&
           std::ranges::all_of(key, [&](const std::string& name) {
             const ColumnRecipe& own = recipe_.columns[row.table][table.find(name) - table.columns.data()];
             return own.is_reference && !own.tells_siblings;
           });
  });
}

void Generator::satisfy(Draft& row, Dependency& dependency) {
  const TableDef& table = model_.tables[row.table];
  bool is_optional = true;
  bool is_open = false;
  Given given;
  for (size_t i = 0; i < dependency.columns.size(); ++i) {
    const Column& column = *dependency.columns[i];
    const bool is_set = row.is_set[column.position];
    is_open = is_open || !is_set;
    is_optional = is_optional && (is_set || recipe_.columns[row.table][&column - table.columns.data()].is_nullable);
    if (const auto& text = row.texts[column.position]; text && dependency.parent != unit::none) {
      given.emplace_back(model_.tables[dependency.parent].find(dependency.parent_columns[i]), *text);
    }
  }
  if (!is_open || (is_optional && is_owned(dependency.parent)) || take_existing_parent(row, dependency) ||
      is_optional) {
    return;
  }
  std::optional<Names> key;
  if (dependency.parent != unit::none && dependency.parent != model_.root && ++depth_ < max_depth) {
    key = key_of(*add_row(dependency.parent, given, 0, true), dependency.parent_columns);
    --depth_;
  }
  if (!key || !try_parent(row, dependency, *key)) {
    throw needs_expression(
        sqlstate::foreign_key_violation,
        cat("Table ", catalog::table_label(dependency.parent_table), " has no row that it could reference."), table,
        names_of(dependency.columns));
  }
}

// An owned row is referenced only from its own entity, so that each can be deleted alone.
bool Generator::take_existing_parent(Draft& row, Dependency& dependency) {
  const size_t start = random_.below(SIZE_MAX / 2);
  const auto try_drafts = [&](const std::deque<Draft>& drafts) {
    for (size_t i = 0; i < drafts.size(); ++i) {
      const Draft& parent = drafts[(start + i) % drafts.size()];
      const auto key = parent.table == dependency.parent ? key_of(parent, dependency.parent_columns) : std::nullopt;
      if (key && try_parent(row, dependency, *key)) {
        return true;
      }
    }
    return false;
  };
  if (!is_owned(dependency.parent) && may_share_stored_parent(row, dependency)) {
    const std::vector<Names>& keys = stored_keys(dependency);
    for (size_t i = 0; i < keys.size(); ++i) {
      if (try_parent(row, dependency, keys[(start + i) % keys.size()])) {
        return true;
      }
    }
  }
  return dependency.parent != unit::none && (try_drafts(shared_rows_[dependency.parent]) || try_drafts(rows_));
}

}  // namespace lu::generator
// NOLINTEND(misc-no-recursion)

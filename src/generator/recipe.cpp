#include "generator/recipe.hpp"

#include "generator/values.hpp"
#include "pg/user_sql.hpp"

namespace lu::generator {
namespace {

using plan::Meaning;
using Start = ColumnRecipe::Start;

constexpr size_t max_clues = 300;

void add_dependencies(const unit::Model& model, size_t table, TableRecipe& recipe) {
  std::vector<Dependency>& known = recipe.dependencies;
  const auto add = [&](Dependency dependency) {
    if (dependency.parent != unit::none) {
      dependency.parent_table = model.tables[dependency.parent].oid;
      dependency.parent_positions = positions_of(model.tables[dependency.parent].find_all(dependency.parent_columns));
    }
    dependency.is_one_to_one = std::ranges::any_of(recipe.keys, [&](const Key& key) {
      return key.predicate.empty() &&
             std::ranges::all_of(key.columns, [&](int position) { return has(dependency.columns, position); });
    });
    for (const int position : dependency.columns) {
      recipe.columns[position].is_reference = true;
    }
    if (std::ranges::count(known, dependency.columns, &Dependency::columns) == 0) {
      known.push_back(std::move(dependency));
    }
  };
  for (const size_t number : model.references.leaving[table]) {
    const write::Reference& reference = model.references.all[number];
    add({positions_of(reference.child.columns),
         reference.parent.table,
         reference.key.parent,
         reference.key.parent_columns,
         {},
         reference.key.match_full});
  }
  for (const unit::Link& link : model.links) {
    if (link.parent == table && !link.population->owned && link.population->adds_rows() && !has_list(link.columns) &&
        !has_list(link.parent_columns)) {
      add({positions_of(link.parent_columns), link.table, InvalidOid, link.population->columns});
    }
  }
  // A parent that is chosen for a wide key also suits the narrower keys within it.
  std::ranges::stable_sort(known, {}, [&](const Dependency& dependency) {
    return std::pair(recipe.may_be_null(dependency.columns), -std::ssize(dependency.columns));
  });
}

bool is_required_in_a_leaf(const write::LocalTable& table, int position) {
  return std::ranges::any_of(table.leaves(), [&](const write::LocalTable::Leaf& leaf) {
    const int own = leaf.from_leaf == nullptr ? position : leaf.from_leaf->attnums[position] - 1;
    return TupleDescAttr(RelationGetDescr(leaf.relation), own)->attnotnull;
  });
}

// A default that never changes is likely to satisfy the column's checks, and keeps a seed repeatable.
void take_default(const write::LocalTable& table, ColumnRecipe& own) {
  Node* const value = pg::call(build_column_default, table.relation(), own.column->position + 1);
  if (value == nullptr) {
    // Most optional dates say that something has happened to the row since it was made.
    const bool is_event = is_moment(own.column->base_type) && own.meaning != Meaning::creation &&
                          own.meaning != Meaning::change && own.meaning != Meaning::start &&
                          own.meaning != Meaning::birth;
    const bool is_mark = own.meaning == Meaning::retirement && own.column->base_type != BOOLOID;
    own.start = own.is_nullable && (is_event || is_mark || own.is_checked || !is_common_type(own.column->base_type))
                    ? Start::null
                    : Start::made_up;
  } else if (own.column->generated) {
    own.start = Start::computed;
    own.computed.emplace(reinterpret_cast<Expr*>(value), table.layout());
  } else if (!pg::call(contain_mutable_functions, value)) {
    error_of([&] {
      const pg::Value constant =
          Formula(reinterpret_cast<Expr*>(value), table.layout()).value(rows::RowBuffer(table.table().width).row());
      own.constant = constant.is_null() ? std::nullopt : Text(constant.text());
      own.start = own.constant ? Start::constant : own.is_nullable ? Start::null : Start::made_up;
    });
  }
}

void describe_columns(TableRecipe& recipe) {
  const pg::PortableValues portable;
  const auto masks = transform::masks_by_column(recipe.table);
  recipe.columns.resize(recipe.table.width);
  for (const Column& column : recipe.table.columns) {
    ColumnRecipe& own = recipe.columns[column.position];
    own.column = &column;
    own.meaning = plan::meaning_of(column.name);
    own.is_nullable = !column.not_null && !is_required_in_a_leaf(recipe.local, column.position);
    own.labels = labels_of(column.base_type);
    own.is_checked = std::ranges::any_of(recipe.rules, [&](const Rule& rule) {
      return rule.kind == Rule::Kind::check && has(rule.reads(), column.position);
    });
    if (pg::call(DomainHasConstraints, column.type)) {
      own.is_restricted = own.is_checked = true;
      own.is_nullable = own.is_nullable && !error_of([&] { pg::Value::parse(column.type, std::nullopt); });
      own.clues = domain_clues(column.type);
    }
    // A key that a row takes from its parent is masked already, and a made-up one is nobody's.
    if (const auto& mask = masks[&column - recipe.table.columns.data()]; mask && !mask->back().is_key()) {
      own.masker = std::make_unique<transform::Masker>(*mask, recipe.table, column);
      own.is_restricted = true;
    }
    take_default(recipe.local, own);
  }
}

// NOLINTNEXTLINE(misc-no-recursion): as deep as the term, whose constructor has checked the stack
void spread_clues(const Term& term, TableRecipe& recipe) {
  for (const Term& part : term.parts) {
    spread_clues(part, recipe);
  }
  for (const int position : term.formula.reads) {
    if (Clues& clues = recipe.columns[position].clues; clues.size() < max_clues) {
      clues.insert(clues.end(), term.constants.begin(), term.constants.end());
    }
  }
}

// Made-up dates are in order, but a rule or an expression may move one of them.
void prefer_changes_after_creation(TableRecipe& recipe) {
  const auto is_a = [&](const Column& column, Meaning meaning) {
    return is_moment(column.base_type) && recipe.columns[column.position].meaning == meaning;
  };
  for (const Column& created : recipe.table.columns) {
    for (const Column& changed : recipe.table.columns) {
      if (is_a(created, Meaning::creation) && is_a(changed, Meaning::change)) {
        const std::string sql = cat(sql_name(changed.name), " OPERATOR(pg_catalog.>=) ", sql_name(created.name));
        Expr* const condition = pg::compile_row_expression(recipe.table.oid, sql, BOOLOID, -1);
        recipe.rules.push_front({Rule::Kind::preference, {condition, recipe.local.layout()}});
      }
    }
  }
}

// The user's expressions come first, since generated columns may be computed from them.
void complete_rules(TableRecipe& recipe) {
  for (const bool is_generated : {false, true}) {
    for (const Column& column : recipe.table.columns) {
      if (recipe.columns[column.position].computed && column.generated == is_generated) {
        recipe.computed.push_back(column.position);
      }
    }
  }
  prefer_changes_after_creation(recipe);
  for (Rule& rule : recipe.rules) {
    recipe.widen(rule.term);
    if (rule.kind == Rule::Kind::check) {
      spread_clues(rule.term, recipe);
    }
  }
}

}  // namespace

bool TableRecipe::may_be_null(const Positions& positions) const {
  return std::ranges::any_of(positions, [&](int position) { return columns[position].is_nullable; });
}

bool TableRecipe::is_a_mark(const Positions& positions) const {
  return std::ranges::any_of(positions, [&](int position) { return columns[position].meaning == Meaning::retirement; });
}

Names TableRecipe::names_at(const Positions& positions) const {
  Names names;
  for (const int position : positions) {
    names.push_back(columns[position].column->name);
  }
  return names;
}

// NOLINTNEXTLINE(misc-no-recursion): as above
void TableRecipe::widen(Term& term) const {
  Positions& reads = term.formula.reads;
  for (size_t i = 0; i < reads.size(); ++i) {  // NOLINT(modernize-loop-convert): it grows
    if (const std::optional<Formula>& formula = columns[reads[i]].computed) {
      std::ranges::copy_if(formula->reads, std::back_inserter(reads), [&](int input) { return !has(reads, input); });
    }
  }
  for (Term& part : term.parts) {
    widen(part);
  }
}

Recipe::Recipe(const unit::Model& model, write::LocalTarget& store, const Request& request)
    : counts(model.links.size()), filters(model.links.size()) {
  for (size_t table = 0; table < model.tables.size(); ++table) {
    TableRecipe& recipe = tables.emplace_back(store[table].local);
    describe_columns(recipe);
    add_dependencies(model, table, recipe);
  }
  take_counts(model, request.counts, *this);
  take_expressions(model, request.expressions, *this);
  choose_unique_columns(model, *this);
  std::ranges::for_each(tables, complete_rules);
  for (size_t number = 0; number < model.links.size(); ++number) {
    const Population& population = *model.links[number].population;
    if (const TableRecipe& recipe = tables[model.links[number].table];
        population.owns_rows() && !model.links[number].condition().empty()) {
      Expr* const condition =
          pg::compile_row_expression(recipe.table.oid, model.links[number].condition(), BOOLOID, -1);
      filters[number] = Rule{Rule::Kind::filter,
                             {condition, recipe.local.layout()},
                             cat("the filter of ", unit::population_label(model.unit, population))};
      recipe.widen(filters[number]->term);
    }
  }
  stages = plan_stages(model, *this);
}

}  // namespace lu::generator

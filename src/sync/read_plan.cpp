#include "sync/read_plan.hpp"

#include "write/virtual_columns.hpp"

namespace lu::sync {
namespace {

// A resting update-mode population needs its source described too: a running one must not overwrite the columns that it
// set.
bool needs_description(const unit::Model& model, const std::vector<unit::Duty>& duties, size_t number) {
  const unit::Link& link = model.links[number];
  if (duties[number] == unit::Duty::runs || duties[number] == unit::Duty::disabled ||
      link.population->mode != Mode::update) {
    return duties[number] == unit::Duty::runs;
  }
  for (size_t other = 0; other < number; ++other) {
    if (model.links[other].table == link.table && duties[other] == unit::Duty::runs) {
      return true;
    }
  }
  return false;
}

source::TableDefs describe_sources(const unit::Model& model, const std::vector<unit::Duty>& duties) {
  std::map<std::string, std::vector<size_t>> links_by_source;
  for (size_t number = 0; number < model.links.size(); ++number) {
    if (needs_description(model, duties, number)) {
      links_by_source[unit::source_name(model.unit, *model.links[number].population)].push_back(number);
    }
  }
  source::TableDefs source_tables(model.links.size());
  for (const auto& [name, links] : links_by_source) {
    std::vector<source::Origin> origins;
    for (const size_t number : links) {
      origins.push_back(
          unit::origin_of(model.unit, *model.links[number].population, model.tables[model.links[number].table]));
    }
    source::TableDefs described = unit::find_source(name)->describe(origins, model.unit.search_path, false);
    for (size_t i = 0; i < links.size(); ++i) {
      source_tables[links[i]] = std::move(described[i]);
    }
  }
  return source_tables;
}

std::string column_list(const Columns& columns) { return join(names_of(columns), ", ", in_quotes); }

// A source is asked for equal values, under its columns' own collations or bytewise. So a link is refused if its
// foreign key joins more rows.
void check_comparison(const unit::Link& link, const TableDef& table, const std::string& label) {
  if (const ForeignKey* const key = link.unfollowable_key) {
    throw Error(sqlstate::not_supported,
                cat(label, " cannot follow foreign key ", in_quotes(key->name), ", ", key->obstacle()))
        .with_hint("Drop the population, or drop the key for the copy and link the population by the other columns.");
  }
  for (size_t i = 0; i < link.columns.size(); ++i) {
    const Oid collation = link.columns[i]->collation;
    if (collation != table.find(link.columns[i]->name)->collation &&
        !pg::call(get_collation_isdeterministic, collation)) {
      throw Error(sqlstate::datatype_mismatch,
                  cat(label, " is linked by column ", in_quotes(link.columns[i]->name),
                      ", which lacks the nondeterministic collation of the column that it references"))
          .with_hint(cat("Give it collation ", in_quotes(pg::call(get_collation_name, collation)),
                         ", here and on the source, or with COLLATE in a query."));
    }
  }
}

// The table's ends of the links that ask a source, whose values must arrive unaltered. Not where a value only gains the
// type that the other end has on both sides, since that is then what finds the rows. `from` is the table's source.
Columns columns_that_find_rows(const unit::Model& model, const ReadPlan& plan, size_t table, const TableDef& from) {
  const auto source_type = [](const TableDef& in, const Column* column) {
    return in.find(column->name) == nullptr ? InvalidOid : in.find(column->name)->base_type;
  };
  Columns columns;
  for (size_t number = 0; number < model.links.size(); ++number) {
    const unit::Link& link = model.links[number];
    if (link.population->local || !link.population->enabled || plan.source_tables[number] == nullptr) {
      continue;
    }
    if (link.table == table) {
      columns.insert(columns.end(), link.columns.begin(), link.columns.end());
    }
    for (size_t i = 0; link.parent == table && i < link.columns.size(); ++i) {
      const Oid far_type = source_type(*plan.source_tables[number], link.columns[i]);
      if (far_type != link.columns[i]->base_type || far_type == source_type(from, link.parent_columns[i])) {
        columns.push_back(link.parent_columns[i]);
      }
    }
  }
  return columns;
}

// Such a key still matches rows here, but the source would have no row with its values.
bool is_masked(const TableDef& table, const Columns& key) {
  return std::ranges::any_of(transform::masks_of(table.oid), [&](const transform::Mask& mask) {
    return !mask.is_key() && std::ranges::count(key, mask.column, &Column::name) > 0;
  });
}

bool has_unvalidated_constraints(const TableDef& table) {
  return !table.unvalidated_checks.empty() || !std::ranges::all_of(table.foreign_keys, &ForeignKey::validated);
}

class Planner {
 public:
  Planner(const unit::Model& model, ReadPlan& plan) : model_(model), plan_(plan), steps_into_(model.tables.size()) {}

  void run() {
    plan_.by_key_steps.resize(model_.tables.size());
    for (size_t number = 0; number < model_.links.size(); ++number) {
      add_population(number);
    }
    link_later_roots();
    for (size_t table = 0; table < model_.tables.size(); ++table) {
      plan_.keys.push_back(choose_key(table));
      if (plan_.keys[table].empty()) {
        merge_overlapping_origins(table);
      }
      plan_.is_revised.push_back(is_revised(table));
      plan_.revises = plan_.revises || plan_.is_revised.back();
      if (!plan_.keys[table].empty() && !is_masked(model_.tables[table], plan_.keys[table])) {
        plan_.by_key_steps[table] =
            add_lookups(Step::Kind::by_key, {nullptr, table, unit::none, plan_.keys[table], {}}, unit::none);
      }
    }
    for (size_t number = 0; number < model_.links.size(); ++number) {
      add_mirror(number);
    }
    find_children();
    std::ranges::transform(plan_.steps, std::back_inserter(plan_.links), &Step::link);
    plan_.flight = plan_flight(plan_);
    plan_.flight_is_whole = is_whole(plan_, plan_.flight);
  }

 private:
  void add_population(size_t number) {
    const unit::Link& link = model_.links[number];
    const Population& population = *link.population;
    Step& step = plan_.steps.emplace_back();
    step.link = link;
    rows::Supplier& supplier = plan_.suppliers.emplace_back();
    supplier.label = unit::population_label(model_.unit, population);
    write::refuse_virtual_link(model_.tables[link.table], link.columns, supplier.label);
    if (link.parent != unit::none) {
      write::refuse_virtual_link(model_.tables[link.parent], link.parent_columns, supplier.label);
    }
    supplier.mode = population.mode;
    supplier.owned = population.owned;
    supplier.fetches = plan_.duties[number] == unit::Duty::runs;
    supplier.order = population.order;
    supplier.rank = static_cast<int>(number) + 1;
    supplier.origin = -1;
    steps_into_[link.table].push_back(number);
    if (plan_.source_tables[number] == nullptr) {
      return;
    }
    source::Selection selection = select(link, plan_.source_tables[number], supplier);
    supplier.positions = selection.map->positions;
    if (supplier.fetches) {
      plan_.drift.expect(selection);
      step.source = add_access(link, selection);
      step.selection = std::move(selection);
    }
  }

  source::Selection select(const unit::Link& link, const std::shared_ptr<const TableDef>& from,
                           rows::Supplier& supplier) {
    const Population& population = *link.population;
    const TableDef& table = model_.tables[link.table];
    plan_.drift.check(model_, link, *from);
    unit::check_shape(model_.unit, population, table, *from);
    check_comparison(link, table, supplier.label);
    plan_.tolerated.add(table, *from);
    if (!population.query.empty() && !population.local && has_unvalidated_constraints(table)) {
      tolerate_as_namesake(population, table);
    }
    const std::string source = unit::source_name(model_.unit, population);
    auto& [origin, first] = origins_[{link.table, source, from->from_sql}];
    if (first.map == nullptr) {
      origin = static_cast<int>(origins_.size());
      const transform::ColumnChoice choice{
          .skipped = population.local ? std::span<const SkippedColumn>() : model_.skipped_columns,
          .generated = key_and_link_columns(link.table),
          .linked = columns_that_find_rows(model_, plan_, link.table, *from)};
      first = unit::find_source(source)->select(from, table, choice, "");
    }
    source::Selection selection{from, first.map, supplier.label, link.columns};
    if (!selection.map->reads(link.columns)) {
      throw Error(sqlstate::invalid_definition, cat(supplier.label, " is linked by a skipped column"))
          .with_hint(cat("Call lu.unskip_column for ", column_list(link.columns), ", or link it by other columns."));
    }
    supplier.origin = origin;
    for (const std::string& filter : {population.filter, population.source_filter}) {
      if (!filter.empty()) {
        selection.filters.push_back(filter);
      }
    }
    return selection;
  }

  // A query has no constraints, so those of the source's table with the target's name count, if the role can see one.
  void tolerate_as_namesake(Population population, const TableDef& table) {
    population.query.clear();
    const source::Origin origin = unit::origin_of(model_.unit, population, table);
    const auto source = unit::find_source(unit::source_name(model_.unit, population));
    try {
      pg::subtransaction([&] {
        plan_.tolerated.add(table, *source->describe({&origin, 1}, model_.unit.search_path, false).front());
        return pg::Outcome::keep;
      });
    } catch (const Error& error) {
      if (!error.sqlstate.starts_with("42")) {
        throw;
      }
    }
  }

  [[nodiscard]] Columns key_and_link_columns(size_t table) const {
    Columns columns;
    for (const Names& key : model_.tables[table].keys) {
      std::ranges::copy(model_.tables[table].find_all(key), std::back_inserter(columns));
    }
    const auto add = [&](const Columns& end) {
      std::ranges::copy(end, std::back_inserter(columns));
      if (const KeyFilter* const filter = key_filter_of(end)) {
        std::ranges::copy(model_.tables[table].find_all(filter->columns), std::back_inserter(columns));
      }
    };
    for (const unit::Link& link : model_.links) {
      if (link.table == table) {
        add(link.columns);
      }
      if (link.parent == table) {
        add(link.parent_columns);
      }
    }
    return columns;
  }

  size_t add_access(const unit::Link& link, source::Selection& selection) {
    const Population& population = *link.population;
    const std::string name = unit::source_name(model_.unit, population);
    const size_t number = std::ranges::find(plan_.sources, name, &ReadPlan::Source::name) - plan_.sources.begin();
    if (number == plan_.sources.size()) {
      plan_.sources.push_back({name, {}, unit::find_source(name)->can});
    }
    source::Access& access = plan_.sources[number].access;
    const TableDef& from = *selection.from;
    access.allow_row_security = model_.unit.allow_row_security;
    access.reads_unlocked_tables =
        access.reads_unlocked_tables || !from.is_lockable() || !population.source_filter.empty();
    // Names of objects, as values and as keys, are read here by the unit's search path.
    if (!population.query.empty() || !selection.filters.empty() || selection.map->names_objects ||
        key_filter_of(link.columns) != nullptr || key_filter_of(link.parent_columns) != nullptr) {
      access.search_path = model_.unit.search_path;
    }
    source::add_value_needs(access, selection);
    source::read_alone(access, selection);
    if (!population.query.empty() || !accessed_.emplace(number, link.table, from.from_sql).second) {
      return number;
    }
    source::add_access(access, selection);
    if (model_.tables[link.table].inherited) {
      access.inheritance_parents.emplace_back(from.from_sql, selection.reads_children() ? "f" : "t");
    }
    for (const Column& column : model_.tables[link.table].columns) {
      if (from.find(column.name) == nullptr && !column.generated &&
          !transform::is_skipped(model_.skipped_columns, model_.tables[link.table].oid, column.name)) {
        access.absent_columns.emplace_back(from.from_sql, column.name);
      }
    }
    return number;
  }

  // The root populations of the lowest order decide which ids exist. The others run for those ids only.
  void link_later_roots() {
    std::optional<int> lowest;
    for (size_t number = 0; number < model_.links.size(); ++number) {
      Step& step = plan_.steps[number];
      const Population& population = *step.link.population;
      if (!population.is_root()) {
        continue;
      }
      step.takes_ids = plan_.duties[number] != unit::Duty::disabled && population.adds_rows() &&
                       population.order == lowest.value_or(population.order);
      if (step.takes_ids) {
        lowest = population.order;
      } else {
        step.link.parent = model_.root;
        step.link.parent_columns = model_.id_columns();
      }
    }
  }

  // The first key that every running population supplies.
  [[nodiscard]] Columns choose_key(size_t table) const {
    const auto lacks = [&](size_t step, const Columns& key) {
      const std::optional<source::Selection>& selection = plan_.steps[step].selection;
      return selection && !selection->map->reads(key);
    };
    const TableDef& target = model_.tables[table];
    for (const Names& names : target.keys) {
      Columns key = target.key_columns(names);
      if (std::ranges::none_of(steps_into_[table], [&](size_t step) { return lacks(step, key); })) {
        return key;
      }
    }
    for (const size_t step : steps_into_[table]) {
      if (plan_.suppliers[step].fetches && !plan_.suppliers[step].adds_rows()) {
        throw Error(sqlstate::invalid_definition,
                    cat(plan_.suppliers[step].label, " cannot match rows of table ", target.label))
            .with_detail("It changes existing rows, but the table has no key that all of its populations return.")
            .with_hint("Give the table a primary key, and return its columns from each of the table's populations.");
      }
    }
    return {};
  }

  // Equal rows without a key add up if their origins differ. But a query that comes by another link of the same source
  // may return the same rows, for other instances, so it counts as the same origin.
  void merge_overlapping_origins(size_t table) {
    const std::vector<size_t>& steps = steps_into_[table];
    const auto shares_link = [&](int origin, int other) {
      return std::ranges::any_of(steps, [&](size_t a) {
        return plan_.suppliers[a].origin == origin && std::ranges::any_of(steps, [&](size_t b) {
                 return plan_.suppliers[b].origin == other &&
                        plan_.steps[a].link.parent == plan_.steps[b].link.parent &&
                        names_of(plan_.steps[a].link.columns) == names_of(plan_.steps[b].link.columns);
               });
      });
    };
    for (const size_t step : steps) {
      const int origin = plan_.suppliers[step].origin;
      const auto overlapped = std::ranges::find_if(steps, [&](size_t other) {
        return plan_.steps[step].selection && plan_.steps[other].selection &&
               plan_.steps[other].source == plan_.steps[step].source &&
               !shares_link(origin, plan_.suppliers[other].origin);
      });
      if (plan_.steps[step].link.population->query.empty() || overlapped == steps.end()) {
        continue;
      }
      const int merged = plan_.suppliers[*overlapped].origin;
      for (const size_t other : steps) {
        plan_.suppliers[other].origin =
            plan_.suppliers[other].origin == origin ? merged : plan_.suppliers[other].origin;
      }
    }
  }

  [[nodiscard]] bool is_revised(size_t table) const {
    std::set<int> origins;
    for (const size_t step : steps_into_[table]) {
      origins.insert(plan_.suppliers[step].origin);
      if (plan_.steps[step].is_local() || !plan_.suppliers[step].adds_rows()) {
        return true;
      }
    }
    return origins.size() > 1;
  }

  // One implicit step for each distinct place that the table's rows come from. A source_filter does not apply: it
  // chooses an instance's rows, while these steps ask whether the source has a row at all.
  std::vector<size_t> add_lookups(Step::Kind kind, const unit::Link& link, size_t mirrored) {
    std::vector<size_t> added;
    std::set<std::pair<int, std::string>> places;
    for (const size_t base : steps_into_[link.table]) {
      Step step = plan_.steps[base];
      rows::Supplier supplier = plan_.suppliers[base];
      const Population* const population = step.link.population;
      if (!step.selection || step.is_local() || !supplier.adds_rows() || !step.selection->map->reads(link.columns) ||
          !places.emplace(supplier.origin, population->filter).second) {
        continue;
      }
      step.kind = kind;
      step.link = link;
      step.link.population = population;
      step.takes_ids = false;
      step.mirrored = mirrored;
      step.selection->link = link.columns;
      step.selection->filters.resize(population->filter.empty() ? 0 : 1);
      supplier.owned = false;
      supplier.order = 0;
      supplier.rank -= static_cast<int>(model_.links.size());
      added.push_back(plan_.steps.size());
      plan_.steps.push_back(std::move(step));
      plan_.suppliers.push_back(std::move(supplier));
    }
    return added;
  }

  void add_mirror(size_t number) {
    const unit::Link& link = model_.links[number];
    if (!(link.follows_key || link.declared_key == unit::Pointing::table) || !link.population->owns_rows()) {
      return;
    }
    const bool is_declared = std::ranges::any_of(steps_into_[link.parent], [&](size_t step) {
      const unit::Link& other = model_.links[step];
      return other.parent == link.table && other.parent_columns == link.columns && other.population->adds_rows();
    });
    if (!is_declared) {
      add_lookups(Step::Kind::mirror, link.reversed(), number);
    }
  }

  void find_children() {
    std::vector<std::vector<size_t>> steps_below(model_.tables.size());
    for (size_t step = 0; step < plan_.steps.size(); ++step) {
      if (!plan_.steps[step].link.parent_columns.empty()) {
        steps_below[plan_.steps[step].link.parent].push_back(step);
      }
    }
    for (size_t step = 0; step < plan_.steps.size(); ++step) {
      std::ranges::copy_if(steps_below[plan_.steps[step].link.table], std::back_inserter(plan_.steps[step].children),
                           [&](size_t child) { return feeds(step, child); });
    }
  }

  [[nodiscard]] bool feeds(size_t parent, size_t child) const {
    const rows::Supplier& from = plan_.suppliers[parent];
    const rows::Supplier& to = plan_.suppliers[child];
    const unit::Link& link = plan_.steps[child].link;
    if (from.mode == Mode::remove || plan_.steps[child].mirrored == parent ||
        (to.owned && !(from.owned && from.adds_rows()))) {
      return false;
    }
    const std::optional<source::Selection>& selection = plan_.steps[parent].selection;
    if (!selection || selection->map->reads(link.parent_columns)) {
      return true;
    }
    // The child's local rows would look as if the source had none of them.
    if (to.owned && to.adds_rows() && to.fetches) {
      throw Error(sqlstate::undefined_column,
                  cat(from.label, " does not return ", column_list(link.parent_columns), ", which population ",
                      in_quotes(link.population->name), " is linked by"))
          .with_hint("Return these columns, or change the link with lu.link_population.");
    }
    return false;
  }

  const unit::Model& model_;
  ReadPlan& plan_;
  std::vector<std::vector<size_t>> steps_into_;  // by table: its populations
  std::map<std::tuple<size_t, std::string, std::string>, std::pair<int, source::Selection>> origins_;
  std::set<std::tuple<size_t, size_t, std::string>> accessed_;
};

}  // namespace

bool Step::may_read(const TableDef& table) const {
  const std::optional<std::vector<Oid>>& tables = selection->from->local_tables;
  return !tables || !selection->filters.empty() ||
         std::ranges::any_of(table.leaves, [&](Oid leaf) { return std::ranges::binary_search(*tables, leaf); });
}

std::shared_ptr<const ReadPlan> plan_reads(unit::Model& model, const std::vector<unit::Duty>& duties) {
  source::TableDefs source_tables = describe_sources(model, duties);
  const auto same = [](const auto& a, const auto& b) { return a == b || (a != nullptr && b != nullptr && *a == *b); };
  if (model.read_plan == nullptr || model.read_plan->duties != duties ||
      !std::ranges::equal(model.read_plan->source_tables, source_tables, same)) {
    const auto plan = std::make_shared<ReadPlan>();
    plan->duties = duties;
    plan->source_tables = std::move(source_tables);
    try {
      Planner(model, *plan).run();
    } catch (Error& error) {
      // The descriptions may be remembered from before a change of the source.
      throw std::move(error).with_retry(Retry::stale_source);
    }
    model.read_plan = plan;
  }
  return model.read_plan;
}

void explain_source_error(const ReadPlan& plan, const Error& error) {
  for (size_t number = 0; number < plan.duties.size(); ++number) {
    if (const Step& step = plan.steps[number]; step.selection && error.context.ends_with(step.selection->context)) {
      const ReadPlan::Source& source = plan.sources[step.source];
      unit::find_source(source.name)->explain(error, *step.selection, source.access);
    }
  }
}

std::vector<unit::Duty> full_duties(const unit::Model& model) {
  std::vector<unit::Duty> duties;
  duties.reserve(model.links.size());
  for (const unit::Link& link : model.links) {
    duties.push_back(link.population->enabled ? unit::Duty::runs : unit::Duty::disabled);
  }
  return duties;
}

}  // namespace lu::sync

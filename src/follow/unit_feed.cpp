#include "follow/unit_feed.hpp"

#include "pg/user_sql.hpp"
#include "sync/read_plan.hpp"
#include "transform/text_map.hpp"

namespace lu::follow {
namespace {

bool has_all(const Names& names, const Names& wanted) {
  return std::ranges::all_of(wanted, [&](const std::string& name) { return std::ranges::count(names, name) > 0; });
}

void add_missing(Names& names, const Names& more) {
  std::ranges::copy_if(more, std::back_inserter(names),
                       [&](const std::string& name) { return !has_all(names, {name}); });
}

// Returns false if `work` fails with an error of one of these classes.
bool succeeds(std::initializer_list<std::string_view> classes, const std::function<void()>& work) {
  const auto is_expected = [&](std::string_view state) {
    return std::ranges::any_of(classes, [&](std::string_view prefix) { return state.starts_with(prefix); });
  };
  try {
    pg::subtransaction([&] {
      work();
      return pg::Outcome::keep;
    });
    return true;
  } catch (const Error& error) {
    if (!is_expected(error.sqlstate)) {
      throw;
    }
  } catch (const pg::CaughtError& error) {
    if (!is_expected(error.sqlstate())) {
      throw;
    }
  }
  return false;
}

// With a subquery or the time in it, a row that stays as it is can come to pass or fail the filter.
bool depends_only_on_row(Oid table, const std::string& filter) {
  bool is_immutable = false;
  succeeds({"0A", "22", "3F", "42"}, [&] {
    Expr* const expression = pg::compile_row_expression(table, filter, BOOLOID, -1);
    is_immutable = !pg::call(contain_mutable_functions, reinterpret_cast<Node*>(expression));
  });
  return is_immutable;
}

std::string why_not_watched(const unit::Model& model, const sync::Step& step, const std::string& source) {
  const Population& population = *step.link.population;
  if (population.local || !population.query.empty()) {
    return "is a query";
  }
  if (const std::string own = unit::source_name(model.unit, population); own != source) {
    return cat("reads source ", in_quotes(own));
  }
  return step.selection->from->is_table ? "" : "reads no plain table";
}

}  // namespace

// Turns the changes of one source table into what they say about one table here.
class UnitFeed::Reading {
 public:
  Reading(const UnitFeed& feed, const unit::Model& model, std::vector<size_t> links, sync::TouchFinder& finder)
      : feed_(feed),
        model_(model),
        links_(std::move(links)),
        first_(feed.links_[links_.front()]),
        source_table_(feed.tables_.at(first_.from->oid)),
        table_(model.links[links_.front()].table),
        finder_(finder),
        lookup_(lookup_columns()),
        map_(make_map()),
        mapper_(map_),
        key_of_(lookup_),
        changed_(lookup_),
        gone_(lookup_) {}

  // Returns false if the changes do not tell enough.
  bool read(const TableChanges& changes) {
    bool is_enough = true;
    {
      rows::RowMemory memory;
      changes.for_each([&](const Change& change) {
        memory.next_row();
        is_enough = is_enough && add(change);
      });
    }
    if (is_enough && !lookup_.empty()) {
      finder_.add_keys(table_, lookup_, changed_, false);
      finder_.add_keys(table_, lookup_, gone_, true);
    }
    return is_enough;
  }

 private:
  [[nodiscard]] Columns lookup_columns() const {
    const TableDef& table = model_.tables[table_];
    const bool is_key = std::ranges::count(table.keys, first_.lookup) > 0;
    return is_key ? table.key_columns(first_.lookup) : table.find_all(first_.lookup);
  }

  transform::ColumnMap make_map() {
    Names names = first_.lookup;
    for (const size_t link : links_) {
      add_missing(names, feed_.links_[link].link_columns);
    }
    const TableDef& table = model_.tables[table_];
    const Columns columns = table.find_all(names);
    const source::Selection selection =
        source::find_source(feed_.source_)->select(first_.from, table, {.only = columns}, "");
    std::optional<transform::ColumnMap> map = transform::text_map(*selection.map, columns);
    if (!map) {
      throw Error(sqlstate::invalid_parameter, "the feed's text of a key cannot be read here");
    }
    return std::move(*map);
  }

  [[nodiscard]] const rows::Field& field(rows::Fields row, const std::string& column) const {
    const Names& columns = source_table_.columns;
    return row[std::ranges::find(columns, column) - columns.begin()];
  }

  [[nodiscard]] bool is_sent(rows::Fields row, const Names& columns) const {
    return std::ranges::none_of(columns, [&](const std::string& name) { return field(row, name).length == unsent; });
  }

  // What the feed has not sent is NULL.
  rows::Row map(rows::Fields row) {
    fields_.clear();
    for (const transform::ColumnMap::Item& item : map_.items) {
      const rows::Field& given = field(row, item.column->name);
      fields_.push_back(given.length < 0 ? rows::Field{} : given);
    }
    return mapper_.map(fields_);
  }

  [[nodiscard]] bool keeps_lookup(const Change& change) const {
    return !change.new_row.empty() && std::ranges::all_of(first_.lookup, [&](const std::string& name) {
      const rows::Field& before = field(change.old_row, name);
      const rows::Field& after = field(change.new_row, name);
      return after.length == unsent || (before.length == after.length &&
                                        (before.length < 0 || memcmp(before.data, after.data, before.length) == 0));
    });
  }

  bool add(const Change& change) {
    return (change.old_row.empty() || add_old_row(change)) && (change.new_row.empty() || add_new_row(change));
  }

  // Where the row was follows from its old link, or else from its copy here, unless its population leaves none.
  bool add_old_row(const Change& change) {
    const rows::Row row = map(change.old_row);
    const bool is_found = (keeps_lookup(change) ? changed_ : gone_).insert(key_of_.read(row)).first != rows::absent;
    return std::ranges::all_of(links_, [&](size_t link) {
      if (!is_sent(change.old_row, feed_.links_[link].link_columns)) {
        return is_found && model_.links[link].population->mode != Mode::remove;
      }
      finder_.add_link_values(link, row);
      return true;
    });
  }

  bool add_new_row(const Change& change) {
    const rows::Row row = map(change.new_row);
    // A row with its key may be here already, as a seeded one is.
    if (change.old_row.empty() || !keeps_lookup(change)) {
      changed_.insert(key_of_.read(row));
    }
    return std::ranges::all_of(links_, [&](size_t link) {
      finder_.add_link_values(link, row);
      return is_sent(change.new_row, feed_.links_[link].link_columns);
    });
  }

  const UnitFeed& feed_;
  const unit::Model& model_;
  std::vector<size_t> links_;
  const FedLink& first_;
  const FedTable& source_table_;
  size_t table_;
  sync::TouchFinder& finder_;
  Columns lookup_;
  transform::ColumnMap map_;
  transform::RowMapper mapper_;
  rows::KeyReader key_of_;
  rows::KeySet changed_;
  rows::KeySet gone_;
  std::vector<rows::Field> fields_;
};

UnitFeed::UnitFeed(unit::Model& model, const std::string& source)
    : source_(source), version_(version_of(model)), links_(model.links.size()) {
  source::forget_tables();
  const std::shared_ptr<const sync::ReadPlan> plan = sync::plan_reads(model, sync::full_duties(model));
  for (size_t table = 0; table < model.tables.size(); ++table) {
    is_read_by_key_.push_back(!plan->by_key_steps[table].empty() && !plan->is_revised[table]);
  }
  for (size_t number = 0; number < links_.size(); ++number) {
    const sync::Step& step = plan->steps[number];
    FedLink& link = links_[number];
    if (step.selection) {
      link.gap = why_not_watched(model, step, source);
    }
    if (!step.selection || !link.gap.empty()) {
      continue;
    }
    const source::Selection& selection = *step.selection;
    watch(selection);
    link.from = selection.from;
    link.key = names_of(plan->keys[step.link.table]);
    link.link_columns = names_of(selection.link);
    if (const KeyFilter* const filter = key_filter_of(selection.link)) {
      add_missing(link.link_columns, filter->columns);
    }
    for (const transform::ColumnMap::Item& item : selection.map->items) {
      link.copied.push_back(item.column->name);
    }
    const Oid target = selection.map->target->oid;
    if (!std::ranges::all_of(selection.filters, std::bind_front(depends_only_on_row, target))) {
      link.gap = "has a filter that depends on more than the row";
    }
  }
}

std::string UnitFeed::version_of(const unit::Model& model) {
  return cat(model.unit.instance_table, " ", model.unit.revision);
}

void UnitFeed::watch(const source::Selection& selection) {
  auto table = std::ranges::find(watched_, selection.from->oid, [](const Watched& one) { return one.table->oid; });
  if (table == watched_.end()) {
    table = watched_.insert(table, {selection.from, false, {}, version_});
  }
  table->with_children = table->with_children || selection.reads_children();
  if (std::ranges::count(table->targets, selection.map->target->oid) == 0) {
    table->targets.push_back(selection.map->target->oid);
  }
}

Names UnitFeed::choose_columns(Oid table, const Identity& identity) {
  FedTable& fed = tables_[table] = {identity, {}};
  for (FedLink& link : links_) {
    if (link.from == nullptr || link.from->oid != table) {
      continue;
    }
    const bool has_key = !link.key.empty() && std::ranges::all_of(link.key, std::bind_front(&Identity::has, &identity));
    link.lookup = has_key                                                       ? link.key
                  : !identity.is_full && has_all(link.copied, identity.columns) ? identity.columns
                                                                                : Names{};
    add_missing(fed.columns, link.lookup);
    add_missing(fed.columns, link.link_columns);
  }
  // A row of no fields would look like none.
  if (fed.columns.empty()) {
    fed.columns.push_back(std::ranges::find(watched_, table, [](const Watched& one) { return one.table->oid; })
                              ->table->columns.at(0)
                              .name);
  }
  return fed.columns;
}

unit::FollowMark UnitFeed::mark() const {
  unit::FollowMark mark;
  for (const FedLink& link : links_) {
    const Identity* const identity = link.from == nullptr ? nullptr : &tables_.at(link.from->oid).identity;
    mark.is_fed.push_back(identity != nullptr && link.gap.empty() && identity->is_fed);
  }
  return mark;
}

std::optional<sync::Touched> UnitFeed::find_touched(const unit::Model& model, const Changes& changes) const {
  std::map<std::pair<Oid, size_t>, std::vector<size_t>> links_by_tables;  // the source's and the unit's
  std::set<size_t> whole_tables;
  for (size_t number = 0; number < links_.size(); ++number) {
    const auto changed = is_watched(number) ? changes.tables().find(links_[number].from->oid) : changes.tables().end();
    if (changed == changes.tables().end()) {
      continue;
    }
    const unit::Link& link = model.links[number];
    if (link.population->is_whole()) {
      whole_tables.insert(link.table);
    } else if (changed->second.is_all()) {
      return std::nullopt;
    } else {
      links_by_tables[{changed->first, link.table}].push_back(number);
    }
  }
  std::optional<sync::Touched> touched;
  // Another customer's key need not fit its column here, and a key of type money cannot be read at all.
  succeeds({"22", "23", "P0"}, [&] {
    sync::TouchFinder finder(model, is_read_by_key_);
    for (const auto& [tables, links] : links_by_tables) {
      if (!Reading(*this, model, links, finder).read(changes.tables().at(tables.first))) {
        return;
      }
    }
    touched.emplace(finder.finish()).whole_tables.merge(whole_tables);
  });
  return touched;
}

}  // namespace lu::follow

// Adds the populations that plan::discover proposes, as far as the source can serve them.
//
// What the source lacks is no error: the link is left out, and one notice lists all that was odd.
#include "define/edit.hpp"

#include "catalog/table_rules.hpp"
#include "catalog/tables.hpp"
#include "plan/table_rules.hpp"
#include "unit/model.hpp"

namespace lu::define {
namespace {

// The lines of discovery's one notice.
enum class Note : std::uint8_t {
  missing_table,
  missing_column,
  skipped,
  partition_key,
  inherited_key,
  extra_column,
  extra_table
};

using Notes = std::map<Note, std::set<std::string>>;

void report_notes(const Unit& unit, const Notes& notes) {
  static const std::map<Note, std::string_view> headings{
      {Note::missing_table, "Left out, since the source lacks them"},
      {Note::missing_column, "Links left out, since the source lacks their columns"},
      {Note::skipped, "Links left out, since their columns are skipped"},
      {Note::partition_key, "Keys of partitions count for"},
      {Note::inherited_key, "Keys of inheritance parents count for"},
      {Note::extra_column, "Source columns with no local counterpart"},
      {Note::extra_table, "Source child tables with no local counterpart"}};
  const auto line = [](const Notes::value_type& entry) {
    return cat(headings.at(entry.first), ": ", short_list({entry.second.begin(), entry.second.end()}), ".");
  };
  if (!notes.empty()) {
    pg::report(NOTICE, Error(sqlstate::success, cat("discovery has notes on unit ", in_quotes(unit.name)))
                           .with_detail(join(notes, "\n", line)));
  }
}

// What the source says about each table that discovery might use.
class Survey {
 public:
  Survey(const Unit& unit, const std::vector<plan::Discovered>& candidates, LockedTables& locked) : locked_(locked) {
    std::vector<Population> readers;
    std::vector<Oid> tables;
    const auto consider = [&](const Population& population) {
      tables.push_back(population.target);
      if (!population.query.empty()) {
        filled_by_query_.insert(population.target);
      } else if (population.enabled && shapes_.emplace(population.target, nullptr).second) {
        readers.push_back(population);
      }
    };
    for (const plan::Discovered& candidate : candidates) {
      consider(candidate.population);
    }
    std::ranges::for_each(unit.populations, consider);
    locked.read(tables);

    const source::TableDefs shapes = describe_populations(unit, readers, locked);
    for (size_t i = 0; i < readers.size(); ++i) {
      shapes_[readers[i].target] = shapes[i];
      const source::Origin origin = unit::origin_of(unit, readers[i], locked[readers[i].target]);
      source_tables_.emplace(origin.schema, origin.table);
    }
    for (const SkippedColumn& column : catalog::read_skipped_columns(tables)) {
      skipped_.emplace(column.table, column.column);
    }
  }

  [[nodiscard]] const TableDef* shape_of(Oid table) const {
    const auto found = shapes_.find(table);
    return found == shapes_.end() ? nullptr : found->second.get();
  }

  bool is_usable(const plan::Link& link, Notes& notes) {
    const TableDef* const shape = shape_of(link.target);
    if (shape == nullptr || !shape->exists) {
      notes[Note::missing_table].insert(locked_[link.target].label);
      return false;
    }
    const TableDef* const parent_shape = filled_by_query_.contains(link.parent) ? nullptr : shape_of(link.parent);
    return can_read(link.target, link.columns, shape, notes) &&
           can_read(link.parent, link.parent_columns, parent_shape, notes);
  }

  void note_extras(const Unit& unit, Notes& notes) {
    const std::set<Oid> owned = plan::owned_tables(unit);
    for (const auto& [oid, order] : plan::table_orders(unit)) {
      const TableDef* const shape = shape_of(oid);
      if (shape == nullptr) {
        continue;
      }
      const TableDef& table = locked_[oid];
      for (const Column& column : shape->columns) {
        if (table.find(column.name) == nullptr) {
          notes[Note::extra_column].insert(cat(table.label, ".", column.name));
        }
      }
      for (const ForeignKey& key : shape->foreign_keys) {
        const std::pair child(key.child_table.root_schema, key.child_table.root_name);
        const std::string& local_schema = child.first == unit.source_schema ? table.schema : child.first;
        if (owned.contains(oid) && key.parent_table.root == shape->oid && !source_tables_.contains(child) &&
            !catalog::table_exists(local_schema, child.second)) {
          notes[Note::extra_table].insert(cat(child.first, ".", child.second));
        }
      }
    }
  }

 private:
  bool can_read(Oid table, const Names& columns, const TableDef* shape, Notes& notes) {
    return std::ranges::all_of(columns, [&](const std::string& column) {
      const bool is_skipped = skipped_.contains({table, column});
      const bool is_missing = shape != nullptr && shape->find(column) == nullptr;
      if (is_skipped || is_missing) {
        notes[is_skipped ? Note::skipped : Note::missing_column].insert(cat(locked_[table].label, ".", column));
      }
      return !is_skipped && !is_missing;
    });
  }

  LockedTables& locked_;
  std::map<Oid, std::shared_ptr<const TableDef>> shapes_;
  std::set<std::pair<std::string, std::string>> source_tables_;
  std::set<Oid> filled_by_query_;
  std::set<std::pair<Oid, std::string>> skipped_;
};

Unit with_added(Unit unit, const std::vector<plan::Discovered>& found, const plan::Attempt& attempt) {
  for (const plan::Discovered& each : found) {
    unit.populations.push_back(each.population);
  }
  plan::check_rules(unit, attempt);
  return unit;
}

}  // namespace

void discover_populations(Edit& edit) {
  discover_links(edit, [](const plan::Link&) { return true; });
}

void discover_links(Edit& edit, const plan::Usable& is_wanted) {
  Unit& unit = edit.unit;
  const plan::Schema schema = catalog::read_schema_of(unit);
  const Unit resolved = catalog::with_patterns_resolved(unit, schema);
  std::set<plan::Link> settled = plan::overruled_links(unit, schema);
  settled.insert(edit.discovered.begin(), edit.discovered.end());
  const plan::Attempt attempt{
      cat("cannot discover the populations of unit ", in_quotes(unit.name)), {}, catalog::table_label};
  const auto discover = [&](const plan::Usable& usable) {
    return plan::discover(resolved, schema, settled, usable, attempt);
  };

  // A first pass finds every table that could be needed, so that the source is asked once.
  const std::vector<plan::Discovered> candidates = discover(is_wanted);
  with_added(unit, candidates, attempt);
  Survey survey(unit, candidates, edit.tables);
  Notes notes;
  const std::vector<plan::Discovered> found =
      discover([&](const plan::Link& link) { return is_wanted(link) && survey.is_usable(link, notes); });
  unit = with_added(unit, found, attempt);

  std::set<std::pair<Oid, Names>> scans;
  for (const auto& [population, origin] : found) {
    edit.discovered.insert(plan::link_of(population).canonical());
    if (origin != plan::KeyOrigin::declared) {
      const Oid child = population.owned ? population.target : population.parent;
      notes[origin == plan::KeyOrigin::partition ? Note::partition_key : Note::inherited_key].insert(
          edit.tables[child].label);
    }
    if (scans.emplace(population.target, population.columns).second) {
      Assert(survey.shape_of(population.target) != nullptr);
      warn_if_unindexed(unit, population, *survey.shape_of(population.target));
    }
  }
  survey.note_extras(unit, notes);
  report_notes(unit, notes);
}

}  // namespace lu::define

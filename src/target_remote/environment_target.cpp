#include "target_remote/environment_target.hpp"

namespace lu::target_remote {
namespace {

constexpr size_t max_bytes_per_statement = size_t{16} << 20U;

std::string misread_money_reason(const Database& database, rows::StagedTable& staged, uint32 entry,
                                 const Column& column) {
  const std::string row =
      staged[entry].has_key ? cat("row ", rows::describe_key(staged.key_columns(), staged.keys()[entry])) : "a row";
  return cat("column ", in_quotes(column.name), " of table ", staged.table().label, " holds money in ", row,
             ", which the environment could misread: its lc_monetary, ", in_quotes(database.monetary_locale),
             ", has another notation than this session's");
}

// The names that a row without a key gets when the deletion of other entities sets its foreign keys to NULL.
std::vector<RowName> names_once_cleared(const Database& database, size_t table, rows::Row row) {
  constexpr size_t max_forms = 32;
  const TableDef& there = database.tables[table];
  std::vector<Columns> forms(1);  // the cleared columns of each
  for (const auto& [key, child, parent] : database.references.all) {
    if (child.table != table || key.on_delete != FKCONSTR_ACTION_SETNULL || forms.size() == max_forms ||
        std::ranges::any_of(child.columns, [&](const Column* column) { return row.nulls[column->position]; })) {
      continue;
    }
    const Columns cleared = key.cleared_columns.empty() ? child.columns : there.find_all(key.cleared_columns);
    for (size_t form = 0, count = forms.size(); form < count; ++form) {
      forms.push_back(forms[form]);
      std::ranges::copy(cleared, std::back_inserter(forms.back()));
    }
  }
  std::vector<RowName> names;
  rows::RowBuffer changed(there.width);
  for (size_t form = 1; form < forms.size(); ++form) {
    changed.assign(row);
    std::ranges::for_each(forms[form], [&](const Column* column) { changed.nulls[column->position] = true; });
    names.push_back(database.name_of(table, changed.row()));
  }
  return names;
}

// The columns that the actions of a table's foreign keys can change, if one does more than clear them on a deletion.
// Those of secondary links are not among them, so the rows that are equal in all others are found together.
Columns columns_of_actions(const Database& database, size_t table) {
  Columns columns;
  bool only_clears = true;
  for (const size_t number : database.references.leaving[table]) {
    const write::Reference& reference = database.references.all[number];
    const ForeignKey& key = reference.key;
    const bool sets_values = key.on_delete == FKCONSTR_ACTION_SETDEFAULT ||
                             (key.on_update != FKCONSTR_ACTION_NOACTION && key.on_update != FKCONSTR_ACTION_RESTRICT);
    if (sets_values || key.clears_on_delete) {
      std::ranges::copy(reference.child.columns, std::back_inserter(columns));
    }
    only_clears = only_clears && !sets_values;
  }
  for (const size_t number : database.model.owning_links[table]) {
    const unit::Link& link = database.model.links[number];
    std::erase_if(columns, [&](const Column* column) {
      return database.is_secondary(link) && std::ranges::count(link.columns, column->name, &Column::name) > 0;
    });
  }
  return only_clears ? Columns{} : columns;
}

}  // namespace

Names ids_of(std::span<const Entity> entities) {
  Names ids;
  std::ranges::transform(entities, std::back_inserter(ids), &Entity::id);
  return ids;
}

EnvironmentTarget::EnvironmentTarget(const Destination& destination, std::span<const Entity> entities, Care care)
    : destination_(destination),
      database_(destination.database),
      model_(database_.model),
      entities_(entities),
      care_(care),
      store_(static_cast<size_t>(work_mem) * 1024),
      sequences_(database_.sequences),
      rows_(entities.size()) {
  std::erase_if(sequences_, [](const Database::Sequence& sequence) { return !sequence.is_movable; });
  for (const TableDef& table : database_.tables) {
    keys_.push_back(table.keys);
    present_.emplace_back(table);
  }
  make_staged_tables();
}

void EnvironmentTarget::make_staged_tables() {
  const pg::UseMemory use(memory_);
  staged_.clear();
  for (size_t number = 0; const TableDef& table : database_.tables) {
    staged_.emplace_back(table, present_[number].layout,
                         keys_[number].empty() ? Columns{} : table.key_columns(keys_[number].front()),
                         std::span<const rows::Supplier>(), store_);
    ++number;
  }
}

// A version may be older than a table's key.
void EnvironmentTarget::expect_only(size_t table, const Names& columns) {
  Assert(staged_[table].size() == 0);
  const auto is_missing = [&](const std::string& name) { return std::ranges::count(columns, name) == 0; };
  if (std::erase_if(keys_[table], [&](const Names& key) { return std::ranges::any_of(key, is_missing); }) > 0) {
    make_staged_tables();
  }
}

void EnvironmentTarget::add(size_t table, const rows::MappedRow& row, write::Scope scope) {
  const uint32 entry = staged_[table].add_wanted(row, scope.entity, scope.is_owned);
  rows_[scope.entity].wanted.push_back({table, entry, scope.is_owned});
  for (const Column* column : database_.misread_money[table]) {
    if (std::ranges::count(row.given, column->position) > 0 && !row.nulls[column->position]) {
      reject(scope.entity, misread_money_reason(database_, staged_[table], entry, *column));
    }
  }
  for (Database::Sequence& sequence : sequences_) {
    if (sequence.table == table && !entities_[scope.entity].is_generated) {
      sequence.feed.note(row);
    }
  }
}

std::vector<write::Counts> EnvironmentTarget::finish() {
  find_present_rows();
  std::vector<write::Counts> counts;
  for (size_t table = 0; table < staged_.size(); ++table) {
    counts.push_back(
        changes_.emplace_back(write::diff(staged_[table], present_[table])).counts(model_.tables[table].oid));
  }
  for (size_t entity = 0; entity < entities_.size(); ++entity) {
    reject_foreign_rows(entity);
    reject_foreign_root(entity);
    reject_doubled_rows(entity);
    reject_unwritable_rows(entity);
  }
  reject_taken_keys();
  reject_reserved_rows();
  if (rejections.empty()) {
    lock_referenced_rows();
  }
  reject_broken_keys();
  if (!rejections.empty()) {
    return {};
  }
  std::vector<Command> commands;
  const std::vector<TablePlan> plans = plan_writes(commands);
  database_.has_parked = database_.has_parked || !commands.empty();
  commands.push_back(write_statement(database_, staged_, plans, sequences_, !commands.empty()));
  if (entities_.size() > 1 && commands.back().bytes() > max_bytes_per_statement) {
    throw Error(sqlstate::limit_exceeded, "the entities are too large for one statement");
  }
  key_actions_.append_to(commands);
  database_.lifted.surround(commands);
  copy_objects_there(database_.session, objects_);
  // If the commit fails, the record goes with the caller's subtransaction.
  database_.session.commit(commands, [&] { record_rows(); });
  for (size_t need = 0; need < database_.needs.size(); ++need) {
    note_leftovers(need);
  }
  note_released_objects();
  note_referenced_roots();
  return counts;
}

void EnvironmentTarget::reject(size_t entity, std::string reason) {
  const auto [earlier, is_first] = rejections.try_emplace(entities_[entity].id, reason);
  earlier->second = std::min(earlier->second, reason);  // so that it does not depend on the order of the rows
}

uint32 EnvironmentTarget::entry_at(PresentRow row) {
  return staged_[row.table].find_local(row.place, present_[row.table].read(row.place));
}

bool EnvironmentTarget::will_change(size_t table, rows::Place place) {
  rows::StagedTable& staged = staged_[table];
  const uint32 entry = entry_at({table, place});
  return entry != rows::absent && (staged[entry].will_write || write::is_leaving(staged[entry], staged.judge(entry)));
}

// The columns that a wanted row does not give keep their present values.
rows::Row EnvironmentTarget::written_row(size_t table, uint32 entry, rows::MergedRow& merged) {
  staged_[table].merge(entry, merged);
  if (const rows::Place place = staged_[table][entry].place; place.exists()) {
    std::vector<int> changed;
    write::merge_with_present(staged_[table].layout(), present_[table].read(place), merged, changed);
  }
  return merged.row();
}

rows::Row EnvironmentTarget::named_row(size_t table, uint32 entry, rows::MergedRow& merged) {
  if (const rows::Place place = staged_[table][entry].place; place.exists()) {
    return present_[table].read(place);
  }
  staged_[table].merge(entry, merged);
  return merged.row();
}

RowName EnvironmentTarget::name_of(size_t table, uint32 entry) {
  rows::MergedRow merged(staged_[table].width());
  return database_.name_of(table, named_row(table, entry, merged));
}

std::optional<RowName> EnvironmentTarget::name_despite_actions(size_t table, uint32 entry) {
  const Columns columns = staged_[table][entry].has_key ? Columns{} : columns_of_actions(database_, table);
  if (columns.empty()) {
    return std::nullopt;
  }
  rows::MergedRow merged(staged_[table].width());
  rows::RowBuffer rest(database_.tables[table].width);
  rest.assign(named_row(table, entry, merged));
  std::ranges::for_each(columns, [&](const Column* column) { rest.nulls[column->position] = true; });
  return name_group(database_.name_of(table, rest.row()), 0);  // no row's own name
}

// The names that outlast the actions of keys stand between the two by the row's links.
std::vector<RowName> EnvironmentTarget::all_names_of(size_t table, uint32 entry) {
  std::vector<RowName> names{name_of(table, entry)};
  if (staged_[table][entry].has_key || !database_.secondary_tables.contains(table)) {
    return names;
  }
  const TableDef& there = database_.tables[table];
  Columns links = there.all_columns();
  std::erase_if(links, [&](const Column* column) {
    return std::ranges::none_of(model_.owning_links[table], [&](size_t link) {
      return std::ranges::count(model_.links[link].columns, column->name, &Column::name) > 0;
    });
  });
  rows::MergedRow merged(staged_[table].width());
  const rows::Row row = named_row(table, entry, merged);
  const auto [by_links, with_columns] = name_by_links(model_.tables[table].oid, there, links, row);
  names.push_back(by_links);
  std::ranges::copy(names_once_cleared(database_, table, row), std::back_inserter(names));
  if (const std::optional<RowName> lasting = name_despite_actions(table, entry)) {
    names.push_back(*lasting);
  }
  names.push_back(with_columns);
  return names;
}

uint32 EnvironmentTarget::entry_named(const write::KeyEnd& parent, rows::Key key) const {
  const rows::StagedTable& staged = staged_[parent.table];
  return std::ranges::equal(parent.columns, staged.key_columns(), {}, &Column::position, &Column::position)
             ? staged.keys().find(key)
             : rows::absent;
}

}  // namespace lu::target_remote

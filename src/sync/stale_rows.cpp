#include "sync/stale_rows.hpp"

namespace lu::sync {
namespace {

// The unwritten rows that would be in the way of these, once the call has rewritten them. It changes nothing.
std::vector<Candidate> find_next_conflicts(write::LocalTarget& store, size_t table,
                                           const std::vector<Candidate>& rows) {
  write::TargetTable& target = store[table];
  std::vector<rows::Place> blocking;
  pg::subtransaction([&] {
    const pg::ScratchMemory memory(CurTransactionContext);
    write::RowReader reader = store.reader(table);
    write::ChangeWriter remover(target.local, store.snapshot, {.triggers = write::Triggers::none});
    write::ChangeWriter prober(target.local, store.snapshot, {.triggers = write::Triggers::none});
    remover.begin(CMD_DELETE);
    prober.begin(CMD_INSERT);
    const auto take_away = [&](rows::Place place) {
      reader.lock(place, LockTupleExclusive);
      remover.remove(place);
    };
    std::ranges::for_each(rows, [&](const Candidate& row) { take_away(target.staged[row.entry].place); });
    rows::MergedRow merged(target.staged.width());
    for (const Candidate& row : rows) {
      target.staged.merge(row.entry, merged);
      prober.merge_with_old(target.staged[row.entry].place, merged);
      // One row may hide another, under a second constraint.
      for (std::optional<rows::Place> other; (other = prober.find_conflict(merged.row())) && reader.try_read(*other);) {
        blocking.push_back(*other);
        take_away(*other);
      }
    }
    return pg::Outcome::roll_back;
  });
  std::vector<Candidate> next;
  write::RowReader reader = store.reader(table);
  for (const rows::Place place : blocking) {
    const uint32 entry = target.staged.add_local(place, reader.read(place));
    const rows::Verdict verdict = target.staged.judge(entry);
    if (!verdict.supplied && !target.staged[entry].kept && !write::is_leaving(target.staged[entry], verdict)) {
      next.push_back({entry});
    }
  }
  return next;
}

bool changes_any(write::TargetTable& target, write::RowReader& reader, uint32 entry, const Columns& columns) {
  rows::MergedRow merged(target.staged.width());
  target.staged.merge(entry, merged);
  const rows::Row old = reader.read(target.staged[entry].place);
  return std::ranges::any_of(
      columns, [&](const Column* column) { return changes_column(target.local.layout(), *column, old, merged); });
}

}  // namespace

struct StaleRows::Holder {
  const Pointer* pointer;
  size_t row;  // among the rows of its table that are being judged; none outside the unit
  uint32 target;
};

bool StaleRows::may_remove(const Candidate& row) const {
  return !row.is_generated && !row.has_other_source && (row.was_brought() || options_.adopt) &&
         (!row.is_stored_root || options_.on_missing == OnMissing::remove);
}

void StaleRows::clear_conflicts(std::span<const write::Conflict> conflicts) {
  Candidates rows(store_.size());
  Causes causes;
  for (const write::Conflict& conflict : conflicts) {
    rows::StagedTable& staged = store_[conflict.table].staged;
    if (staged[conflict.entry].read_again || staged[conflict.entry].kept || staged.judge(conflict.entry).supplied) {
      throw conflict.error;
    }
    if (causes.try_emplace({conflict.table, conflict.entry}, &conflict).second) {
      rows[conflict.table].push_back({conflict.entry});
    }
  }
  const std::vector<std::vector<Presence>> presence = read_again(rows);
  Candidates updated(store_.size());
  Candidates evicted(store_.size());
  for (size_t table = 0; table < rows.size(); ++table) {
    for (size_t i = 0; i < rows[table].size(); ++i) {
      const Candidate& row = rows[table][i];
      const Error& error = causes.at({table, row.entry})->error;
      const bool is_supplied = store_[table].staged.judge(row.entry).supplied;
      if (row.is_generated || (!is_supplied && presence[table][i] != Presence::absent)) {
        throw Error(error);
      }
      if (!options_.adopt && (is_supplied ? table == claims_.model.root && !row.is_copy() : !row.was_brought())) {
        throw Error(error).with_hint(cat("No sync wrote the second. Change or delete it, or let adopt => true ",
                                         is_supplied ? "update it from the source." : "remove it."));
      }
      if (!is_supplied && !may_remove(row)) {
        throw Error(error);
      }
      store_[table].staged[row.entry].evicted = !is_supplied;
      (is_supplied ? updated : evicted)[table].push_back({row.entry});
    }
  }
  remove_holders(std::move(evicted), causes);
  follow_conflict_chains(std::move(updated));
}

// Where each row takes the value of the next, a write for each link of the chain would take quadratic time. A row that
// the source lacks ends its chain, and is judged when the next write meets it.
void StaleRows::follow_conflict_chains(Candidates asked) {
  while (!is_empty(asked)) {
    for (size_t table = 0; table < asked.size(); ++table) {
      if (!asked[table].empty()) {
        asked[table] = find_next_conflicts(store_, table, asked[table]);
        std::erase_if(asked[table],
                      [&](const Candidate& row) { return !ask_by_key(plan_, store_, fetcher_, table, row.entry); });
      }
    }
    fetcher_.follow();
    for (size_t table = 0; table < asked.size(); ++table) {
      std::erase_if(asked[table],
                    [&](const Candidate& row) { return !store_[table].staged.judge(row.entry).supplied; });
    }
  }
}

// By table and row, for those that are not supplied afterwards.
std::vector<std::vector<Presence>> StaleRows::read_again(Candidates& rows) {
  claims_.find_owners(rows);
  claims_.find_provenance(rows);
  std::vector<std::vector<Presence>> presence;
  for (size_t table = 0; table < rows.size(); ++table) {
    presence.push_back(look_on_source(plan_, store_, fetcher_, table, rows[table]));
    for (size_t i = 0; i < rows[table].size(); ++i) {
      rows::Entry& entry = store_[table].staged[rows[table][i].entry];
      entry.read_again = true;
      if (presence[table][i] == Presence::present && !entry.has_key) {
        store_[table].found_on_source.insert(rows[table][i].entry);
      }
      if (presence[table][i] != Presence::absent && !rows[table][i].is_generated) {
        ask_by_key(plan_, store_, fetcher_, table, rows[table][i].entry);
      }
    }
  }
  fetcher_.follow();
  store_.match_by_key();
  return presence;
}

bool StaleRows::clear_holders(const Candidates& leaving) {
  Candidates held(leaving.size());
  for (size_t table = 0; table < leaving.size(); ++table) {
    std::ranges::copy_if(leaving[table], std::back_inserter(held[table]), [&](const Candidate& row) {
      return row.is_referenced && !store_[table].staged.judge(row.entry).removed;
    });
  }
  Causes none;
  return remove_holders(std::move(held), none);
}

bool StaleRows::clear_holders(const std::vector<write::Changes>& changes) {
  Candidates changed(changes.size());
  for (size_t table = 0; table < changes.size(); ++table) {
    Columns columns;
    for (const size_t number : store_.references.arriving[table]) {
      std::ranges::copy_if(store_.references.all[number].parent.columns, std::back_inserter(columns),
                           [&](auto* column) {
                             return std::ranges::count(plan_.keys[table], column->position, &Column::position) == 0;
                           });
    }
    if (columns.empty() || changes[table].updates.empty()) {
      continue;
    }
    write::RowReader reader = store_.reader(table);
    rows::RowMemory memory;
    for (const uint32 entry : changes[table].updates) {
      memory.next_row();
      if (changes_any(store_[table], reader, entry, columns)) {
        changed[table].push_back({entry});
      }
    }
  }
  Causes none;
  return remove_holders(std::move(changed), none);
}

// Adds each holder that is in the unit's tables to `rows`, once.
std::vector<StaleRows::Holder> StaleRows::find_holders(Candidates& leaving, Candidates& rows) {
  std::vector<Holder> holders;
  std::map<std::pair<size_t, uint32>, size_t> numbers;
  for (Pointer& pointer : claims_.pointers().all) {
    if (pointer.kind == Pointer::Kind::need || leaving[pointer.target.table].empty()) {
      continue;
    }
    const pg::ScratchMemory memory;
    const CandidatesByKey targets(store_, pointer.target, leaving);
    const size_t table = pointer.holder.table;
    write::TargetTable& target = store_[pointer.target.table];
    write::RowReader reader = store_.reader(pointer.target.table);
    rows::KeySet lost(pointer.target.columns);
    std::vector<uint32> entries;  // by lost key
    for (uint32 key = 0; key < targets.keys.size(); ++key) {
      const uint32 entry = targets.candidates[key].front()->entry;
      if (write::is_leaving(target.staged[entry], target.staged.judge(entry)) ||
          (pointer.reference != nullptr && changes_any(target, reader, entry, pointer.target.columns))) {
        lost.insert(targets.keys[key]);
        entries.push_back(entry);
      }
    }
    claims_.pointers().find_holders(pointer, lost, [&](rows::Place place, rows::Row row, uint32 key) {
      size_t number = unit::none;
      if (table != write::outside) {
        const uint32 entry = store_[table].staged.add_local(place, row);
        number = numbers.try_emplace({table, entry}, rows[table].size()).first->second;
        if (number == rows[table].size()) {
          rows[table].push_back({entry});
        }
      }
      holders.push_back({&pointer, number, entries[key]});
    });
  }
  return holders;
}

// Each round looks only at the rows that the one before has evicted.
bool StaleRows::remove_holders(Candidates leaving, Causes& causes) {
  bool has_changed = false;
  while (!is_empty(leaving)) {
    Candidates rows(store_.size());
    const std::vector<Holder> holders = find_holders(leaving, rows);
    const std::vector<std::vector<Presence>> presence = read_again(rows);
    leaving.assign(store_.size(), {});
    for (const Holder& holder : holders) {
      const size_t table = holder.pointer->holder.table;
      if (table == write::outside) {
        has_changed = give_way(holder, Presence::unknown, causes) || has_changed;
        continue;
      }
      const Candidate& row = rows[table][holder.row];
      rows::Entry& entry = store_[table].staged[row.entry];
      const Presence answer = pinned_.contains({table, row.entry}) ? Presence::unknown : presence[table][holder.row];
      if (entry.evicted || store_[table].staged.judge(row.entry).supplied) {
        has_changed = true;
      } else if (answer == Presence::absent && may_remove(row) && !row.is_left_alone) {
        has_changed = entry.evicted = true;
        leaving[table].push_back({row.entry});
        if (const auto cause = causes.find({holder.pointer->target.table, holder.target}); cause != causes.end()) {
          causes.emplace(std::pair(table, row.entry), cause->second);
        }
      } else {
        has_changed = give_way(holder, answer, causes) || has_changed;
      }
    }
  }
  return has_changed;
}

// For a holder that stays as it is. Returns whether its target now stays too.
bool StaleRows::give_way(const Holder& holder, Presence presence, const Causes& causes) {
  const Pointer& pointer = *holder.pointer;
  const bool is_declared = pointer.kind == Pointer::Kind::declared;
  if (is_declared && presence == Presence::present) {
    return false;  // the source has the same orphan
  }
  const size_t table = pointer.target.table;
  if (const auto cause = causes.find({table, holder.target}); cause != causes.end()) {
    Error error = cause->second->error;
    error.detail += " The source no longer has the second, but other rows here reference it.";
    throw Error(std::move(error));
  }
  if (!is_declared) {
    return false;
  }
  rows::Entry& target = store_[table].staged[holder.target];
  if (presence == Presence::unknown) {
    target.evicted = false;
    target.kept = target.read_again = true;
    return pinned_.emplace(table, holder.target).second;
  }
  if (options_.only_compares) {
    return false;
  }
  const TableDef& definition = store_.table(table);
  const std::string broken = pointer.population == nullptr
                                 ? "a declared key"
                                 : cat("the link of ", unit::population_label(pointer.unit->unit, *pointer.population));
  throw Error(sqlstate::foreign_key_violation, cat("removing a row of table ", definition.label, " breaks ", broken))
      .with_detail(cat("Row ", rows::describe_row(definition, store_.reader(table).read(target.place)),
                       " is still referenced from table ", pointer.holder_table->table().label, "."))
      .with_hint("Delete or change the referencing row first. If no sync brought it, adopt => true removes it.");
}

void StaleRows::remove_superseded(const std::set<std::pair<size_t, uint32>>& linked) {
  Candidates unmatched(store_.size());
  for (const auto& [table, entry] : linked) {
    rows::StagedTable& staged = store_[table].staged;
    if (staged[entry].place.exists() && !staged[entry].locally_owned && !staged.judge(entry).supplied) {
      unmatched[table].push_back({entry});
    }
  }
  claims_.find_owners(unmatched);
  claims_.find_provenance(unmatched);
  for (std::vector<Candidate>& rows : unmatched) {
    std::erase_if(rows,
                  [&](const Candidate& row) { return !row.was_brought() || !may_remove(row) || row.is_left_alone; });
  }
  if (is_empty(unmatched)) {
    return;
  }
  claims_.pointers().find_references(unmatched, [](const Pointer& way) { return way.kind != Pointer::Kind::need; });
  for (size_t table = 0; table < unmatched.size(); ++table) {
    for (size_t i = 0; const Presence presence : look_on_source(plan_, store_, fetcher_, table, unmatched[table])) {
      const Candidate& row = unmatched[table][i++];
      store_[table].staged[row.entry].evicted = presence == Presence::absent && !row.is_referenced;
    }
  }
}

}  // namespace lu::sync

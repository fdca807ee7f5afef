#include "sync/pointers.hpp"

#include "catalog/tables.hpp"
#include "unit/link_roles.hpp"
#include "write/local_keys.hpp"

namespace lu::sync {
namespace {

// Whether a local row that holds the key will still hold it. If the call supplies the key, its final row decides.
bool stays_as_it_is(write::TargetTable& target, const Columns& columns, rows::Place place, rows::Row row) {
  const uint32 entry = target.staged.find_local(place, row);
  if (entry == rows::absent) {
    return true;
  }
  rows::MergedRow merged(target.staged.width());
  const rows::Verdict verdict = target.staged.merge(entry, merged);
  return !write::is_leaving(target.staged[entry], verdict) && !verdict.supplied &&
         std::ranges::none_of(columns,
                              [&](auto* column) { return std::ranges::count(merged.given, column->position) > 0; });
}

// One end of any unit's link, seen from the tables of `model`.
write::KeyEnd end_of_link(const unit::Model& model, const TableDef& table, const Columns& columns) {
  const size_t own = model.table_number(table.oid);
  return {own == unit::none ? write::outside : own, columns, std::vector(table.leaves.size(), true), true};
}

}  // namespace

bool Pointer::counts(rows::Row row) {
  if (!filter) {
    return true;
  }
  const pg::RunAs owner(unit->unit.owner, unit->unit.search_path);
  return filter->passes(row);
}

CandidatesByKey::CandidatesByKey(write::LocalTarget& store, const write::KeyEnd& target, Candidates& all)
    : keys(target.columns) {
  rows::KeyReader own(target.columns);
  for_each_row(store, target.table, all[target.table], [&](Candidate& candidate, rows::Row row) {
    const uint16 leaf = store[target.table].staged[candidate.entry].place.leaf;
    if (const uint32 key = target.leaves[leaf] ? keys.insert(own.read(row)).first : rows::absent; key != rows::absent) {
      candidates.resize(keys.size());
      candidates[key].push_back(&candidate);
    }
  });
}

std::vector<Candidate*> CandidatesByKey::take(rows::KeyReader& from_holder, rows::Row holder) {
  std::vector<Candidate*> taken;
  from_holder.for_each(holder, [&](rows::Key held) {
    if (const uint32 key = keys.find(held); key != rows::absent) {
      std::ranges::copy(std::exchange(candidates[key], {}), std::back_inserter(taken));
    }
  });
  return taken;
}

Pointers::Pointers(Claims& claims) : claims_(claims), outside_columns_(claims.model.unit.search_path) {
  for (const write::Reference& reference : claims.store.references.all) {
    if (reference.parent.table != write::outside) {
      all.push_back({Pointer::Kind::foreign_key, reference.child, reference.parent, &reference});
    }
  }
  add_declared_keys();
  add_links_of(claims.model);
}

void Pointers::add_declared_keys() {
  const unit::Model& model = claims_.model;
  for (const unit::Link& link : model.key_links) {
    all.push_back({.kind = Pointer::Kind::declared,
                   .holder = end_of_link(model, model.tables[link.parent], link.parent_columns),
                   .target = end_of_link(model, model.tables[link.table], link.columns),
                   .holder_table = &claims_.store[link.parent].local});
  }
  for (const auto& [link, key] : model.declared_keys) {
    if (model.table_number(link.target) == unit::none) {
      const TableDef& parent = model.tables[model.table_number(link.parent)];
      all.push_back({.kind = Pointer::Kind::declared,
                     .holder = {},
                     .target = end_of_link(model, parent, parent.find_all(key.link.parent_columns)),
                     .outside_key = &key});
    }
  }
}

void Pointers::open_holder(Pointer& pointer, const plan::Key& key) {
  const pg::UseMemory use(memory_);
  auto known = outside_definitions_.find(key.link.target);
  if (known == outside_definitions_.end()) {
    known = outside_definitions_.emplace(key.link.target, catalog::read_table(key.link.target)).first;
  }
  const TableDef& table = known->second;
  pointer.holder.columns =
      outside_columns_.of(table, table.find_all(key.link.columns), pointer.target.columns, key.filter);
  pointer.holder_table = &outside_tables_.emplace_back(table);
}

void Pointers::add_links_of(const unit::Model& unit) {
  for (const unit::Link& link : unit.links) {
    if (!link.population->is_whole()) {
      add_link(unit, link);
    }
  }
}

void Pointers::add_link(const unit::Model& unit, const unit::Link& link) {
  const unit::Pointing pointing = unit::declared_pointing(unit, link);
  const auto add = [&](Pointer::Kind kind, const unit::Link& way, bool is_filtered) {
    Pointer pointer{kind,
                    end_of_link(claims_.model, unit.tables[way.parent], way.parent_columns),
                    end_of_link(claims_.model, unit.tables[way.table], way.columns),
                    nullptr,
                    &unit,
                    link.population};
    if (pointer.target.table == write::outside) {
      return;
    }
    pointer.holder_table = pointer.holder.table == write::outside
                               ? &outside_tables_.emplace_back(unit.tables[way.parent])
                               : &claims_.store[pointer.holder.table].local;
    if (is_filtered) {
      pointer.filter.emplace(pointer.holder_table->layout(), *link.population);
    }
    all.push_back(std::move(pointer));
  };
  if (pointing == unit::Pointing::parent) {
    add(Pointer::Kind::declared, link, false);
  } else if (!link.owns() && !link.is_required && link.declared_key != unit::Pointing::parent &&
             link.population->adds_rows()) {
    add(Pointer::Kind::need, link, false);
  }
  if (pointing == unit::Pointing::table) {
    add(Pointer::Kind::declared, link.reversed(), !link.population->filter.empty());
  }
}

// A foreign key's newer holders are met by the key checks. Those of a link have to be seen here.
void Pointers::find_holders(Pointer& pointer, const rows::KeySet& keys, const write::RowReader::Visitor& visit) {
  if (pointer.outside_key != nullptr && pointer.holder_table == nullptr) {
    open_holder(pointer, *pointer.outside_key);
  }
  write::LocalTarget& store = claims_.store;
  const write::KeyEnd& holder = pointer.holder;
  const auto offer = [&](rows::Place place, rows::Row row, uint32 key) {
    if ((holder.table == write::outside ||
         (holder.leaves[place.leaf] && stays_as_it_is(store[holder.table], holder.columns, place, row))) &&
        pointer.counts(row)) {
      visit(place, row, key);
    }
  };
  if (pointer.reference == nullptr) {
    write::RowReader(*pointer.holder_table, claims_.snapshot()).scan_some(holder.columns, keys, keys.numbers(), offer);
  } else if (holder.table == write::outside) {
    write::OpenEnd(store.definitions, *pointer.reference, false, RowShareLock)
        .scan(keys, keys.numbers(), store.snapshot, offer);
  } else {
    store.reader(holder.table).scan_some(holder.columns, keys, keys.numbers(), offer);
  }
}

void Pointers::find_references(Candidates& candidates, const Choice& is_chosen) {
  write::LocalTarget& store = claims_.store;
  for (Pointer& pointer : all) {
    if (candidates[pointer.target.table].empty() || (is_chosen && !is_chosen(pointer))) {
      continue;
    }
    const pg::ScratchMemory memory;
    const CandidatesByKey targets(store, pointer.target, candidates);
    std::vector<bool> used(targets.keys.size());
    find_holders(pointer, targets.keys, [&](rows::Place, rows::Row, uint32 key) { used[key] = true; });
    if (pointer.holder.table != write::outside) {
      write::RowReader present = store.reader(pointer.holder.table);
      rows::KeyReader to_target(pointer.holder.columns, pointer.target.columns);
      write::for_each_final_row(store[pointer.holder.table].staged, present, [&](rows::Row row, const rows::Verdict&) {
        to_target.for_each(row, [&](rows::Key held) {
          if (const uint32 key = targets.keys.find(held); key != rows::absent && pointer.counts(row)) {
            used[key] = true;
          }
        });
      });
    }
    for (size_t key = 0; key < used.size(); ++key) {
      for (Candidate* const candidate : targets.candidates[key]) {
        candidate->is_referenced = candidate->is_referenced || used[key];
      }
    }
  }
}

CandidateLinks::CandidateLinks(Claims& claims, Candidates& candidates, const Pointers::Choice& is_chosen)
    : store_(claims.store), candidates_(candidates), ways_(candidates.size()) {
  for (Pointer& pointer : claims.pointers().all) {
    if (pointer.holder.table != write::outside && !candidates[pointer.target.table].empty() &&
        (!is_chosen || is_chosen(pointer))) {
      ways_[pointer.holder.table].push_back({&pointer});
    }
  }
}

void CandidateLinks::follow(FoundCandidate staying, std::vector<FoundCandidate>& found) {
  pg::check_for_interrupts();
  if (ways_[staying.table].empty()) {
    return;
  }
  const pg::ScratchMemory memory;
  write::TargetTable& holder = store_[staying.table];
  const rows::Place place = holder.staged[staying.candidate->entry].place;
  write::RowReader reader = store_.reader(staying.table);
  rows::MergedRow merged(holder.staged.width());
  const bool is_supplied = holder.staged.merge(staying.candidate->entry, merged).supplied;
  std::vector<int> changed;
  write::merge_with_present(holder.local.layout(), reader.read(place), merged, changed);
  for (auto& [pointer, targets, from_holder] : ways_[staying.table]) {
    // A supplied row may move to any partition.
    if (!(is_supplied || pointer->holder.leaves[place.leaf]) || !pointer->counts(merged.row())) {
      continue;
    }
    if (!targets) {
      const pg::UseMemory use_for_targets(memory_);
      targets.emplace(store_, pointer->target, candidates_);
      from_holder.emplace(pointer->holder.columns, pointer->target.columns);
    }
    for (Candidate* const target : targets->take(*from_holder, merged.row())) {
      if (!std::exchange(target->is_referenced, true)) {
        found.push_back({pointer->target.table, target});
      }
    }
  }
}

void CandidateLinks::keep(const std::function<bool(const Candidate&)>& is_needed) {
  std::vector<FoundCandidate> needed;
  for (size_t table = 0; table < candidates_.size(); ++table) {
    for (Candidate& candidate : candidates_[table]) {
      if (is_needed(candidate)) {
        needed.push_back({table, &candidate});
      }
    }
  }
  while (!needed.empty()) {
    const FoundCandidate next = needed.back();
    needed.pop_back();
    if (rows::Entry& entry = store_[next.table].staged[next.candidate->entry]; !entry.kept) {
      entry.kept = true;
      follow(next, needed);
    }
  }
}

}  // namespace lu::sync

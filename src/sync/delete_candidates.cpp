// The local rows that a call is about to delete, and the reasons not to.
#include "sync/safeguards.hpp"

#include "catalog/definitions.hpp"
#include "sync/owners.hpp"
#include "write/local_keys.hpp"

namespace lu::sync {
namespace {

using rows::Row;

template <typename Visit>
void for_each_row(write::LocalTarget& store, size_t table, std::vector<DeleteCandidate>& candidates, Visit visit) {
  write::RowReader reader = store.reader(table);
  rows::RowMemory memory;
  for (DeleteCandidate& candidate : candidates) {
    memory.next_row();
    visit(candidate, reader.read(store[table].staged[candidate.entry].place));
  }
}

// Instances that have been synced through the same links are looked at together.
std::map<std::vector<bool>, std::vector<bool>> ids_by_synced_links(const unit::Model& model,
                                                                   const std::vector<unit::Instance>& instances) {
  std::map<std::vector<bool>, std::vector<bool>> groups;
  std::vector<bool> links(model.links.size());
  for (size_t id = 0; id < instances.size(); ++id) {
    for (size_t link = 0; link < links.size(); ++link) {
      links[link] = instances[id].last_sync(*model.links[link].population).has_value();
    }
    if (instances[id].is_stored) {
      groups.try_emplace(links, instances.size()).first->second[id] = true;
    }
  }
  return groups;
}

// `call_ids` is null for another unit.
void ask_unit(const unit::Model& model, write::LocalTarget& store, const rows::KeySet* call_ids,
              DeleteCandidates& candidates) {
  Owners owners(model, store.snapshot);
  std::vector<std::pair<DeleteCandidate*, Owners::Node>> nodes;
  for (size_t table = 0; table < candidates.size(); ++table) {
    const size_t own_table = model.table_number(store[table].table().oid);
    if (own_table != unit::none && !candidates[table].empty()) {
      for_each_row(store, table, candidates[table], [&](DeleteCandidate& candidate, Row row) {
        nodes.emplace_back(&candidate, owners.add(own_table, row));
      });
    }
  }
  const std::vector<unit::Instance> instances = owners.climb();
  const rows::KeySet& ids = owners.ids();
  const auto mark = [&](bool DeleteCandidate::*flag, const std::vector<bool>& owned) {
    for (const auto& [candidate, node] : nodes) {
      candidate->*flag = candidate->*flag || owned[node];
    }
  };
  const auto is_another = [&](uint32 id) {
    return instances[id].is_stored && (call_ids == nullptr || call_ids->find(ids[id]) == rows::absent);
  };
  mark(&DeleteCandidate::is_shared, owners.owned_by(is_another));
  for (const auto& group : ids_by_synced_links(model, instances)) {
    mark(&DeleteCandidate::was_owned,
         owners.owned_by([&](uint32 id) { return group.second[id]; }, [&](size_t link) { return group.first[link]; }));
  }
}

// Whether a local row that holds the key will still hold it. If the call supplies the key, its final row decides.
bool stays_as_it_is(write::TargetTable& target, const Columns& columns, rows::Place place, Row row) {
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

// Marks the keys, given as the parent's columns, that a row of the reference's child will hold after the call.
std::vector<bool> find_users(write::LocalTarget& store, const write::Reference& reference, const rows::KeySet& keys) {
  std::vector<bool> used(keys.size());
  const write::KeyEnd& child = reference.child;
  if (child.table == write::outside) {
    write::OpenEnd(store.definitions, reference, false, RowShareLock)
        .scan(keys, keys.numbers(), store.snapshot, [&](rows::Place, Row, uint32 key) { used[key] = true; });
    return used;
  }
  write::RowReader present = store.reader(child.table);
  present.scan_some(child.columns, keys, keys.numbers(), [&](rows::Place place, Row row, uint32 key) {
    if (child.leaves[place.leaf] && stays_as_it_is(store[child.table], child.columns, place, row)) {
      used[key] = true;
    }
  });
  rows::KeyReader to_parent(child.columns, reference.parent.columns);
  write::for_each_final_row(store[child.table].staged, present, [&](Row row, const rows::Verdict&) {
    if (const uint32 number = keys.find(to_parent.read(row)); number != rows::absent) {
      used[number] = true;
    }
  });
  return used;
}

}  // namespace

CandidatesByKey::CandidatesByKey(write::LocalTarget& store, const write::KeyEnd& parent, DeleteCandidates& all)
    : keys(parent.columns) {
  rows::KeyReader own(parent.columns);
  for_each_row(store, parent.table, all[parent.table], [&](DeleteCandidate& candidate, Row row) {
    const uint16 leaf = store[parent.table].staged[candidate.entry].place.leaf;
    if (parent.leaves[leaf] && keys.insert(own.read(row)).second) {
      candidates.push_back(&candidate);
    }
  });
}

DeleteCandidates find_delete_candidates(write::LocalTarget& store) {
  DeleteCandidates candidates(store.size());
  for (size_t table = 0; table < store.size(); ++table) {
    rows::StagedTable& staged = store[table].staged;
    for (uint32 entry = 0; entry < staged.size(); ++entry) {
      if (staged[entry].locally_owned && write::is_leaving(staged[entry], staged.judge(entry))) {
        candidates[table].push_back({entry});
      }
    }
  }
  return candidates;
}

void find_owners(const unit::Model& model, write::LocalTarget& store, const rows::KeySet& call_ids,
                 DeleteCandidates& candidates) {
  ask_unit(model, store, &call_ids, candidates);
  std::vector<Oid> tables;
  for (size_t table = 0; table < candidates.size(); ++table) {
    if (!candidates[table].empty()) {
      tables.push_back(model.tables[table].oid);
    }
  }
  for (const std::string& name : catalog::units_owning_rows_of(tables)) {
    if (name != model.unit.name) {
      const std::shared_ptr<unit::Model> other = unit::consult_model(name);
      const pg::RunAs owner(other->unit.owner, other->unit.search_path);  // its filters are its owner's code
      if (std::ranges::all_of(other->tables, [](const TableDef& table) { return write::Rights(table).may_read(); })) {
        ask_unit(*other, store, nullptr, candidates);
      }
    }
  }
}

void find_references(write::LocalTarget& store, Users users, DeleteCandidates& candidates) {
  for (const write::Reference& reference : store.references.all) {
    const size_t table = reference.parent.table;
    if (table == write::outside || candidates[table].empty() ||
        (users == Users::in_unit && reference.child.table == write::outside)) {
      continue;
    }
    const pg::ScratchMemory memory;
    const CandidatesByKey parents(store, reference.parent, candidates);
    const std::vector<bool> used = find_users(store, reference, parents.keys);
    for (size_t key = 0; key < used.size(); ++key) {
      parents.candidates[key]->is_referenced = parents.candidates[key]->is_referenced || used[key];
    }
  }
}

void CandidateLinks::follow(Found staying, std::vector<Found>& found) {
  pg::check_for_interrupts();
  const pg::ScratchMemory memory;
  write::TargetTable& target = store_[staying.table];
  const rows::Place place = target.staged[staying.candidate->entry].place;
  write::RowReader reader = store_.reader(staying.table);
  rows::MergedRow merged(target.staged.width());
  const bool is_supplied = target.staged.merge(staying.candidate->entry, merged).supplied;
  std::vector<int> changed;
  write::merge_with_present(target.local.layout(), reader.read(place), merged, changed);
  for (const size_t number : store_.references.leaving[staying.table]) {
    const write::Reference& reference = store_.references.all[number];
    const size_t table = reference.parent.table;
    // A supplied row may move to any partition.
    if (table == write::outside || candidates_[table].empty() || !(is_supplied || reference.child.leaves[place.leaf])) {
      continue;
    }
    if (!parents_.contains(number)) {
      const pg::UseMemory use_for_parents(memory_);
      parents_.emplace(number, Parents{{store_, reference.parent, candidates_},
                                       {reference.child.columns, reference.parent.columns}});
    }
    auto& [by_key, from_child] = parents_.at(number);
    const uint32 parent = by_key.keys.find(from_child.read(merged.row()));
    if (parent != rows::absent && !std::exchange(by_key.candidates[parent]->is_referenced, true)) {
      found.push_back({table, by_key.candidates[parent]});
    }
  }
}

}  // namespace lu::sync

#include "sync/claims.hpp"

#include "catalog/definitions.hpp"
#include "sync/firm_rows.hpp"
#include "sync/pointers.hpp"
#include "unit/link_roles.hpp"
#include "write/provenance.hpp"

namespace lu::sync {
namespace {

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

// The server, schema, table and query of each population that adds rows to the table.
std::set<Names> origins_of(const unit::Model& model, Oid table) {
  std::set<Names> origins;
  for (const unit::Link& link : model.links) {
    if (link.population->target == table && link.population->adds_rows()) {
      const source::Origin origin = unit::origin_of(model.unit, *link.population, model.tables[link.table]);
      origins.insert({unit::source_name(model.unit, *link.population), origin.schema, origin.table, origin.query});
    }
  }
  return origins;
}

std::vector<rows::Place> places_of(rows::StagedTable& staged, const std::vector<Candidate>& candidates) {
  std::vector<rows::Place> places(candidates.size());
  std::ranges::transform(candidates, places.begin(), [&](const Candidate& row) { return staged[row.entry].place; });
  return places;
}

}  // namespace

// The instances of one unit that own some of the candidates.
class Claims::Climb {
 public:
  using Choice = std::function<bool(uint32 id)>;

  struct Start {
    Candidate* candidate;
    Owners::Node node;
    size_t table;  // in that unit
  };

  Climb(Claims& claims, const unit::Model& unit, Candidates& candidates) : owners(unit, claims.snapshot()) {
    for (size_t table = 0; table < candidates.size(); ++table) {
      const size_t own = unit.table_number(claims.store.table(table).oid);
      if (own != unit::none && !unit.owning_links[own].empty() && !candidates[table].empty()) {
        for_each_row(claims.store, table, candidates[table], [&](Candidate& candidate, rows::Row row) {
          starts.push_back({&candidate, owners.add(own, row), own});
        });
      }
    }
    if (!starts.empty()) {
      instances = owners.climb();
    }
  }

  // Sets the flag where one of the chosen ids owns the row.
  void mark(bool Candidate::*flag, const std::vector<bool>& owned,
            const std::function<bool(const Start&)>& applies = nullptr) const {
    for (const Start& start : starts) {
      start.candidate->*flag = start.candidate->*flag || (owned[start.node] && (!applies || applies(start)));
    }
  }

  Owners owners;
  std::vector<Start> starts;
  std::vector<unit::Instance> instances;  // by id
};

Candidates find_leaving_rows(write::LocalTarget& store) {
  Candidates candidates(store.size());
  for (size_t table = 0; table < store.size(); ++table) {
    rows::StagedTable& staged = store[table].staged;
    for (uint32 entry = 0; entry < staged.size(); ++entry) {
      if (staged[entry].locally_owned && !staged[entry].evicted &&
          write::is_leaving(staged[entry], staged.judge(entry))) {
        candidates[table].push_back({entry});
      }
    }
  }
  return candidates;
}

bool keep_where(write::LocalTarget& store, Candidates& candidates, bool Candidate::*flag) {
  size_t kept = 0;
  for (size_t table = 0; table < candidates.size(); ++table) {
    rows::StagedTable& staged = store[table].staged;
    for (const Candidate& row : candidates[table]) {
      staged[row.entry].kept = row.*flag && !staged.judge(row.entry).removed;
    }
    kept += std::erase_if(candidates[table], [&](const Candidate& row) { return staged[row.entry].kept; });
  }
  return kept > 0;
}

void for_each_row(write::LocalTarget& store, size_t table, std::vector<Candidate>& candidates,
                  const std::function<void(Candidate&, rows::Row)>& visit) {
  write::RowReader reader = store.reader(table);
  rows::RowMemory memory;
  for (Candidate& candidate : candidates) {
    memory.next_row();
    visit(candidate, reader.read(store[table].staged[candidate.entry].place));
  }
}

Claims::Claims(const unit::Model& unit_model, write::LocalTarget& target, const rows::KeySet& call_ids)
    : model(unit_model), store(target), call_ids_(call_ids), acting_ids_(&call_ids) {}

Claims::~Claims() = default;

void Claims::lock(const Candidates& candidates) {
  for (size_t table = 0; table < candidates.size(); ++table) {
    store.lock(table, places_of(store[table].staged, candidates[table]), LockTupleExclusive);
  }
  latest_.reset(new pg::HeldSnapshot(pg::HeldSnapshot::latest()));  // NOLINT(modernize-make-unique): it cannot move
}

void Claims::consult_other_units(const Candidates& candidates) {
  is_consulted_.resize(store.size());
  std::vector<Oid> tables;
  for (size_t table = 0; table < candidates.size(); ++table) {
    if (!candidates[table].empty() && !is_consulted_[table]) {
      is_consulted_[table] = true;
      tables.push_back(model.tables[table].oid);
    }
  }
  for (const std::string& name : tables.empty() ? Names{} : catalog::units_filling(tables)) {
    if (name == model.unit.name ||
        std::ranges::any_of(other_units_, [&](const auto& known) { return known->unit.name == name; })) {
      continue;
    }
    std::shared_ptr<unit::Model> other = unit::consult_model(name);
    const pg::RunAs owner(other->unit.owner, other->unit.search_path);
    if (std::ranges::all_of(other->tables, [](const TableDef& table) { return write::Rights(table).may_read(); })) {
      other_units_.push_back(std::move(other));
    }
  }
}

Pointers& Claims::pointers() {
  const pg::UseMemory use(memory_);
  if (pointers_ == nullptr) {
    pointers_ = std::make_unique<Pointers>(*this);
  }
  while (units_in_pointers_ < other_units_.size()) {
    const unit::Model& other = *other_units_[units_in_pointers_++];
    const pg::RunAs owner(other.unit.owner, other.unit.search_path);
    pointers_->add_links_of(other);
  }
  return *pointers_;
}

void Claims::for_each_unit(const Candidates& candidates, const std::function<void(const unit::Model&)>& ask) {
  if (is_empty(candidates)) {
    return;
  }
  ask(model);
  consult_other_units(candidates);
  for (const std::shared_ptr<unit::Model>& other : other_units_) {
    const pg::RunAs owner(other->unit.owner, other->unit.search_path);  // its filters are its owner's code
    ask(*other);
  }
}

void Claims::find_owners(Candidates& candidates) {
  for_each_unit(candidates, [&](const unit::Model& unit) { ask_unit(unit, candidates); });
}

// A mask or an ALTER TABLE makes every row look new, and must not keep an instance's rows from being pruned.
void Claims::find_seen_rows(Candidates& candidates) {
  std::vector<write::Moment> rewrites(candidates.size(), write::long_ago);
  for (size_t table = 0; table < candidates.size(); ++table) {
    if (!candidates[table].empty()) {
      rewrites[table] = write::last_rewrite(store.table(table).oid, store.snapshot);
    }
  }
  for_each_unit(candidates, [&](const unit::Model& unit) {
    const pg::ScratchMemory memory;
    const Climb climb(*this, unit, candidates);
    const std::vector<write::Moment> last_syncs = climb.owners.last_syncs(climb.instances);
    for (const Climb::Start& start : climb.starts) {
      const size_t table = model.table_number(unit.tables[start.table].oid);
      write::TargetTable& target = store[table];
      const write::RowVersion version = write::version_at(target.local, target.staged[start.candidate->entry].place);
      start.candidate->was_seen =
          start.candidate->was_seen || version.written_at <= std::max(last_syncs[start.node], rewrites[table]);
    }
  });
}

void Claims::ask_unit(const unit::Model& unit, Candidates& candidates) {
  const pg::ScratchMemory memory;
  const Climb climb(*this, unit, candidates);
  const Owners& owners = climb.owners;
  const std::vector<unit::Instance>& instances = climb.instances;
  if (instances.empty()) {
    return;
  }
  const auto is_among = [&](const rows::KeySet& ids, uint32 id) {
    return &unit == &model && ids.find(owners.ids()[id]) != rows::absent;
  };
  const auto is_another = [&](uint32 id) { return instances[id].is_stored && !is_among(*acting_ids_, id); };
  const auto is_root = [&](const Climb::Start& start) { return start.table == unit.root; };
  const std::vector<bool> shared = owners.owned_by(is_another);
  climb.mark(&Candidate::is_shared, shared);
  climb.mark(&Candidate::is_stored_root, shared, is_root);
  climb.mark(&Candidate::is_marked_root, owners.owned_by([&](uint32 id) { return instances[id].root_was_written; }),
             is_root);
  climb.mark(&Candidate::is_generated, owners.owned_by([&](uint32 id) { return instances[id].is_generated(); }));
  climb.mark(&Candidate::is_left_alone,
             owners.owned_by([&](uint32 id) { return is_another(id) && is_among(call_ids_, id); }));
  for (const auto& group : ids_by_synced_links(unit, instances)) {
    climb.mark(&Candidate::was_owned, owners.owned_by([&](uint32 id) { return group.second[id]; },
                                                      [&](size_t link) { return group.first[link]; }));
  }
  std::map<size_t, bool> differs;  // by table
  climb.mark(&Candidate::has_other_source, shared, [&](const Climb::Start& start) {
    const Oid table = unit.tables[start.table].oid;
    if (!differs.contains(start.table)) {
      differs[start.table] = !std::ranges::includes(origins_of(model, table), origins_of(unit, table));
    }
    return differs[start.table];
  });
}

void Claims::find_provenance(Candidates& candidates) {
  for (size_t table = 0; table < candidates.size(); ++table) {
    const std::vector<write::Provenance> found =
        write::read_provenance(store[table].local, store.snapshot, places_of(store[table].staged, candidates[table]));
    for (size_t i = 0; i < found.size(); ++i) {
      candidates[table][i].is_synced = found[i].is_synced;
      candidates[table][i].is_loaded = found[i].is_loaded;
      candidates[table][i].is_remade = found[i].is_remade;
    }
  }
}

std::vector<Candidate> Claims::find_roots(const rows::KeySet& ids) {
  Candidates present(store.size());
  std::vector<uint32> numbers;
  store.reader(model.root).scan(model.id_columns(), ids, [&](rows::Place place, rows::Row row, uint32 id) {
    present[model.root].push_back({store[model.root].staged.add_local(place, row)});
    numbers.push_back(id);
  });
  find_owners(present);
  find_provenance(present);
  std::vector<Candidate> roots(ids.size(), {rows::absent});
  for (size_t i = 0; i < numbers.size(); ++i) {
    roots[numbers[i]] = present[model.root][i];
  }
  return roots;
}

void Claims::find_other_entities(Candidates& candidates, bool adopts) {
  if (is_empty(candidates) || std::ranges::all_of(model.owning_links, [](const auto& in) { return in.size() < 2; })) {
    return;
  }
  const Climb climb(*this, model, candidates);
  const Owners& owners = climb.owners;
  const auto is_acting = [&](uint32 id) { return acts_for(owners.ids()[id]); };
  if (std::ranges::all_of(owners.ids().numbers(), is_acting)) {
    return;
  }
  std::vector<bool> is_firm;
  std::ranges::transform(model.links, std::back_inserter(is_firm),
                         [&](const unit::Link& link) { return !unit::is_secondary(model, link); });
  const std::vector<Candidate> roots = find_roots(owners.ids());
  const auto firmly = [&](const Climb::Choice& is_chosen) {
    return owners.owned_by(is_chosen, [&](size_t link) { return is_firm[link]; });
  };
  const auto firmly_by_others = [&](const std::function<bool(const Candidate&)>& is_chosen) {
    return firmly([&](uint32 id) { return !is_acting(id) && roots[id].entry != rows::absent && is_chosen(roots[id]); });
  };
  const auto is_made_here = [&](const Candidate& root) {
    return root.is_generated || !(root.is_copy() || store[model.root].staged.judge(root.entry).fetched);
  };
  const std::vector<bool> ours = firmly(is_acting);
  const bool has_reviewers = std::ranges::count(is_firm, false) > 0;
  std::optional<std::set<std::pair<size_t, uint64>>> firm_rows;  // only for a row that another entity has too
  const auto is_reviewed = [&](const Climb::Start& start) {
    if (!has_reviewers || ours[start.node]) {
      return false;
    }
    if (!firm_rows) {
      firm_rows = find_firm_rows(model, store, *acting_ids_, is_firm);
    }
    return !firm_rows->contains({start.table, store[start.table].staged[start.candidate->entry].place.number()});
  };
  climb.mark(&Candidate::has_local_owner, firmly_by_others(is_made_here),
             [&](const Climb::Start& start) { return !adopts || is_reviewed(start); });
  climb.mark(&Candidate::is_anothers, firmly_by_others(&Candidate::is_stored_root), is_reviewed);
  climb.mark(&Candidate::is_shared, firmly_by_others(&Candidate::is_loaded));
}

}  // namespace lu::sync

// The refusals that protect rows which were made here, and that `adopt => true` lifts.
#include "sync/safeguards.hpp"

#include "catalog/definitions.hpp"
#include "sync/owners.hpp"

namespace lu::sync {
namespace {

using rows::Row;

constexpr const char* adopt_hint = "If the source's rows should replace the local ones, call again with adopt => true.";

struct Move {
  Owners::Node node;
  size_t table;
  uint32 entry;
};

std::string describe_local(write::LocalTarget& store, size_t table, uint32 entry) {
  const TableDef& definition = store.table(table);
  const rows::Place place = store[table].staged[entry].place;
  return cat("row ", rows::describe_row(definition, store.reader(table).read(place)), " of table ", definition.label);
}

struct Record {
  bool is_stored = false;
  bool is_copy = false;
};

// By place: what the other units that have this table as their root have recorded about its rows.
std::vector<Record> ask_other_units(const unit::Model& model, write::LocalTarget& store, size_t table,
                                    const std::vector<rows::Place>& places) {
  std::vector<Record> records(places.size());
  const Oid oid = model.tables[table].oid;
  for (const std::string& name : places.empty() ? Names{} : catalog::units_owning_rows_of({&oid, 1})) {
    const std::shared_ptr<unit::Model> other = name == model.unit.name ? nullptr : unit::consult_model(name);
    if (other == nullptr || other->unit.root != oid) {
      continue;
    }
    write::RowReader reader = store.reader(table);
    rows::KeyReader id_of(other->id_columns());
    rows::KeySet ids(other->id_columns());
    std::vector<uint32> numbers;
    numbers.reserve(places.size());
    for (const rows::Place place : places) {
      numbers.push_back(place.exists() ? ids.insert(id_of.read(reader.read(place))).first : rows::absent);
    }
    const std::vector<unit::Instance> instances = unit::read_instances(*other, ids, store.snapshot);
    for (size_t i = 0; i < places.size(); ++i) {
      if (numbers[i] != rows::absent) {
        records[i].is_stored = records[i].is_stored || instances[numbers[i]].is_stored;
        records[i].is_copy = records[i].is_copy || records[i].is_stored || instances[numbers[i]].root_was_written;
      }
    }
  }
  return records;
}

void find_moves(const unit::Model& model, write::LocalTarget& store, size_t table, const write::Changes& changes,
                Owners& owners, std::vector<Move>& moves) {
  write::TargetTable& target = store[table];
  write::RowReader reader = store.reader(table);
  rows::MergedRow merged(target.staged.width());
  std::vector<std::pair<uint32, size_t>> candidates;  // entry and link
  std::vector<rows::Place> places;
  rows::RowMemory memory;
  for (const uint32 entry : changes.updates) {
    memory.next_row();
    const Row old = reader.read(target.staged[entry].place);
    target.staged.merge(entry, merged);
    const auto changes_column = [&](const Column* column) {
      const bool is_given = std::ranges::count(merged.given, column->position) > 0;
      return (is_given || (column->generated && !merged.nulls[column->position])) &&
             !write::same_value(target.local.layout(), column->position, old, merged.row());
    };
    for (const size_t link : model.owning_links[table]) {
      if (std::ranges::any_of(model.links[link].columns, changes_column)) {
        candidates.emplace_back(entry, link);
        places.push_back(target.staged[entry].place);
      }
    }
  }
  // The root row of another unit's instance came from a source, together with the rows that it points at.
  const std::vector<Record> records = ask_other_units(model, store, table, places);
  for (size_t i = 0; i < candidates.size(); ++i) {
    memory.next_row();
    if (!records[i].is_copy) {
      moves.push_back({owners.add_through(candidates[i].second, reader.read(places[i])), table, candidates[i].first});
    }
  }
}

// By id: whether another unit wrote the local root row, or a source has an equal one.
std::vector<bool> find_copied_roots(const unit::Model& model, const ReadPlan& plan, write::LocalTarget& store,
                                    Fetcher& fetcher, const rows::KeySet& ids) {
  const write::LocalTable& roots = store[model.root].local;
  write::RowReader reader(roots, store.snapshot);
  std::vector<rows::Place> places(ids.size());
  reader.scan(model.id_columns(), ids, [&](rows::Place place, Row, uint32 id) { places[id] = place; });
  std::vector<bool> is_copy;
  std::ranges::transform(ask_other_units(model, store, model.root, places), std::back_inserter(is_copy),
                         &Record::is_copy);
  rows::KeyReader id_of(model.id_columns());
  for (size_t step = 0; step < plan.duties.size(); ++step) {
    if (!plan.steps[step].takes_ids || !plan.steps[step].selection) {
      continue;
    }
    fetcher.peek(step, ids, [&](Row row) {
      const uint32 id = ids.find(id_of.read(row));
      if (id != rows::absent && places[id].exists() &&
          write::same_values(roots.layout(), plan.suppliers[step].positions, row, reader.read(places[id]))) {
        is_copy[id] = true;
      }
    });
  }
  return is_copy;
}

}  // namespace

void refuse_foreign_deletes(const unit::Model& model, write::LocalTarget& store, const DeleteCandidates& candidates) {
  int64 count = 0;
  std::string example;
  for (size_t table = 0; table < candidates.size(); ++table) {
    for (const DeleteCandidate& candidate : candidates[table]) {
      if (!candidate.was_owned && count++ == 0) {
        example = describe_local(store, table, candidate.entry);
      }
    }
  }
  if (count > 0) {
    throw Error(sqlstate::wrong_state, cat("unit ", in_quotes(model.unit.name), " would delete ", count,
                                           count == 1 ? " row" : " rows", " that no stored instance owns"))
        .with_detail(cat(count == 1 ? "It is " : "One is ", example, ", which may have been made here."))
        .with_hint(adopt_hint);
  }
}

void refuse_collisions(const unit::Model& model, const ReadPlan& plan, write::LocalTarget& store, Fetcher& fetcher,
                       const rows::KeySet& call_ids, const std::vector<write::Changes>& changes, bool adopt) {
  Owners owners(model, store.snapshot);
  std::vector<Move> moves;
  for (size_t table = 0; table < changes.size(); ++table) {
    if (!changes[table].updates.empty() && !model.owning_links[table].empty()) {
      find_moves(model, store, table, changes[table], owners, moves);
    }
  }
  if (moves.empty()) {
    return;
  }
  const std::vector<unit::Instance> instances = owners.climb();
  const rows::KeySet& ids = owners.ids();
  // Names the first row that would be moved away from one of the chosen ids.
  const auto overwrite_error = [&](const std::function<bool(uint32)>& is_chosen) {
    const std::vector<bool> owned = owners.owned_by(is_chosen);
    const auto move = std::ranges::find_if(moves, [&](const Move& candidate) { return owned[candidate.node]; });
    Assert(move != moves.end());  // every id was reached from one
    return Error(sqlstate::wrong_state, cat("unit ", in_quotes(model.unit.name), " would overwrite ",
                                            describe_local(store, move->table, move->entry)));
  };
  if (std::ranges::any_of(instances, &unit::Instance::is_generated)) {
    throw overwrite_error([&](uint32 id) { return instances[id].is_generated(); })
        .with_detail("A source row has the same key, but this one belongs to a generated entity.")
        .with_hint("Remove that entity with lu.delete_instance.");
  }
  if (adopt) {
    return;
  }
  rows::KeySet unknown(model.id_columns());
  for (uint32 id = 0; id < ids.size(); ++id) {
    if (!instances[id].is_stored && !instances[id].root_was_written &&
        (call_ids.find(ids[id]) == rows::absent || fetcher.found_ids().find(ids[id]) == rows::absent)) {
      unknown.insert(ids[id]);
    }
  }
  const std::vector<bool> is_copy = find_copied_roots(model, plan, store, fetcher, unknown);
  const auto made_here = static_cast<uint32>(std::find(is_copy.begin(), is_copy.end(), false) - is_copy.begin());
  if (made_here == is_copy.size()) {
    return;
  }
  throw overwrite_error([&](uint32 id) { return unknown.find(ids[id]) == made_here; })
      .with_detail(cat("A source row has the same key, but this one belongs to ",
                       rows::describe_key(model.id_columns(), unknown[made_here]), " of table ",
                       model.tables[model.root].label, ", which seems to have been made here."))
      .with_hint(adopt_hint);
}

Staleness judge_conflict(const unit::Model& model, write::LocalTarget& store, size_t table, uint32 entry) {
  Owners owners(model, store.snapshot);
  write::RowReader reader = store.reader(table);
  owners.add(table, reader.read(store[table].staged[entry].place));
  const std::vector<unit::Instance> instances = owners.climb();
  if (std::ranges::any_of(instances, &unit::Instance::is_generated)) {
    return {};
  }
  const Record elsewhere = ask_other_units(model, store, table, {store[table].staged[entry].place}).front();
  const bool is_stored = std::ranges::any_of(instances, &unit::Instance::is_stored);
  const bool is_copy =
      is_stored || elsewhere.is_copy || std::ranges::any_of(instances, &unit::Instance::root_was_written);
  if (table == model.root) {
    return {.may_change = is_copy, .may_remove = is_copy && !is_stored && !elsewhere.is_stored};
  }
  const bool can_be_referenced = std::ranges::any_of(model.links, [&](const unit::Link& link) {
    return link.table == table && !link.population->owned && link.population->adds_rows();
  });
  const bool is_stale = is_stored || (can_be_referenced && (is_copy || instances.empty()));
  return {.may_change = true, .may_remove = is_stale && !elsewhere.is_stored};
}

}  // namespace lu::sync

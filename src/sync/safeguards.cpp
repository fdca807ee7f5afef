// The refusals that protect rows which were made here, and that `adopt => true` lifts.
#include "sync/safeguards.hpp"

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

Error overwrite_error(Claims& claims, size_t table, uint32 entry) {
  return {sqlstate::wrong_state, cat("unit ", in_quotes(claims.model.unit.name), " would overwrite ",
                                     describe_local(claims.store, table, entry))};
}

Error generated_overwrite_error(Claims& claims, size_t table, uint32 entry) {
  return overwrite_error(claims, table, entry)
      .with_detail("A source row has the same key, but this one belongs to a generated entity.")
      .with_hint("Remove that entity with lu.delete_instance.");
}

// By id: whether a sync or a load wrote the local root row, or a source has an equal one.
std::vector<bool> find_copied_roots(const ReadPlan& plan, Claims& claims, Fetcher& fetcher, const rows::KeySet& ids) {
  write::TargetTable& target = claims.store[claims.model.root];
  const std::vector<Candidate> roots = claims.find_roots(ids);
  std::vector<bool> is_copy;
  std::ranges::transform(roots, std::back_inserter(is_copy), &Candidate::is_copy);
  write::RowReader reader(target.local, claims.store.snapshot);
  rows::KeyReader id_of(claims.model.id_columns());
  for (size_t step = 0; step < plan.duties.size(); ++step) {
    if (!plan.steps[step].takes_ids || !plan.steps[step].selection || std::ranges::all_of(roots, &Candidate::is_copy)) {
      continue;
    }
    fetcher.peek(step, ids, [&](Row row) {
      const uint32 id = ids.find(id_of.read(row));
      if (id != rows::absent && roots[id].entry != rows::absent &&
          write::same_values(target.local.layout(), plan.suppliers[step].positions, row,
                             reader.read(target.staged[roots[id].entry].place))) {
        is_copy[id] = true;
      }
    });
  }
  return is_copy;
}

// The root row of another unit's instance came from a source, together with the rows that it points at.
void drop_moves_of_roots(Claims& claims, std::vector<Move>& moves) {
  Candidates moved(claims.store.size());
  for (const Move& move : moves) {
    moved[move.table].push_back({move.entry});
  }
  claims.find_owners(moved);
  std::vector<size_t> next(moved.size());
  std::vector<Move> others;
  for (const Move& move : moves) {
    const Candidate& row = moved[move.table][next[move.table]++];
    if (move.table == claims.model.root || !(row.is_stored_root || row.is_marked_root)) {
      others.push_back(move);
    }
  }
  moves = std::move(others);
}

}  // namespace

bool changes_column(TupleDesc layout, const Column& column, Row old, const rows::MergedRow& merged) {
  const bool is_given = std::ranges::count(merged.given, column.position) > 0;
  return (is_given || (column.generated && !merged.nulls[column.position])) &&
         !write::same_value(layout, column.position, old, merged.row());
}

void for_each_move(const unit::Model& model, write::LocalTarget& store, size_t table, const write::Changes& changes,
                   const std::function<void(uint32, size_t, Row)>& visit) {
  if (changes.updates.empty() || model.owning_links[table].empty()) {
    return;
  }
  write::TargetTable& target = store[table];
  write::RowReader reader = store.reader(table);
  rows::MergedRow merged(target.staged.width());
  rows::RowMemory memory;
  for (const uint32 entry : changes.updates) {
    memory.next_row();
    const Row old = reader.read(target.staged[entry].place);
    target.staged.merge(entry, merged);
    const auto is_changed = [&](const Column* column) {
      return changes_column(target.local.layout(), *column, old, merged);
    };
    for (const size_t link : model.owning_links[table]) {
      if (std::ranges::any_of(model.links[link].columns, is_changed)) {
        visit(entry, link, old);
      }
    }
  }
}

void refuse_foreign_deletes(Claims& claims, Candidates& candidates) {
  claims.find_provenance(candidates);
  int64 count = 0;
  std::string example;
  for (size_t table = 0; table < candidates.size(); ++table) {
    for (const Candidate& candidate : candidates[table]) {
      if (!candidate.is_copy() && count++ == 0) {
        example = describe_local(claims.store, table, candidate.entry);
      }
    }
  }
  if (count > 0) {
    throw Error(sqlstate::wrong_state, cat("unit ", in_quotes(claims.model.unit.name), " would delete ", count,
                                           count == 1 ? " row" : " rows", " that no stored instance owns"))
        .with_detail(cat(count == 1 ? "It is " : "One is ", example, ", which may have been made here."))
        .with_hint(adopt_hint);
  }
}

void refuse_collisions(const ReadPlan& plan, Claims& claims, Fetcher& fetcher, const rows::KeySet& call_ids,
                       const std::vector<write::Changes>& changes, bool adopt) {
  const unit::Model& model = claims.model;
  Owners owners(model, claims.store.snapshot);
  std::vector<Move> moves;
  for (size_t table = 0; table < changes.size(); ++table) {
    for_each_move(model, claims.store, table, changes[table], [&](uint32 entry, size_t link, Row old) {
      moves.push_back({owners.add_through(link, old), table, entry});
    });
  }
  if (moves.empty()) {
    return;
  }
  const std::vector<unit::Instance> instances = owners.climb();
  const rows::KeySet& ids = owners.ids();
  const auto first_move_from = [&](const std::function<bool(uint32)>& is_chosen) {
    const std::vector<bool> owned = owners.owned_by(is_chosen);
    return std::ranges::find_if(moves, [&](const Move& move) { return owned[move.node]; });
  };
  if (const auto move = first_move_from([&](uint32 id) { return instances[id].is_generated(); }); move != moves.end()) {
    throw generated_overwrite_error(claims, move->table, move->entry);
  }
  rows::KeySet unknown(model.id_columns());
  for (uint32 id = 0; !adopt && id < ids.size(); ++id) {
    if (!instances[id].is_stored && !instances[id].root_was_written &&
        (call_ids.find(ids[id]) == rows::absent || fetcher.found_ids().find(ids[id]) == rows::absent)) {
      unknown.insert(ids[id]);
    }
  }
  if (unknown.empty()) {
    return;
  }
  drop_moves_of_roots(claims, moves);
  const std::vector<bool> is_copy = find_copied_roots(plan, claims, fetcher, unknown);
  for (uint32 root = 0; root < unknown.size(); ++root) {
    const auto move =
        is_copy[root] ? moves.end() : first_move_from([&](uint32 id) { return unknown.find(ids[id]) == root; });
    if (move != moves.end()) {
      throw overwrite_error(claims, move->table, move->entry)
          .with_detail(cat("A source row has the same key, but this one belongs to ",
                           rows::describe_key(model.id_columns(), unknown[root]), " of table ",
                           model.tables[model.root].label, ", which seems to have been made here."))
          .with_hint(adopt_hint);
    }
  }
}

void refuse_root_overwrites(Claims& claims, const rows::KeySet& call_ids, const std::vector<unit::Instance>& instances,
                            const write::Changes& changes, bool adopt) {
  const size_t root = claims.model.root;
  if (changes.updates.empty()) {
    return;
  }
  Candidates others(claims.store.size());
  std::vector<Candidate> updated;
  std::ranges::transform(changes.updates, std::back_inserter(updated), [](uint32 entry) { return Candidate{entry}; });
  rows::KeyReader id_of(claims.model.id_columns());
  for_each_row(claims.store, root, updated, [&](const Candidate& candidate, Row row) {
    if (const uint32 id = call_ids.find(id_of.read(row)); id == rows::absent || !instances[id].is_stored) {
      others[root].push_back(candidate);
    }
  });
  claims.find_owners(others);
  claims.find_provenance(others);
  for (const Candidate& row : others[root]) {
    if (row.is_generated) {
      throw generated_overwrite_error(claims, root, row.entry);
    }
    if (!adopt && !row.is_copy()) {
      throw overwrite_error(claims, root, row.entry)
          .with_detail("It differs from the source's row, and no sync or load wrote it.")
          .with_hint(adopt_hint);
    }
  }
}

}  // namespace lu::sync

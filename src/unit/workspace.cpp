#include "unit/workspace.hpp"

#include "catalog/tables.hpp"
#include "unit/instances.hpp"
#include "write/rights.hpp"

namespace lu::unit {
namespace {

bool is_clash(const pg::CaughtError& error) {
  const std::string state = error.sqlstate();
  return state == sqlstate::unique_violation || state == sqlstate::exclusion_violation;
}

}  // namespace

std::vector<TableResult> summarize(const Model& model, const std::vector<write::Changes>& changes) {
  std::vector<TableResult> results;
  std::vector<bool> is_listed(model.tables.size());
  for (const Link& link : model.links) {
    if (!is_listed[link.table]) {
      is_listed[link.table] = true;
      const write::Changes& own = changes[link.table];
      results.push_back({model.tables[link.table].oid, own.fetched, std::ssize(own.inserts), std::ssize(own.updates),
                         std::ssize(own.deletes), own.unchanged});
    }
  }
  return results;
}

// The rows get half of work_mem. Their index needs about 50 bytes for each besides.
Workspace::Workspace(const Model& model, const std::vector<Columns>& keys, std::span<const rows::Supplier> suppliers)
    : model_(model),
      store_(static_cast<size_t>(work_mem) * 512),
      targets_{{}, model.references, model.skipped_columns, catalog::read_table, snapshot_.get()} {
  for (size_t table = 0; table < model.tables.size(); ++table) {
    write::check_may_read(model.tables[table]);
    targets_.tables.emplace_back(model.tables[table], keys[table], suppliers, store_).rows_may_be_shared =
        model.owning_links[table].size() > 1;
  }
  for (const Link& link : model.links) {
    targets_[link.table].rows_may_be_shared = targets_[link.table].rows_may_be_shared || !link.population->owned;
  }
}

std::vector<write::Changes> Workspace::diff() {
  std::vector<write::Changes> changes;
  changes.reserve(targets_.size());
  for (write::Target& target : targets_.tables) {
    changes.push_back(write::diff(target, targets_.snapshot, rows::StagedTable::every_order));
  }
  return changes;
}

write::Applied Workspace::write(std::vector<write::Changes>& changes) {
  write::WriteOptions options;
  options.triggers = model_.unit.fire_triggers ? write::Triggers::all : write::Triggers::replica;
  return apply(changes, options, nullptr);
}

write::Applied Workspace::try_out(int64 below_order, const std::function<bool(const TableDef&)>& is_needed,
                                  const std::function<void()>& read) {
  std::vector<write::Changes> changes(targets_.size());
  for (size_t table = 0; table < targets_.size(); ++table) {
    if (is_needed(model_.tables[table])) {
      changes[table] = write::diff(targets_[table], targets_.snapshot, below_order);
    }
  }
  return apply(changes,
               {.triggers = write::Triggers::none, .is_trial = true, .careful = false, .below_order = below_order},
               read);
}

// Nearly every write meets no unique value in its way, so the first try does not look for one.
write::Applied Workspace::apply(std::vector<write::Changes>& changes, write::WriteOptions options,
                                const std::function<void()>& read) {
  constexpr int max_careful_tries = 3;  // another call may insert the row between the look and the insert
  for (int careful_tries = 0;; careful_tries += static_cast<int>(std::exchange(careful_, true))) {
    options.careful = careful_;
    write::Applied applied;
    bool is_written = false;
    try {
      pg::subtransaction([&] {
        applied = write::apply(targets_, changes, options);
        is_written = true;
        if (applied.blockers.empty() && read) {
          read();
        }
        return applied.blockers.empty() && !options.is_trial ? pg::Outcome::keep : pg::Outcome::roll_back;
      });
      return applied;
    } catch (const pg::CaughtError& error) {
      if (is_written || !is_clash(error) || careful_tries + 1 == max_careful_tries) {
        throw;
      }
    }
  }
}

void Workspace::record_roots(const write::Changes& root_changes, rows::KeySet still_here) {
  write::Target& roots = targets_[model_.root];
  rows::KeyReader id_of(model_.id_columns());
  const auto add = [&](rows::KeySet& ids, rows::Row row) {
    if (const rows::Key id = id_of.read(row); id != nullptr) {
      ids.insert(id);
    }
  };
  rows::MergedRow merged(roots.staged.width());
  for (const std::vector<uint32>* entries : {&root_changes.inserts, &root_changes.updates}) {
    for (const uint32 entry : *entries) {
      if (!roots.staged.judge(entry).owned) {
        roots.staged.merge(entry, merged);
        add(still_here, merged.row());
      }
    }
  }
  rows::KeySet deleted(model_.id_columns());
  write::RowReader reader(roots.local, targets_.snapshot);
  for (const uint32 entry : root_changes.deletes) {
    add(deleted, reader.read(roots.staged[entry].place));
  }
  mark_written_roots(model_, still_here, deleted);
}

}  // namespace lu::unit

// Decides whose a row is that an entity reaches only as its reviewer or last editor, through a secondary link.
//
// Such a row, with all below it, is the entity's if it came with a task and no other entity has been loaded with it as
// its firmer owner. Otherwise the entity's load and delete leave it as it is, there or not.
#include "target_remote/environment_target.hpp"
#include "unit/instances.hpp"

namespace lu::target_remote {
namespace {

using TableEntry = std::pair<size_t, uint32>;

// Finds a walk's rows among the wanted ones, and by an owning link only among the owned ones. A place stands for an
// entry.
class WantedRows final : public unit::RowFinder {
 public:
  WantedRows(std::deque<rows::StagedTable>& staged, std::deque<RemoteTable>& present, std::span<const unit::Link> links)
      : staged_(staged), present_(present), links_(links) {}

  static uint32 entry_of(rows::Place place) { return static_cast<uint32>(place.number() >> offset_bits); }

  void find(std::span<unit::Lookup> lookups, const unit::RowVisitor& visit) override {
    for (unit::Lookup& lookup : lookups) {
      const Index& index = index_of(lookup.link);
      rows::StagedTable& staged = staged_[links_[lookup.link].table];
      rows::MergedRow row(staged.width());
      for (; lookup.done < lookup.to; ++lookup.done) {
        const uint32 key = index.keys.find(lookup.keys[lookup.done]);
        for (size_t i = 0; key != rows::absent && i < index.entries[key].size(); ++i) {
          const uint32 entry = index.entries[key][i];
          staged.merge(entry, row);
          visit(lookup.link, lookup.done, rows::Place::of(uint64{entry} << offset_bits | 1U), row.row());
        }
      }
    }
  }

  // The rows that the links lead to from these, at any depth, passing only through those `among`.
  std::set<TableEntry> reached_from(std::vector<TableEntry> open, const std::set<TableEntry>& among) {
    std::set<TableEntry> reached;
    while (!open.empty()) {
      pg::check_for_interrupts();
      const TableEntry from = open.back();
      open.pop_back();
      for (size_t link = 0; link < links_.size(); ++link) {
        for (const uint32 entry : entries_at(link, from)) {
          if (const TableEntry to{links_[link].table, entry}; among.contains(to) && reached.insert(to).second) {
            open.push_back(to);
          }
        }
      }
    }
    return reached;
  }

 private:
  static constexpr unsigned offset_bits = 16;

  struct Index {
    rows::KeySet keys;
    std::vector<std::vector<uint32>> entries;  // by key
  };

  // A referenced row that is there already gives no values of its own.
  rows::Row row_of(TableEntry row, rows::MergedRow& merged) {
    const auto [table, entry] = row;
    staged_[table].merge(entry, merged);
    const rows::Place place = staged_[table][entry].place;
    return merged.given.empty() && place.exists() ? present_[table].read(place) : merged.row();
  }

  const Index& index_of(size_t link) {
    if (const auto found = indexes_.find(link); found != indexes_.end()) {
      return found->second;
    }
    Index& index = indexes_.emplace(link, Index{rows::KeySet(links_[link].columns), {}}).first->second;
    rows::StagedTable& staged = staged_[links_[link].table];
    rows::KeyReader reader(links_[link].columns);
    rows::MergedRow row(staged.width());
    for (uint32 entry = 0; entry < staged.size(); ++entry) {
      pg::check_for_interrupts();
      const rows::Verdict verdict = staged.judge(entry);
      const bool counts = links_[link].owns() ? verdict.owned : verdict.supplied;
      if (counts) {
        reader.for_each(row_of({links_[link].table, entry}, row), [&](rows::Key held) {
          const uint32 key = index.keys.insert(held).first;
          index.entries.resize(index.keys.size());
          index.entries[key].push_back(entry);
        });
      }
    }
    return index;
  }

  std::vector<uint32> entries_at(size_t link, TableEntry from) {
    if (links_[link].parent != from.first) {
      return {};
    }
    const Index& index = index_of(link);
    rows::MergedRow row(staged_[from.first].width());
    rows::KeyReader reader(links_[link].parent_columns, links_[link].columns);
    std::vector<uint32> entries;
    reader.for_each(row_of(from, row), [&](rows::Key held) {
      if (const uint32 key = index.keys.find(held); key != rows::absent) {
        std::ranges::copy(index.entries[key], std::back_inserter(entries));
      }
    });
    return entries;
  }

  std::deque<rows::StagedTable>& staged_;
  std::deque<RemoteTable>& present_;
  std::span<const unit::Link> links_;
  std::map<size_t, Index> indexes_;  // by link
};

struct Ownership {
  std::vector<uint32> reached;  // by all owning links
  std::vector<uint32> owned;    // those of them that are the entity's
  size_t firm = 0;              // so many of the first of `owned` need no secondary link
};

// `links` start with Database::owning_links(). Secondary ones leave only from root rows, which come first.
Ownership walk_ownership(const Database& database, unit::RowGraph& graph, std::span<const unit::Link> links,
                         uint32 entity, const std::function<bool(const unit::RowGraph::Node&)>& is_anothers) {
  Ownership result{graph.owned_by(entity), {}};
  for (const uint32 node : result.reached) {
    graph.nodes[node].taken_by = rows::absent;
  }
  for (size_t link = 0; link < links.size(); ++link) {
    if (links[link].is_root()) {
      graph.take(entity, link, entity, result.owned);
    }
  }
  std::vector<uint32> secondary;
  for (size_t i = 0; i < result.owned.size(); ++i) {  // NOLINT(modernize-loop-convert): it grows
    for (const auto& [link, key] : graph.nodes[result.owned[i]].exits) {
      if (database.is_secondary(links[link])) {
        std::ranges::copy(graph.nodes_at(link, key), std::back_inserter(secondary));
      } else {
        graph.take(entity, link, key, result.owned);
      }
    }
  }
  result.firm = result.owned.size();
  std::vector<uint32> more;
  for (const uint32 node : secondary) {
    if (graph.nodes[node].taken_by != entity && !is_anothers(graph.nodes[node])) {
      graph.nodes[node].taken_by = entity;
      more.push_back(node);
    }
  }
  graph.spread(entity, more, true, more);
  result.owned.insert(result.owned.end(), more.begin(), more.end());
  return result;
}

// Takes rows out of an entity's wanted ones, together with the referenced rows that only they need.
template <typename WantedRow>
void drop_rows(std::vector<WantedRow>& wanted, std::set<TableEntry>& dropped, WantedRows& needed) {
  std::set<TableEntry> referenced;
  std::vector<TableEntry> staying;
  for (const WantedRow& row : wanted) {
    if (!row.is_owned) {
      referenced.emplace(row.table, row.entry);
    } else if (!dropped.contains({row.table, row.entry})) {
      staying.emplace_back(row.table, row.entry);
    }
  }
  const std::set<TableEntry> still_needed = needed.reached_from(std::move(staying), referenced);
  for (const TableEntry& row : needed.reached_from({dropped.begin(), dropped.end()}, referenced)) {
    if (!still_needed.contains(row)) {
      dropped.insert(row);
    }
  }
  std::erase_if(wanted, [&](const WantedRow& row) { return dropped.contains({row.table, row.entry}); });
}

// Whether the row names an owner through a link that is not secondary.
bool has_firm_owner(const Database& database, size_t table, rows::Row row) {
  return std::ranges::any_of(database.model.owning_links[table], [&](size_t number) {
    const unit::Link& link = database.model.links[number];
    return !database.is_secondary(link) &&
           std::ranges::none_of(link.columns, [&](const Column* column) { return row.nulls[column->position]; });
  });
}

}  // namespace

// The record outlives an environment that has been emptied by other means than a task.
bool EnvironmentTarget::is_gone_with_its_owner(size_t table, uint32 entry) {
  if (staged_[table][entry].place.exists()) {
    return false;
  }
  rows::MergedRow row(staged_[table].width());
  staged_[table].merge(entry, row);
  return std::ranges::any_of(model_.owning_links[table], [&](size_t number) {
    if (model_.links[number].is_root() || database_.is_secondary(model_.links[number])) {
      return false;
    }
    const unit::Link link = database_.link_there(model_.links[number]);
    rows::KeyReader reader(link.columns, link.parent_columns);
    const uint32 owner = entry_named({link.parent, link.parent_columns, {}}, reader.read(row.row()));
    return owner != rows::absent && !staged_[link.parent][owner].place.exists();
  });
}

// A row that is like a task's but for what a key's action sets is a test's if the task's row is still there as it was.
DeliveredRows::Records EnvironmentTarget::read_secondary_records() {
  std::vector<RowName> names;
  std::vector<std::tuple<RowName, RowName, bool>> changeable;  // its own name, the lasting one, whether it is there
  for (const size_t table : database_.secondary_tables) {
    for (uint32 entry = 0; entry < staged_[table].size(); ++entry) {
      const std::vector<RowName> own = all_names_of(table, entry);
      names.insert(names.end(), own.begin(), own.end());
      if (const std::optional<RowName> lasting = name_despite_actions(table, entry)) {
        changeable.emplace_back(own.front(), *lasting, staged_[table][entry].place.exists());
      }
    }
  }
  DeliveredRows::Records records = destination_.delivered.find(names);
  std::map<RowName, bool> are_all_there;
  for (const auto& [own, lasting, is_there] : changeable) {
    if (records.contains(own)) {
      are_all_there.try_emplace(lasting, true).first->second &= is_there;
    }
  }
  for (const auto& [lasting, are_there] : are_all_there) {
    if (are_there) {
      records.erase(lasting);
    }
  }
  return records;
}

// Null for a row that no task put there. Where tasks have put rows with the same links there, but only while the table
// had other columns, a row without a key is taken for one of those.
const DeliveredRows::Record* EnvironmentTarget::secondary_record(size_t table, uint32 entry) {
  if (!secondary_records_) {
    secondary_records_ = read_secondary_records();
  }
  const std::vector<RowName> names = all_names_of(table, entry);
  auto record = secondary_records_->find(names.front());
  if (record == secondary_records_->end() && names.size() > 1 && !secondary_records_->contains(names.back())) {
    record = secondary_records_->find(names[1]);
  }
  if (record == secondary_records_->end() && staged_[table][entry].place.exists()) {
    const std::optional<RowName> lasting = name_despite_actions(table, entry);
    record = lasting ? secondary_records_->find(*lasting) : record;
  }
  return record == secondary_records_->end() ? nullptr : &record->second;
}

// For a row, present or wanted, that only a secondary link leads to.
bool EnvironmentTarget::is_anothers(size_t entity, size_t table, uint32 entry) {
  if (const DeliveredRows::Record* const record = secondary_record(table, entry)) {
    // An owner in this batch says by its own links what becomes of the row, and may no longer have it.
    const auto is_elsewhere = [&](const std::string& id) {
      return std::ranges::count(entities_, id, &Entity::id) == 0;
    };
    return (record->is_of_other_unit || std::ranges::any_of(record->owners, is_elsewhere)) &&
           !is_gone_with_its_owner(table, entry);
  }
  const rows::Place place = staged_[table][entry].place;
  return place.exists() && has_firm_owner(database_, table, present_[table].read(place)) &&
         !(entities_[entity].takes_over() && staged_[table].judge(entry).supplied);
}

std::vector<uint32> EnvironmentTarget::owned_nodes(unit::RowGraph& graph, std::span<const unit::Link> links,
                                                   uint32 entity) {
  if (database_.secondary_tables.empty()) {
    return graph.owned_by(entity);
  }
  const auto is_spared = [&](const unit::RowGraph::Node& node) {
    const uint32 entry = entry_at({node.table, node.place});
    if (!is_anothers(entity, node.table, entry)) {
      return false;
    }
    spared_.emplace(node.table, entry);
    return true;
  };
  return walk_ownership(database_, graph, links, entity, is_spared).owned;
}

// A wanted row whose key an unrelated row has there stays wanted, and so rejects the entity.
void EnvironmentTarget::leave_others_rows() {
  const std::vector<unit::Link> links = database_.owning_links();
  WantedRows finder(staged_, present_, links);
  unit::RowGraph graph(links, finder, [](size_t, size_t) { return true; });
  graph.start(unit::id_set(model_, ids_of(entities_)));
  graph.finish();
  const auto entry_of = [](const unit::RowGraph::Node& node) {
    return TableEntry{node.table, WantedRows::entry_of(node.place)};
  };
  std::vector<Need> needs;
  std::ranges::remove_copy_if(database_.needs, std::back_inserter(needs), &Need::is_ownership);
  const std::vector<unit::Link> need_links = links_of(needs, database_.tables);
  WantedRows needed(staged_, present_, need_links);
  std::set<TableEntry> unwanted;
  for (uint32 entity = 0; entity < entities_.size(); ++entity) {
    const Ownership ownership = walk_ownership(database_, graph, links, entity, [&](const unit::RowGraph::Node& node) {
      const auto [table, entry] = entry_of(node);
      // A record on the new key of a copy's row is about a row that has gone.
      return !entities_[entity].is_copy && !staged_[table][entry].locally_owned && is_anothers(entity, table, entry) &&
             (spared_.contains({table, entry}) || secondary_record(table, entry) != nullptr);
    });
    std::map<TableEntry, size_t> positions;  // in `owned`, or beyond its end
    for (const std::vector<uint32>* nodes : {&ownership.owned, &ownership.reached}) {
      for (const uint32 node : *nodes) {
        positions.try_emplace(entry_of(graph.nodes[node]), positions.size());
      }
    }
    std::set<TableEntry> dropped;
    for (WantedRow& row : rows_[entity].wanted) {
      const auto position = row.is_owned ? positions.find({row.table, row.entry}) : positions.end();
      row.is_secondary = position != positions.end() && position->second >= ownership.firm;
      if (row.is_secondary && position->second >= ownership.owned.size()) {
        dropped.insert(position->first);
      }
    }
    if (!dropped.empty()) {
      drop_rows(rows_[entity].wanted, dropped, needed);
      unwanted.merge(dropped);
    }
  }
  for (const Rows& rows : rows_) {
    std::ranges::for_each(rows.wanted, [&](const WantedRow& row) { unwanted.erase({row.table, row.entry}); });
  }
  for (const auto& [table, entry] : unwanted) {
    staged_[table][entry].first_version = rows::absent;
  }
}

}  // namespace lu::target_remote

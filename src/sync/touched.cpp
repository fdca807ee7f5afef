#include "sync/touched.hpp"

namespace lu::sync {
namespace {

// If one of so many is an instance's, a seeded lookup row is spared the sync of all its users.
constexpr int few_holders = 4;

bool leads_to_key(const unit::Model& model, const unit::Link& link) {
  const std::vector<Names>& keys = model.tables[link.table].keys;
  return !keys.empty() && std::ranges::is_permutation(keys.front(), names_of(link.columns));
}

std::vector<std::vector<size_t>> links_by_table(const unit::Model& model) {
  std::vector<std::vector<size_t>> links(model.tables.size());
  for (size_t link = 0; link < model.links.size(); ++link) {
    links[model.links[link].table].push_back(link);
  }
  return links;
}

}  // namespace

// Follows links upwards through the store, to root rows and whole tables.
class TouchFinder::Ascent : NonCopyable {
 public:
  // `ways` is by table: the links through which its rows are left.
  Ascent(const unit::Model& model, Snapshot snapshot, std::vector<std::vector<size_t>> ways)
      : ids(model.id_columns()),
        model_(model),
        ways_(std::move(ways)),
        upwards_(reversed_links(model)),
        finder_(model, upwards_, snapshot),
        id_of_(model.id_columns()),
        walker_(upwards_, finder_, [this](size_t link, uint32, rows::Place, rows::Row parent) {
          for (const size_t above : ways_[upwards_[link].table]) {
            start(above, parent);
          }
        }) {}

  // A filter is not applied, since a changed row comes without its columns. That may only add an instance.
  void start(size_t link, rows::Row row) {
    const unit::Link& own = model_.links[link];
    if (own.is_root()) {
      ids.insert(id_of_.read(row));
    } else if (own.population->is_whole()) {
      whole_tables.insert(own.table);
    } else {
      walker_.follow(link, row);
    }
  }
  // In the types of the link's parent columns.
  void start(size_t link, rows::Key key) { walker_.want(link, key); }
  void finish() { walker_.finish(); }

  rows::KeySet ids;
  std::set<size_t> whole_tables;

 private:
  const unit::Model& model_;
  std::vector<std::vector<size_t>> ways_;
  std::vector<unit::Link> upwards_;
  unit::StoredRows finder_;
  rows::KeyReader id_of_;
  unit::Walker walker_;
};

TouchFinder::TouchFinder(const unit::Model& model, std::vector<bool> is_read_by_key)
    : model_(model),
      is_read_by_key_(std::move(is_read_by_key)),
      store_(model),
      owners_(model, store_.snapshot),
      to_owners_(std::make_unique<Ascent>(model, store_.snapshot, model.owning_links)),
      to_users_(std::make_unique<Ascent>(model, store_.snapshot, links_by_table(model))) {}

TouchFinder::~TouchFinder() = default;

void TouchFinder::add_link_values(size_t link, rows::Row row) {
  const unit::Link& own = model_.links[link];
  if (own.owns() || own.is_root()) {
    to_owners_->start(link, row);
  } else if (!is_read_by_key_[own.table] || !(own.is_required || leads_to_key(model_, own))) {
    to_users_->start(link, row);
  } else if (!own.is_required) {  // with a foreign key, no row here can be waiting for a new one
    if (!link_values_.contains(link)) {
      const pg::UseMemory use(memory_);
      link_values_.emplace(link, LinkValues{rows::KeyReader(own.columns), rows::KeySet(own.columns)});
    }
    LinkValues& values = link_values_.at(link);
    values.reader.for_each(row, [&](rows::Key key) { values.keys.insert(key); });
  }
}

void TouchFinder::add_keys(size_t table, const Columns& columns, const rows::KeySet& keys, bool are_gone) {
  store_.reader(table).scan(columns, keys, [&](rows::Place place, rows::Row row, uint32) {
    found_.push_back({table, store_[table].staged.add_local(place, row), owners_.add(table, row), are_gone});
  });
}

void TouchFinder::find_users_of_new_rows() {
  for (const auto& [number, values] : link_values_) {
    const unit::Link& link = model_.links[number];
    std::vector<bool> is_here(values.keys.size());
    store_.reader(link.table).scan(link.columns, values.keys, [&](rows::Place, rows::Row, uint32 key) {
      is_here[key] = true;
    });
    rows::KeyReader to_parent(values.keys.types(), link.parent_columns);
    for (uint32 key = 0; key < values.keys.size(); ++key) {
      if (!is_here[key]) {
        to_users_->start(number, to_parent.convert(values.keys[key]));
      }
    }
  }
}

// Marks rows that no sync has brought as referenced, if a stored instance owns one of the first rows that lead to them.
void TouchFinder::find_used_rows(const unit::Link& link, std::vector<Candidate>& candidates, int holders_to_try) {
  if (link.table == model_.root || candidates.empty()) {
    return;
  }
  rows::KeySet keys(link.parent_columns);
  rows::KeyReader key_of(link.columns, link.parent_columns);
  std::vector<Candidate*> by_key;
  for_each_row(store_, link.table, candidates, [&](Candidate& row, rows::Row values) {
    if (!row.was_brought() && keys.insert(key_of.read(values)).second) {
      by_key.push_back(&row);
    }
  });
  Owners owners(model_, store_.snapshot);
  std::vector<int> tries(keys.size());
  std::vector<std::pair<Owners::Node, uint32>> holders;
  store_.reader(link.parent).scan(link.parent_columns, keys, [&](rows::Place, rows::Row holder, uint32 key) {
    if (tries[key]++ < holders_to_try) {
      holders.emplace_back(owners.add(link.parent, holder), key);
    }
  });
  const std::vector<unit::Instance> instances = owners.climb();
  const std::vector<bool> is_owned = owners.owned_by([&](uint32 id) { return instances[id].is_stored; });
  for (const auto& [node, key] : holders) {
    by_key[key]->is_referenced = by_key[key]->is_referenced || is_owned[node];
  }
}

// A row that may have been made here follows the source only if a stored instance uses it.
void TouchFinder::judge_unowned_rows(const std::vector<FoundRow>& rows, Touched& touched) {
  Candidates candidates(store_.size());
  std::set<std::pair<size_t, uint32>> gone;
  for (const FoundRow& row : rows) {
    candidates[row.table].push_back({row.entry});
    if (row.is_gone) {
      gone.emplace(row.table, row.entry);
    }
  }
  const rows::KeySet no_ids(model_.id_columns());
  Claims claims(model_, store_, no_ids);
  claims.find_owners(candidates);
  claims.find_provenance(candidates);
  std::vector<std::vector<size_t>> references = links_by_table(model_);
  for (size_t table = 0; table < candidates.size(); ++table) {
    std::erase_if(references[table], [&](size_t link) { return model_.links[link].owns(); });
    for (const size_t link : references[table]) {
      if (model_.links[link].is_required) {
        find_used_rows(model_.links[link], candidates[table], few_holders);
      }
    }
    // A row with several owners needs its other parents too.
    for (const size_t link : model_.owning_links_below[table]) {
      if (model_.links[link].follows_key && model_.owning_links[model_.links[link].table].size() > 1) {
        find_used_rows(model_.links[link].reversed(), candidates[table], INT_MAX);
      }
    }
    for_each_row(store_, table, candidates[table], [&](const Candidate& row, rows::Row values) {
      const rows::Entry& entry = store_[table].staged[row.entry];
      const bool is_gone = gone.contains({table, row.entry});
      const bool is_copy = row.was_brought() || row.is_referenced;
      const bool is_read =
          is_copy && is_read_by_key_[table] && entry.has_key && !row.is_generated && !row.has_other_source;
      if (is_read) {
        touched.referenced_rows.emplace_back(table, entry.place);
      }
      if (is_gone) {
        touched.lost_rows.emplace_back(table, entry.place);
      }
      // Another row may have taken the place of one that has gone.
      for (size_t i = 0; (is_gone || !is_read) && i < references[table].size(); ++i) {
        to_users_->start(references[table][i], values);
      }
    });
  }
}

Touched TouchFinder::finish() {
  Touched touched{rows::KeySet(model_.id_columns()), rows::KeySet(model_.id_columns())};
  const auto add_stored = [&](const rows::KeySet& ids, const std::vector<unit::Instance>& instances) {
    for (uint32 id = 0; id < ids.size(); ++id) {
      if (instances[id].is_stored) {
        touched.ids.insert(ids[id]);
      }
    }
  };
  // Until the ascent, these are the ids that the changes themselves hold.
  for (const uint32 id : to_owners_->ids.numbers()) {
    touched.root_ids.insert(to_owners_->ids[id]);
  }
  const std::vector<unit::Instance> owners = owners_.climb();
  add_stored(owners_.ids(), owners);
  const std::vector<bool> is_owned = owners_.owned_by([&](uint32 id) { return owners[id].is_stored; });
  std::erase_if(found_, [&](const FoundRow& row) { return is_owned[row.node]; });
  if (!found_.empty()) {
    judge_unowned_rows(found_, touched);
  }
  find_users_of_new_rows();
  for (Ascent* const ascent : {to_owners_.get(), to_users_.get()}) {
    ascent->finish();
    add_stored(ascent->ids, unit::read_instances(model_, ascent->ids, store_.snapshot));
  }
  touched.whole_tables = std::move(to_users_->whole_tables);
  return touched;
}

}  // namespace lu::sync

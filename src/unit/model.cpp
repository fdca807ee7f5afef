// A unit's definition, resolved against the local catalogs and kept until either changes.
#include "unit/model.hpp"

#include "catalog/declared_keys.hpp"
#include "catalog/definitions.hpp"
#include "catalog/names.hpp"
#include "catalog/tables.hpp"
#include "pg/user_sql.hpp"
#include "unit/instances.hpp"
#include "unit/masked_links.hpp"
#include "unit/table_rules.hpp"

namespace lu::unit {
namespace {

using Cache = std::map<std::pair<std::string, Extent>, std::shared_ptr<Model>>;

// Never destroyed: its kept plans cannot be freed while the process exits.
Cache& cache() {
  static Cache& models = *new Cache;
  return models;
}

void invalidate(Datum /*argument*/, Oid table) {
  for (const auto& [name, model] : cache()) {
    if (table == InvalidOid || model->watched.contains(table)) {
      model->is_valid = false;
    }
  }
}

void listen_for_changes() {
  static bool listening = false;
  if (!listening) {
    pg::call(CacheRegisterRelcacheCallback, invalidate, Datum{0});
    // A model holds the names of schemas.
    pg::call(
        CacheRegisterSyscacheCallback, NAMESPACEOID, [](Datum, int, uint32) { invalidate(0, InvalidOid); }, Datum{0});
    listening = true;
  }
}

void lock_and_watch(Model& model, Oid oid) {
  pg::call(LockRelationOid, oid, AccessShareLock);
  model.watched.insert(oid);
  const char kind = pg::call(get_rel_relkind, oid);
  if ((kind != RELKIND_RELATION && kind != RELKIND_PARTITIONED_TABLE) || pg::call(get_rel_relispartition, oid)) {
    const char* const name = pg::call(get_rel_name, oid);
    throw Error(sqlstate::wrong_object_type,
                cat("a table of unit ", in_quotes(model.unit.name),
                    name == nullptr ? " has been dropped" : cat(", ", in_quotes(name), ", has become a partition")))
        .with_hint("Drop its populations with lu.drop_population, or drop the unit and create it again.");
  }
  // A new partition is announced for its own parent only, which may be a partition itself.
  const List* const partitions =
      kind == RELKIND_PARTITIONED_TABLE ? pg::call(find_all_inheritors, oid, AccessShareLock, nullptr) : NIL;
  for (int i = 1; i < list_length(partitions); ++i) {
    model.watched.insert(list_nth_oid(partitions, i));
  }
  catalog::check_is_not_distributed(oid);
}

// If the key joins these columns, in any order, they become the key's own, which compare as it does.
bool join_by(const write::Reference& key, size_t child, Columns& child_columns, size_t parent,
             Columns& parent_columns) {
  if (key.child.table != child || key.parent.table != parent || key.child.columns.size() != child_columns.size()) {
    return false;
  }
  Columns own_children;
  Columns own_parents;
  for (size_t i = 0; i < child_columns.size(); ++i) {
    const size_t at =
        std::ranges::find(key.child.columns, child_columns[i]->position, &Column::position) - key.child.columns.begin();
    if (at == child_columns.size() || !key.parent.columns[at]->is(parent_columns[i])) {
      return false;
    }
    own_children.push_back(key.child.columns[at]);
    own_parents.push_back(key.parent.columns[at]);
  }
  child_columns = std::move(own_children);
  parent_columns = std::move(own_parents);
  return true;
}

// A key does not hold for the inheritance children of its table, but their links along it compare as it does.
bool join_by_inherited_key(Model& model, size_t heir, Columns& heir_columns, size_t parent, Columns& parent_columns) {
  const TableDef& table = model.tables[heir];
  for (const size_t number : model.references.arriving[parent]) {
    const write::Reference& key = model.references.all[number];
    if (std::ranges::is_permutation(key.key.child_columns, names_of(heir_columns)) &&
        std::ranges::count(catalog::ancestors_by_inheritance(table.oid), key.key.child) > 0) {
      write::Reference inherited = key;
      inherited.child = {heir, key.compared_columns(table, false, model.stand_ins), {}};
      if (join_by(inherited, heir, heir_columns, parent, parent_columns)) {
        return true;
      }
    }
  }
  return false;
}

// For a link that no foreign key backs. Either end may hold an array of the other's keys.
void join_by_declared_key(Model& model, Link& link) {
  const plan::KeyBehind behind = plan::key_behind(model.declared_keys, plan::link_of(*link.population), link.owns());
  if (behind.key != nullptr) {
    link.declared_key = behind.leaves_target ? Pointing::table : Pointing::parent;
  }
  const Columns columns = link.columns;
  link.columns = model.holder_columns.of(model.tables[link.table], columns, link.parent_columns,
                                         behind.leaves_target ? behind.filter : "");
  link.parent_columns = model.holder_columns.of(model.tables[link.parent], link.parent_columns, columns,
                                                behind.leaves_target ? "" : behind.filter);
}

// One that a foreign key backs has nothing to add to that.
void resolve_declared_keys(Model& model, std::span<const Oid> tables) {
  model.holder_columns = write::HolderColumns(model.unit.search_path);
  model.declared_keys = catalog::declared_links(catalog::declared_keys_to(tables));
  for (size_t number = 0; number < model.references.all.size() && !model.declared_keys.empty(); ++number) {
    const ForeignKey& key = model.references.all[number].key;
    model.declared_keys.erase(plan::Link{key.child, key.parent, key.child_columns, key.parent_columns}.canonical());
  }
  for (const auto& [canonical, key] : model.declared_keys) {
    model.watched.insert(key.link.target);
    const size_t holder = model.table_number(key.link.target);
    if (holder != none) {
      Link& link = model.key_links.emplace_back(Link{nullptr, model.table_number(key.link.parent), holder, {}, {}});
      link.columns = model.tables[link.table].find_all(key.link.parent_columns);
      link.parent_columns = model.holder_columns.of(
          model.tables[holder], model.tables[holder].find_all(key.link.columns), link.columns, key.filter);
      link.declared_key = Pointing::parent;
    }
  }
}

Link resolve_link(Model& model, const Population& population) {
  Link link;
  link.population = &population;
  link.table = model.table_number(population.target);
  try {
    link.columns = model.tables[link.table].find_all(link_columns(model.unit, population));
    if (population.is_root()) {
      return link;
    }
    link.parent = model.table_number(population.parent);
    link.parent_columns = model.tables[link.parent].find_all(population.parent_columns);
  } catch (Error& error) {
    error.context = population_label(model.unit, population);
    throw;
  }
  for (const size_t table : {link.table, link.parent}) {
    for (const size_t number : model.references.leaving[table]) {
      const write::Reference& key = model.references.all[number];
      const bool leads_up = join_by(key, link.table, link.columns, link.parent, link.parent_columns);
      const bool leads_down = join_by(key, link.parent, link.parent_columns, link.table, link.columns);
      link.follows_key = link.follows_key || leads_up;
      link.needs_parent = link.needs_parent || (leads_up && key.child.is_whole && key.key.validated);
      link.is_required = link.is_required || leads_down;
      if ((leads_up || leads_down) && !key.key.obstacle().empty()) {
        link.unfollowable_key = &key.key;
      }
    }
  }
  if (!link.follows_key && !link.is_required &&
      !join_by_inherited_key(model, link.table, link.columns, link.parent, link.parent_columns) &&
      !join_by_inherited_key(model, link.parent, link.parent_columns, link.table, link.columns)) {
    join_by_declared_key(model, link);
  }
  return link;
}

void resolve_links(Model& model) {
  model.owning_links.resize(model.tables.size());
  model.owning_links_below.resize(model.tables.size());
  // An update or a delete would find nothing to change before the rows of its own order have been added.
  std::vector<size_t> numbers = plan::running_order(model.unit);
  std::ranges::stable_sort(numbers, {}, [&](size_t number) {
    return std::pair(model.unit.populations[number].order, !model.unit.populations[number].adds_rows());
  });
  for (const size_t number : numbers) {
    const Link& link = model.links.emplace_back(resolve_link(model, model.unit.populations[number]));
    if (link.population->owns_rows()) {
      model.owning_links[link.table].push_back(model.links.size() - 1);
      if (link.parent != none) {
        model.owning_links_below[link.parent].push_back(model.links.size() - 1);
      }
    }
  }
}

void resolve(Model& model) {
  std::set<Oid> tables;
  for (const Population& population : model.unit.populations) {
    tables.insert({population.target, population.is_root() ? model.unit.root : population.parent});
  }
  const std::vector<Oid> oids(tables.begin(), tables.end());
  for (const Oid oid : oids) {
    lock_and_watch(model, oid);
  }
  lock_and_watch(model, model.unit.instance_table);
  model.tables = catalog::read_tables(oids);
  model.instance_table = catalog::read_table(model.unit.instance_table);
  model.root = model.table_number(model.unit.root);
  model.id_parts = model.tables[model.root].find_all(model.unit.id_columns);
  model.references = write::References(model.tables);
  // A key holds the column names of its other end too, which may be outside the unit.
  for (const write::Reference& reference : model.references.all) {
    model.watched.insert(reference.key.child);
    model.watched.insert(reference.key.parent);
  }
  model.skipped_columns = catalog::read_skipped_columns(oids);
  resolve_declared_keys(model, oids);
  resolve_links(model);
}

// A call that only reads is no sync, so sync_timeout does not apply to it.
void wait_for_tables(const Model& model, LOCKMODE lock, const std::function<void()>& take_locks) {
  lock == AccessShareLock ? take_locks() : within_timeout(model.unit, take_locks);
}

enum class Use : std::uint8_t { consult, run, sync };

// Without whole tables, one model serves for both extents.
void apply_table_rules(const std::shared_ptr<Model>& model, std::string_view name, Extent extent) {
  apply_table_filters(model->unit);
  if (!has_whole_tables(model->unit)) {
    for (const Extent each : {Extent::instances, Extent::with_whole_tables}) {
      cache().insert_or_assign({std::string(name), each}, model);
    }
  } else if (extent == Extent::with_whole_tables) {
    add_whole_tables(model->unit);
    model->has_whole_tables = true;
  }
}

// It is in the cache while it is read, so that a change in the meantime is noticed.
std::shared_ptr<Model> load(std::string_view name, LOCKMODE lock, Use use, Extent extent) {
  listen_for_changes();
  std::erase_if(cache(), [](const auto& entry) { return !entry.second->is_valid || !entry.second->is_complete; });
  auto model = std::make_shared<Model>();
  cache().insert_or_assign({std::string(name), extent}, model);
  try {
    const pg::ScratchMemory memory;
    model->watched.insert(catalog::definitions_table());
    model->unit = catalog::read_unit(name);
    if (use != Use::consult) {
      catalog::check_may_run(model->unit);
    }
    if (use == Use::sync) {
      get_source_ready(model->unit);
    }
    apply_table_rules(model, name, extent);
    wait_for_tables(*model, lock, [&] { resolve(*model); });
    model->is_complete = true;
  } catch (const Error&) {
    // Otherwise try again: a table that was dropped while we waited for it has taken its populations along.
    if (model->is_valid) {
      throw;
    }
  }
  return model;
}

void lock_tables(const Model& model, LOCKMODE lock) {
  pg::call([&]() noexcept {
    for (const TableDef& table : model.tables) {
      LockRelationOid(table.oid, lock);
      for (const Oid leaf : table.leaves) {
        LockRelationOid(leaf, lock);
      }
    }
    LockRelationOid(model.instance_table.oid, lock);
  });
}

bool id_type_has_changed(const Model& model) {
  return !std::ranges::equal(stored_id_columns(model), model.id_columns(), [](const Column* stored, const Column* id) {
    return stored->base_type == id->base_type && stored->collation == id->collation;
  });
}

std::shared_ptr<Model> open(std::string_view name, LOCKMODE lock, Use use, Extent extent) {
  pg::call([]() noexcept { AcceptInvalidationMessages(); });
  for (;;) {
    pg::check_for_interrupts();
    const auto found = cache().find({std::string(name), extent});
    const bool is_cached = found != cache().end() && found->second->is_valid && found->second->is_complete;
    std::shared_ptr<Model> model = is_cached ? found->second : load(name, lock, use, extent);
    if (!model->is_valid) {
      continue;
    }
    if (use != Use::consult) {
      catalog::check_may_run(model->unit);
    }
    wait_for_tables(*model, lock, [&] { lock_tables(*model, lock); });
    if (model->is_valid && lock == RowExclusiveLock && id_type_has_changed(*model)) {
      const pg::RunAs owner(model->unit.owner, model->unit.search_path);
      retype_instance_table(model->unit, model->id_columns());
      model->is_valid = false;
    }
    if (model->is_valid) {
      return model;
    }
  }
}

// Keeps a model's tables open. The server then refuses to alter, truncate or drop them for a trigger or a function that
// the call runs, and so do lu.drop_unit and lu.mask_column.
class ModelInUse : NonCopyable {
 public:
  explicit ModelInUse(std::shared_ptr<Model> model) : model_(std::move(model)) {
    for (const TableDef& table : model_->tables) {
      keep_open(table.oid);
      for (size_t leaf = 0; table.partitioned && leaf < table.leaves.size(); ++leaf) {
        keep_open(table.leaves[leaf]);
      }
    }
    // A call that reads may go on to write, and then converts the ids.
    if (!id_type_has_changed(*model_)) {
      keep_open(model_->instance_table.oid);
    }
  }
  ~ModelInUse() {
    pg::release([&]() noexcept { std::ranges::for_each(relations_, RelationClose); });
  }

  [[nodiscard]] Model* get() const { return model_.get(); }

 private:
  void keep_open(Oid table) { relations_.push_back(pg::call(relation_open, table, NoLock)); }

  std::shared_ptr<Model> model_;
  std::vector<Relation> relations_;
};

}  // namespace

std::string Link::condition() const {
  const KeyFilter* const key = key_filter_of(columns);
  if (key == nullptr || population->filter.empty()) {
    return key == nullptr ? population->filter : key->sql;
  }
  return cat(pg::parenthesized(population->filter), " AND ", pg::parenthesized(key->sql));
}

std::string Model::id_label() const {
  return id_parts.size() == 1 ? unit.id_columns.front() : cat("(", join(unit.id_columns), ")");
}

size_t Model::table_number(Oid table) const {
  const auto found = std::ranges::lower_bound(tables, table, {}, &TableDef::oid);
  return found != tables.end() && found->oid == table ? found - tables.begin() : none;
}

size_t Model::first_root_link() const {
  const auto found = std::ranges::find_if(links, [](const Link& link) {
    return link.is_root() && link.population->enabled && link.population->adds_rows();
  });
  return found == links.end() ? none : found - links.begin();
}

std::vector<Link> Model::links_where(bool (Population::*test)() const) const {
  std::vector<Link> chosen;
  std::ranges::copy_if(links, std::back_inserter(chosen), test, &Link::population);
  return chosen;
}

std::shared_ptr<Model> open_model(std::string_view unit, LOCKMODE lock, bool is_for_sync, Extent extent) {
  const auto in_use = std::make_shared<ModelInUse>(open(unit, lock, is_for_sync ? Use::sync : Use::run, extent));
  Model& model = *in_use->get();
  if (!model.has_checked_masks) {
    check_masks_suit(model.unit);
    model.has_checked_masks = true;
  }
  return {in_use, &model};
}

std::shared_ptr<Model> consult_model(std::string_view unit) {
  return open(unit, AccessShareLock, Use::consult, Extent::instances);
}

}  // namespace lu::unit

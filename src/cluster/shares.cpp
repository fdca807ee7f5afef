#include "cluster/shares.hpp"

#include <bit>

#include "pg/user_sql.hpp"

namespace lu::cluster {
namespace {

// Optional parents that have optional parents multiply a condition.
constexpr size_t max_condition_bytes = size_t{1} << 20U;

}  // namespace

Distribution::Distribution(const load::Plan& load_plan, const load::DistributionRules& rules) : load(load_plan) {
  for (size_t table = 0; table < load.tables.size(); ++table) {
    tables.push_back({&load.tables[table], load.table_plans[table].selection.from.get()});
  }
  facts = load::tables_to_place(tables, rules);
  placements = plan::distribute(facts, rules.replicate_below);
  plan::refuse_broken_keys(facts, placements);
}

std::string Shares::alias(Place place) const {
  return sql_name(place.depth == 0 ? all_.tables[place.table].table->name : cat("lu parent ", place.depth));
}

std::string Shares::column(Place place, const std::string& name) const {
  return cat(alias(place), ".", sql_name(name));
}

bool Shares::never_null(size_t table, const Names& columns) const {
  return std::ranges::all_of(all_.tables[table].from->find_all(columns), &Column::not_null);
}

// IS NOT NULL would look inside a composite.
std::string Shares::has_values(Place place, const Names& columns) const {
  const std::string list = join(columns, ", ", [&](const std::string& name) { return column(place, name); });
  return operation(cat("pg_catalog.num_nulls(", list, ")"), "=", "0");
}

std::string Shares::hash(Place place, const Names& columns) const {
  const auto [local, from] = all_.tables[place.table];
  std::vector<HashedValue> values;
  for (const std::string& name : columns) {
    values.push_back({column(place, name), local->find(name), from->find(name)});
  }
  return routing_hash_sql(values, recodes_);
}

// By key where there is one, so that a row stays on its node from load to load. Consecutive integers are dealt to the
// partitions in turn, and each round starts at another, so that keys with a stride spread too.
std::string Shares::spread(Place place) const {
  const TableDef& from = *all_.tables[place.table].from;
  const Names& key = all_.facts[place.table].key;
  if (key.empty() || !never_null(place.table, key)) {
    return from.is_table && from.may_select
               ? cat("pg_catalog.hashtid(", alias(place), ".ctid)")
               : cat("pg_catalog.hashtext(pg_catalog.concat(",
                     join(all_.load.table_plans[place.table].selection.map->items, ", ",
                          [&](const auto& item) { return cat("ROW(", column(place, item.column->name), ")"); }),
                     R"() COLLATE pg_catalog."C"))");
  }
  if (key.size() > 1 || !rows::is_integer(from.find(key[0])->base_type)) {
    return hash(place, key);
  }
  const std::string number = cat(column(place, key[0]), "::pg_catalog.int8");
  const std::string round = operation(number, ">>", cat(std::countr_zero(partitions_.size())));
  return operation(number, "#", cat("pg_catalog.hashint8(", round, ")::pg_catalog.int8"));
}

// The planner takes half of the rows to pass this. For a comparison it would expect next to none, and look each up.
std::string Shares::is_here(const std::string& hash) const {
  const std::string partition = operation(hash, "&", cat("'", partitions_.size() - 1, "'"));
  return cat("('{", join(partitions_, ",", [](bool is_ours) { return is_ours ? "t" : "f"; }), "}'::pg_catalog.bool[])[",
             operation(partition, "+", "1"), "]");
}

const ForeignKey* Shares::source_key(size_t table, const plan::Reference& key) const {
  const TableDef& from = *all_.tables[table].from;
  const auto found = std::ranges::find_if(from.foreign_keys, [&](const ForeignKey& one) {
    return one.child_table.root == from.oid && one.parent_table.root == all_.tables[key.parent].from->oid &&
           one.child_columns == key.columns && one.parent_columns == key.parent_columns;
  });
  return found == from.foreign_keys.end() ? nullptr : &*found;
}

std::string Shares::parent_exists(Place place, const plan::Reference& key, bool on_this_node) const {
  const Place parent{key.parent, place.depth + 1};
  const source::Selection& selection = all_.load.table_plans[key.parent].selection;
  const ForeignKey* const declared = source_key(place.table, key);
  Names conditions;
  for (size_t i = 0; i < key.columns.size(); ++i) {
    const std::string theirs = column(parent, key.parent_columns[i]);
    const std::string ours = column(place, key.columns[i]);
    conditions.push_back(declared != nullptr
                             ? declared->comparisons[i].sql(theirs, ours)
                             : cat(theirs, " ", selection.from->find(key.parent_columns[i])->equals_sql, " ", ours));
  }
  if (on_this_node) {
    conditions.push_back(belongs_here(parent));
  }
  const std::string relation =
      declared == nullptr ? selection.relation_sql()
                          : cat(declared->parent_table.partitioned ? "" : "ONLY ", declared->parent_table.label);
  return cat("EXISTS (SELECT FROM ", relation, " AS ", alias(parent), " WHERE ", join(conditions, " AND "), ")");
}

std::string Shares::has_parent(Place place, const plan::Reference& key) const {
  const ForeignKey* const declared = source_key(place.table, key);
  if (declared != nullptr && load::proves_parents(all_.tables[place.table], *declared)) {
    return has_values(place, key.columns);
  }
  return cat(key.filter.empty() ? "" : pg::parenthesized(key.filter) + " AND ", parent_exists(place, key, false));
}

// A way that every row has stands outside any CASE, where the source can make a join of it.
std::string Shares::belongs_here(Place place) const {
  pg::check_for_interrupts();
  pg::call([]() noexcept { check_stack_depth(); });
  const plan::Placement& placement = all_.placements[place.table];
  std::string cases;
  if (!placement.columns.empty()) {
    std::string by_hash = is_here(hash(place, placement.columns));
    if (never_null(place.table, placement.columns)) {
      return by_hash;
    }
    cases = cat(" WHEN ", has_values(place, placement.columns), " THEN ", by_hash);
  }
  for (const size_t number :
       std::span(placement.followed).subspan(cases.empty() || placement.followed.empty() ? 0 : 1)) {
    const plan::Reference& key = all_.facts[place.table].references[number];
    if (key.is_total) {
      return parent_exists(place, key, true);
    }
    cases += cat(" WHEN ", has_parent(place, key), " THEN ", parent_exists(place, key, true));
  }
  if (cases.size() > max_condition_bytes) {
    throw Error(sqlstate::limit_exceeded,
                cat("table ", all_.facts[place.table].label, " has too many ways to its hashed tables"))
        .with_hint("Replicate some of the tables that it references.");
  }
  return cases.empty() ? is_here(spread(place)) : cat("CASE", cases, " ELSE ", is_here(spread(place)), " END");
}

std::string Shares::condition(size_t table) const {
  const bool is_whole =
      all_.placements[table].model == plan::Model::replicate || std::ranges::count(partitions_, false) == 0;
  return is_whole ? "" : belongs_here({table});
}

source::Statement Shares::stray_question(size_t table, size_t key) const {
  const plan::Reference& reference = all_.facts[table].references[key];
  const source::Selection& selection = all_.load.table_plans[table].selection;
  const std::string is_stray = cat(belongs_here({table}), " AND ", has_parent({table}, reference), " AND NOT ",
                                   parent_exists({table}, reference, true));
  return source::question(cat("SELECT EXISTS (SELECT", source::from_where(selection, is_stray), ")::pg_catalog.text"),
                          1, cat("checking foreign key ", in_quotes(reference.name)));
}

}  // namespace lu::cluster

// Decides which columns keep rows apart, so that nearly every row is unique as it is first made up.
#include "generator/values.hpp"

#include "catalog/type_shapes.hpp"
#include "unit/instances.hpp"

namespace lu::generator {
namespace {

// Sequences and most applications never give a negative key, let alone one so low.
int64 key_ceiling(const Column& column) {
  constexpr int64 usual = -1'000'000'000;
  constexpr int64 of_smallint = -10'000;
  if (column.base_type != NUMERICOID) {
    return column.base_type == INT2OID ? of_smallint : usual;
  }
  return std::max(usual, -whole_digits_limit(column) / 10);  // NOLINT(readability-magic-numbers): one digit less
}

// A subquery for the lowest value. A later column of a key is looked up under each value of the columns before it, as
// long as those are few, like tenants.
std::string lowest_sql(const TableDef& table, const std::string& name) {
  constexpr int max_prefixes = 1000;
  const std::string column = sql_name(name);
  std::string lowest = cat("(SELECT min(", column, ")::numeric FROM ", table.from_sql, ")");
  const auto key =
      std::ranges::find_if(table.keys, [&](const Names& own) { return std::ranges::count(own, name) > 0; });
  if (key == table.keys.end() || table.find(name)->indexed) {
    return lowest;
  }
  const Columns prefix = table.find_all({key->begin(), std::ranges::find(*key, name)});
  if (prefix.empty() || !std::ranges::all_of(prefix, [](const Column* part) {
        return part->not_null && catalog::is_built_in(part->base_type);
      })) {
    return lowest;
  }
  const auto list = [&](std::string_view alias) {
    return join(prefix, ", ", [&](const Column* part) { return cat(alias, sql_name(part->name)); });
  };
  const auto first_where = [&](const std::string& condition) {
    const std::string columns = cat(list("t."), ", t.", column);
    return cat("(SELECT ", columns, " FROM ", table.from_sql, " t WHERE ", condition, " ORDER BY ", columns,
               " LIMIT 1)");
  };
  return cat("(WITH RECURSIVE one AS (", first_where("true"), " UNION ALL SELECT later.* FROM one, LATERAL ",
             first_where(cat("(", list("t."), ") > (", list("one."), ")")), " later) SELECT CASE WHEN count(*) < ",
             max_prefixes, " THEN min(", column, ")::numeric ELSE ", lowest, " END FROM (TABLE one LIMIT ",
             max_prefixes, ") few)");
}

class UniqueColumns {
 public:
  UniqueColumns(const unit::Model& model, Recipe& recipe) : model_(model), tables_(recipe.tables) {
    for (size_t table = 0; table < tables_.size(); ++table) {
      for (const Dependency& dependency : tables_[table].dependencies) {
        add_copies(dependency.parent, dependency.parent_positions, table, dependency.columns);
      }
    }
    for (const unit::Link& link : model.links) {
      if (link.parent != unit::none && link.population->owned && !has_list(link.columns) &&
          !has_list(link.parent_columns)) {
        add_copies(link.parent, positions_of(link.parent_columns), link.table, positions_of(link.columns));
      }
    }
    pointed_at_[model.root].insert(positions_of(model.id_columns()));
  }

  void choose(size_t table) {
    TableRecipe& recipe = tables_[table];
    std::vector<Key> keys = recipe.keys;
    for (const Positions& columns : pointed_at_[table]) {
      keys.push_back({columns});
      for (const int position : columns) {
        ColumnRecipe& own = recipe.columns[position];
        own.is_pointed_at = true;
        own.start = own.start == ColumnRecipe::Start::null ? ColumnRecipe::Start::made_up : own.start;
      }
    }
    std::ranges::stable_sort(keys, {}, [](const Key& key) { return key.columns.size(); });
    for (const Key& key : keys) {
      key.excludes_overlaps ? space_out(recipe, key) : choose_for(table, key);
    }
    for (const Column& column : recipe.table.columns) {
      suit_copies(table, recipe.columns[column.position]);
      start_counter(table, recipe.columns[column.position]);
    }
  }

 private:
  using Place = std::pair<size_t, int>;  // a table and a position

  void add_copies(size_t parent, const Positions& from, size_t child, const Positions& to) {
    for (size_t i = 0; i < from.size(); ++i) {
      copies_[{parent, from[i]}].insert({child, to[i]});
      pointed_at_[parent].insert(from);
    }
  }

  // The columns that get their values from this one, also through others.
  std::set<Place> copies_of(Place place) {
    std::set<Place> found;
    for (std::vector<Place> open{place}; !open.empty();) {
      const std::set<Place>& direct = copies_[open.back()];
      open.pop_back();
      std::ranges::copy_if(direct, std::back_inserter(open), [&](Place copy) { return found.insert(copy).second; });
    }
    return found;
  }

  static void vary(ColumnRecipe& own) {
    own.start = own.start == ColumnRecipe::Start::constant ? ColumnRecipe::Start::made_up : own.start;
  }

  // Each row gets days of its own, after those that earlier calls are likely to have used.
  static void space_out(TableRecipe& recipe, const Key& key) {
    for (const int position : key.columns) {
      ColumnRecipe& own = recipe.columns[position];
      own.is_spaced = true;
      own.start = own.computed ? own.start : ColumnRecipe::Start::made_up;
    }
    const std::string sql = cat("SELECT count(*) FROM ", recipe.table.from_sql);
    recipe.next_free_day = ask_catalogs(sql, {}).at(0)[0].integer() * days_of_a_row(recipe.table);
  }

  void choose_for(size_t table, const Key& key) {
    TableRecipe& recipe = tables_[table];
    const bool has_parent = std::ranges::any_of(model_.owning_links[table], [&](size_t number) {
      const unit::Link& link = model_.links[number];
      return link.parent != unit::none &&
             std::ranges::all_of(link.columns, [&](const Column* own) { return has(key.columns, own->position); });
    });
    ColumnRecipe* best = nullptr;
    const auto rank = [](const ColumnRecipe& own) {
      return std::tuple(own.is_unique, own.meaning == plan::Meaning::identifier,
                        own.start == ColumnRecipe::Start::made_up, !own.is_checked, !is_moment(own.column->base_type));
    };
    for (const int position : key.columns) {
      ColumnRecipe& own = recipe.columns[position];
      if (!own.is_reference && !own.computed && own.column->base_type != BOOLOID && own.labels.empty() &&
          !has(key.predicate, position) && (best == nullptr || rank(own) >= rank(*best))) {
        best = &own;
      }
    }
    // A parent's few rows are seldom all in a partial index, so those keep their defaults.
    if (best != nullptr && (!has_parent || key.predicate.empty())) {
      (has_parent && best->meaning != plan::Meaning::identifier ? best->tells_siblings : best->is_unique) = true;
      vary(*best);
      if (!has_parent) {
        unique_in_table_.insert(best);
      }
    }
  }

  // A key has to fit the types, the checks and the partitions of the columns that reference it.
  void suit_copies(size_t table, ColumnRecipe& own) {
    const std::set<Place> copies = copies_of({table, own.column->position});
    own.is_copied_back = copies.contains({table, own.column->position});
    own.is_unique = own.is_unique || own.is_copied_back;
    own.key_ceiling = key_ceiling(*own.column);
    for (const auto& [other, position] : copies) {
      const Column& copy = *tables_[other].columns[position].column;
      own.key_ceiling = std::max(own.key_ceiling, key_ceiling(copy));
      if (!own.is_unique || other == table) {
        continue;
      }
      for (const Rule& rule : tables_[other].rules) {
        if (std::optional<Rule> preference = preference_from(rule, copy, *own.column)) {
          tables_[table].rules.push_front(std::move(*preference));
        }
      }
    }
  }

  // An instance may outlive its rows, as when a load has replaced them.
  void start_counter(size_t table, ColumnRecipe& own) const {
    if (!own.is_unique || own.computed || !rows::is_exact_number(own.column->base_type)) {
      return;
    }
    const auto lowest = [](const TableDef& from, const std::string& column) { return ", " + lowest_sql(from, column); };
    const bool is_below_new_parent = !unique_in_table_.contains(&own) && !own.is_copied_back;
    std::string bounds = is_below_new_parent ? "" : lowest(model_.tables[table], own.column->name);
    const Columns ids = model_.id_columns();
    for (size_t part = 0; table == model_.root && part < ids.size(); ++part) {
      if (ids[part]->position == own.column->position) {
        bounds += lowest(model_.instance_table, unit::stored_id_names(ids.size())[part]);
      }
    }
    own.last_key = ask_catalogs(cat("SELECT greatest(floor(least($1", bounds, ")), -9e18)::bigint"),
                                {pg::Value::of(own.key_ceiling)})
                       .at(0)[0]
                       .integer();
  }

  const unit::Model& model_;
  std::deque<TableRecipe>& tables_;
  std::map<Place, std::set<Place>> copies_;
  std::set<const ColumnRecipe*> unique_in_table_;     // and not only among a parent's rows
  std::map<size_t, std::set<Positions>> pointed_at_;  // by table
};

}  // namespace

void choose_unique_columns(const unit::Model& model, Recipe& recipe) {
  UniqueColumns columns(model, recipe);
  for (size_t table = 0; table < model.tables.size(); ++table) {
    columns.choose(table);
  }
}

}  // namespace lu::generator

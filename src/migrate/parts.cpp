// Compares constraints and indexes, and decides whether the rows here allow a new one.
//
// The source's rows meet it, but those here may be stale, masked or made here. One whose definition has changed is
// dropped and added. What a partition has from its parent is compared at the parent.
#include "migrate/probes.hpp"

#include "pg/user_sql.hpp"

namespace lu::migrate {
namespace {

std::string skeleton_of(const Part& part) {
  constexpr std::string_view not_valid = " NOT VALID";
  std::string text = part.definition;
  text.resize(text.size() - (text.ends_with(not_valid) ? not_valid.size() : 0));
  for (const std::string& expression : part.expressions) {
    if (const size_t start = text.find(expression); start != std::string::npos) {
      text.replace(start, expression.size(), "?");
    }
  }
  return text;
}

// A constraint that only needs validating is the same.
bool is_same_part(const Pair& pair, const Part& here, const Part& wanted) {
  const bool is_index = here.kind == Part::plain_index;
  if (here.kind != wanted.kind || here.is_unique != wanted.is_unique ||
      (here.is_valid != wanted.is_valid && (is_index || here.is_valid)) || skeleton_of(here) != skeleton_of(wanted)) {
    return false;
  }
  if (here.expressions == wanted.expressions) {
    return true;
  }
  const std::optional<Names> meant = meaning_of(pair, wanted.expressions);
  return meant && meant == meaning_of(pair, here.expressions);
}

const Part* namesake_in(const Table* table, const Part& part) {
  if (table == nullptr) {
    return nullptr;
  }
  const auto found = std::ranges::find_if(table->parts, [&](const Part& other) {
    return other.name == part.name && (other.kind == Part::plain_index) == (part.kind == Part::plain_index);
  });
  return found == table->parts.end() ? nullptr : &*found;
}

// For all but a foreign key.
Proof rows_allow(const Pair& pair, const Part& part, const std::set<std::string>& columns, const SearchPaths& paths) {
  if (part.is_exclusion) {
    return Proof::fails;  // only building its index could tell in reasonable time
  }
  const bool is_check = part.kind == Part::check;
  const std::string rows =
      cat("SELECT FROM ", future_rows(pair, columns, is_check && !skeleton_of(part).ends_with(" NO INHERIT")), " t");
  const std::string indexed = part.predicate.empty() ? "true" : part.predicate;
  if (is_check) {
    return finds_nothing(cat(rows, " WHERE NOT ", pg::parenthesized(part.expressions.at(0))), paths.of_statements);
  }
  if (part.is_unique) {
    const std::string keys = join(part.keys);
    return finds_nothing(cat(rows, " WHERE ", indexed, " GROUP BY ", keys, " HAVING count(*) > 1",
                             part.nulls_are_equal ? "" : cat(" AND bool_and(num_nulls(", keys, ") = 0)")),
                         paths.of_indexes);
  }
  // An expression may fail on a stored value.
  return finds_nothing(cat(rows, " WHERE CASE WHEN ", indexed, " THEN num_nulls(", join(part.expressions), ") < 0 END"),
                       paths.of_indexes);
}

std::set<std::string> quoted_set(const Names& raw) {
  std::set<std::string> names;
  std::ranges::transform(raw, std::inserter(names, names.end()), pg::identifier);
  return names;
}

Proof parents_exist(const Pair& child, const Pair& parent, const ForeignKey& key) {
  if (!key.obstacle().empty()) {
    return Proof::fails;
  }
  Names values;
  Names matches;
  for (size_t i = 0; i < key.child_columns.size(); ++i) {
    values.push_back(cat("c.", sql_name(key.child_columns[i])));
    matches.push_back(key.comparisons.at(i).sql(cat("p.", sql_name(key.parent_columns[i])), values.back()));
  }
  std::string query = cat("SELECT FROM ", future_rows(child, quoted_set(key.child_columns), false),
                          " c WHERE num_nulls(", join(values), ") < ", key.match_full ? values.size() : 1);
  if (has_rows(parent)) {
    query += cat(" AND NOT EXISTS (SELECT FROM ", future_rows(parent, quoted_set(key.parent_columns), false),
                 " p WHERE ", join(matches, " AND "), ")");
  }
  return finds_nothing(query);
}

class PartComparison {
 public:
  explicit PartComparison(Diff& diff) : diff_(diff) {}

  void run();

 private:
  // A foreign key whose step is still to be judged.
  struct NewKey {
    const Pair* pair;
    const Part* part;
    Step* step;
  };

  [[nodiscard]] bool is_left_out(const Pair& pair, const Part& wanted) const;
  [[nodiscard]] bool stays(const Pair& pair, const Part& here, const Part& wanted) const;
  void compare(const Pair& pair, bool foreign_keys);
  void drop(const Table& table, const Part& part);
  void rename(const Pair& pair, const Part& here, const Part& wanted);
  void add(const Pair& pair, const Part& part);
  void judge(Step& step, const Pair& pair, const Part& part);
  void judge_foreign_keys();

  Diff& diff_;
  std::set<std::string> lost_indexes_;  // whose foreign keys have to go first
  std::vector<NewKey> new_keys_;
};

// That includes an index that the source has not finished, and a key to a table that will not be here.
bool PartComparison::is_left_out(const Pair& pair, const Part& wanted) const {
  if (wanted.kind != Part::foreign_key) {
    return (wanted.is_inherited && pair.follows_parents()) || (wanted.kind == Part::plain_index && !wanted.is_valid);
  }
  const Pair* const parent = diff_.find(wanted.parent);
  if (parent == nullptr || !parent->is_compared) {
    return parent == nullptr || parent->local == nullptr || !diff_.local.has_relation(wanted.index);
  }
  return parent->local == nullptr && !parent->source->is_readable;
}

bool PartComparison::stays(const Pair& pair, const Part& here, const Part& wanted) const {
  return !(here.kind == Part::foreign_key && lost_indexes_.contains(here.index)) && is_same_part(pair, here, wanted);
}

void PartComparison::drop(const Table& table, const Part& part) {
  const bool is_index = part.kind == Part::plain_index;
  Step& step = diff_.add(part.kind == Part::foreign_key ? Phase::drop_foreign_key : Phase::drop_part,
                         {table.label_of(part), is_index ? "drop index" : "drop constraint",
                          is_index ? cat("DROP INDEX ", part.index, ";")
                                   : cat("ALTER TABLE ", table.name, " DROP CONSTRAINT ", part.name, ";")});
  if (part.kind == Part::check) {
    step.provides = {shape_mark(table.name)};
  } else if (part.kind != Part::foreign_key) {
    lost_indexes_.insert(part.index);
  }
}

void PartComparison::rename(const Pair& pair, const Part& here, const Part& wanted) {
  const bool is_index = here.kind == Part::plain_index;
  diff_.add(Phase::rename_part, {pair.local->label_of(here), is_index ? "rename index" : "rename constraint",
                                 is_index ? cat("ALTER INDEX ", here.index, " RENAME TO ", wanted.name, ";")
                                          : pair.alter(cat("RENAME CONSTRAINT ", here.name, " TO ", wanted.name))});
}

void PartComparison::add(const Pair& pair, const Part& part) {
  const Table& table = *pair.source;
  const bool is_index = part.kind == Part::plain_index;
  const bool is_key = part.kind == Part::foreign_key;
  const bool is_taken =
      namesake_in(pair.local, part) != nullptr || (!is_key && diff_.local.has_relation(part.index)) ||
      (part.kind == Part::primary_key && std::ranges::count(pair.local->parts, Part::primary_key, &Part::kind) > 0);
  Step& step = diff_.add(is_key ? Phase::add_foreign_key : Phase::add_part,
                         {table.label_of(part), is_index ? "create index" : "add constraint",
                          is_index ? cat("CREATE ", part.is_unique ? "UNIQUE " : "", "INDEX ", part.name, " ON ",
                                         table.name, " ", part.definition, ";")
                                   : pair.alter(cat("ADD CONSTRAINT ", part.name, " ", part.definition)),
                          !is_taken});
  step.provides = {is_key ? object_mark(part.object) : index_mark(part.index)};
  step.uses = is_key ? std::vector<Object>{} : part.uses;
  judge(step, pair, part);
}

void PartComparison::judge(Step& step, const Pair& pair, const Part& part) {
  if (part.kind == Part::foreign_key) {
    new_keys_.push_back({&pair, &part, &step});
    return;
  }
  const std::set<std::string> columns = with_inputs(*pair.source, columns_named_in({part.definition}));
  need_columns(step, *pair.source, columns);
  for (const std::string& column : part.kind == Part::primary_key ? columns : std::set<std::string>{}) {
    for (const std::string& table : pair.source->line) {
      step.needs.push_back(null_mark(table, column));
    }
  }
  const bool can_refuse = part.kind != Part::plain_index || part.is_unique;
  step.is_safe = step.is_safe && !(can_refuse && is_any_replaced(pair, columns));
  if (step.is_safe && part.is_valid && (can_refuse || !part.expressions.empty()) && has_rows(pair)) {
    step.require(rows_allow(pair, part, columns, diff_.paths));
  }
}

// One round trip tells how they all compare their columns.
void PartComparison::judge_foreign_keys() {
  if (new_keys_.empty()) {
    return;
  }
  std::vector<source::Origin> origins;
  origins.reserve(new_keys_.size());
  for (const NewKey& key : new_keys_) {
    origins.push_back({key.pair->source->raw_schema, key.pair->source->raw_name, "", "reading the foreign keys"});
  }
  const std::vector<ForeignKey>& known = diff_.source.foreign_keys;
  const source::TableDefs tables = known.empty() ? diff_.server.describe(origins, "", false) : source::TableDefs{};
  for (size_t i = 0; const auto& [pair, part, step] : new_keys_) {
    const std::vector<ForeignKey>& keys = known.empty() ? tables[i++]->foreign_keys : known;
    const auto key = std::ranges::find(keys, part->object.oid, &ForeignKey::oid);
    if (key == keys.end()) {
      throw source::changed_meanwhile(sqlstate::serialization_failure,
                                      cat("the source's constraint ", step->object, " was dropped while it was read"));
    }
    const Pair& parent = *diff_.find(part->parent);
    need_columns(*step, *pair->source, quoted_set(key->child_columns));
    need_columns(*step, *parent.source, quoted_set(key->parent_columns));
    step->needs.insert(step->needs.end(),
                       {table_mark(*pair->source), table_mark(*parent.source), index_mark(part->index)});
    step->is_safe = step->is_safe && !is_any_replaced(*pair, quoted_set(key->child_columns)) &&
                    !is_any_replaced(parent, quoted_set(key->parent_columns));
    if (step->is_safe && part->is_valid && has_rows(*pair)) {
      step->require(parents_exist(*pair, parent, *key));
    }
  }
}

void PartComparison::compare(const Pair& pair, bool foreign_keys) {
  const auto is_due = [&](const Part& part) { return (part.kind == Part::foreign_key) == foreign_keys; };
  std::vector<const Part*> extra;
  for (size_t i = 0; pair.local != nullptr && i < pair.local->parts.size(); ++i) {
    const Part& here = pair.local->parts[i];
    if (is_due(here) && !(here.is_inherited && pair.follows_parents())) {
      extra.push_back(&here);
    }
  }
  for (const Part& wanted : pair.source->parts) {
    if (!is_due(wanted)) {
      continue;
    }
    const Part* const here = namesake_in(pair.local, wanted);
    const auto twin = [&](const Part* other) {
      return namesake_in(pair.source, *other) == nullptr && stays(pair, *other, wanted);
    };
    if (is_left_out(pair, wanted)) {
      std::erase(extra, here);
    } else if (here != nullptr && stays(pair, *here, wanted)) {
      std::erase(extra, here);
      if (wanted.is_valid && !here->is_valid) {
        judge(diff_.add(Phase::last, {pair.source->label_of(wanted), "validate constraint",
                                      pair.alter(cat("VALIDATE CONSTRAINT ", wanted.name)), true}),
              pair, wanted);
      }
    } else if (const auto renamed = std::ranges::find_if(extra, twin); renamed != extra.end()) {
      rename(pair, **renamed, wanted);
      extra.erase(renamed);
    } else {
      add(pair, wanted);
    }
  }
  for (size_t i = 0; pair.local != nullptr && i < extra.size(); ++i) {
    drop(*pair.local, *extra[i]);
  }
}

// pg_dump makes a new table's other parts, but does not know which tables its foreign keys will find here.
void PartComparison::run() {
  for (const Pair* const pair : diff_.compared) {
    pg::check_for_interrupts();
    if (pair->local != nullptr) {
      compare(*pair, false);
    }
  }
  std::set<std::string> indexes_of_dropped;
  for (const Table* const table : diff_.dropped) {
    for (const Part& part : table->parts) {
      if (part.kind != Part::foreign_key) {
        indexes_of_dropped.insert(part.index);
      } else if (lost_indexes_.contains(part.index)) {
        drop(*table, part);
      }
    }
  }
  lost_indexes_.merge(indexes_of_dropped);
  for (const Pair* const pair : diff_.compared) {
    pg::check_for_interrupts();
    if (pair->local != nullptr || pair->source->is_readable) {
      compare(*pair, true);
    }
  }
  judge_foreign_keys();
}

}  // namespace

void compare_parts(Diff& diff) { PartComparison(diff).run(); }

}  // namespace lu::migrate

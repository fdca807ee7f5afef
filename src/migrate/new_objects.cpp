// Decides which of pg_dump's entries become steps: the new tables with all their parts, and whatever they and the other
// steps need that is not here. pg_dump runs only if there is any, and does not look at the other tables.
//
// A later comparison would not miss a trigger or a policy. So a table is safe only together with all its parts.
#include "migrate/calls.hpp"
#include "migrate/probes.hpp"

namespace lu::migrate {
namespace {

using clone::Entry;

// An entry that belongs to a table.
struct PartKind {
  std::string_view label;
  std::string_view change;
  Phase phase;
};

constexpr std::array<PartKind, 15> part_kinds{{{"TABLE ATTACH", "attach partition", Phase::new_object},
                                               {"INDEX ATTACH", "attach index", Phase::add_part},
                                               {"SEQUENCE OWNED BY", "own sequence", Phase::new_object},
                                               {"SEQUENCE", "create sequence", Phase::new_object},
                                               {"DEFAULT", "add default", Phase::new_object},
                                               {"CHECK CONSTRAINT", "add constraint", Phase::new_object},
                                               {"CONSTRAINT", "add constraint", Phase::add_part},
                                               {"INDEX", "create index", Phase::add_part},
                                               {"TRIGGER", "create trigger", Phase::last},
                                               {"RULE", "create rule", Phase::last},
                                               {"STATISTICS", "create statistics", Phase::last},
                                               {"ROW SECURITY", "enable row security", Phase::last},
                                               {"POLICY", "create policy", Phase::last},
                                               {"SECURITY LABEL", "security label", Phase::last},
                                               {"COMMENT", "comment", Phase::last}}};

bool is_addition(const Entry& entry) { return entry.object.catalog == InvalidOid; }

// A label goes on with a schema's name, so only an addition can be of a kind that starts like another.
const PartKind* part_kind_of(const Entry& entry) {
  const auto* const found = std::ranges::find_if(part_kinds, [&](const PartKind& kind) {
    return entry.is(kind.label) &&
           (is_addition(entry) || !(kind.label.ends_with("ATTACH") || kind.label.ends_with("BY")));
  });
  return found == part_kinds.end() ? nullptr : found;
}

std::string entry_mark(const Entry& entry) {
  return is_addition(entry) ? cat("entry ", entry.id) : object_mark(entry.object);
}

// Each pattern costs pg_dump a round trip.
Names patterns_for(const std::map<std::string, Names>& tables_by_schema) {
  constexpr size_t per_pattern = 50;
  const auto pattern = [](const std::string& name) { return clone::dump_pattern(name); };
  Names patterns;
  for (const auto& [schema, tables] : tables_by_schema) {
    for (size_t start = 0; start < tables.size(); start += per_pattern) {
      const auto some = std::span(tables).subspan(start, std::min(per_pattern, tables.size() - start));
      patterns.push_back(cat(pattern(schema), ".(", join(some, "|", pattern), ")"));
    }
  }
  return patterns;
}

class NewObjects {
 public:
  explicit NewObjects(Diff& diff) : diff_(diff) {}

  void run();

 private:
  struct Choice {
    Phase phase;
    const Entry* owner;  // of a part
  };

  [[nodiscard]] bool is_missing(const Object& object) const;
  [[nodiscard]] Object made_with(Object object) const;
  void find_new_tables();
  [[nodiscard]] clone::DumpRequest dump_request() const;
  std::vector<int> needs_of(const Entry& entry);
  void choose(const Entry& first, Phase phase, const Entry* owner = nullptr);
  void choose_uses(Step& step, Phase phase);
  [[nodiscard]] const Entry* owner_of(const Entry& entry) const;
  [[nodiscard]] clone::Entries new_tables_needed(const Entry& entry) const;
  void choose_parts(const std::vector<Entry>& entries);
  [[nodiscard]] std::string name_of(const Entry& entry) const;
  void add_step(const Entry& entry, const Names& statements);
  void judge_table(const Table& table, Step& step);
  void judge_partition(const Table& table, Step& step);
  void add_steps();

  Diff& diff_;
  std::unique_ptr<const clone::Archive> archive_;
  std::unique_ptr<const MissingRoutines> missing_routines_;  // with their statements, once a routine is chosen
  std::map<int, Names> routine_statements_;
  std::map<Object, const Table*> tables_;
  std::map<Object, std::string> part_names_;
  std::map<std::string, const Table*> default_partitions_;  // here, by parent
  std::map<int, const Entry*> by_id_;
  std::map<Object, const Entry*> by_object_;
  std::map<int, Choice> chosen_;
  std::set<std::string> provided_;  // by the other steps
  std::map<int, Step*> steps_;
};

bool NewObjects::is_missing(const Object& object) const {
  const auto found = diff_.source.objects.find(object);
  return tables_.contains(object) ||
         (found != diff_.source.objects.end() && !diff_.local.names.contains({object.catalog, found->second.name}));
}

Object NewObjects::made_with(Object object) const {
  while (!by_object_.contains(object) && diff_.source.objects.contains(object)) {
    object = diff_.source.objects.at(object).owner;
  }
  return object;
}

void NewObjects::find_new_tables() {
  for (const Pair* const pair : diff_.compared) {
    const Table& table = *pair->source;
    if (pair->local == nullptr && !table.is_readable) {
      diff_
          .add(Phase::new_object,
               {table.name, "create table", "/* pg_dump needs the right to read it on the source. */"})
          .provides = {table_mark(table)};
    } else if (pair->local == nullptr) {
      tables_[{RelationRelationId, table.oid}] = &table;
      for (const Part& part : table.parts) {
        part_names_[part.object] = table.label_of(part);
      }
    }
  }
  for (const auto& [name, table] : diff_.local.tables) {
    if (table.bound == "DEFAULT") {
      default_partitions_[table.parents.at(0)] = &table;
    }
  }
}

clone::DumpRequest NewObjects::dump_request() const {
  std::map<std::string, Names> others;
  for (const auto& [name, table] : diff_.source.tables) {
    if (!tables_.contains({RelationRelationId, table.oid})) {
      others[table.raw_schema].push_back(table.raw_name);
    }
  }
  return {.without_schemas = {clone::dump_pattern("lu")}, .without_tables = patterns_for(others)};
}

// Also what a routine's body calls, of which pg_dump knows nothing.
std::vector<int> NewObjects::needs_of(const Entry& entry) {
  std::vector<int> needs = entry.needs;
  if (entry.object.catalog != ProcedureRelationId) {
    return needs;
  }
  if (missing_routines_ == nullptr) {
    missing_routines_ = std::make_unique<MissingRoutines>(diff_.source, diff_.local);
    clone::Entries routines;
    for (const Entry& other : archive_->entries()) {
      if (other.object.catalog == ProcedureRelationId && is_missing(other.object)) {
        routines.push_back(&other);
      }
    }
    routine_statements_ = archive_->statements(routines);
  }
  for (const Object& called : missing_routines_->called_by(join(routine_statements_[entry.id]))) {
    if (const auto found = by_object_.find(made_with(called)); found != by_object_.end()) {
      needs.push_back(found->second->id);
    }
  }
  return needs;
}

// With all that it needs and that is missing.
void NewObjects::choose(const Entry& first, Phase phase, const Entry* owner) {
  if (!chosen_.try_emplace(first.id, Choice{phase, owner}).second) {
    return;
  }
  for (std::vector<int> needs = needs_of(first); !needs.empty();) {
    const auto found = by_id_.find(needs.back());
    needs.pop_back();
    if (found != by_id_.end() && (is_missing(found->second->object) || found->second->is("SHELL TYPE")) &&
        chosen_.try_emplace(found->first, Choice{std::min(phase, Phase::new_object), nullptr}).second) {
      std::ranges::copy(needs_of(*found->second), std::back_inserter(needs));
    }
  }
}

// What has no entry belongs to a table that is not compared.
void NewObjects::choose_uses(Step& step, Phase phase) {
  for (const Object& object : step.uses) {
    if (!is_missing(object)) {
      continue;
    }
    if (const auto found = by_object_.find(made_with(object)); found != by_object_.end()) {
      choose(*found->second, phase);
      step.needs.push_back(entry_mark(*found->second));
    } else {
      step.is_safe = false;
    }
  }
}

// An attachment belongs to the partition, and any other addition to the one entry that it needs. All tables in the
// archive are new, and a view's own rule is no part of theirs.
const Entry* NewObjects::owner_of(const Entry& entry) const {
  if (is_addition(entry) && (entry.is("TABLE ATTACH") || entry.is("INDEX ATTACH"))) {
    const clone::Entries tables = new_tables_needed(entry);
    return tables.empty() ? nullptr : tables.front();
  }
  for (const int id : entry.needs) {
    const Entry* const other = by_id_.contains(id) ? by_id_.at(id) : nullptr;
    if (other != nullptr && is_addition(entry)) {
      return chosen_.contains(id) || provided_.contains(entry_mark(*other)) ? other : nullptr;
    }
    if (other != nullptr && chosen_.contains(id) && entry.label.find(" _RETURN ") == std::string::npos &&
        (tables_.contains(other->object) || (other->is("DOMAIN") && entry.is("CHECK CONSTRAINT")))) {
      return other;
    }
  }
  return nullptr;
}

// Partitions first, since pg_dump lists needs in no fixed order.
clone::Entries NewObjects::new_tables_needed(const Entry& entry) const {
  clone::Entries needed;
  for (const int id : std::set<int>(entry.needs.begin(), entry.needs.end())) {
    if (by_id_.contains(id) && tables_.contains(by_id_.at(id)->object)) {
      needed.push_back(by_id_.at(id));
    }
  }
  std::ranges::sort(needed, std::greater(), [&](const Entry* table) { return tables_.at(table->object)->line.size(); });
  return needed;
}

// A table that is here already would give a new partition indexes of its own making. So it gets the partition last,
// and then takes over the indexes that this has.
void NewObjects::choose_parts(const std::vector<Entry>& entries) {
  for (size_t before = 0; std::exchange(before, chosen_.size()) != chosen_.size();) {
    for (const Entry& entry : entries) {
      const PartKind* const kind = part_kind_of(entry);
      const Entry* const owner = kind == nullptr ? nullptr : owner_of(entry);
      if (owner == nullptr) {
        continue;
      }
      const auto table = tables_.find(owner->object);
      if (kind->label == "TABLE ATTACH" && table != tables_.end()) {
        const Pair* const parent = diff_.find(table->second->parents.at(0));
        choose(entry, parent != nullptr && parent->local != nullptr ? Phase::attach : kind->phase, owner);
      } else if (kind->label != "INDEX ATTACH" || new_tables_needed(entry).size() > 1) {
        choose(entry, kind->phase, owner);
      }
      if (const auto choice = chosen_.find(entry.id); choice != chosen_.end()) {
        choice->second.owner = owner;
      }
    }
  }
}

std::string NewObjects::name_of(const Entry& entry) const {
  if (part_names_.contains(entry.object)) {
    return part_names_.at(entry.object);
  }
  if (diff_.source.objects.contains(entry.object)) {
    return diff_.source.objects.at(entry.object).name;
  }
  const Entry* const owner = chosen_.contains(entry.id) ? chosen_.at(entry.id).owner : nullptr;
  return owner != nullptr ? name_of(*owner) : entry.label;
}

// A routine's body may name tables that come after it.
void NewObjects::add_step(const Entry& entry, const Names& statements) {
  const auto named = diff_.source.objects.find(entry.object);
  const bool is_named = named != diff_.source.objects.end();
  const PartKind* const kind = part_kind_of(entry);
  std::string sql = cat(join(statements, ";\n"), ";");
  if (entry.object.catalog == ProcedureRelationId) {
    sql = cat("SET LOCAL check_function_bodies = off;\n", sql);
  }
  if (is_named && named->second.is_definer) {
    sql += cat("\nREVOKE ALL ON ROUTINE ", named->second.name, " FROM PUBLIC;");
  }
  const std::string change =
      kind != nullptr ? std::string(kind->change) : cat("create ", is_named ? named->second.kind : "type");
  Step& step = diff_.add(chosen_.at(entry.id).phase, {name_of(entry), change, std::move(sql), true});
  step.provides = {entry_mark(entry)};
  for (const int id : entry.needs) {
    if (by_id_.contains(id)) {
      step.needs.push_back(entry_mark(*by_id_.at(id)));
    }
  }
  steps_[entry.id] = &step;
}

void NewObjects::judge_partition(const Table& table, Step& step) {
  const Pair* const parent = diff_.find(table.parents.at(0));
  if (parent == nullptr || parent->local == nullptr) {
    return;
  }
  std::ranges::transform(table.line, std::back_inserter(step.needs), shape_mark);
  step.require(has_room_for(*parent->local, table.bound));
  if (const auto rest = default_partitions_.find(parent->local->name);
      step.is_safe && rest != default_partitions_.end()) {
    step.require(finds_nothing(cat("SELECT FROM ", rest->second->name, " WHERE ", table.condition)));
  }
}

void NewObjects::judge_table(const Table& table, Step& step) {
  step.is_safe = !has_taken_name(diff_, table);
  for (const ColumnDefinition& column : table.columns) {
    if (column.is_inherited) {
      need_columns(step, table, {column.name});
    }
    step.uses.insert(step.uses.end(), column.uses.begin(), column.uses.end());
  }
  for (const std::string& name : table.parents) {
    if (const Table* const parent = diff_.source.find(name)) {
      step.uses.push_back({RelationRelationId, parent->oid});
    }
  }
  choose_uses(step, Phase::new_object);
  if (!table.bound.empty()) {
    judge_partition(table, step);
  }
}

void NewObjects::run() {
  find_new_tables();
  std::vector<Object> wanted;
  std::ranges::transform(tables_, std::back_inserter(wanted), [](const auto& table) { return table.first; });
  for (const auto& [name, type] : diff_.source.enums) {
    if (diff_.raw_schemas.contains(type.raw_schema) && !diff_.local.names.contains({TypeRelationId, name})) {
      wanted.push_back({TypeRelationId, type.oid});
    }
  }
  const auto uses_missing = [&](const Step& step) {
    return std::ranges::any_of(step.uses, [&](const Object& object) { return is_missing(object); });
  };
  if (wanted.empty() && std::ranges::none_of(diff_.steps, uses_missing)) {
    return;
  }
  archive_ = std::make_unique<clone::Archive>(diff_.server, dump_request());
  for (const Entry& entry : archive_->entries()) {
    by_id_[entry.id] = &entry;
    if (!is_addition(entry)) {
      by_object_.emplace(entry.object, &entry);
    }
  }
  for (Step& step : diff_.steps) {
    choose_uses(step, Phase::prerequisite);
    provided_.insert(step.provides.begin(), step.provides.end());
  }
  for (const Object& object : wanted) {
    if (!by_object_.contains(object)) {
      throw source::changed_meanwhile(sqlstate::serialization_failure,
                                      cat(diff_.source.objects.at(object).name, " was dropped while it was read"));
    }
    choose(*by_object_.at(object), Phase::new_object);
  }
  choose_parts(archive_->entries());
  add_steps();
}

void NewObjects::add_steps() {
  clone::Entries entries;
  for (const Entry& entry : archive_->entries()) {
    if (chosen_.contains(entry.id)) {
      entries.push_back(&entry);
    }
  }
  std::map<int, Names> statements = archive_->statements(entries);
  for (const Entry* const entry : entries) {
    add_step(*entry, statements[entry->id]);
  }
  for (const Entry* const entry : entries) {
    const Entry* const owner = chosen_.at(entry->id).owner;
    if (tables_.contains(entry->object)) {
      judge_table(*tables_.at(entry->object), *steps_.at(entry->id));
    } else if (owner != nullptr && steps_.contains(owner->id)) {
      steps_.at(owner->id)->needs.push_back(entry_mark(*entry));
    }
  }
}

}  // namespace

void add_new_objects(Diff& diff) { NewObjects(diff).run(); }

}  // namespace lu::migrate

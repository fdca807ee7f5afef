#include "load/reads.hpp"

#include "load/choose.hpp"
#include "load/methods.hpp"
#include "load/sizes.hpp"
#include "load/survey.hpp"
#include "load/table_state.hpp"
#include "plan/lineage.hpp"

namespace lu::load {
namespace {

using Name = std::pair<std::string, std::string>;

constexpr const char* no_search_path = "pg_catalog, pg_temp";

std::string label_of(const std::string& schema, const std::string& name) {
  return pg::call(quote_qualified_identifier, schema.c_str(), name.c_str());
}

std::string name_of(Oid relation) {
  const char* const name = pg::call(get_rel_name, relation);
  return name == nullptr ? "" : name;
}

// A partition is none: it is loaded through its root.
Oid find_loadable_table(const std::string& schema, const std::string& name) {
  return pg::call([&]() noexcept {
    const Oid table = get_relname_relid(name.c_str(), get_namespace_oid(schema.c_str(), true));
    const char kind = get_rel_relkind(table);
    const bool is_table = kind == RELKIND_RELATION || kind == RELKIND_PARTITIONED_TABLE;
    return is_table && !get_rel_relispartition(table) ? table : InvalidOid;
  });
}

bool has_heirs(Oid table) {
  return pg::call(get_rel_relkind, table) == RELKIND_RELATION &&
         pg::call(find_inheritance_children, table, NoLock) != nullptr;
}

class ReadPlanner {
 public:
  explicit ReadPlanner(Plan& plan) : plan_(plan), request_(plan.request) {}

  void run() {
    fetch::forget_shapes();
    find_source_schema();
    for (size_t table = 0; table < plan_.tables.size(); ++table) {
      if (plan_.steps[table].method != Method::skip) {
        numbers_.push_back(table);
        origins_.push_back(origin_of(plan_.tables[table], source_schema_));
      }
    }
    const auto shapes = fetch::describe(plan_.source, origins_, no_search_path, plan_.access.lifts_timeouts);
    refuse_missing_tables(shapes);
    for (size_t i = 0; i < numbers_.size(); ++i) {
      select_columns(numbers_[i], shapes[i], origins_[i].context);
    }
    Survey found = survey_source();
    for (const std::vector<Oid>* tables : {&request_.tables, &request_.excluded}) {
      for (const Oid table : *tables) {
        named_tables_.emplace(Name(source_schema_of(request_, table, source_schema_), name_of(table)), table);
      }
    }
    std::vector<Extent> extents;
    for (size_t i = 0; i < numbers_.size(); ++i) {
      extents.push_back({numbers_[i], own_members(i, std::move(found.families[i]), found.forebears)});
    }
    size_and_slice(plan_, extents);
    add_remark("These source tables have no local table: ", unmatched_tables(found.tables));
    add_remark("These source columns have no local column: ", unmatched_columns_);
    pair_sequences(found.sequences);
  }

 private:
  [[nodiscard]] fetch::Origin origin_of(const TableDef& table, const std::string& source_schema) const {
    return {source_schema_of(request_, table.oid, source_schema), table.name, {}, cat("loading table ", table.label)};
  }

  // Takes the spelling under which the source has the first table.
  void find_source_schema() {
    if (!request_.source_schema) {
      source_schema_ = request_.schema == InvalidOid ? "" : pg::call(get_namespace_name, request_.schema);
      return;
    }
    const Names spellings = lu::spellings(*request_.source_schema);
    std::vector<fetch::Origin> origins;
    for (size_t i = 0; spellings.size() > 1 && i < spellings.size(); ++i) {
      origins.push_back(origin_of(plan_.tables.front(), spellings[i]));
    }
    const auto shapes = fetch::describe(plan_.source, origins, no_search_path, plan_.access.lifts_timeouts);
    const auto found = std::ranges::find(shapes, true, &fetch::Shape::exists);
    source_schema_ = found == shapes.end() ? *request_.source_schema : spellings[found - shapes.begin()];
  }

  void refuse_missing_tables(const std::vector<std::shared_ptr<const fetch::Shape>>& shapes) const {
    Names missing;
    for (size_t i = 0; i < shapes.size(); ++i) {
      if (!shapes[i]->exists) {
        missing.push_back(label_of(origins_[i].schema, origins_[i].table));
      }
    }
    if (!missing.empty()) {
      std::ranges::sort(missing);
      const bool is_postgres = plan_.source.kind == fetch::SourceKind::postgres;
      throw Error(sqlstate::undefined_table, cat("server ", in_quotes(plan_.source.name), " has no ",
                                                 is_postgres ? "" : "foreign ", "table ", short_list(missing)))
          .with_hint(cat("Leave local tables out with exclude, or ",
                         is_postgres ? "name the source's schema with source_schema."
                                     : "make the foreign tables with IMPORT FOREIGN SCHEMA."));
    }
  }

  [[nodiscard]] bool is_skipped(const TableDef& table, const std::string& column) const {
    return std::ranges::any_of(plan_.skipped_columns, [&](const SkippedColumn& skipped) {
      return skipped.table == table.oid && skipped.column == column;
    });
  }

  void select_columns(size_t number, const std::shared_ptr<const fetch::Shape>& shape, const std::string& context) {
    const TableDef& table = plan_.tables[number];
    Step& step = plan_.steps[number];
    const auto is_supplied = [&](const std::string& name) {
      return shape->find(name) != nullptr && !is_skipped(table, name);
    };
    const auto key =
        std::ranges::find_if(table.keys, [&](const Names& names) { return std::ranges::all_of(names, is_supplied); });
    if (step.method == Method::merge && key != table.keys.end()) {
      step.key = rows::find_columns(table, *key);
    }
    rows::Columns columns;
    for (const Column& column : table.columns) {
      if (is_supplied(column.name) && !column.generated) {
        step.positions.push_back(column.position);
      }
      if (is_supplied(column.name) && (!column.generated || std::ranges::count(step.key, &column) > 0)) {
        columns.push_back(&column);
      }
    }
    check_columns(table, *shape);
    check_column_rights(table, step);
    check_sequence_rights(table, step);
    step.waits_for_parents = step.waits_for_parents || uses_mutable_defaults(table, step.positions);
    const auto projection = std::make_shared<fetch::Projection>(plan_.source.kind, *shape, table, columns);
    step.selection = {plan_.source.kind, shape, projection, {}, {}, context};
    if (shape->lockable) {
      plan_.access.locked_tables.push_back(fetch::relation_sql(step.selection));
    }
    plan_.access.reads_unlocked_tables = plan_.access.reads_unlocked_tables || !shape->lockable;
  }

  void check_columns(const TableDef& table, const fetch::Shape& shape) {
    size_t unmatched = 0;
    for (const fetch::SourceColumn& column : shape.columns) {
      if (table.find(column.name) == nullptr) {
        unmatched_columns_.push_back(cat(table.label, ".", pg::call(quote_identifier, column.name.c_str())));
        ++unmatched;
      }
    }
    if (unmatched > 0 && unmatched == shape.columns.size()) {
      throw Error(sqlstate::undefined_column,
                  cat("table ", table.label, " has none of the columns of source table ", shape.from_sql))
          .with_hint("Columns match by name, and letter case counts.");
    }
  }

  [[nodiscard]] Survey survey_source() const {
    const bool is_whole_schema = request_.schema != InvalidOid;
    if (plan_.source.kind == fetch::SourceKind::postgres) {
      return survey(plan_.source, origins_, is_whole_schema ? std::optional(source_schema_) : std::nullopt);
    }
    Survey found;
    found.families.resize(origins_.size());
    if (is_whole_schema) {
      pg::LocalSettings settings;
      settings.set("search_path", no_search_path);
      for (const pg::Row& row : pg::query(R"(
               SELECT DISTINCT c.relname FROM pg_foreign_table f JOIN pg_class c ON c.oid = f.ftrelid
               JOIN pg_namespace n ON n.oid = c.relnamespace
               WHERE f.ftserver = $1 AND (n.nspname = $2 OR NOT $3) ORDER BY 1)",
                                          {pg::Value::of(plan_.source.server), pg::Value::of(source_schema_),
                                           pg::Value::of(request_.source_schema.has_value())})) {
        found.tables.push_back(row[0].text());
      }
    }
    return found;
  }

  // A source's partition has a local table only if the request names one. `read` is in `numbers_`.
  [[nodiscard]] Oid local_table_of(const Member& member, size_t read) const {
    if (const auto named = named_tables_.find({member.schema, member.name}); named != named_tables_.end()) {
      return named->second;
    }
    const bool is_beside_top = member.schema == origins_[read].schema;
    return member.is_partition
               ? InvalidOid
               : find_loadable_table(is_beside_top ? plan_.tables[numbers_[read]].schema : member.schema, member.name);
  }

  void add_to_lineage(plan::Lineage& lineage, const Member& member, size_t read) const {
    lineage.parents.emplace(member.oid, member.parents);
    if (const Oid table = local_table_of(member, read)) {
      lineage.counterparts.try_emplace(
          member.oid, plan::Counterpart{{member.schema, member.name}, member.is_foreign || !has_heirs(table)});
    }
  }

  // Each row arrives once, also where the two sides differ in which tables inherit from which.
  std::vector<Member> own_members(size_t read, std::vector<Member> family, const std::vector<Member>& forebears) {
    fetch::Selection& selection = plan_.steps[numbers_[read]].selection;
    const bool reads_children = fetch::relation_sql(selection) == selection.shape->from_sql;
    plan::Lineage lineage;
    Oid top = InvalidOid;
    for (const Member& member : family) {
      if (member.is_top) {
        top = member.oid;
        lineage.counterparts[top] = {{member.schema, member.name}, reads_children};
      }
      add_to_lineage(lineage, member, read);
      if (!member.is_partition && !lineage.counterparts.contains(member.oid)) {
        source_only_children_.emplace(member.schema, member.name);
      }
    }
    for (size_t i = 0; family.size() > 1 && i < forebears.size(); ++i) {
      add_to_lineage(lineage, forebears[i], read);
    }
    Names others;
    std::erase_if(family, [&](const Member& member) {
      const bool is_other = lineage.read_through(member.oid) != top;
      if (is_other && reads_children) {
        others.push_back(cat(member.oid));
      }
      return is_other;
    });
    if (!others.empty()) {
      selection.filters.push_back(
          cat("tableoid OPERATOR(pg_catalog.<>) ALL ('{", join(others, ","), "}'::pg_catalog.oid[])"));
    }
    for (const Member& member : family) {
      read_names_.emplace(member.schema, member.name);
    }
    return family;
  }

  [[nodiscard]] Names unmatched_tables(const Names& source_tables) const {
    std::set<Name> source_only = source_only_children_;
    for (const std::string& name : source_tables) {
      if (pg::call(get_relname_relid, name.c_str(), request_.schema) == InvalidOid) {
        source_only.emplace(source_schema_, name);
      }
    }
    Names unmatched;
    for (const auto& [schema, name] : source_only) {
      if (!read_names_.contains({schema, name})) {
        unmatched.push_back(plan_.source.kind == fetch::SourceKind::postgres ? label_of(schema, name) : name);
      }
    }
    return unmatched;
  }

  void pair_sequences(const std::vector<SourceSequence>& on_source) {
    Names denied;
    for (const Oid sequence : sequences_of(plan_)) {
      const std::string name = name_of(sequence);
      const auto found = std::ranges::lower_bound(on_source, name, {}, &SourceSequence::name);
      if (found == on_source.end() || found->name != name) {
        continue;
      }
      if (found->is_readable &&
          pg::call(pg_class_aclcheck, sequence, GetUserId(), AclMode{ACL_UPDATE}) == ACLCHECK_OK) {
        plan_.sequences.push_back({sequence, sql_name(source_schema_, name)});
      } else {
        denied.push_back(label_of(source_schema_, name));
      }
    }
    add_remark("These sequences cannot follow the source's without SELECT there and UPDATE here: ", denied);
  }

  void add_remark(std::string_view start, const Names& names) {
    if (!names.empty()) {
      plan_.remarks.push_back(cat(start, join(names), "."));
    }
  }

  Plan& plan_;
  const Request& request_;
  std::string source_schema_;
  std::vector<size_t> numbers_;  // of the tables that are read
  std::vector<fetch::Origin> origins_;
  std::map<Name, Oid> named_tables_;  // loaded or excluded, as the source would call them
  std::set<Name> read_names_;
  std::set<Name> source_only_children_;
  Names unmatched_columns_;
};

}  // namespace

void plan_reads(Plan& plan) {
  plan.access.lifts_timeouts = true;
  ReadPlanner(plan).run();
}

void name_untranslatable_column(const Plan& plan, const Error& error) {
  const auto step = std::ranges::find_if(plan.steps, [&](const Step& candidate) {
    return candidate.copies() && error.context.ends_with(candidate.selection.context);
  });
  if (plan.source.kind != fetch::SourceKind::postgres || step == plan.steps.end() ||
      (error.sqlstate != "22021" && error.sqlstate != "22P05")) {
    return;
  }
  std::vector<fetch::Statement> probes;
  for (const fetch::Projection::Item& item : step->selection.projection->items) {
    if (!pg::call(get_typbyval, item.wire_type)) {
      probes.push_back(question(
          cat("SELECT pg_catalog.count(pg_catalog.convert_to(pg_catalog.concat(", sql_name(item.column->name), "), '",
              GetDatabaseEncodingName(), "'))::pg_catalog.text FROM ", fetch::relation_sql(step->selection)),
          1, item.context));
    }
  }
  try {
    ask(plan.source, plan.access, probes);
  } catch (Error& found) {
    found.hint = "Correct the value on the source, or leave the column out with lu.skip_column.";
    throw;
  }
}

}  // namespace lu::load

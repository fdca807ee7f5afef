// Decides what a load reads from its source: which table and columns for each local table.
//
// Each source row must arrive exactly once, also where the two sides differ in which tables inherit from which.
// Whatever the source has and the load leaves out goes into Plan::remarks.
#include "load/phases.hpp"

#include "catalog/tables.hpp"
#include "load/leaf_keys.hpp"
#include "load/table_reads.hpp"
#include "transform/guard.hpp"

namespace lu::load {
namespace {

using Name = source::SchemaContents::Name;

std::string label_of(const std::string& schema, const std::string& name) {
  return pg::call(quote_qualified_identifier, schema.c_str(), name.c_str());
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

bool has_children(Oid table) {
  return pg::call(get_rel_relkind, table) == RELKIND_RELATION &&
         pg::call(find_inheritance_children, table, NoLock) != nullptr;
}

bool is_excluded(const Name& table, std::span<ExcludedPattern> patterns) {
  bool matches = false;
  for (ExcludedPattern& excluded : patterns) {
    if (excluded.pattern.matches(table.first, table.second)) {
      matches = excluded.has_matched = true;
    }
  }
  return matches;
}

class ReadPlanner {
 public:
  explicit ReadPlanner(Plan& plan) : plan_(plan), request_(plan.request) {}

  void run() {
    find_source_schema();
    std::vector<source::Origin> origins;
    for (size_t table = 0; table < plan_.tables.size(); ++table) {
      if (plan_.table_plans[table].method != Method::skip) {
        origins.push_back(origin_of(plan_.tables[table], plan_.source_schema));
        reads_.push_back({plan_.tables[table], plan_.table_plans[table], origins.back()});
      }
    }
    source::TableDefs described = plan_.source->describe(origins, no_search_path, true);
    request_.only_compares ? skip_missing_tables(described) : refuse_missing_tables(described);
    for (size_t i = 0; i < reads_.size(); ++i) {
      select_columns(reads_[i], described[i]);
    }
    check_guards();
    for (const std::vector<Oid>* tables : {&request_.tables, &request_.excluded}) {
      for (const Oid table : *tables) {
        named_tables_.emplace(
            Name(source_schema_of(request_, table, plan_.source_schema), catalog::relation_name(table)), table);
      }
    }
    for (TableRead& read : reads_) {
      find_members(read);
    }
    measure_reads(plan_, reads_);
    for (size_t table = 0; table < plan_.tables.size(); ++table) {
      check_local_filter(plan_, table);
    }
    slice_reads(plan_, reads_);
    if (request_.is_round) {
      return;
    }
    const std::vector<Name> source_tables = plan_rest(plan_);
    const Names other_remarks = std::exchange(plan_.remarks, {});
    note_unmatched_tables(source_tables);
    add_remark(plan_, "These source columns have no local column: ", unmatched_columns_);
    std::ranges::copy(other_remarks, std::back_inserter(plan_.remarks));
  }

 private:
  [[nodiscard]] source::Origin origin_of(const TableDef& table, const std::string& source_schema) const {
    const char* const doing = request_.only_compares ? "comparing table " : "loading table ";
    return {source_schema_of(request_, table.oid, source_schema), table.name, {}, cat(doing, table.label), &table,
            !request_.source_schema && !request_.is_clone};
  }

  // Takes the spelling under which the source has the first table.
  void find_source_schema() {
    if (!request_.source_schema) {
      return;
    }
    const Names spellings = lu::spellings(*request_.source_schema);
    std::vector<source::Origin> origins;
    for (size_t i = 0; spellings.size() > 1 && !plan_.tables.empty() && i < spellings.size(); ++i) {
      origins.push_back(origin_of(plan_.tables.front(), spellings[i]));
    }
    const auto described = plan_.source->describe(origins, no_search_path, true);
    const auto found = std::ranges::find(described, true, &TableDef::exists);
    plan_.source_schema = found == described.end() ? *request_.source_schema : spellings[found - described.begin()];
  }

  void refuse_missing_tables(const source::TableDefs& described) const {
    Names missing;
    for (size_t i = 0; i < described.size(); ++i) {
      if (!described[i]->exists) {
        missing.push_back(label_of(reads_[i].origin.schema, reads_[i].origin.table));
      }
    }
    if (!missing.empty()) {
      std::ranges::sort(missing);
      throw plan_.source->missing_tables(missing);
    }
  }

  void skip_missing_tables(source::TableDefs& described) {
    for (size_t i = 0; const TableRead& read : std::exchange(reads_, {})) {
      if (described[i++]->exists) {
        reads_.push_back(read);
      } else {
        read.plan.method = Method::skip;
      }
    }
    std::erase_if(described, [](const auto& from) { return !from->exists; });
  }

  void select_columns(const TableRead& read, const std::shared_ptr<const TableDef>& from) {
    const TableDef& table = read.table;
    if (read.plan.merges()) {
      const auto is_supplied = [&](const std::string& name) {
        return from->find(name) != nullptr && !transform::is_skipped(plan_.skipped_columns, table.oid, name);
      };
      choose_merge_keys(table, is_supplied, read.plan);
    }
    Columns keys = read.plan.key;
    for (const LeafKey& key : read.plan.leaf_keys) {
      for (const Column& column : key.columns) {
        keys.push_back(table.find(column.name));
      }
    }
    read.plan.selection =
        plan_.source->select(from, table, {.skipped = plan_.skipped_columns, .generated = keys}, read.origin.context);
    check_columns(table, *from);
    refuse_row_security(plan_, *from);
    if (!request_.only_compares) {
      check_column_rights(table, read.plan);
      read.plan.waits_for_parents = read.plan.waits_for_parents || uses_mutable_defaults(table, read.plan.positions());
    }
    restrict_rows(plan_, read.plan);
    read_alone(plan_.access, read.plan.selection);
    add_access(plan_.access, read.plan.selection);
  }

  void check_guards() const {
    std::vector<const transform::ColumnMap*> maps;
    std::ranges::transform(reads_, std::back_inserter(maps),
                           [](const TableRead& read) { return read.plan.selection.map.get(); });
    if (!request_.only_compares) {
      transform::check_guards(maps);
    }
  }

  void check_columns(const TableDef& table, const TableDef& from) {
    size_t unmatched = 0;
    for (const Column& column : from.columns) {
      if (table.find(column.name) == nullptr) {
        unmatched_columns_.push_back(cat(table.label, ".", pg::identifier(column.name)));
        ++unmatched;
      }
    }
    if (unmatched > 0 && unmatched == from.columns.size()) {
      throw Error(sqlstate::undefined_column,
                  cat("table ", table.label, " has none of the columns of source table ", from.from_sql))
          .with_hint("Columns match by name, and letter case counts.");
    }
  }

  // A source's partition has a local table only if the request names one.
  [[nodiscard]] Oid local_table_of(const Relative& member, const TableRead& read) const {
    if (const auto named = named_tables_.find({member.schema, member.name}); named != named_tables_.end()) {
      return named->second;
    }
    const bool is_beside_top = member.schema == read.origin.schema;
    return member.is_partition ? InvalidOid
                               : find_loadable_table(is_beside_top ? read.table.schema : member.schema, member.name);
  }

  void add_to_lineage(plan::Lineage& lineage, const Relative& member, const TableRead& read) const {
    lineage.parents.emplace(member.oid, member.parents);
    if (const Oid table = local_table_of(member, read)) {
      lineage.counterparts.try_emplace(member.oid,
                                       plan::Counterpart{{member.schema, member.name},
                                                         member.kind == RELKIND_FOREIGN_TABLE || !has_children(table)});
    }
  }

  [[nodiscard]] bool is_absent(const Relative& member) const {
    return request_.absent.contains({member.schema, member.name});
  }

  void find_members(TableRead& read) {
    source::Selection& selection = read.plan.selection;
    const TableDef& top = *selection.from;
    plan::Lineage lineage;
    lineage.counterparts[top.oid] = {{top.schema, top.name}, selection.reads_children()};
    for (const Relative& member : top.family) {
      add_to_lineage(lineage, member, read);
      if (!member.is_partition && !lineage.counterparts.contains(member.oid) && !is_absent(member)) {
        source_only_children_.emplace(member.schema, member.name);
      }
    }
    for (const Relative& ancestor : top.ancestors) {
      add_to_lineage(lineage, ancestor, read);
    }
    for (const Relative& member : top.family) {
      if (lineage.read_through(member.oid) == top.oid && !is_absent(member)) {
        read.members.push_back(member);
        read_names_.emplace(member.schema, member.name);
      } else if (selection.reads_children()) {
        selection.other_relations.push_back(member.oid);
      }
    }
  }

  void note_unmatched_tables(const std::vector<Name>& source_tables) {
    std::set<Name> source_only = source_only_children_;
    source_only.insert(source_tables.begin(), source_tables.end());
    std::erase_if(source_only, [&](const Name& name) { return read_names_.contains(name); });
    std::vector<ExcludedPattern> patterns = request_.patterns;
    for (const Name& name : source_only) {
      if (!is_excluded(name, patterns)) {
        plan_.source_only_tables.push_back(plan_.source->can.has_schemas ? label_of(name.first, name.second)
                                                                         : name.second);
      }
    }
    for (const auto& [pattern, has_matched] : patterns) {
      if (!has_matched) {
        report_idle_pattern(pattern);
      }
    }
    add_remark(plan_, "These source tables have no local table: ", plan_.source_only_tables);
  }

  Plan& plan_;
  const Request& request_;

  std::vector<TableRead> reads_;
  std::map<Name, Oid> named_tables_;  // loaded or excluded, as the source would call them
  std::set<Name> read_names_;
  std::set<Name> source_only_children_;
  Names unmatched_columns_;
};

}  // namespace

void plan_reads(Plan& plan) {
  plan_access(plan, [&] { ReadPlanner(plan).run(); });
}

}  // namespace lu::load

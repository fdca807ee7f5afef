// Decides what a load reads from its source: which table and columns for each local table, and in how many slices.
//
// Each source row must arrive exactly once, also where the two sides differ in which tables inherit from which.
// Whatever the source has and the load leaves out goes into Plan::remarks.
#include "load/phases.hpp"

#include "catalog/tables.hpp"
#include "load/leaf_keys.hpp"
#include "transform/guard.hpp"
#include "transform/masks.hpp"

namespace lu::load {
namespace {

using Name = source::SchemaContents::Name;

constexpr const char* no_search_path = "pg_catalog, pg_temp";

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

double guessed_rows_per_block(const TableDef& table) {
  size_t width = MAXALIGN(SizeofHeapTupleHeader) + sizeof(ItemIdData);
  for (const Column& column : table.columns) {
    width += pg::call(get_typavgwidth, column.type, column.typmod);
  }
  return std::max(1.0, static_cast<double>(BLCKSZ - SizeOfPageHeaderData) / static_cast<double>(width));
}

// A local table that is not skipped.
struct TableRead {
  [[nodiscard]] bool has_known_size() const {
    return std::ranges::count(members, RELKIND_FOREIGN_TABLE, &Relative::kind) == 0 &&
           (plan.selection.from->is_table || std::ranges::any_of(members, &Relative::has_storage));
  }

  const TableDef& table;
  TablePlan& plan;
  source::Origin origin;
  std::vector<Relative> members = {};  // the source's relations whose rows go to the table
};

// The source's partitions that are named like the chosen ones, if it has them all.
std::vector<Relative> members_to_estimate(const TableRead& read) {
  if (!read.plan.is_part || read.plan.needs_sieve) {
    return read.members;
  }
  std::set<std::string> names;
  std::ranges::transform(read.table.leaves, std::inserter(names, names.end()), catalog::relation_name);
  std::vector<Relative> namesakes;
  std::ranges::copy_if(read.members, std::back_inserter(namesakes),
                       [&](const Relative& member) { return member.has_storage() && names.contains(member.name); });
  return namesakes.size() == read.table.leaves.size() ? namesakes : read.members;
}

void estimate(const TableRead& read) {
  const double guess = guessed_rows_per_block(read.table);
  int64 rows = 0;
  for (const Relative& member : members_to_estimate(read)) {
    rows +=
        plan::estimate_rows({static_cast<double>(member.analyzed_rows), member.analyzed_blocks, member.blocks}, guess);
    read.plan.estimated_bytes += member.blocks * BLCKSZ;
  }
  read.plan.estimated_rows = rows;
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
      if (read.has_known_size()) {
        estimate(read);
      }
    }
    count_and_try();
    for (size_t table = 0; table < plan_.tables.size(); ++table) {
      check_local_filter(plan_, table);
    }
    slice();
    const std::vector<Name> source_tables = plan_rest(plan_);
    const Names other_remarks = std::exchange(plan_.remarks, {});
    note_unmatched_tables(source_tables);
    add_remark(plan_, "These source columns have no local column: ", unmatched_columns_);
    std::ranges::copy(other_remarks, std::back_inserter(plan_.remarks));
  }

 private:
  [[nodiscard]] source::Origin origin_of(const TableDef& table, const std::string& source_schema) const {
    const char* const doing = request_.only_compares ? "comparing table " : "loading table ";
    return {source_schema_of(request_, table.oid, source_schema), table.name, {}, cat(doing, table.label)};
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
    refuse_row_security(*from);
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

  // The source would refuse too. A mirror would delete the rows that it cannot see.
  void refuse_row_security(const TableDef& from) const {
    if (from.has_row_security) {
      throw Error(sqlstate::insufficient_privilege, cat("row-level security may hide rows of table ", from.label,
                                                        " on server ", in_quotes(plan_.source->server.name)))
          .with_hint("Read the source as a role that bypasses its row security, or leave the table out with exclude.");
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

  // Also finds a wrong filter or snapshot, and a source table that the role may not read. Locking proves that for the
  // others.
  void count_and_try() {
    std::vector<source::Statement> statements;
    const size_t counted = request_.exact_counts ? reads_.size() : 0;
    statements.reserve(counted);
    for (size_t i = 0; i < counted; ++i) {
      statements.push_back(select_summary(reads_[i].plan.selection, {"pg_catalog.count(*)"}));
    }
    for (const TableRead& read : reads_) {
      const TableDef& from = *read.plan.selection.from;
      if ((from.oid != InvalidOid && !from.is_lockable()) || !read.plan.filter.empty()) {
        statements.push_back(select_where(read.plan.selection, "false"));
      }
    }
    if (statements.empty() && !request_.snapshot.empty()) {
      statements.push_back(source::question("SELECT ''::pg_catalog.text", 1, ""));
    }
    const auto answers = plan_.source->ask(plan_.access, statements);
    for (size_t i = 0; i < counted; ++i) {
      reads_[i].plan.estimated_rows = std::stoll(answers[i].at(0).at(0));
    }
  }

  void slice() {
    std::vector<source::Slicing> large;
    std::vector<TablePlan*> plans;
    for (const TableRead& read : reads_) {
      read.plan.slices = {"true"};
      const int count =
          plan::slice_count(weighted_rows(read.plan).value_or(0), request_.slices, request_.min_slice_rows);
      if (count > 1 && read.has_known_size()) {
        large.push_back({&read.plan.selection, &read.members, count});
        plans.push_back(&read.plan);
      }
    }
    for (size_t i = 0; Names & slices : plan_.source->slice(large, plan_.access)) {
      plans[i++]->slices = std::move(slices);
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
  plan.access.lifts_timeouts = true;
  plan.access.snapshot = plan.request.snapshot;
  if (!plan.access.snapshot.empty() && !plan.source->can.has_snapshots) {
    throw Error(sqlstate::not_supported, cat("server ", in_quotes(plan.source->server.name), " has no snapshots"))
        .with_hint("Leave snapshot out.");
  }
  try {
    ReadPlanner(plan).run();
  } catch (const Error& error) {
    // A filter that fails while rows are counted may quote a value.
    if (!plan.request.filters.empty() && transform::may_quote_value(error.sqlstate) && transform::any_mask_exists() &&
        error.context.find("reading from server") != std::string::npos) {
      throw transform::without_values(error);
    }
    throw;
  }
}

}  // namespace lu::load

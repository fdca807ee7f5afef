// Decides which of a source's tables an unload is about. Unlike a load, it cannot look the names up here.
//
// A table comes, or is excluded, with its inheritance children and its partitions.
#include "unload/phases.hpp"

#include "catalog/names.hpp"
#include "catalog/tables.hpp"
#include "load/table_reads.hpp"
#include "plan/mysql_names.hpp"

namespace lu::unload {
namespace {

constexpr const char* default_schema = "public";

// For a partition, its root.
Oid local_table(const std::string& schema, const std::string& name) {
  const Oid table = pg::call([&]() noexcept {
    const Oid relation = get_relname_relid(name.c_str(), get_namespace_oid(schema.c_str(), true));
    const char kind = get_rel_relkind(relation);
    return kind == RELKIND_RELATION || kind == RELKIND_PARTITIONED_TABLE ? relation : InvalidOid;
  });
  return table == InvalidOid ? InvalidOid : catalog::partition_root(table);
}

Names searched_schemas() {
  char* const path = pg::call(pstrdup, typed_search_path().c_str());
  List* names = NIL;
  pg::call(SplitIdentifierString, path, ',', &names);
  Names schemas;
  for (int i = 0; i < list_length(names); ++i) {
    schemas.emplace_back(static_cast<const char*>(list_nth(names, i)));
  }
  std::erase_if(schemas, [](const std::string& schema) { return schema.starts_with("pg_"); });
  return schemas.empty() ? Names{default_schema} : schemas;
}

// The spelling that this database has, if any.
std::string local_schema_name(const std::string& given) {
  const Names names = spellings(given);
  const auto found = std::ranges::find_if(
      names, [](const std::string& name) { return pg::call(get_namespace_oid, name.c_str(), true) != InvalidOid; });
  return found == names.end() ? names.back() : *found;
}

// In lower case.
std::map<std::string, std::set<Oid>> local_tables_by_name() {
  pg::LocalSettings settings;
  settings.set("search_path", load::no_search_path);
  std::map<std::string, std::set<Oid>> tables;
  for (const pg::Row& row :
       pg::query("SELECT relname, oid FROM pg_class WHERE relnamespace = ANY ($1) AND relkind IN ('r', 'p')",
                 {pg::Value::of(load::all_schemas())})) {
    tables[plan::in_lower_case(row[0].text())].insert(catalog::partition_root(row[1].oid()));
  }
  return tables;
}

class Chooser {
 public:
  Chooser(const Request& request, const source::Source& source)
      : choice_(request.choice), source_schema_(request.load.source_schema), source_(source) {
    for (const std::string& given : choice_.exclude) {
      patterns_.push_back({catalog::TablePattern(given)});
    }
    if (!source.can.has_schemas) {
      local_tables_ = local_tables_by_name();
    }
  }

  std::vector<ChosenTable> run() {
    choice_.tables ? add_named_tables(*choice_.tables) : add_schemas();
    add_children();
    exclude_members();
    report_idle_patterns();
    std::vector<ChosenTable> chosen;
    for (auto& [name, table] : tables_) {
      if (!table.is_excluded) {
        chosen.push_back(std::move(table));
      }
    }
    return chosen;
  }

 private:
  using Name = source::SchemaContents::Name;

  // A source without schemas has one table for its namesakes in all of ours, in any letter case.
  [[nodiscard]] Oid counterpart_of(const std::string& schema, const std::string& name) const {
    const Oid namesake = local_table(schema, name);
    const auto others = local_tables_.find(plan::in_lower_case(name));
    if (namesake != InvalidOid || others == local_tables_.end()) {
      return namesake;
    }
    const std::set<Oid>& found = others->second;
    if (found.size() > 1) {
      throw Error("42P09", cat("table ", in_quotes(name), " of the source has several local counterparts"))
          .with_detail(cat("They are ", join(found, ", ", catalog::table_label), "."))
          .with_hint("Name the local one that is meant, with schema or tables.");
    }
    return *found.begin();
  }

  [[nodiscard]] ChosenTable table_of(const std::string& schema, const Name& on_source) const {
    const std::string label = pg::call(quote_qualified_identifier, schema.c_str(), on_source.second.c_str());
    return {schema,
            on_source.second,
            {on_source.first, on_source.second, {}, cat("unloading table ", label), nullptr, !source_schema_}};
  }

  void describe(std::span<ChosenTable* const> tables) const {
    std::vector<source::Origin> origins;
    for (const ChosenTable* const table : tables) {
      origins.push_back(table->origin);
    }
    for (size_t i = 0; auto& from : source_.describe(origins, load::no_search_path, true)) {
      tables[i++]->from = std::move(from);
    }
  }

  ChosenTable& add(ChosenTable table) {
    table.is_excluded = matches_exclude(table.schema, table.name);
    table.counterpart = table.is_excluded ? InvalidOid : counterpart_of(table.schema, table.name);
    Name name(table.schema, table.name);
    return tables_.try_emplace(std::move(name), std::move(table)).first->second;
  }

  bool matches_exclude(const std::string& schema, const std::string& name) {
    bool matches = false;
    for (load::ExcludedPattern& excluded : patterns_) {
      if (excluded.pattern.matches(schema, name)) {
        matches = excluded.has_matched = true;
      }
    }
    return matches;
  }

  // What a name may mean, best first.
  [[nodiscard]] std::vector<ChosenTable> meanings(const std::string& given) const {
    std::vector<ChosenTable> tables;
    std::vector<catalog::QualifiedName> names = catalog::table_spellings(given);
    names.push_back({"", given});
    for (const catalog::QualifiedName& name : names) {
      Names schemas = name.schema.empty() ? searched_schemas() : Names{name.schema};
      std::ranges::stable_sort(schemas, {},
                               [&](const std::string& one) { return local_table(one, name.name) == InvalidOid; });
      for (const std::string& schema : schemas) {
        for (const std::string& there : source_schema_ ? spellings(*source_schema_) : Names{schema}) {
          tables.push_back(table_of(schema, {there, name.name}));
        }
      }
    }
    return tables;
  }

  // In one round trip. Refuses those that the source lacks.
  [[nodiscard]] std::vector<ChosenTable> find_tables(const Names& names, std::string_view role) const {
    std::vector<std::vector<ChosenTable>> candidates;
    std::vector<ChosenTable*> all;
    for (const std::string& given : names) {
      for (ChosenTable& table : candidates.emplace_back(meanings(given))) {
        all.push_back(&table);
      }
    }
    describe(all);
    std::vector<ChosenTable> tables;
    for (size_t i = 0; i < names.size(); ++i) {
      const auto found = std::ranges::find_if(candidates[i], [](const ChosenTable& one) { return one.from->exists; });
      if (found == candidates[i].end()) {
        throw Error(sqlstate::undefined_table,
                    cat(role, " ", in_quotes(names[i]), " does not exist on server ", in_quotes(source_.server.name)))
            .with_hint("Check the name, and write it with its schema.");
      }
      tables.push_back(std::move(*found));
    }
    return tables;
  }

  void add_named_tables(const Names& names) {
    for (ChosenTable& table : find_tables(names, "table")) {
      add(std::move(table));
    }
  }

  void add_schemas() {
    std::set<std::string> in_use;
    for (const std::string& given : choice_.schemas) {
      for (ChosenTable& table : tables_in(given)) {
        if (const ChosenTable& added = add(std::move(table)); !added.is_excluded) {
          in_use.insert(added.schema);
        }
      }
    }
    // An excluded table tells which are its children, but its schema may be one that the source's role cannot use.
    std::vector<ChosenTable*> tables;
    for (auto& [name, table] : tables_) {
      if (in_use.contains(table.schema)) {
        tables.push_back(&table);
      }
    }
    describe_existing(tables);
  }

  [[nodiscard]] std::vector<ChosenTable> tables_in(const std::string& given) const {
    const bool is_all = trimmed(given) == "*";
    const std::string here = is_all ? default_schema : local_schema_name(given);
    for (const std::string& spelling : spellings(source_schema_.value_or(is_all ? here : given))) {
      const source::Schemas schemas{is_all ? Names{} : Names{spelling}, source_schema_.has_value(), is_all};
      std::vector<ChosenTable> tables;
      for (const auto& [schema, name] : source_.list_schemas(schemas, {}).tables) {
        tables.push_back(
            table_of(source_schema_ || schema.empty() ? here : schema, {schema.empty() ? spelling : schema, name}));
      }
      if (!tables.empty()) {
        return tables;
      }
    }
    throw Error(is_all ? sqlstate::undefined_table : "3F000",
                cat("server ", in_quotes(source_.server.name), " has no tables",
                    is_all ? "" : cat(" in schema ", in_quotes(source_schema_.value_or(given)))))
        .with_hint("Name the schemas and tables as the source has them.");
  }

  void describe_existing(std::span<ChosenTable* const> tables) const {
    describe(tables);
    for (const ChosenTable* const table : tables) {
      if (!table->from->exists) {
        throw source::changed_meanwhile(sqlstate::undefined_table,
                                        cat("table ", in_quotes(table->name), " is gone from the source"));
      }
    }
  }

  [[nodiscard]] static const std::string& schema_of(const Relative& member, const ChosenTable& top) {
    return member.schema == top.origin.schema ? top.schema : member.schema;
  }

  void add_children() {
    std::map<Name, ChosenTable> children;
    for (const auto& [name, table] : tables_) {
      if (table.is_excluded || !table.from->inherited) {
        continue;
      }
      for (const Relative& member : table.from->family) {
        if (Name child(schema_of(member, table), member.name); !tables_.contains(child)) {
          children.emplace(child, table_of(child.first, {member.schema, member.name}));
        }
      }
    }
    std::vector<ChosenTable*> added;
    added.reserve(children.size());
    for (auto& [name, child] : children) {
      added.push_back(&add(std::move(child)));
    }
    describe_existing(added);
  }

  // A partition that is named beside its table is read with that.
  void exclude_members() {
    std::set<Oid> excluded;
    std::set<Oid> partitions;
    for (auto& [name, table] : tables_) {
      for (const Relative& member : table.from == nullptr ? std::span<const Relative>() : table.from->family) {
        if (member.oid != InvalidOid && matches_exclude(schema_of(member, table), member.name)) {
          excluded.merge(member_with_descendants(*table.from, member.oid));
        }
        if (member.is_partition && member.oid != table.from->oid) {
          partitions.insert(member.oid);
        }
      }
    }
    for (auto& [name, table] : tables_) {
      if (table.is_excluded || excluded.contains(table.from->oid) || partitions.contains(table.from->oid)) {
        table.is_excluded = true;
        continue;
      }
      for (const Relative& member : table.from->family) {
        if (member.is_partition && excluded.contains(member.oid)) {
          table.excluded_partitions.push_back(member.oid);
        }
      }
    }
  }

  // A plain name may be that of a table which is not selected.
  void report_idle_patterns() const {
    Names plain;
    for (const auto& [pattern, has_matched] : patterns_) {
      if (!has_matched && pattern.has_wildcards()) {
        load::report_idle_pattern(pattern);
      } else if (!has_matched && !catalog::table_exists(catalog::find_table(pattern.text()))) {
        plain.push_back(pattern.text());
      }
    }
    std::ignore = find_tables(plain, "excluded table");
  }

  const Choice& choice_;
  const std::optional<std::string>& source_schema_;
  const source::Source& source_;
  std::map<std::string, std::set<Oid>> local_tables_;  // for a source without schemas
  std::vector<load::ExcludedPattern> patterns_;
  std::map<Name, ChosenTable> tables_;
};

}  // namespace

std::string typed_search_path() { return catalog::resolved_search_path(namespace_search_path, GetUserId()); }

std::set<Oid> member_with_descendants(const TableDef& from, Oid member) {
  plan::Edges children;
  for (const Relative& relative : from.family) {
    for (const Oid parent : relative.parents) {
      children[parent].push_back(relative.oid);
    }
  }
  return plan::reachable(children, {member});
}

std::vector<ChosenTable> choose_tables(const Request& request, const source::Source& source) {
  return Chooser(request, source).run();
}

}  // namespace lu::unload

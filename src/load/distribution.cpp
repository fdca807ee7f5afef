#include "load/distribution.hpp"

#include "catalog/declared_keys.hpp"
#include "catalog/names.hpp"
#include "rows/key_type.hpp"

namespace lu::load {
namespace {

constexpr const char* distribute_example =
    R"(As in distribute => '{"crm.customer": "id", "crm.event": "round_robin", "crm.product": "replicate"}'.)";

// An array always names columns, so one may be called like a model.
plan::ChosenModel chosen_model(const std::string& table, const std::string& type, const pg::Value& value) {
  if (type == "string") {
    for (const plan::Model model : {plan::Model::replicate, plan::Model::round_robin}) {
      if (pg_strcasecmp(trimmed(value.text()).c_str(), plan::model_names.at(static_cast<size_t>(model))) == 0) {
        return {model};
      }
    }
    return {plan::Model::hash, {value.text()}};
  }
  Names columns;
  if (type == "array") {
    for (const pg::Row& row : pg::query("SELECT pg_catalog.jsonb_array_elements_text($1::pg_catalog.jsonb)", {value})) {
      columns.push_back(row[0].text());
    }
  }
  if (columns.empty()) {
    throw Error(sqlstate::invalid_parameter,
                cat("the distribution of ", in_quotes(table), " must be a column, an array of columns or a model"))
        .with_hint(distribute_example);
  }
  return {plan::Model::hash, columns};
}

size_t table_named(std::span<const SourcedTable> tables, const std::string& given) {
  std::vector<catalog::QualifiedName> names = catalog::table_spellings(given);
  names.push_back({"", given});
  for (const catalog::QualifiedName& name : names) {
    const auto is_meant = [&](const SourcedTable& one) {
      return one.table->name == name.name && (name.schema.empty() || one.table->schema == name.schema);
    };
    if (const auto found = std::ranges::find_if(tables, is_meant); found != tables.end()) {
      if (std::ranges::count_if(tables, is_meant) > 1) {
        throw Error("42P09", cat("the name ", in_quotes(given), " in distribute is ambiguous"))
            .with_hint("Write it with its schema.");
      }
      return found - tables.begin();
    }
  }
  throw Error(sqlstate::undefined_table,
              cat("table ", in_quotes(given), " is in distribute, but not among the selected tables"))
      .with_hint("Check the name, and select the table too. For a partition, name its partitioned table.");
}

std::string column_named(const SourcedTable& table, const std::string& given) {
  Names names = names_of(table.table->all_columns());
  std::erase_if(names, [&](const std::string& name) { return table.from->find(name) == nullptr; });
  if (std::optional<std::string> name = match_name(names, given)) {
    return *name;
  }
  throw Error(sqlstate::undefined_column,
              cat("table ", table.table->label, " has no column ", in_quotes(given), " to be distributed by"))
      .with_hint(cat(R"(Give "replicate", "round_robin" or one of its columns: )", short_list(names), "."));
}

bool is_supplied(const SourcedTable& table, const Names& columns) {
  return std::ranges::all_of(columns, [&](const std::string& name) {
    return table.table->find(name) != nullptr && table.from->find(name) != nullptr;
  });
}

Names key_of(const SourcedTable& table) {
  for (const TableDef* const side : {table.table, table.from}) {
    for (const Names& key : side->keys) {
      if (is_supplied(table, key)) {
        return key;
      }
    }
  }
  return {};
}

// An inheritance child that is a table of its own here does not count.
int64 bytes_of(const SourcedTable& table) {
  int64 blocks = 0;
  for (const Relative& member : table.from->family) {
    if (!table.table->inherited || table.from->partitioned || member.oid == table.from->oid) {
      blocks += member.blocks + member.toast_blocks;
    }
  }
  return blocks * BLCKSZ;
}

bool hash_alike(const Column* one, const Column* other) {
  const auto family = [](Oid type) { return rows::is_integer(type) ? INT8OID : type == VARCHAROID ? TEXTOID : type; };
  return family(one->base_type) == family(other->base_type) && one->collation == other->collation;
}

std::map<Oid, size_t> numbers_by_oid(std::span<const SourcedTable> tables, const TableDef* SourcedTable::*side) {
  std::map<Oid, size_t> numbers;
  for (size_t table = 0; table < tables.size(); ++table) {
    numbers.emplace((tables[table].*side)->oid, table);
  }
  return numbers;
}

void add_reference(std::span<const SourcedTable> tables, size_t child, plan::Reference key,
                   std::vector<plan::Reference>& known) {
  const auto is_same = [&](const plan::Reference& other) {
    return std::tie(other.parent, other.columns, other.parent_columns) ==
               std::tie(key.parent, key.columns, key.parent_columns) &&
           (other.filter.empty() || other.filter == key.filter);
  };
  if (!is_supplied(tables[child], key.columns) || !is_supplied(tables[key.parent], key.parent_columns) ||
      std::ranges::any_of(known, is_same)) {
    return;
  }
  key.is_total = key.is_total && std::ranges::all_of(tables[child].from->find_all(key.columns), &Column::not_null);
  key.hashes_alike = std::ranges::equal(tables[child].table->find_all(key.columns),
                                        tables[key.parent].table->find_all(key.parent_columns), hash_alike);
  known.push_back(std::move(key));
}

void add_foreign_keys(std::span<const SourcedTable> tables, const TableDef* SourcedTable::*side,
                      std::vector<plan::TableToPlace>& facts) {
  const std::map<Oid, size_t> numbers = numbers_by_oid(tables, side);
  for (size_t table = 0; table < tables.size(); ++table) {
    const TableDef& child = *(tables[table].*side);
    for (const ForeignKey& key : child.foreign_keys) {
      if (const auto parent = numbers.find(key.parent_table.root);
          key.child_table.root == child.oid && parent != numbers.end()) {
        const bool is_proven = side == &SourcedTable::from && proves_parents(tables[table], key);
        add_reference(tables, table, {key.name, parent->second, key.child_columns, key.parent_columns, is_proven},
                      facts[table].references);
      }
    }
  }
}

// A row with an array of keys has no one parent.
void add_declared_keys(std::span<const SourcedTable> tables, std::vector<plan::TableToPlace>& facts) {
  std::map<Oid, size_t> numbers = numbers_by_oid(tables, &SourcedTable::table);
  std::erase_if(numbers, [&](const auto& entry) { return tables[entry.second].table == tables[entry.second].from; });
  for (const catalog::DeclaredKey& key : catalog::read_declared_keys()) {
    if (!key.has_array && numbers.contains(key.target) && numbers.contains(key.parent)) {
      add_reference(tables, numbers[key.target],
                    {.name = join(key.columns),
                     .parent = numbers[key.parent],
                     .columns = key.columns,
                     .parent_columns = key.parent_columns,
                     .is_total = false,
                     .filter = key.filter},
                    facts[numbers[key.target]].references);
    }
  }
}

}  // namespace

DistributionRules::DistributionRules(const pg::Value& distribute, const pg::Value& replicate_below) {
  if (!replicate_below.is_null()) {
    const std::string line = "reading replicate_below";
    const pg::ErrorContext context(line);
    this->replicate_below =
        pg::query("SELECT pg_catalog.pg_size_bytes($1)", {pg::Value::of(replicate_below.text())}).at(0)[0].integer();
    if (this->replicate_below < 0) {
      throw Error(sqlstate::invalid_parameter, "replicate_below must not be negative")
          .with_hint("Give a size such as '4 GB', or 0 to replicate only the tables that distribute says.");
    }
  }
  if (distribute.is_null()) {
    return;
  }
  if (!distribute.text().starts_with('{')) {
    throw Error(sqlstate::invalid_parameter, "distribute must be a JSON object").with_hint(distribute_example);
  }
  for (const pg::Row& row : pg::query(R"(
           SELECT key, pg_catalog.jsonb_typeof(value), value OPERATOR(pg_catalog.#>>) '{}'
           FROM pg_catalog.jsonb_each($1))",
                                      {distribute})) {
    entries.push_back({row[0].text(), chosen_model(row[0].text(), row[1].text(), row[2])});
  }
}

bool proves_parents(const SourcedTable& child, const ForeignKey& key) {
  return key.validated && key.enforced && key.child == child.from->oid &&
         (!child.from->inherited || (child.table->inherited && child.table != child.from));
}

std::vector<plan::TableToPlace> tables_to_place(std::span<const SourcedTable> tables, const DistributionRules& rules) {
  std::vector<plan::TableToPlace> facts;
  for (const SourcedTable& table : tables) {
    facts.push_back({table.table->label, bytes_of(table), key_of(table)});
  }
  add_foreign_keys(tables, &SourcedTable::from, facts);
  add_foreign_keys(tables, &SourcedTable::table, facts);
  add_declared_keys(tables, facts);
  for (auto [name, chosen] : rules.entries) {
    const size_t table = table_named(tables, name);
    for (std::string& column : chosen.columns) {
      column = column_named(tables[table], column);
    }
    if (facts[table].chosen.value_or(chosen) != chosen) {
      throw Error(sqlstate::invalid_parameter, cat("table ", facts[table].label, " is in distribute twice"))
          .with_hint("Give it one column or model.");
    }
    facts[table].chosen = std::move(chosen);
  }
  return facts;
}

}  // namespace lu::load

// Finds the source's tables, and cuts them into slices. Nothing is remembered, so no description is ever stale.
#include "source_mysql/mysql_source.hpp"

#include <charconv>

#include "plan/load_plan.hpp"

namespace lu::source_mysql {
namespace {

using Listings = std::map<std::string, std::vector<TableInfo>>;

// The database of the address stands in for a schema that is only a guess.
const TableInfo* table_of(const source::Origin& origin, const Listings& listings, const Server& server) {
  const std::string own(server.option("dbname"));
  const TableInfo* const in_schema = find_table(listings.at(origin.schema), origin.table);
  const TableInfo* const in_own =
      origin.is_schema_guessed && !own.empty() ? find_table(listings.at(own), origin.table) : nullptr;
  if (in_own != nullptr && in_schema != nullptr && in_own->database != in_schema->database) {
    throw Error("42P09",
                cat("server ", in_quotes(server.name), " has two tables that ", in_quotes(origin.table), " may mean"))
        .with_detail(cat("One is in the database of its address, ", in_quotes(in_own->database),
                         ", and one in the database that is named like the local schema, ",
                         in_quotes(in_schema->database), "."))
        .with_hint("Choose one with source_schema.");
  }
  return in_own == nullptr ? in_schema : in_own;
}

std::optional<int64> bound_in(const std::optional<std::string>& text) {
  int64 number = 0;
  return text && std::from_chars(text->data(), text->data() + text->size(), number).ec == std::errc()
             ? std::optional(number)
             : std::nullopt;
}

// Without snapshots, a row whose key changes could be in two slices or in none.
const ColumnInfo* slicing_column(const TableInfo& table) {
  const auto found = std::ranges::find(table.columns, true, &ColumnInfo::leads_primary_key);
  return found != table.columns.end() && family_of(*found) == Family::integer && table.plain_engine.empty() ? &*found
                                                                                                            : nullptr;
}

Names slices_between(const std::string& column, const std::vector<int64>& bounds) {
  Names slices;
  std::string from = "true";
  for (const int64 bound : bounds) {
    slices.push_back(cat(from, " AND ", column, " < ", bound));
    from = cat(column, " >= ", bound);
  }
  slices.push_back(from);
  return slices;
}

}  // namespace

std::vector<std::optional<TableInfo>> MysqlSource::read_tables(std::span<const source::Origin> origins) const {
  std::vector<std::optional<TableInfo>> tables(origins.size());
  if (origins.empty()) {
    return tables;
  }
  std::set<std::string> databases;
  for (const source::Origin& origin : origins) {
    if (origin.query.empty()) {
      databases.insert(origin.schema);
      databases.insert(origin.is_schema_guessed && !server.option("dbname").empty()
                           ? std::string(server.option("dbname"))
                           : origin.schema);
    }
  }
  const Lease connection(server);
  std::string_view context;
  try {
    Listings listings = databases.empty() ? Listings{} : list_tables(*connection, databases);
    std::vector<TableInfo*> found(origins.size());
    std::map<std::string, TableInfo> named;  // by their SQL
    for (size_t i = 0; i < origins.size(); ++i) {
      context = origins[i].context;
      if (!origins[i].query.empty()) {
        tables[i] = read_query(*connection, origins[i].query);
      } else if (const TableInfo* const table = table_of(origins[i], listings, server)) {
        found[i] = &named.try_emplace(table->sql(), *table).first->second;
      }
    }
    context = {};
    std::vector<TableInfo*> distinct;
    std::ranges::transform(named, std::back_inserter(distinct), [](auto& one) { return &one.second; });
    if (!distinct.empty()) {
      read_details(*connection, distinct);
    }
    for (size_t i = 0; i < origins.size(); ++i) {
      if (found[i] != nullptr) {
        tables[i] = *found[i];
      }
    }
  } catch (Error& error) {
    source::add_context(error, server.name, context);
    throw;
  }
  return tables;
}

source::TableDefs MysqlSource::describe(std::span<const source::Origin> origins, const std::string& /*search_path*/,
                                        bool /*for_load*/) const {
  source::TableDefs described;
  for (size_t i = 0; std::optional<TableInfo> & table : read_tables(origins)) {
    const source::Origin& origin = origins[i++];
    TableDef missing;
    missing.exists = false;
    missing.from_sql = quoted_name(origin.table);
    described.push_back(table ? describe_table(std::move(*table), origin.target)
                              : std::make_shared<const TableDef>(missing));
  }
  return described;
}

std::vector<Statement> MysqlSource::select_by_keys(const Selection& selection, const rows::KeySet& keys,
                                                   std::span<const uint32> numbers) const {
  std::vector<Statement> statements;
  for (const std::string& condition : key_conditions(selection, keys, numbers)) {
    statements.push_back(select_where(selection, condition));
  }
  return statements;
}

// The first and the last slice are open, so the bounds need not be those of any snapshot.
std::vector<Names> MysqlSource::slice(std::span<const source::Slicing> tables, const Access& /*access*/) const {
  std::vector<Names> slices(tables.size(), Names{"true"});
  std::vector<std::pair<size_t, std::string>> columns;
  Names questions;
  for (size_t i = 0; i < tables.size(); ++i) {
    const TableInfo& table = Table::of(*tables[i].selection->from).info;
    if (const ColumnInfo* const column = slicing_column(table)) {
      const std::string& name = columns.emplace_back(i, quoted_name(column->name)).second;
      questions.push_back(cat("SELECT MIN(", name, "), MAX(", name, ") FROM ", table.sql()));
    }
  }
  const std::vector<TextRows> answers = questions.empty() ? std::vector<TextRows>{} : Lease(server)->ask_all(questions);
  for (size_t i = 0; const auto& [table, column] : columns) {
    const TextRow& range = answers.at(i++).at(0);
    if (const auto lowest = bound_in(range.at(0)), highest = bound_in(range.at(1)); lowest && highest) {
      slices[table] = slices_between(column, plan::slice_bounds(*lowest, *highest, tables[table].count));
    }
  }
  return slices;
}

source::SchemaContents MysqlSource::list_schemas(const source::Schemas& schemas,
                                                 std::span<const source::SequenceName> /*sequences*/) const {
  std::set<std::string> databases(schemas.names.begin(), schemas.names.end());
  if (!schemas.are_named && !server.option("dbname").empty()) {
    databases = {std::string(server.option("dbname"))};
  }
  source::SchemaContents contents;
  for (const auto& [database, tables] : list_tables(*Lease(server), databases)) {
    for (const TableInfo& table : tables) {
      if (!table.is_view()) {
        contents.tables.emplace_back("", table.local_name);
      }
    }
  }
  return contents;
}

Error MysqlSource::missing_tables(const Names& labels) const {
  return Error(sqlstate::undefined_table,
               cat("server ", in_quotes(server.name), " has no table for ", short_list(labels)))
      .with_detail("The source shows only the tables on which its user has a privilege.")
      .with_hint("Leave local tables out with exclude, or name the source's database with source_schema.");
}

}  // namespace lu::source_mysql

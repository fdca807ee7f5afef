// Decides which local tables a call is about, and where a source has their rows.
//
// A table is read where the caller's units read it, or else under its own name. Another role's query is never run.
#pragma once

#include "source/source.hpp"

namespace lu::suggest {

struct LocalRelation {
  Oid oid;
  bool is_table;  // or else a materialized view
  bool is_in_usable_schema;
};

// By name, with inheritance children after their parents. Partitions, and the tables of extensions, are left out.
std::vector<LocalRelation> list_relations();
// The tables among them that the current role can name.
std::vector<Oid> list_tables();

// A table or query of a source, which fills a local table.
struct Feed {
  const TableDef* table;
  std::shared_ptr<const TableDef> from;
  std::string search_path{};  // of a query
};

struct Survey : NonCopyable {
  // Tables that the source lacks have no feed. With a unit, only its populations count.
  Survey(const std::string& source_name, const std::vector<Oid>& oids, const Unit* unit = nullptr);

  [[nodiscard]] size_t number_of(const TableDef& table) const { return &table - tables.data(); }
  // Whether a sync or a load would take the column's values from the feed.
  [[nodiscard]] bool copies(const Feed& feed, const Column& column) const;

  std::shared_ptr<const source::Source> source;
  std::vector<TableDef> tables;
  std::vector<std::vector<Feed>> feeds;  // by table
  std::vector<SkippedColumn> skipped;
};

// The definitions of the units that mention one of the tables.
std::vector<Unit> units_with(const std::vector<Oid>& tables);

// Runs `work`, and again if the source's tables have changed meanwhile. Its locks and its memory go at the end, and an
// error loses any text that could quote a value.
void look_at_source(const std::function<void()>& work);

}  // namespace lu::suggest

// What an environment's catalogs say about the tables of a unit, and the form in which their rows are compared here.
//
// Each table keeps the positions of the store's columns. Values are compared in the environment's type where that is
// built in, and otherwise as text. So equal values are not told apart by their spelling, and a value that a test has
// written there need not fit a type of ours.
#pragma once

#include "target_remote/delivered_rows.hpp"
#include "target_remote/lifted_constraints.hpp"
#include "target_remote/needs.hpp"
#include "target_remote/session.hpp"
#include "write/sequences.hpp"
#include "write/tolerated.hpp"

namespace lu::target_remote {

struct Database : NonCopyable {
  // A sequence there that feeds a column.
  struct Sequence {
    size_t table;
    write::SequenceFeed feed;
    bool is_readable;
    bool is_movable;
  };

  // Which tasks may write to the database while a transaction does.
  enum class Company : std::uint8_t { other_tasks, alone };

  // In one round trip, or two if it holds money. Refuses a database that `check_identity` refuses, is read-only, or
  // lacks a table.
  Database(const unit::Model& unit_model, std::string environment, source::Server server,
           const std::function<void(const std::string&)>& check_identity);

  // With ONLY where that applies.
  [[nodiscard]] std::string relation_sql(size_t table) const {
    return cat(tables[table].partitioned ? "" : "ONLY ", tables[table].from_sql);
  }
  // The type there of a column of one of `tables`, without domains and lengths, since a cast to those cuts a value off.
  // A column that the environment lacks is an error.
  [[nodiscard]] const std::string& type_sql(size_t table, const std::string& column) const;
  void require_column(size_t table, const std::string& column) const;
  // Whether both the store and the environment have them.
  [[nodiscard]] bool has_columns(size_t table, const Names& columns) const;
  [[nodiscard]] Columns id_columns() const { return tables[model.root].find_all(names_of(model.id_columns())); }
  [[nodiscard]] RowName name_of(size_t table, rows::Row row) const {
    return name_row(model.tables[table].oid, tables[table], row);
  }
  // Whether a row can be deleted and inserted again in one statement, without a referential action.
  [[nodiscard]] bool can_reinsert(size_t table) const;
  // The reference that an owning link follows, if there is one.
  [[nodiscard]] const write::Reference* key_behind(const unit::Link& link) const;
  // A link of the unit, between the columns of `tables`.
  [[nodiscard]] unit::Link link_there(unit::Link link) const;
  [[nodiscard]] std::vector<unit::Link> owning_links() const;
  [[nodiscard]] bool is_secondary(const unit::Link& link) const { return secondary.contains(link.population); }
  // Whether looking for the children of rows may read a whole table, for lack of an index.
  [[nodiscard]] bool may_scan_tables() const;

  // What to add to the reason for a rejection that a referenced row of the table has caused.
  [[nodiscard]] std::string match_advice(size_t table) const;

  void begin_writing(Company company);

  const unit::Model& model;
  std::string name;
  Session session;
  std::string identity;
  bool suppresses_triggers = false;
  std::vector<TableDef> tables;     // as in the model. A column that the environment lacks has no type_sql.
  std::vector<TableDef> described;  // the same tables, as the environment has them
  write::References references;     // the foreign keys that a task checks, and the declared links
  write::Tolerated tolerated;
  LiftedConstraints lifted;  // for the batch that is being written
  bool has_parked = false;   // that batch has tried stand-ins for unique values
  std::vector<Need> needs;
  std::set<const Population*> secondary;  // those whose link is
  std::set<size_t> secondary_tables;      // that such a link leads to
  std::vector<bool> is_recorded;          // by table: DeliveredRows has its rows
  std::vector<Sequence> sequences;
  // By table: those that lu.match_by has named, unless the unit owns rows of it. Such rows become the environment's
  // own.
  std::vector<Columns> match_columns;
  // By table: the columns that hold money, if the environment writes that differently, and so could misread ours.
  std::vector<Columns> misread_money;
  std::string monetary_locale;  // the environment's, if there are any

 private:
  void resolve_references(bool may_suppress_triggers);
  void classify_links();
  void read_match_columns();
  void compare_money_notation();
  void parse_sequences(const source_pg::Result& answer);
  void recast_links();
  void add_holder_columns(const unit::Link& link);

  write::HolderColumns holder_columns_;
  std::map<const Column*, Column> stand_ins_;  // by those of the unit's links that no foreign key of the store backs
};

}  // namespace lu::target_remote

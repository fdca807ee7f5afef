// What an environment's catalogs say about the tables of a unit, and the form in which their rows are compared here.
//
// Each table keeps the positions of the store's columns. Values are compared in the environment's type where that is
// built in, and otherwise as text. So equal values are not told apart by their spelling, and a value that a test has
// written there need not fit a type of ours.
#pragma once

#include "target_remote/session.hpp"
#include "unit/model.hpp"
#include "write/sequences.hpp"

namespace lu::target_remote {

struct Database : NonCopyable {
  // A sequence there that the role may move.
  struct Sequence {
    size_t table;
    write::SequenceFeed feed;
    bool is_readable;
  };

  // In one round trip. Refuses a database that `check_identity` refuses, is read-only, or lacks a table.
  Database(const unit::Model& unit_model, std::string environment, source::Server server,
           const std::function<void(const std::string&)>& check_identity);

  // With ONLY where that applies.
  [[nodiscard]] std::string relation_sql(size_t table) const {
    return cat(tables[table].partitioned ? "" : "ONLY ", tables[table].from_sql);
  }
  // The type there of a column of one of `tables`, without domains and lengths, since a cast to those cuts a value off.
  // A column that the environment lacks is an error.
  [[nodiscard]] const std::string& type_sql(size_t table, const std::string& column) const;
  // A link of the unit, between the columns of `tables`.
  [[nodiscard]] unit::Link link_there(unit::Link link) const;
  [[nodiscard]] std::vector<unit::Link> owning_links() const;
  void begin_writing();

  const unit::Model& model;
  std::string name;
  Session session;
  std::string identity;
  bool suppresses_triggers = false;
  std::vector<TableDef> tables;  // as in the model. A column that the environment lacks has no type_sql.
  write::References references;
  std::vector<Sequence> sequences;
};

}  // namespace lu::target_remote

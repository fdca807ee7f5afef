// What an environment's catalogs say about the tables of a unit, and the form in which their rows are compared here.
//
// Each table keeps the positions of the store's columns, so that the unit's links apply to the rows of both. A column
// that keys or links rows, or whose built-in type both sides share, has the store's base type. Any other is compared as
// text, so that no value of the environment's has to fit a type of ours.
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

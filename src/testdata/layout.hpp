// What an environment's catalogs say about the tables of a unit.
#pragma once

#include "testdata/environments.hpp"
#include "testdata/remote.hpp"
#include "unit/model.hpp"

namespace lu::testdata {

struct Layout {
  struct Column {
    std::string type_sql;  // without domains and lengths, since a cast to those cuts a value off
    bool is_generated = false;
    bool is_always_identity = false;
  };
  struct Table {
    std::string name_sql;
    std::string relation_sql;  // with ONLY where that applies
    bool may_insert = false;
    std::map<std::string, Column> columns;
  };
  struct KeyEnd {
    size_t table = unit::none;  // in the model, also for a partition of that table
    std::string label;
    std::string relation_sql;
    bool is_readable = false;
    Names columns;
  };
  struct ForeignKey {
    KeyEnd child;
    KeyEnd parent;
    bool has_action = false;  // changes the child's rows when the parent's go or change
  };
  // One that the role may move.
  struct Sequence {
    size_t table = 0;
    std::string column;
    std::string oid;
    std::string increment;
    std::string range_sql;  // `least AND most`
    bool is_readable = false;
  };

  std::string identity;
  bool suppresses_triggers = false;
  std::vector<Table> tables;  // as in the model
  std::vector<ForeignKey> foreign_keys;
  std::vector<Sequence> sequences;
};

// In one round trip. Refuses a database that must not be written, or that lacks one of the tables.
Layout read_layout(Remote& remote, const Environment& environment, const unit::Model& model);

}  // namespace lu::testdata

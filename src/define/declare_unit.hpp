// Makes a unit what a whole definition says, whether or not it exists.
#pragma once

#include "define/define_population.hpp"
#include "define/define_unit.hpp"

namespace lu::define {

struct DeclaredPopulation {
  NewPopulation request;  // without its source_table
  // Exactly as the source spells them.
  std::string source_schema;
  std::string source_table;
  bool enabled = true;
};

struct Declaration {
  NewUnit unit;
  std::string search_path;
  std::vector<Oid> runners;
  std::vector<DeclaredPopulation> populations;
  std::vector<plan::Link> dropped_links;  // which discovery must not make again
};

// The stored instances stay, and so do the settings that lu.alter_unit alone sets.
void declare_unit(Declaration declaration);

}  // namespace lu::define

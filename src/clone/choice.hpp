// Which of a source's schemas and relations a clone is asked for.
#pragma once

#include "clone/clone.hpp"
#include "clone/survey.hpp"

namespace lu::clone {

inline constexpr std::string_view own_schema = "lu";

using Relations = std::vector<const SourceRelation*>;

struct Choice {
  Choice(const Request& request, const Outline& outline);

  [[nodiscard]] bool has(const SourceRelation& relation) const {
    return schemas.contains(relation.schema->oid) && !excluded.contains(relation.oid) &&
           relation.kind != RELKIND_FOREIGN_TABLE;
  }

  std::set<Oid> schemas;
  bool has_all_schemas = false;
  bool completes = false;  // what is here already
  std::set<Oid> excluded;  // with their partitions and inheritance children
  Names idle_patterns;     // that exclude nothing
  Relations tables;        // that pg_dump will lock
};

// Refuses those that the source's role cannot read, or with `rows` cannot read completely.
void check_source_rights(const Request& request, const Outline& outline, const Relations& relations);

}  // namespace lu::clone

// Decides which entries run before the rows, and which after.
//
// Unlike a restore, a clone makes keys and indexes first: a load builds and proves them faster than their statements
// would. Only what could act on the rows, or keep them out, has to wait.
#include "clone/stages.hpp"

namespace lu::clone {
namespace {

enum class Stage : std::uint8_t { before_rows, after_rows, after_refresh, never };

bool is_connection(const Entry& entry) {
  return entry.is("USER MAPPING") || entry.is("PUBLICATION") || entry.is("SUBSCRIPTION");
}

bool is_about_public(const Entry& entry) {
  return entry.is("COMMENT - SCHEMA public") || entry.is("ACL - SCHEMA public") ||
         entry.is("SECURITY LABEL - SCHEMA public");
}

// Without its source's owner, forced row security would keep rows from a materialized view that the source's has.
Stage own_stage(const Entry& entry, const Details& details, bool privileges) {
  if (entry.is("ROW SECURITY")) {
    return privileges ? Stage::after_rows : Stage::after_refresh;
  }
  const bool waits = entry.is("TRIGGER") || entry.is("POLICY") || entry.is("ACL") || entry.is("DEFAULT ACL") ||
                     details.late_constraints.contains(entry.object);
  return waits ? Stage::after_rows : Stage::before_rows;
}

}  // namespace

Stages::Stages(const Archive& archive, const Scope& scope, const Details& details, bool privileges, bool has_public) {
  std::map<int, Stage> stages;
  for (const Entry& entry : archive.entries()) {
    const bool is_addition = entry.object.catalog == InvalidOid;
    Stage stage =
        is_connection(entry) || !scope.creates(entry.object) ? Stage::never : own_stage(entry, details, privileges);
    for (const int id : entry.needs) {
      // An object may use one that is here already, while an addition goes with its own.
      if (const auto need = stages.find(id); need != stages.end() && (is_addition || need->second != Stage::never)) {
        stage = std::max(stage, need->second);
      }
    }
    if (is_about_public(entry)) {
      stage = has_public ? own_stage(entry, details, privileges) : Stage::never;
    }
    stages[entry.id] = stage;
    if (stage != Stage::never) {
      std::array{&before_rows, &after_rows, &after_refresh}.at(static_cast<size_t>(stage))->push_back(&entry);
    } else if (scope.lost().contains(entry.object) && !scope.graph.is_internal(entry.object)) {
      lost.push_back(entry.object);
    }
  }
}

}  // namespace lu::clone

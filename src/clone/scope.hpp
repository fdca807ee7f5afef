// Which of a source's objects a clone creates.
#pragma once

#include "clone/choice.hpp"

namespace lu::clone {

// The source's dependencies, in which an extension stands for all its members.
class Graph {
 public:
  explicit Graph(const std::vector<Dependency>& dependencies);

  [[nodiscard]] std::span<const Dependency> needs_of(Object object) const;
  [[nodiscard]] std::span<const Dependency> users_of(Object object) const;
  // As a view's rule is, or an identity column's sequence.
  [[nodiscard]] bool is_internal(Object object) const {
    return std::ranges::count(needs_of(object), DEPENDENCY_INTERNAL, &Dependency::type) > 0;
  }
  [[nodiscard]] std::span<const Dependency> all() const { return by_object_; }

 private:
  std::vector<Dependency> by_object_;
  std::vector<Dependency> by_needed_;
};

class Scope {
 public:
  // Refuses a choice that cannot be made here.
  Scope(source::Snapshot& snapshot, const Outline& outline, const Choice& choice, const Details& details);

  [[nodiscard]] bool creates(Object object) const {
    return !outside_.contains(object) && !lost_.contains(object) && !present_.contains(object);
  }
  // Whether pg_dump has to look into a schema that was not chosen. A completion may add to one that is here.
  [[nodiscard]] bool needs_schema(Oid schema) const {
    const Object object{NamespaceRelationId, schema};
    return choice_.completes ? !outside_.contains(object) : creates(object);
  }
  // Also for the part of an extension that users fill.
  [[nodiscard]] bool copies(const SourceRelation& relation) const;
  // Those that were asked for, and need something that was not.
  [[nodiscard]] const std::map<Object, Object>& lost() const { return lost_; }

  const Graph graph;

 private:
  [[nodiscard]] const SourceRelation* relation_of(Object object) const;
  [[nodiscard]] bool is_chosen_table(Object object) const;
  void leave_outside(std::vector<Object> waiting);
  void leave_unrelated_objects();
  void bring_needs_of_tables();
  void keep_what_is_here(source::Snapshot& snapshot);
  void keep_shared_sequences();
  void choose_extensions();
  void check_extension(const SourceExtension& extension, bool is_used);
  void lose_dependents(source::Snapshot& snapshot);

  const Outline& outline_;
  const Choice& choice_;
  const Details& details_;
  std::set<Object> outside_;       // not asked for
  std::set<Object> present_;       // extensions that are installed here, their schemas, and what a completion finds
  std::map<Object, Object> lost_;  // each with the object outside that it needs
};

}  // namespace lu::clone

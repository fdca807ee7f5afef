// Decides what becomes of the objects that depend on something that a clone leaves out.
//
// What belongs to such an object goes with it, unmentioned. Anything else that needs it is created if this database has
// a namesake, and is otherwise lost, as to DROP ... CASCADE. A table is never lost or changed that way: that is an
// error. An extension comes if anything needs it.
#include "clone/scope.hpp"

namespace lu::clone {
namespace {

std::span<const Dependency> range_of(const std::vector<Dependency>& sorted, Object Dependency::*side, Object object) {
  return {std::ranges::lower_bound(sorted, object, std::less(), side),
          std::ranges::upper_bound(sorted, object, std::less(), side)};
}

bool is_part(const Dependency& dependency) {
  return dependency.type == DEPENDENCY_AUTO || dependency.type == DEPENDENCY_INTERNAL;
}

bool is_ownership(const Dependency& dependency) {
  return is_part(dependency) ||
         (dependency.needed.catalog == NamespaceRelationId && dependency.object.catalog != ExtensionRelationId);
}

bool is_available(const std::string& extension) {
  return !pg::query("SELECT FROM pg_catalog.pg_available_extensions WHERE name OPERATOR(pg_catalog.=) $1",
                    {pg::Value::of(extension)})
              .empty();
}

}  // namespace

Graph::Graph(const std::vector<Dependency>& dependencies) {
  std::map<Object, Object> owners;
  for (const Dependency& dependency : dependencies) {
    if (dependency.type == DEPENDENCY_EXTENSION) {
      owners[dependency.object] = dependency.needed;
    }
  }
  // Also a member's array type, row type and indexes, which are at most three steps away.
  for (size_t known = 0; std::exchange(known, owners.size()) < owners.size();) {
    for (const Dependency& dependency : dependencies) {
      const auto owner = owners.find(dependency.needed);
      if (owner != owners.end() && (dependency.type == DEPENDENCY_INTERNAL || dependency.type == DEPENDENCY_AUTO)) {
        owners.emplace(dependency.object, owner->second);
      }
    }
  }
  for (const Dependency& dependency : dependencies) {
    if (const auto owner = owners.find(dependency.needed); !owners.contains(dependency.object)) {
      by_object_.push_back(owner == owners.end() ? dependency
                                                 : Dependency{dependency.object, owner->second, DEPENDENCY_NORMAL});
    }
  }
  by_needed_ = by_object_;
  std::ranges::stable_sort(by_object_, std::less(), &Dependency::object);
  std::ranges::stable_sort(by_needed_, std::less(), &Dependency::needed);
}

std::span<const Dependency> Graph::needs_of(Object object) const {
  return range_of(by_object_, &Dependency::object, object);
}

std::span<const Dependency> Graph::users_of(Object object) const {
  return range_of(by_needed_, &Dependency::needed, object);
}

Scope::Scope(source::Snapshot& snapshot, const Outline& outline, const Choice& choice, const Details& details)
    : graph(details.dependencies), outline_(outline), choice_(choice), details_(details) {
  std::vector<Object> unwanted;
  for (const auto& [oid, schema] : outline.schemas) {
    if (!choice.schemas.contains(oid)) {
      unwanted.push_back({NamespaceRelationId, oid});
    }
  }
  for (const Dependency& need : graph.all()) {
    if (need.needed.catalog == NamespaceRelationId && !outline.schemas.contains(need.needed.oid)) {
      unwanted.push_back(need.needed);  // a temporary one
    }
  }
  for (const auto& [oid, relation] : outline.relations) {
    if (!choice.has(relation)) {
      unwanted.push_back(relation.object());
    }
  }
  for (const auto& [object, label] : details.connections) {
    unwanted.push_back(object);
  }
  leave_outside(std::move(unwanted));
  if (!choice.has_all_schemas) {
    leave_unrelated_objects();
  }
  keep_shared_sequences();
  if (choice.completes) {
    bring_needs_of_tables();
  }
  choose_extensions();
  if (choice.completes) {
    keep_what_is_here(snapshot);
  }
  lose_dependents(snapshot);
}

bool Scope::copies(const SourceRelation& relation) const {
  return relation.extension == InvalidOid
             ? creates(relation.object())
             : choice_.has(relation) && !outside_.contains({ExtensionRelationId, relation.extension});
}

const SourceRelation* Scope::relation_of(Object object) const {
  const auto found = outline_.relations.find(object.oid);
  return object.catalog == RelationRelationId && found != outline_.relations.end() ? &found->second : nullptr;
}

bool Scope::is_chosen_table(Object object) const {
  const SourceRelation* const relation = relation_of(object);
  return relation != nullptr && relation->is_table() && choice_.has(*relation);
}

void Scope::leave_outside(std::vector<Object> waiting) {
  while (!waiting.empty()) {
    const Object object = waiting.back();
    waiting.pop_back();
    for (const Dependency& use : outside_.insert(object).second ? graph.users_of(object) : std::span<Dependency>()) {
      if (is_ownership(use) && !is_chosen_table(use.object)) {
        waiting.push_back(use.object);
      }
    }
  }
}

// What is in no schema comes only if it is about something in a chosen one.
void Scope::leave_unrelated_objects() {
  std::vector<Object> unrelated;
  for (const Object object : details_.global_objects) {
    if (std::ranges::none_of(graph.needs_of(object), [&](const Dependency& need) {
          return !outside_.contains(need.needed) && need.needed.catalog != ExtensionRelationId;
        })) {
      unrelated.push_back(object);
    }
  }
  leave_outside(std::move(unrelated));
}

// Types, functions and the like, each with its parts and its schema. No table, view or sequence comes this way.
void Scope::bring_needs_of_tables() {
  std::vector<Object> waiting;
  std::ranges::transform(choice_.tables, std::back_inserter(waiting), &SourceRelation::object);
  std::set<Object> seen(waiting.begin(), waiting.end());
  const auto bring = [&](Object object) {
    if (relation_of(object) == nullptr && object.catalog != ExtensionRelationId &&
        !details_.connections.contains(object) && seen.insert(object).second) {
      outside_.erase(object);
      waiting.push_back(object);
    }
  };
  while (!waiting.empty()) {
    const Object object = waiting.back();
    waiting.pop_back();
    for (const Dependency& need : graph.needs_of(object)) {
      bring(need.needed);
    }
    for (const Dependency& use : graph.users_of(object)) {
      if (is_part(use) && (relation_of(object) == nullptr || !outside_.contains(use.object))) {
        bring(use.object);
      }
    }
  }
}

// An object that is here stays as it is, whatever parts the source's has.
void Scope::keep_what_is_here(source::Snapshot& snapshot) {
  std::set<Object> named(details_.global_objects.begin(), details_.global_objects.end());
  for (const auto& [oid, schema] : outline_.schemas) {
    named.insert({NamespaceRelationId, oid});
  }
  for (const Dependency& need : graph.all()) {
    if (need.needed.catalog == NamespaceRelationId && need.object.catalog != ExtensionRelationId) {
      named.insert(need.object);
    }
  }
  std::erase_if(named, [&](Object object) { return !creates(object); });
  const std::set<Object> here = found_here(snapshot, std::vector(named.begin(), named.end()));
  for (std::vector waiting(here.begin(), here.end()); !waiting.empty();) {
    const Object object = waiting.back();
    waiting.pop_back();
    for (const Dependency& use : present_.insert(object).second ? graph.users_of(object) : std::span<Dependency>()) {
      if (is_part(use)) {
        waiting.push_back(use.object);
      }
    }
  }
}

// The sequence of an excluded table's serial column may feed other tables too.
void Scope::keep_shared_sequences() {
  const auto is_inside = [&](const Dependency& use) { return !outside_.contains(use.object); };
  for (const auto& [oid, relation] : outline_.relations) {
    const Object object = relation.object();
    if (relation.kind == RELKIND_SEQUENCE && choice_.has(relation) && !graph.is_internal(object) &&
        std::ranges::any_of(graph.users_of(object), is_inside)) {
      outside_.erase(object);
    }
  }
}

void Scope::choose_extensions() {
  const std::function<bool(Object)> is_wanted = [&](Object extension) {
    const auto is_in_chosen_schema = [&](const Dependency& need) {
      return need.needed.catalog == NamespaceRelationId && choice_.schemas.contains(need.needed.oid);
    };
    return choice_.has_all_schemas || std::ranges::any_of(graph.needs_of(extension), is_in_chosen_schema) ||
           std::ranges::any_of(graph.users_of(extension), [&](const Dependency& use) {
             return use.object.catalog == ExtensionRelationId ? is_wanted(use.object) : !outside_.contains(use.object);
           });
  };
  for (const SourceExtension& extension : outline_.extensions) {
    const Object object{ExtensionRelationId, extension.oid};
    if (!is_wanted(object)) {
      outside_.insert(object);
      continue;
    }
    check_extension(extension, std::ranges::any_of(graph.users_of(object), [&](const Dependency& use) {
                      return use.object.catalog != ExtensionRelationId && !outside_.contains(use.object);
                    }));
  }
}

void Scope::check_extension(const SourceExtension& extension, bool is_used) {
  const auto found = outline_.schemas.find(extension.schema);
  const std::string schema = found == outline_.schemas.end() ? "pg_catalog" : found->second.name;
  const Object schema_object{NamespaceRelationId, extension.schema};
  const std::vector<pg::Row> installed =
      pg::query("SELECT extnamespace FROM pg_catalog.pg_extension WHERE extname OPERATOR(pg_catalog.=) $1",
                {pg::Value::of(extension.name)});
  const Oid local_schema = pg::call(get_namespace_oid, schema.c_str(), true);
  if (installed.empty()) {
    if (!is_available(extension.name)) {
      throw Error(sqlstate::not_supported, cat("extension ", in_quotes(extension.name), " is not available"))
          .with_detail("The source has it.")
          .with_hint("Install its files on this server, or name in schemas only those that do not need it.");
    }
    if (local_schema == InvalidOid) {
      outside_.erase(schema_object);
    }
    return;
  }
  present_.insert({ExtensionRelationId, extension.oid});
  if (installed.front()[0].oid() == local_schema) {
    present_.insert(schema_object);
  } else if (is_used) {
    throw Error(sqlstate::wrong_state, cat("extension ", in_quotes(extension.name), " is in schema ", in_quotes(schema),
                                           " on the source, but not here"))
        .with_hint("Drop it here, or move it with ALTER EXTENSION ... SET SCHEMA.");
  }
}

void Scope::lose_dependents(source::Snapshot& snapshot) {
  std::vector<Dependency> crossing;
  std::set<Object> needed;
  for (const Dependency& need : graph.all()) {
    const SourceRelation* const relation = relation_of(need.object);
    const bool is_shared_sequence = relation != nullptr && relation->kind == RELKIND_SEQUENCE && is_ownership(need);
    if (creates(need.object) && outside_.contains(need.needed) && !is_shared_sequence) {
      crossing.push_back(need);
      needed.insert(need.needed);
    }
  }
  const std::set<Object> here = found_here(snapshot, std::vector(needed.begin(), needed.end()));
  std::erase_if(crossing, [&](const Dependency& need) { return here.contains(need.needed); });
  while (!crossing.empty()) {
    const Object object = crossing.back().object;
    const Object cause = crossing.back().needed;
    crossing.pop_back();
    if (!creates(object)) {
      continue;
    }
    if (is_chosen_table(object)) {
      const Names names = describe(snapshot, std::array{object, cause});
      throw Error(sqlstate::dependent_objects, cat(names.at(0), " needs ", names.at(1), ", which is left out"))
          .with_hint("Clone that too or create it first, or leave the table out with exclude.");
    }
    lost_[object] = cause;
    for (const Dependency& use : graph.users_of(object)) {
      crossing.push_back({use.object, cause});
    }
    // pg_dump writes these within the statement of their table or domain.
    const bool is_inline = object.catalog == defaults_catalog || details_.checks.contains(object);
    for (const Dependency& need : graph.needs_of(object)) {
      if (need.type == DEPENDENCY_INTERNAL || (is_inline && need.type == DEPENDENCY_AUTO)) {
        crossing.push_back({need.needed, cause});
      }
    }
  }
}

}  // namespace lu::clone

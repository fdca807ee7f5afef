// Reads the names in a request as the source's. They are matched here, and pg_dump only gets exact names.
#include "clone/choice.hpp"

#include "catalog/names.hpp"
#include "catalog/table_pattern.hpp"
#include "plan/graph.hpp"

namespace lu::clone {
namespace {

Oid find_source_schema(const Request& request, const Outline& outline, const std::string& given) {
  Names names;
  for (const auto& [oid, schema] : outline.schemas) {
    names.push_back(schema.name);
  }
  const std::optional<std::string> name = match_name(names, given);
  if (name == own_schema) {
    throw Error(sqlstate::invalid_parameter, cat("schema ", in_quotes(own_schema), " cannot be cloned"))
        .with_hint("It is this extension's own. Leave it out of schemas.");
  }
  for (const auto& [oid, schema] : outline.schemas) {
    if (schema.name == name) {
      return oid;
    }
  }
  std::erase(names, own_schema);
  std::ranges::sort(names);
  throw Error("3F000", cat("server ", in_quotes(request.load.source), " has no schema ", in_quotes(given)))
      .with_hint(cat("Its schemas are: ", short_list(names), "."));
}

std::vector<Oid> relations_where(const Outline& outline, const std::function<bool(const SourceRelation&)>& holds) {
  std::vector<Oid> found;
  for (const auto& [oid, relation] : outline.relations) {
    pg::check_for_interrupts();
    if (relation.schema->name != own_schema && holds(relation)) {
      found.push_back(oid);
    }
  }
  return found;
}

// Without a schema, it means the relation of that name in each.
std::vector<Oid> relations_named(const Outline& outline, const std::string& given) {
  std::vector<catalog::QualifiedName> names = catalog::table_spellings(given);
  names.push_back({"", given});
  for (const catalog::QualifiedName& name : names) {
    std::vector<Oid> found = relations_where(outline, [&](const SourceRelation& relation) {
      return relation.name == name.name && (name.schema.empty() || relation.schema->name == name.schema);
    });
    if (!found.empty()) {
      return found;
    }
  }
  return {};
}

std::set<Oid> excluded_relations(const Request& request, const Outline& outline, Names& idle_patterns) {
  std::vector<Oid> named;
  for (const std::string& given : request.exclude) {
    std::vector<Oid> found = relations_named(outline, given);
    if (const catalog::TablePattern pattern(given); found.empty() && pattern.has_wildcards()) {
      // A sequence goes with its table, whatever it is called.
      found = relations_where(outline, [&](const SourceRelation& relation) {
        return relation.kind != RELKIND_SEQUENCE && pattern.matches(relation.schema->name, relation.name);
      });
      idle_patterns.insert(idle_patterns.end(), found.empty() ? 1 : 0, pattern.text());
    } else if (found.empty()) {
      throw Error(sqlstate::undefined_table, cat("excluded table ", in_quotes(given), " does not exist on server ",
                                                 in_quotes(request.load.source)))
          .with_hint("Check the name, or give a pattern such as 'audit_*'.");
    }
    named.insert(named.end(), found.begin(), found.end());
  }
  if (request.completion) {
    named = relations_where(outline, [&](const SourceRelation& relation) {
      return relation.is_table() && !relation.is_partition &&
             !request.completion->tables.contains({relation.schema->name, relation.name});
    });
  }
  plan::Edges children;
  for (const auto& [oid, relation] : outline.relations) {
    for (const Oid parent : relation.parents) {
      children[parent].push_back(oid);
    }
  }
  return plan::reachable(children, std::move(named));
}

}  // namespace

Choice::Choice(const Request& request, const Outline& outline) : completes(request.completion.has_value()) {
  for (const std::string& given : request.schemas) {
    if (trimmed(given) == "*") {
      has_all_schemas = true;
    } else {
      schemas.insert(find_source_schema(request, outline, given));
    }
  }
  for (const auto& [oid, schema] : outline.schemas) {
    if (has_all_schemas && schema.name != own_schema) {
      schemas.insert(oid);
    }
  }
  excluded = excluded_relations(request, outline, idle_patterns);
  for (const auto& [oid, relation] : outline.relations) {
    if (has(relation) && relation.is_table() && relation.extension == InvalidOid) {
      tables.push_back(&relation);
    }
  }
}

void check_source_rights(const Request& request, const Outline& outline, const Relations& relations) {
  const std::string server = cat(" on server ", in_quotes(request.load.source));
  const std::string role = pg::identifier(outline.role);
  Names denied;
  Names hidden;
  for (const SourceRelation* const relation : relations) {
    if (!relation->schema->is_usable) {
      throw Error(sqlstate::insufficient_privilege,
                  cat("permission denied for schema ", pg::identifier(relation->schema->name), server))
          .with_hint(cat("Grant USAGE on it to ", role, " there, or name the others in schemas."));
    }
    if (!relation->is_readable) {
      denied.push_back(cat(relation->is_table() ? "table " : "sequence ", relation->label()));
    } else if (request.rows && relation->hides_rows && !relation->is_partition) {
      hidden.push_back(relation->label());
    }
  }
  if (!denied.empty()) {
    throw Error(sqlstate::insufficient_privilege, cat("permission denied for ", short_list(denied), server))
        .with_hint(cat("Grant SELECT or pg_read_all_data to ", role, " there, or leave tables out with exclude."));
  }
  if (!hidden.empty()) {
    throw Error(sqlstate::insufficient_privilege,
                cat("row security may hide rows of table ", short_list(hidden), server))
        .with_hint(cat("Give ", role, " BYPASSRLS there, or leave tables out with exclude."));
  }
}

}  // namespace lu::clone

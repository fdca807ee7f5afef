// Decides what a load does about all that is not a table: sequences, large objects and materialized views.
//
// Whatever a dump would have brought, and the load does not, goes into Plan::remarks.
#include "load/phases.hpp"

#include "catalog/tables.hpp"
#include "transform/masks.hpp"

namespace lu::load {
namespace {

std::string label_on_source(const std::string& schema, const std::string& name) {
  return pg::call(quote_qualified_identifier, schema.c_str(), name.c_str());
}

bool has_local_namesake(const Request& request, const source::SchemaContents::Name& name) {
  if (!request.source_schema && !name.first.empty()) {
    return catalog::table_exists(name.first, name.second);
  }
  return std::ranges::any_of(request.schemas, [&](Oid schema) {
    return pg::call(get_relname_relid, name.second.c_str(), schema) != InvalidOid;
  });
}

source::Schemas schemas_on_source(const Plan& plan) {
  const Request& request = plan.request;
  source::Schemas schemas{{}, request.source_schema.has_value(), request.takes_all_schemas && !request.source_schema};
  for (const Oid schema : request.schemas) {
    if (const char* const name = pg::call(get_namespace_name, schema)) {
      schemas.names.push_back(request.source_schema ? plan.source_schema : name);
    }
  }
  return schemas;
}

void pair_sequences(Plan& plan, const std::map<Oid, source::SequenceName>& wanted,
                    const source::SchemaContents& contents) {
  std::set<std::string> denied;
  std::set<std::string> unmatched;
  for (const source::SchemaContents::Name& name : contents.sequences) {
    if (!has_local_namesake(plan.request, name)) {
      unmatched.insert(label_on_source(name.first, name.second));
    }
  }
  auto local = wanted.begin();
  for (const source::FoundSequence& found : contents.found) {
    const auto& [sequence, name] = *local++;
    if (found.name.empty()) {
      continue;
    }
    if (found.is_readable && pg::call(pg_class_aclcheck, sequence, GetUserId(), AclMode{ACL_UPDATE}) == ACLCHECK_OK) {
      plan.sequences.push_back({sequence, sql_name(name.schema, found.name)});
    } else {
      denied.insert(label_on_source(name.schema, found.name));
    }
  }
  add_remark(plan, "These source sequences have no local sequence: ", {unmatched.begin(), unmatched.end()});
  add_remark(plan, "These sequences cannot follow the source's without SELECT there and UPDATE here: ",
             {denied.begin(), denied.end()});
}

// Objects belong to no schema, so one may hold what any table of the database is meant to be without.
bool leaves_anything_out(const Plan& plan) {
  return !(plan.request.is_whole_schema || plan.request.wants_all_objects) ||
         std::ranges::count(plan.table_plans, Method::skip, &TablePlan::method) > 0 || transform::any_mask_exists() ||
         !pg::query("SELECT FROM lu.skipped_column_definition LIMIT 1", {}, pg::HeldSnapshot::latest().get()).empty();
}

std::vector<source::SchemaContents::Name> without_namesakes(const Request& request, source::SchemaContents contents) {
  std::erase_if(contents.tables, [&](const auto& name) { return has_local_namesake(request, name); });
  return std::move(contents.tables);
}

}  // namespace

void add_remark(Plan& plan, std::string_view start, const Names& names) {
  if (!names.empty()) {
    plan.remarks.push_back(cat(start, join(names), "."));
  }
}

std::vector<source::SchemaContents::Name> plan_rest(Plan& plan) {
  const Request& request = plan.request;
  const bool has_schema = !request.schemas.empty();
  if (request.only_compares) {
    return without_namesakes(
        request, has_schema ? plan.source->list_schemas(schemas_on_source(plan), {}) : source::SchemaContents{});
  }
  const SchemaRest rest = has_schema ? rest_of_schemas(request.schemas) : SchemaRest{};
  const std::map<Oid, source::SequenceName> sequences = sequences_of(plan, rest.sequences);
  const bool wants_objects = has_schema || request.wants_all_objects;
  if (!wants_objects && (sequences.empty() || !plan.source->can.has_schemas)) {
    return {};
  }
  std::vector<source::SequenceName> names;
  std::ranges::transform(sequences, std::back_inserter(names), [](const auto& sequence) { return sequence.second; });
  source::SchemaContents contents = plan.source->list_schemas(schemas_on_source(plan), names);
  pair_sequences(plan, sequences, contents);
  add_remark(plan, "These materialized views are not refreshed: ", rest.materialized_views);
  add_remark(plan,
             "These tables belong to an extension, and get no rows that users have added: ", rest.extension_tables);
  if (wants_objects && contents.has_large_objects) {
    plan.copies_all_objects = !leaves_anything_out(plan);
    if (!plan.copies_all_objects) {
      plan.remarks.emplace_back(
          "Large objects that no copied column names stay behind, since a table or a column is masked or left out.");
    }
  }
  return without_namesakes(request, std::move(contents));
}

}  // namespace lu::load

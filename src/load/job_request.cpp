#include "load/job_request.hpp"

#include "catalog/names.hpp"
#include "catalog/tables.hpp"

namespace lu::load {
namespace {

Oid stored_table(const std::string& name) {
  const Oid table = catalog::find_table(name);
  if (table == InvalidOid) {
    throw Error(sqlstate::undefined_table, cat("table ", name, " does not exist"))
        .with_hint("It has been dropped or renamed since the job started.");
  }
  return table;
}

// The argument is an array of keys and values in turn.
std::vector<std::pair<std::string, std::string>> stored_pairs(const jobs::Arguments& stored, const std::string& name) {
  const Names texts = stored.get(name, TEXTARRAYOID).texts();
  if (texts.size() % 2 != 0) {
    throw jobs::altered_job(cat("argument ", in_quotes(name)));
  }
  std::vector<std::pair<std::string, std::string>> pairs;
  for (size_t i = 0; i < texts.size(); i += 2) {
    pairs.emplace_back(texts[i], texts[i + 1]);
  }
  return pairs;
}

constexpr std::array<std::pair<const char*, std::vector<Oid> Part::*>, 2> partition_lists{
    {{"partitions", &Part::named}, {"excluded_partitions", &Part::excluded}}};

void store_selection(const Request& request, jobs::Arguments& arguments) {
  const auto store = [&](const std::string& name, const Names& texts) {
    if (!texts.empty()) {
      arguments.set(name, pg::Value::of(texts));
    }
  };
  Names schemas;
  for (const Oid schema : request.schemas) {
    if (const char* const name = pg::call(get_namespace_name, schema)) {
      schemas.emplace_back(name);
    }
  }
  store("schemas", schemas);
  for (const auto& [name, list] : partition_lists) {
    Names pairs;
    for (const auto& [table, part] : request.parts) {
      for (const Oid partition : part.*list) {
        pairs.insert(pairs.end(), {catalog::table_label(table), catalog::table_label(partition)});
      }
    }
    store(name, pairs);
  }
  Names filters;
  for (const auto& [table, filter] : request.filters) {
    filters.insert(filters.end(), {catalog::table_label(table), filter});
  }
  store("filters", filters);
}

// Older jobs have one schema.
std::vector<Oid> stored_schemas(const jobs::Arguments& stored) {
  if (const std::string name = stored.text("schema"); !name.empty()) {
    return {find_schema(name)};
  }
  std::vector<Oid> schemas;
  for (const std::string& name : stored.get("schemas", TEXTARRAYOID).texts()) {
    if (const Oid schema = pg::call(get_namespace_oid, name.c_str(), true)) {
      schemas.push_back(schema);
    }
  }
  return schemas;
}

}  // namespace

Names labels_of(const std::vector<Oid>& tables) {
  Names labels;
  std::ranges::transform(tables, std::back_inserter(labels), catalog::table_label);
  return labels;
}

jobs::Arguments job_arguments(const Request& request, bool is_whole_schema) {
  using pg::Value;
  std::vector<Oid> known_tables = request.tables;
  known_tables.insert(known_tables.end(), request.excluded.begin(), request.excluded.end());
  jobs::Arguments arguments;
  store_selection(request, arguments);
  arguments.set("source_schema", Value::of(request.source_schema.value_or("")));
  arguments.set("snapshot", Value::of(request.snapshot));
  arguments.set("when_not_empty", Value::of(when_not_empty_names.at(static_cast<size_t>(request.when_not_empty))));
  arguments.set("workers", Value::of(request.workers));
  arguments.set("slices", Value::of(request.slices));
  arguments.set("min_slice_rows", Value::of(request.min_slice_rows));
  arguments.set("chunk_rows", Value::of(request.chunk_rows));
  arguments.set("exact_counts", Value::of(request.exact_counts));
  arguments.set("whole_schema", Value::of(is_whole_schema));
  arguments.set("known_tables", Value::of(labels_of(known_tables)));
  return arguments;
}

std::map<Oid, Part> stored_parts(const jobs::Arguments& stored, const std::set<Oid>& tables) {
  std::map<Oid, Part> parts;
  for (const auto& [name, list] : partition_lists) {
    for (const auto& [root, partition] : stored_pairs(stored, name)) {
      if (const Oid table = catalog::find_table(root); tables.contains(table)) {
        std::vector<Oid>& partitions = parts[table].*list;
        const Oid oid = stored_table(partition);
        partitions.insert(std::ranges::lower_bound(partitions, oid), oid);
      }
    }
  }
  return parts;
}

Request stored_request(const jobs::JobSpec& spec, const Names& tables) {
  const jobs::Arguments& stored = spec.arguments;
  Request request;
  request.source = spec.subject;
  request.schemas = stored_schemas(stored);
  if (!stored.text("source_schema").empty()) {
    request.source_schema = stored.text("source_schema");
  }
  request.snapshot = stored.text("snapshot");
  request.is_whole_schema = stored.flag("whole_schema");
  request.workers = static_cast<int>(stored.number("workers", 1, 0, max_workers));
  request.slices = static_cast<int>(stored.number("slices", 1, 1, max_slices));
  request.min_slice_rows = stored.number("min_slice_rows", 100'000, 1, INT64_MAX);
  request.chunk_rows = stored.number("chunk_rows", 10'000, 1, max_chunk_rows);
  request.exact_counts = stored.flag("exact_counts");
  std::set<Oid> chosen;
  std::ranges::transform(tables, std::inserter(chosen, chosen.end()), stored_table);
  request.tables.assign(chosen.begin(), chosen.end());
  for (const std::string& name : stored.get("known_tables", TEXTARRAYOID).texts()) {
    if (const Oid table = catalog::find_table(name); table != InvalidOid && !chosen.contains(table)) {
      request.excluded.push_back(table);
    }
  }
  std::ranges::sort(request.excluded);
  request.parts = stored_parts(stored, chosen);
  // A filter whose table has gone may have been meant for that table's children.
  for (const auto& [table, filter] : stored_pairs(stored, "filters")) {
    add_filter(request, stored_table(table), filter);
  }
  return request;
}

}  // namespace lu::load

// Decides what manifest.json says about each table, and writes its text.
#include "unload/phases.hpp"

#include "catalog/type_shapes.hpp"

namespace lu::unload {
namespace {

using target_files::WrittenFile;

constexpr int manifest_version = 1;

std::string type_text(const Column& column) {
  if (!catalog::is_built_in(column.base_type)) {
    return column.type_sql.empty() ? pg::call(format_type_be_qualified, column.base_type) : column.type_sql;
  }
  return pg::call(format_type_with_typemod, column.base_type, catalog::shape_of(column).typmod);
}

UnloadedColumn describe_column(const Column& column, const Column& from) {
  UnloadedColumn described{column.name, catalog::is_built_in(column.base_type) ? type_text(column) : "text",
                           type_text(from)};
  if (described.source_type == described.type) {
    described.source_type.clear();
  }
  return described;
}

std::string json_string(const std::string& text) {
  return pg::call([&]() noexcept {
    StringInfoData json;
    initStringInfo(&json);
    escape_json(&json, text.c_str());
    return json.data;
  });
}

std::string json_names(const Names& names) { return cat("[", join(names, ", ", json_string), "]"); }

// One item to a line.
template <typename Items, typename Show>
std::string json_lines(const Items& items, const std::string& indent, Show show) {
  return items.empty() ? "[]"
                       : cat("[\n", indent, "  ", join(items, cat(",\n", indent, "  "), show), "\n", indent, "]");
}

std::string column_json(const UnloadedColumn& column) {
  return cat(R"({"name": )", json_string(column.name), R"(, "type": )", json_string(column.type),
             column.source_type.empty() ? "" : cat(R"(, "source_type": )", json_string(column.source_type)), "}");
}

std::string file_json(const WrittenFile& file) {
  return cat(R"({"path": )", json_string(file.name), R"(, "rows": )", file.rows, R"(, "bytes": )", file.bytes,
             R"(, "checksum": )", json_string(file.sha256), "}");
}

std::string table_json(const UnloadedTable& table) {
  const pg::ScratchMemory memory;
  const std::string indent(6, ' ');
  const Names members{cat(R"("name": )", json_string(table.label())),
                      cat(R"("schema": )", json_string(table.schema)),
                      cat(R"("table": )", json_string(table.name)),
                      cat(R"("columns": )", json_lines(table.columns, indent, column_json)),
                      cat(R"("key": )", json_names(table.key)),
                      cat(R"("wave": )", table.wave),
                      cat(R"("distribution": )", json_string(plan::model_names.at(static_cast<size_t>(table.model)))),
                      cat(R"("distribution_columns": )", json_names(table.hashed_columns)),
                      cat(R"("follows": )", table.followed_table.empty() ? "null" : json_string(table.followed_table)),
                      cat(R"("rows": )", table.total(&WrittenFile::rows)),
                      cat(R"("files": )", json_lines(table.files, indent, file_json))};
  return cat("{\n", indent, join(members, cat(",\n", indent)), "\n    }");
}

}  // namespace

std::string UnloadedTable::label() const { return pg::call(quote_qualified_identifier, schema.c_str(), name.c_str()); }

int64 UnloadedTable::total(int64 WrittenFile::*count) const {
  return std::transform_reduce(files.begin(), files.end(), int64{0}, std::plus(), std::mem_fn(count));
}

// No warehouse enforces a key, so one that the default rules cannot keep is no reason to write no files.
std::vector<UnloadedTable> describe_tables(std::span<const load::SourcedTable> tables,
                                           const load::DistributionRules& rules) {
  const std::vector<plan::TableToPlace> facts = tables_to_place(tables, rules);
  const std::vector<plan::Placement> placements = plan::distribute(facts, rules.replicate_below);
  if (!rules.entries.empty()) {
    plan::refuse_broken_keys(facts, placements);
  }
  std::vector<UnloadedTable> described;
  std::vector<std::vector<size_t>> parents(tables.size());
  for (size_t number = 0; const auto& [table, from] : tables) {
    UnloadedTable& own = described.emplace_back(UnloadedTable{table->schema, table->name});
    for (const Column& column : table->columns) {
      own.columns.push_back(describe_column(column, *from->find(column.name)));
    }
    own.key = facts[number].key;
    own.model = placements[number].model;
    own.hashed_columns = placements[number].columns;
    std::ranges::transform(facts[number].references, std::back_inserter(parents[number]), &plan::Reference::parent);
    ++number;
  }
  for (const plan::LoadGroup& group : plan::load_groups(parents)) {
    for (const size_t table : group.tables) {
      described[table].wave = group.wave;
      if (const std::vector<size_t>& followed = placements[table].followed; !followed.empty()) {
        described[table].followed_table = described[parents[table][followed.front()]].label();
      }
    }
  }
  return described;
}

std::string manifest_of(std::span<const UnloadedTable> tables, const target_files::Format& format) {
  const std::string text =
      cat("{\n  \"version\": ", manifest_version,
          ",\n  \"format\": \"csv\",\n  \"compression\": ", format.gzip_level == 0 ? R"("none")" : R"("gzip")",
          ",\n  \"checksum_algorithm\": \"sha256\",\n  \"tables\": ", json_lines(tables, "  ", table_json), "\n}\n");
  return pg::call(pg_server_to_any, text.c_str(), static_cast<int>(text.size()), int{PG_UTF8});
}

}  // namespace lu::unload

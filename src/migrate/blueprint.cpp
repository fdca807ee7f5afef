// The blueprint is spelled as the deparsers would, but for its expressions, which compare by how they plan. So nothing
// has to be created for a comparison. Its objects get numbers in place of OIDs.
#include "migrate/blueprint.hpp"

#include "clone/mysql_definitions.hpp"

namespace lu::migrate {
namespace {

class BlueprintReader {
 public:
  explicit BlueprintReader(const plan::Blueprint& blueprint) {
    definitions.raw_schemas = blueprint.schemas;
    for (const plan::NewEnum& type : blueprint.enums) {
      definitions.enums[type.name_sql] = {++last_oid_, type.schema, type.labels, {}};
    }
    for (const plan::NewTable& table : blueprint.tables) {
      pg::check_for_interrupts();
      add_table(table);
    }
    for (const plan::NewTable& table : blueprint.tables) {
      for (const plan::NewPart& part : table.parts) {
        add_part(definitions.tables.at(table.name_sql), part);
      }
    }
  }

  Definitions definitions;

 private:
  [[nodiscard]] ColumnDefinition column_of(const plan::NewColumn& column) const {
    ColumnDefinition made;
    made.raw_name = column.name;
    made.name = column.name_sql;
    made.type = column.type.sql;
    made.not_null = column.not_null;
    made.expression = cat(column.default_sql, column.generation_sql);
    made.generated = column.generation_sql.empty() ? "" : "STORED";
    made.identity = column.sequence_sql.empty() ? "" : "BY DEFAULT";
    made.sequence = column.sequence_sql;
    made.is_declared = true;
    if (const auto own = definitions.enums.find(made.type); own != definitions.enums.end()) {
      made.element_type = own->second.oid;
      made.uses = {{TypeRelationId, own->second.oid}};
      return made;
    }
    const clone::KnownType type = clone::find_type(made.type);
    const Oid element = pg::call(get_element_type, type.oid);
    made.is_array = element != InvalidOid;
    made.element_type = made.is_array ? element : type.oid;
    made.typmod = type.typmod;
    made.is_domain = pg::call(get_typtype, type.oid) == TYPTYPE_DOMAIN;
    return made;
  }

  void add_table(const plan::NewTable& table) {
    const pg::ScratchMemory memory;
    Table& made = definitions.tables[table.name_sql];
    made.oid = ++last_oid_;
    made.raw_schema = table.schema;
    made.raw_name = table.name;
    made.name = table.name_sql;
    made.is_readable = true;
    made.line = {made.name};
    for (const plan::NewColumn& column : table.columns) {
      made.columns.push_back(column_of(column));
    }
  }

  void add_part(Table& table, const plan::NewPart& part) {
    Part& made = table.parts.emplace_back();
    made.object = {ConstraintRelationId, ++last_oid_};
    made.kind = static_cast<char>(part.kind);
    made.name = part.name_sql;
    made.definition = part.definition;
    made.parent = part.parent_sql;
    made.index = part.index_sql;
    made.is_unique = part.is_unique;
    made.keys = part.keys_sql;
    made.expressions = part.expressions;
    if (made.kind != Part::foreign_key) {
      return;
    }
    ForeignKey& key = definitions.foreign_keys.emplace_back();
    key.oid = made.object.oid;
    key.child_columns = part.columns;
    key.parent_columns = part.parent_columns;
    for (size_t i = 0; i < part.columns.size(); ++i) {
      ForeignKey::Comparison& comparison = key.comparisons.emplace_back();
      comparison.child_type_sql = table.find(pg::identifier(part.columns[i]))->type;
      comparison.parent_type_sql = definitions.find(made.parent)->find(pg::identifier(part.parent_columns[i]))->type;
      comparison.operator_sql = "=";
    }
  }

  Oid last_oid_ = FirstNormalObjectId;  // so that none is taken for a built-in type
};

// The blueprint has no key to a table that is not compared, which is no reason to drop one here.
void ignore_keys_to_other_tables(Diff& diff) {
  std::set<std::string> dropped;
  std::ranges::transform(diff.dropped, std::inserter(dropped, dropped.end()), &Table::name);
  for (auto& [name, table] : diff.local.tables) {
    std::erase_if(table.parts, [&](const Part& part) {
      return part.kind == Part::foreign_key && diff.find(part.parent) == nullptr && !dropped.contains(part.parent);
    });
  }
}

std::string script_of(const Names& statements) { return cat(join(statements, ";\n"), ";"); }

void add_new_enums(Diff& diff, const plan::Blueprint& blueprint) {
  for (const plan::NewEnum& type : blueprint.enums) {
    if (!diff.local.enums.contains(type.name_sql)) {
      const bool is_free = !diff.local.names.contains({TypeRelationId, type.name_sql});
      diff.add(Phase::prerequisite, {type.name_sql, "create type", script_of({type.create()}), is_free}).provides = {
          object_mark({TypeRelationId, diff.source.enums.at(type.name_sql).oid})};
    }
  }
}

// Its foreign keys are steps already.
void add_new_table(Diff& diff, const plan::NewTable& table, const Table& definition) {
  Step& step = diff.add(Phase::new_object,
                        {table.name_sql, "create table", script_of(table.create()), !has_taken_name(diff, definition)});
  step.provides = {table_mark(definition)};
  for (const ColumnDefinition& column : definition.columns) {
    step.uses.insert(step.uses.end(), column.uses.begin(), column.uses.end());
  }
  for (size_t i = 0; const plan::NewPart& part : table.parts) {
    const std::string label = definition.label_of(definition.parts[i++]);
    if (part.kind != plan::NewPart::Kind::foreign_key) {
      const char* const change = part.kind == plan::NewPart::Kind::index ? "create index" : "add constraint";
      diff.add(Phase::add_part, {label, change, script_of(table.add(part)), true}).needs = step.provides;
    }
  }
}

}  // namespace

plan::Blueprint pair_with_blueprint(Diff& diff, Request request) {
  clone::MysqlDefinitions source(diff.server, request.schemas, request.casts, diff.paths.of_statements);
  const auto is_chosen = [&](const clone::SourceRelation& table) {
    return std::ranges::none_of(request.excluded,
                                [&](const auto& pattern) { return pattern.matches(table.schema->name, table.name); });
  };
  plan::Blueprint blueprint = source.translate(is_chosen, clone::ZeroDates::of_all_columns);
  diff.source = BlueprintReader(blueprint).definitions;
  request.schemas = source.schemas();
  pair_tables(diff, request);
  ignore_keys_to_other_tables(diff);
  return blueprint;
}

void add_new_objects(Diff& diff, const plan::Blueprint& blueprint) {
  for (const std::string& schema : blueprint.schemas) {
    if (std::ranges::count(diff.local.raw_schemas, schema) == 0) {
      const std::string name = pg::identifier(schema);
      diff.add(Phase::prerequisite, {name, "create schema", cat("CREATE SCHEMA ", name, ";"), true});
    }
  }
  add_new_enums(diff, blueprint);
  for (const plan::NewTable& table : blueprint.tables) {
    if (const Pair& pair = diff.pairs.at(table.name_sql); pair.local == nullptr) {
      add_new_table(diff, table, *pair.source);
    }
  }
  for (Step& step : diff.steps) {
    std::ranges::transform(step.uses, std::back_inserter(step.needs), object_mark);
  }
}

}  // namespace lu::migrate

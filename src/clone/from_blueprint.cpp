// Clones a source whose tables are translated, and not dumped.
//
// Keys and indexes come before the rows, since the load builds and proves them faster. But such a source promises less
// about its rows than PostgreSQL does, so these are tried on the rows afterwards, and none of them fails the clone:
//
//   NOT NULL of a date  a zero date arrives as NULL, and its column stays nullable
//   a check             one that means more here, as under a collation that ignores accents, is left out
//   a foreign key       one that rows break stays NOT VALID. That is rare, so only a second load takes this way.
#include "clone/cloning.hpp"

#include "clone/mysql_definitions.hpp"
#include "pg/progress.hpp"
#include "write/sequences.hpp"

namespace lu::clone {
namespace {

using PartKind = plan::NewPart::Kind;

class BlueprintCloning final : public Cloning {
 public:
  BlueprintCloning(const Request& request, const source::Source& source)
      : request_(request),
        definitions_(source, request.schemas, request.casts, namespace_search_path),
        choice_(with_schemas(request, definitions_.schemas()), definitions_.outline()) {
    if (request.privileges) {
      throw Error(sqlstate::not_supported, cat("cannot copy the privileges of server ", in_quotes(source.server.name)))
          .with_hint("That takes a PostgreSQL source. Leave privileges out, and grant them here.");
    }
    const auto is_chosen = [&](const SourceRelation& relation) { return choice_.has(relation); };
    blueprint_ =
        definitions_.translate(is_chosen, request.rows ? ZeroDates::of_primary_keys : ZeroDates::of_all_columns);
    definitions_.add_other_objects(blueprint_.omissions, is_chosen);
  }

  std::vector<load::TableReport> run() override;

 private:
  static Request with_schemas(Request request, Names schemas) {
    request.schemas = std::move(schemas);
    return request;
  }

  static void execute(const Names& statements);
  static bool rows_allow(const Names& statements);
  static Oid local_table(const plan::NewTable& table);
  void create() const;
  void add_foreign_keys(std::string_view ending) const;
  [[nodiscard]] std::vector<load::TableReport> load_rows() const;
  [[nodiscard]] std::optional<std::vector<load::TableReport>> load_under_foreign_keys() const;
  void finish(const plan::NewTable& table, bool validates_keys);

  const Request& request_;
  MysqlDefinitions definitions_;
  Choice choice_;
  plan::Blueprint blueprint_;
};

void BlueprintCloning::execute(const Names& statements) {
  pg::LocalSettings settings;
  settings.set("search_path", catalog_path);
  settings.set("transform_null_equals", "off");
  for (const std::string& statement : statements) {
    const pg::ScratchMemory memory;
    pg::query(statement);
  }
}

bool BlueprintCloning::rows_allow(const Names& statements) {
  return has_good_values([&] { execute(statements); }, pg::Outcome::keep);
}

Oid BlueprintCloning::local_table(const plan::NewTable& table) {
  return pg::call(get_relname_relid, table.name.c_str(), pg::call(get_namespace_oid, table.schema.c_str(), false));
}

void BlueprintCloning::create() const {
  for (const std::string& schema : blueprint_.schemas) {
    if (pg::call(get_namespace_oid, schema.c_str(), true) == InvalidOid) {
      execute({cat("CREATE SCHEMA ", sql_name(schema))});
    }
  }
  for (const plan::NewEnum& type : blueprint_.enums) {
    execute({type.create()});
  }
  for (const plan::NewTable& table : blueprint_.tables) {
    execute(table.create());
    for (const plan::NewPart& part : table.parts) {
      if (part.kind != PartKind::foreign_key && part.kind != PartKind::check) {
        execute(table.add(part));
      }
    }
  }
}

void BlueprintCloning::add_foreign_keys(std::string_view ending) const {
  for (const plan::NewTable& table : blueprint_.tables) {
    for (const plan::NewPart& part : table.parts) {
      if (part.kind == PartKind::foreign_key) {
        execute(table.add(part, ending));
      }
    }
  }
}

std::vector<load::TableReport> BlueprintCloning::load_rows() const {
  if (!request_.rows) {
    return {};
  }
  load::Request request = request_.load;
  request.is_clone = true;
  load::Choice wanted;
  std::ranges::transform(blueprint_.tables, std::back_inserter(wanted.tables), local_table);
  load::choose_tables(request, wanted);
  return load::load(request);
}

// Nothing if a row lacks its parent.
std::optional<std::vector<load::TableReport>> BlueprintCloning::load_under_foreign_keys() const {
  constexpr const char* hint = R"(A clone takes other types with casts => '{"table.column": "text"}'.)";
  std::optional<std::vector<load::TableReport>> reports;
  try {
    pg::subtransaction([&] {
      add_foreign_keys("");
      reports = load_rows();
      return pg::Outcome::keep;
    });
  } catch (Error& error) {
    error.hint = error.sqlstate.starts_with("22") ? trimmed(cat(error.hint, " ", hint)) : error.hint;
    if (error.sqlstate != sqlstate::foreign_key_violation) {
      throw;
    }
  } catch (const pg::CaughtError& error) {
    if (error.data->hint == nullptr && error.sqlstate().starts_with("22")) {
      error.data->hint = const_cast<char*>(hint);
    }
    if (error.sqlstate() != sqlstate::foreign_key_violation) {
      throw;
    }
  }
  return reports;
}

void BlueprintCloning::finish(const plan::NewTable& table, bool validates_keys) {
  plan::Omissions& omissions = blueprint_.omissions;
  for (const plan::NewColumn& column : table.columns) {
    if (column.may_get_null && !rows_allow({table.alter(cat("ALTER COLUMN ", column.name_sql, " SET NOT NULL"))})) {
      omissions.add(plan::zero_dates_heading, cat(table.name_sql, ".", column.name_sql));
    }
    // The load has moved it past the rows. The source's is further if its last rows were deleted.
    if (column.last_id > 0 && request_.rows) {
      write::Sequences::catch_up(pg::Value::parse(REGCLASSOID, column.sequence_sql).oid(), column.last_id, true);
    }
  }
  for (const plan::NewPart& part : table.parts) {
    if (part.kind == PartKind::check && !rows_allow(table.add(part))) {
      omissions.add("Checks that copied rows break", cat(table.name_sql, ".", part.name_sql));
    } else if (part.kind == PartKind::foreign_key && validates_keys &&
               !rows_allow({table.alter(cat("VALIDATE CONSTRAINT ", part.name_sql))})) {
      omissions.add("The validity of these foreign keys, which copied rows break",
                    cat(table.name_sql, ".", part.name_sql));
    }
  }
}

std::vector<load::TableReport> BlueprintCloning::run() {
  source::forget_tables();
  pg::progress::begin(pg::progress::Phase::creating);
  create();
  std::optional<std::vector<load::TableReport>> reports = load_under_foreign_keys();
  const bool has_broken_keys = !reports;
  if (has_broken_keys) {
    reports = load_rows();
    add_foreign_keys(" NOT VALID");
  }
  pg::progress::begin(pg::progress::Phase::finishing);
  for (const plan::NewTable& table : blueprint_.tables) {
    finish(table, has_broken_keys);
  }
  report_left_out(request_, choice_, blueprint_.omissions.sentences());
  return *reports;
}

}  // namespace

std::unique_ptr<Cloning> cloning_from_blueprint(const Request& request, const source::Source& source) {
  return std::make_unique<BlueprintCloning>(request, source);
}

}  // namespace lu::clone

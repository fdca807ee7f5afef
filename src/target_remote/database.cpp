#include "target_remote/database.hpp"

#include "catalog/matches.hpp"
#include "catalog/names.hpp"
#include "catalog/recast.hpp"
#include "catalog/type_shapes.hpp"
#include "target_remote/statements.hpp"
#include "transform/conversion.hpp"
#include "unit/link_roles.hpp"

namespace lu::target_remote {
namespace {

// The key of the advisory lock that tasks take in an environment: "lu_tasks" in ASCII.
constexpr int64 task_lock = 0x6C755F7461736B73;

constexpr const char* sequences_sql = R"(
    SELECT number - 1, attname, seqrelid, seqincrement, seqmin, seqmax, has_sequence_privilege(seqrelid, 'SELECT, USAGE'),
           has_sequence_privilege(seqrelid, 'UPDATE')
    FROM unnest($1::name[], $2::name[]) WITH ORDINALITY w(schema, name, number)
    JOIN pg_namespace n ON n.nspname = w.schema
    JOIN pg_class unit ON unit.relnamespace = n.oid AND unit.relname = w.name
    CROSS JOIN LATERAL (
      SELECT refobjsubid, objid FROM pg_depend
      WHERE refclassid = 'pg_class'::regclass AND refobjid = unit.oid AND classid = refclassid AND deptype = 'i'
      UNION
      SELECT adnum, refobjid FROM pg_attrdef d
      JOIN pg_depend ON classid = 'pg_attrdef'::regclass AND objid = d.oid AND refclassid = 'pg_class'::regclass
      WHERE adrelid = unit.oid) feed(column_number, sequence)
    JOIN pg_sequence ON seqrelid = feed.sequence
    JOIN pg_attribute ON attrelid = unit.oid AND attnum = feed.column_number)";

std::string rights_sql(int server_version) {
  constexpr int first_with_parameter_privileges = 150000;
  return cat(
      "SELECT ", identity_sql, ", pg_is_in_recovery() OR current_setting('default_transaction_read_only')::bool, ",
      server_version >= first_with_parameter_privileges ? "has_parameter_privilege('session_replication_role', 'SET')"
                                                        : "current_setting('is_superuser')::bool");
}

// The table's columns that rows are matched, linked or checked by.
std::set<std::string> key_columns(const unit::Model& model, size_t table, const TableDef& there) {
  std::set<std::string> names;
  const auto add = [&](bool applies, const Names& columns) {
    names.insert(columns.begin(), applies ? columns.end() : columns.begin());
  };
  for (const Names& key : model.tables[table].keys) {
    add(true, key);
  }
  for (const std::vector<unit::Link>* links : {&model.links, &model.key_links}) {
    for (const unit::Link& link : *links) {
      add(link.table == table, names_of(link.columns));
      add(link.parent == table, names_of(link.parent_columns));
    }
  }
  for (const ForeignKey& key : there.foreign_keys) {
    add(key.child_table.root == there.oid, key.child_columns);
    add(key.parent_table.root == there.oid, key.parent_columns);
  }
  return names;
}

// The type in which a column's values are compared. `own` is null for a column that only the environment has.
Oid common_type(const unit::Model& model, const Column* own, Oid theirs, bool is_key) {
  const bool is_built_in = transform::has_portable_binary(theirs);
  if (own != nullptr && rows::is_integer(own->base_type) && rows::is_integer(theirs)) {
    return pg::call(get_typlen, own->base_type) > pg::call(get_typlen, theirs) ? own->base_type : theirs;
  }
  // Ids keep their type, so that they stay distinct. A key keeps its operators, but an enum is equal by its labels.
  const bool keeps_own = own != nullptr && is_key &&
                         (std::ranges::count(model.id_columns(), own->base_type, &Column::base_type) > 0 ||
                          (!is_built_in && !pg::call(type_is_enum, own->base_type)));
  return keeps_own ? own->base_type : is_built_in ? theirs : TEXTOID;
}

// An extension's type, such as citext, has its equality in its own schema, which need not be on the search path there.
std::string equals_sql_there(const Column& theirs, const Column* own) {
  Column here = own == nullptr ? Column{} : *own;
  const size_t dot = theirs.type_sql.rfind('.');
  if (dot == std::string::npos || !catalog::name_type(here) || here.equals_sql.starts_with("OPERATOR(pg_catalog.")) {
    return "=";
  }
  const std::string name = pg::type_name(here.base_type);
  return name.substr(name.rfind('.') + 1) == theirs.type_sql.substr(dot + 1)
             ? cat("OPERATOR(", theirs.type_sql.substr(0, dot), here.equals_sql.substr(here.equals_sql.rfind('.')))
             : "=";
}

// Whether a task can check the key, and do what it declares, while its triggers are suppressed.
bool needs_no_trigger(const ForeignKey& key) {
  return !key.enforced || (key.obstacle().empty() && can_read(key.child_table) && can_read(key.parent_table) &&
                           (!(clears(key.on_delete) || clears(key.on_update)) ||
                            (key.child_table.is_readable && key.child_table.may_update)));
}

// NOLINTNEXTLINE(misc-no-recursion): types nest, and never in a cycle
bool may_hold_names(const TypeShape& shape) {
  return shape.parts.empty() ? catalog::is_built_in(shape.type) && !transform::has_portable_binary(shape.type)
                             : std::ranges::any_of(shape.parts, may_hold_names);
}

// A filter is written under the unit's search path, and so is a value such as a regclass. Otherwise the environment
// keeps its own, which its triggers may count on.
bool needs_search_path(const unit::Model& model, std::span<const TableDef> tables) {
  return std::ranges::any_of(model.links, [](const unit::Link& link) { return !link.population->filter.empty(); }) ||
         std::ranges::any_of(model.key_links,
                             [](const unit::Link& link) { return key_filter_of(link.parent_columns) != nullptr; }) ||
         std::ranges::any_of(tables, [](const TableDef& table) {
           return std::ranges::any_of(
               table.columns, [](const Column& column) { return column.shape && may_hold_names(*column.shape); });
         });
}

// The stand-in that compares a column of the environment as `own` does the store's.
std::optional<Column> recast_like(const Column& own, const TableDef& common) {
  const bool is_bytewise = own.collation == C_COLLATION_OID;
  std::optional<Column> column = catalog::recast(*common.find(own.name), own.is_unpadded ? TEXTOID : own.base_type,
                                                 is_bytewise ? own.collation : InvalidOid);
  if (column && is_bytewise) {
    column->type_sql += R"( COLLATE pg_catalog."C")";
  }
  return column;
}

// Where the store's unique index tells values apart that its column holds equal, so must we, here and in SQL.
void recast_keys(const TableDef& here, TableDef& common) {
  for (const auto& [key, stand_ins] : here.recast_keys) {
    for (const Column& own : stand_ins) {
      if (std::optional<Column> column = recast_like(own, common)) {
        common.recast_keys[key].push_back(std::move(*column));
      }
    }
  }
}

TableDef in_common_form(const unit::Model& model, size_t table, TableDef there) {
  const TableDef& here = model.tables[table];
  std::set<std::string> keys = key_columns(model, table, there);
  std::vector<Column> columns;
  const auto add = [&](const Column* own, const Column* theirs, int position) {
    Column& column = columns.emplace_back(theirs == nullptr ? Column{.name = own->name} : *theirs);
    column.position = position;
    if (own != nullptr && theirs != nullptr) {
      column.shape = transform::identified_shape(*theirs, *own);
    }
    column.equals_sql = equals_sql_there(column, own);
    column.type = column.base_type = common_type(model, own, column.base_type, keys.erase(column.name) > 0);
    column.typmod = -1;
    column.collation =
        own != nullptr && own->base_type == column.type ? own->collation : pg::call(get_typcollation, column.type);
  };
  for (const Column& own : here.columns) {
    add(&own, there.find(own.name), own.position);
  }
  there.width = here.width;
  for (const std::string& name : Names(keys.begin(), keys.end())) {
    add(nullptr, there.find(name), there.width++);
  }
  there.columns = std::move(columns);
  there.keys = here.keys;
  recast_keys(here, there);
  // The environment checks these itself, since its triggers fire.
  std::erase_if(there.foreign_keys, [](const ForeignKey& key) { return !key.obstacle().empty() && !key.has_action; });
  return there;
}

}  // namespace

Database::Database(const unit::Model& unit_model, std::string environment, source::Server server,
                   const std::function<void(const std::string&)>& check_identity)
    : model(unit_model), name(std::move(environment)), session(std::move(server)) {
  Names schemas;
  Names names;
  for (const TableDef& table : model.tables) {
    schemas.push_back(table.schema);
    names.push_back(table.name);
  }
  const Results results = session.read([&](source_pg::Connection& connection) {
    constexpr source_pg::Expect result{.kind = source_pg::Expect::Kind::result};
    connection.query(rights_sql(PQserverVersion(connection.pipeline().get())), {}, true, result);
    queue_table_query(connection, schemas, names, false);
    connection.query(sequences_sql, Names{array_literal(schemas), array_literal(names)}, true, result);
  });
  identity = text_at(results.at(0), 0, 0);
  check_identity(identity);
  if (text_at(results.at(0), 0, 1) == "t") {
    throw Error(sqlstate::wrong_state, cat("environment ", in_quotes(name), " is read-only"))
        .with_hint("It must not be a standby, or have default_transaction_read_only on.");
  }
  described = parse_table_answer(results.at(1), names.size());
  for (const TableDef& there : described) {
    if (!there.is_table) {
      throw Error(sqlstate::undefined_table,
                  cat("environment ", in_quotes(name), " has no table ", model.tables[tables.size()].label))
          .with_hint("Create the unit's tables there, for example from pg_dump --schema-only.");
    }
    tolerated.add(there, model.tables[tables.size()]);
    tables.push_back(in_common_form(model, tables.size(), there));
  }
  resolve_references(text_at(results.at(0), 0, 2) == "t");
  classify_links();
  read_match_columns();
  parse_sequences(results.at(2));
  compare_money_notation();
}

// Money travels as text, and "$1.50" is 150 where a point stands between thousands.
void Database::compare_money_notation() {
  const auto is_money = [](const TypeShape& part) { return part.type == MONEYOID; };
  for (const TableDef& table : tables) {
    Columns& columns = misread_money.emplace_back(table.all_columns());
    std::erase_if(columns, [&](const Column* column) {
      return column->type_sql.empty() || !catalog::has_part(catalog::shape_of(*column), is_money);
    });
  }
  if (std::ranges::all_of(misread_money, [](const Columns& columns) { return columns.empty(); })) {
    return;
  }
  const Results results = session.read([](source_pg::Connection& connection) {
    connection.query("SELECT 1234::money::text, current_setting('lc_monetary')", {}, true,
                     {.kind = source_pg::Expect::Kind::result});
  });
  monetary_locale = text_at(results.front(), 0, 1);
  if (text_at(results.front(), 0, 0) == pg::Value::parse(MONEYOID, "1234").text()) {
    misread_money.assign(tables.size(), {});
  }
}

// Suppressing triggers also suppresses the checks of deferrable constraints, and those of foreign keys.
void Database::resolve_references(bool may_suppress_triggers) {
  suppresses_triggers =
      may_suppress_triggers && std::ranges::all_of(described, [](const TableDef& table) {
        return !table.has_deferrable_index && std::ranges::all_of(table.foreign_keys, needs_no_trigger);
      });
  references = write::References(tables);
  recast_links();
  const auto there = [&](std::vector<unit::Link> links) {
    std::ranges::transform(links, links.begin(), std::bind_front(&Database::link_there, this));
    return links;
  };
  const std::vector<unit::Link> links = there(model.links);
  add_declared_references(model, there(model.key_links), tables, references);
  add_declared_references(model, links, tables, references);
  needs = needs_of(links, tables, references);
}

void Database::recast_links() {
  const auto add = [&](size_t table, const Columns& columns) {
    for (const Column* own : columns) {
      if (own->is_recast && has_columns(table, {own->name})) {
        if (std::optional<Column> column = recast_like(*own, tables[table])) {
          stand_ins_.emplace(own, std::move(*column));
        }
      }
    }
  };
  for (const unit::Link& link : model.links) {
    if (!link.follows_key && !link.is_required) {
      add(link.table, link.columns);
      add(link.parent, link.parent_columns);
    }
  }
  holder_columns_ = write::HolderColumns(model.unit.search_path);
  for (const std::vector<unit::Link>* links : {&model.links, &model.key_links}) {
    for (const unit::Link& link : *links) {
      if (!link.is_root()) {
        add_holder_columns(link);
        add_holder_columns(link.reversed());
      }
    }
  }
}

// For the link's parent columns, if they hold an array or have a filter.
void Database::add_holder_columns(const unit::Link& link) {
  const KeyFilter* const filter = key_filter_of(link.parent_columns);
  if (filter == nullptr && !has_list(link.parent_columns)) {
    return;
  }
  const TableDef& holder = tables[link.parent];
  const Columns columns = holder_columns_.of(model.tables[link.parent], holder.find_all(names_of(link.parent_columns)),
                                             tables[link.table].find_all(names_of(link.columns)),
                                             filter == nullptr ? "" : filter->sql, &holder);
  for (size_t i = 0; i < columns.size(); ++i) {
    if (link.parent_columns[i]->is_stand_in()) {
      stand_ins_.emplace(link.parent_columns[i], *columns[i]);
    }
  }
}

void Database::classify_links() {
  for (size_t table = 0; table < tables.size(); ++table) {
    is_recorded.push_back(table == model.root || !references.arriving[table].empty() ||
                          !model.references.arriving[table].empty());
  }
  for (const unit::Link& link : model.links) {
    if (unit::is_secondary(model, link)) {
      secondary.insert(link.population);
      secondary_tables.insert(link.table);
    }
    is_recorded[link.table] = is_recorded[link.table] || !link.owns() || is_secondary(link);
  }
}

void Database::read_match_columns() {
  std::vector<Oid> oids;
  std::ranges::transform(model.tables, std::back_inserter(oids), &TableDef::oid);
  match_columns.resize(tables.size());
  for (const auto& [oid, columns] : catalog::read_matches(oids)) {
    if (const size_t table = model.table_number(oid); model.owning_links[table].empty()) {
      match_columns[table] = tables[table].find_all(columns);
      is_recorded[table] = false;
    }
  }
}

std::string Database::match_advice(size_t table) const {
  return model.owning_links[table].empty() && match_columns[table].empty()
             ? cat(" (if that table has other ids there, name the columns that identify a row with lu.match_by(",
                   sql_literal(model.tables[table].label), ", ...))")
             : "";
}

void Database::parse_sequences(const source_pg::Result& answer) {
  for (int row = 0; row < PQntuples(answer.get()); ++row) {
    const auto number = [&](int column) { return std::stoll(std::string(text_at(answer, row, column))); };
    const size_t table = number(0);
    const Column* const column = model.tables.at(table).find(text_at(answer, row, 1));
    const Column* const common = column == nullptr ? nullptr : tables[table].find(column->name);
    if (common != nullptr && rows::is_exact_number(common->base_type)) {
      sequences.push_back({table,
                           {common, static_cast<Oid>(number(2)), number(3), number(4), number(5), std::nullopt},
                           text_at(answer, row, 6) == "t",
                           text_at(answer, row, 7) == "t"});
    }
  }
}

void Database::require_column(size_t table, const std::string& column) const {
  if (tables[table].find(column)->type_sql.empty()) {
    throw Error(sqlstate::undefined_column,
                cat("table ", tables[table].label, " has no column ", in_quotes(column), " in the environment"))
        .with_hint("Add the column there.");
  }
}

const std::string& Database::type_sql(size_t table, const std::string& column) const {
  require_column(table, column);
  return tables[table].find(column)->type_sql;
}

bool Database::has_columns(size_t table, const Names& columns) const {
  return std::ranges::all_of(columns, [&](const std::string& name) {
    return model.tables[table].find(name) != nullptr && described[table].find(name) != nullptr;
  });
}

bool Database::can_reinsert(size_t table) const {
  const TableDef& there = described[table];
  return there.may_insert && there.may_delete &&
         (suppresses_triggers || std::ranges::all_of(there.foreign_keys, [&](const ForeignKey& key) {
            return key.parent_table.root != there.oid || key.on_delete == FKCONSTR_ACTION_NOACTION;
          }));
}

const write::Reference* Database::key_behind(const unit::Link& link) const {
  for (const size_t number : references.leaving[link.table]) {
    const write::Reference& reference = references.all[number];
    if (link.owns() && reference.parent.table == link.parent && reference.key.child_columns == names_of(link.columns) &&
        reference.key.parent_columns == names_of(link.parent_columns)) {
      return &reference;
    }
  }
  return nullptr;
}

unit::Link Database::link_there(unit::Link link) const {
  const auto take_there = [&](size_t table, Columns& columns) {
    for (const Column*& column : columns) {
      const auto stand_in = stand_ins_.find(column);
      column = stand_in == stand_ins_.end() ? tables[table].find(column->name) : &stand_in->second;
    }
  };
  take_there(link.table, link.columns);
  take_there(link.parent, link.parent_columns);
  // The walk tells keys apart as the foreign key does.
  if (const write::Reference* const key = key_behind(link)) {
    link.columns = key->child.columns;
  }
  return link;
}

std::vector<unit::Link> Database::owning_links() const {
  std::vector<unit::Link> links = model.links_where(&Population::owns_rows);
  std::ranges::transform(links, links.begin(), std::bind_front(&Database::link_there, this));
  return links;
}

bool Database::may_scan_tables() const {
  const auto lacks_index = [](const Columns& columns) { return std::ranges::none_of(columns, &Column::indexed); };
  return std::ranges::any_of(owning_links(), lacks_index, &unit::Link::columns) ||
         std::ranges::any_of(references.all, [&](const write::Reference& reference) {
           return reference.child.table == write::outside || lacks_index(reference.child.columns);
         });
}

void Database::begin_writing(Company company) {
  // The lookups must fit in memory to be hashed.
  Command settings{cat("pg_catalog.set_config('work_mem', '64MB', true), pg_catalog.pg_advisory_xact_lock",
                       company == Company::alone ? "" : "_shared", "(", task_lock, ")")};
  if (suppresses_triggers) {
    settings.sql += ", pg_catalog.set_config('session_replication_role', 'replica', true)";
  }
  if (needs_search_path(model, described)) {
    settings.sql +=
        cat(", pg_catalog.set_config('search_path', ", settings.parameter(model.unit.search_path, "text"), ", true)");
  }
  session.begin_writing({identity, name, std::move(settings)});
}

}  // namespace lu::target_remote

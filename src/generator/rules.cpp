#include "generator/rules.hpp"

#include "pg/user_sql.hpp"

// NOLINTBEGIN(misc-no-recursion): over expressions that the server has parsed and planned by recursion too
namespace lu::generator {
namespace {

using pg::Value;

Node* as_node(void* node) { return static_cast<Node*>(node); }

bool collect_nodes(Node* node, void* found) {
  if (node == nullptr) {
    return false;
  }
  *static_cast<List**>(found) = lappend(*static_cast<List**>(found), node);
  return pg::compat::walk_tree(node, collect_nodes, found);
}

template <typename Type>
std::vector<Type*> nodes_in(void* expression, NodeTag tag) {
  List* all = NIL;
  pg::call([&]() noexcept { collect_nodes(as_node(expression), static_cast<void*>(&all)); });
  std::vector<Type*> nodes;
  for (int i = 0; i < list_length(all); ++i) {
    if (nodeTag(list_nth(all, i)) == tag) {
      nodes.push_back(static_cast<Type*>(list_nth(all, i)));
    }
  }
  return nodes;
}

// An array also stands for its elements, as in `IN (...)`.
void add_constants(void* expression, Clues& clues) {
  for (const Const* constant : nodes_in<Const>(expression, T_Const)) {
    if (constant->constisnull) {
      continue;
    }
    const Value value(pg::call(getBaseType, constant->consttype), constant->constvalue);
    clues.push_back(value);
    if (pg::call(get_element_type, value.type()) != InvalidOid) {
      std::ranges::copy_if(value.elements(), std::back_inserter(clues), std::not_fn(&Value::is_null));
    }
  }
}

// Null for what cannot be evaluated on a row alone, such as a check on a system column.
Expr* try_compile(const TableDef& table, const std::string& sql, Oid type) {
  Expr* expression = nullptr;
  return error_of([&] { expression = pg::compile_row_expression(table.oid, sql, type, -1); }) ? nullptr : expression;
}

// A condition on the column that the term implies, or null.
Expr* implied_for(const Term& term, int position) {
  if (!has(term.formula.reads, position)) {
    return nullptr;
  }
  if (term.formula.reads.size() == 1) {
    return term.formula.expression();
  }
  List* parts = NIL;
  for (const Term& part : term.parts) {
    if (Expr* const implied = implied_for(part, position)) {
      parts = pg::call(lappend, parts, implied);
    } else if (term.kind == Term::Kind::any) {
      return nullptr;
    }
  }
  if (list_length(parts) < 2) {
    return parts == NIL ? nullptr : static_cast<Expr*>(linitial(parts));
  }
  return pg::call(term.kind == Term::Kind::any ? make_orclause : make_andclause, parts);
}

// Definitions are read as SQL, which names its columns, since a partition may have them in another order.
class ConstraintReader {
 public:
  ConstraintReader(const write::LocalTable& local, Constraints& constraints)
      : table_(local.table()), layout_(local.layout()), constraints_(constraints) {
    for (const Relative& member : table_.family) {
      if (table_.partitioned || member.oid == table_.oid) {
        members_.push_back(member.oid);
      }
    }
  }

  void add_checks() {
    std::map<Oid, std::string> own_checks;  // of partitions
    std::set<std::string> shared;
    for (const pg::Row& row : ask_catalogs(
             cat("SELECT conrelid, conname, pg_get_expr(conbin, conrelid) FROM pg_constraint WHERE conrelid = ANY ($1)",
                 " AND contype = 'c'", PG_VERSION_NUM >= 180000 ? " AND conenforced" : "",
                 " ORDER BY conrelid <> $2, conname"),
             {Value::of(members_), Value::of(table_.oid)})) {
      if (row[0].oid() == table_.oid) {
        shared.insert(row[1].text());
        add_check(row[2].text(), cat("check constraint ", in_quotes(row[1].text())));
      } else if (!shared.contains(row[1].text())) {
        own_checks[row[0].oid()] += cat(" AND (", row[2].text(), ")");
      }
    }
    for (const Column& column : table_.columns) {
      if (column.generated && column.not_null) {
        add_check(cat(sql_name(column.name), " IS NOT NULL"), cat("NOT NULL on column ", in_quotes(column.name)));
      }
    }
    add_partitions(own_checks);
  }

  // Those of one partition are taken to hold for the whole table.
  void add_keys() {
    std::set<int> all_reads(partition_reads_.begin(), partition_reads_.end());
    for (const pg::Row& row : ask_catalogs(R"(
             SELECT DISTINCT parts, operators, coalesce(pg_get_expr(indpred, indrelid), 'true'), indnullsnotdistinct,
                    folds_case, indexprs IS NOT NULL OR indpred IS NOT NULL
             FROM pg_index LEFT JOIN pg_constraint ON (conrelid, conindid) = (indrelid, indexrelid) AND indisexclusion
                                                      AND conexclop IS NOT NULL, LATERAL (
               SELECT array_agg(pg_get_indexdef(indexrelid, part + 1, false) ORDER BY part),
                      array_agg((SELECT format('OPERATOR(%s.%s)', oprnamespace::regnamespace, oprname) FROM pg_operator
                                 WHERE oid = conexclop[part + 1] AND oprname <> '=') ORDER BY part),
                      bool_or(collisdeterministic IS FALSE OR typcategory = 'S' AND t.oid >= 16384)
               FROM generate_series(0, indnkeyatts - 1) part JOIN pg_opclass c ON c.oid = indclass[part]
               JOIN pg_type t ON t.oid = opcintype LEFT JOIN pg_collation l ON l.oid = indcollation[part]
             ) p (parts, operators, folds_case)
             WHERE indrelid = ANY ($1) AND (indisunique OR indisexclusion) ORDER BY 1, 2, 3, 4, 5, 6)",
                                           {Value::of(members_)})) {
      const Key& key = add_key(
          {row[0].texts(), row[1].texts(), row[2].text(), row[3].boolean(), row[4].boolean(), row[5].boolean()});
      all_reads.insert(key.columns.begin(), key.columns.end());
      all_reads.insert(key.predicate.begin(), key.predicate.end());
    }
    if (!constraints_.keys.empty()) {
      auto* const nothing = reinterpret_cast<Expr*>(pg::call(makeBoolConst, true, true));
      constraints_.rules.push_back({Rule::Kind::stored, {nothing, layout_}});
      constraints_.rules.back().term.formula.reads.assign(all_reads.begin(), all_reads.end());
    }
  }

 private:
  struct Index {
    Names parts;
    Names operators;  // by part: empty for equality
    std::string predicate;
    bool has_equal_nulls;
    bool folds_case;
    bool has_expressions;
  };

  const Key& add_key(const Index& index) {
    Names equal_parts;
    std::vector<Overlap> overlaps;
    for (size_t i = 0; i < index.parts.size(); ++i) {
      if (index.operators[i].empty()) {
        equal_parts.push_back(index.parts[i]);
        continue;
      }
      const std::string part = pg::parenthesized(index.parts[i]);
      if (Expr* const test = try_compile(table_, cat(part, index.operators[i], part), BOOLOID); is_opclause(test)) {
        const auto* const call = reinterpret_cast<OpExpr*>(test);
        overlaps.push_back({{static_cast<Expr*>(linitial(call->args)), layout_}, call->opfuncid, call->inputcollid});
      }
    }
    const std::string is_indexed =
        index.has_equal_nulls ? "" : cat(" AND pg_catalog.num_nulls(", join(index.parts), ") = 0");
    const std::string sql =
        cat("CASE WHEN (", index.predicate, ")", is_indexed, " THEN ", index.folds_case ? "pg_catalog.lower" : "",
            "(ROW(", join(equal_parts), ")::pg_catalog.text COLLATE pg_catalog.default) END");
    if (Expr* const text = try_compile(table_, sql, TEXTOID);
        text != nullptr && equal_parts.size() + overlaps.size() == index.parts.size()) {
      const std::string prefix = cat(table_.oid, " ", constraints_.rules.size(), " ");
      constraints_.rules.push_back(
          {Rule::Kind::key, {text, layout_}, prefix, index.has_expressions, std::move(overlaps)});
    }
    return constraints_.keys.emplace_back(Key{reads_of(cat("ROW(", join(index.parts), ")::pg_catalog.text"), TEXTOID),
                                              reads_of(index.predicate, BOOLOID),
                                              equal_parts.size() < index.parts.size()});
  }

  // Each side of an AND is a rule of its own.
  void add_check(const std::string& sql, const std::string& label) {
    const List* const parts = pg::call(make_ands_implicit, try_compile(table_, sql, BOOLOID));
    for (int i = 0; i < list_length(parts); ++i) {
      constraints_.rules.push_back({Rule::Kind::check, {static_cast<Expr*>(list_nth(parts, i)), layout_}, label});
    }
  }

  void add_partitions(std::map<Oid, std::string>& own_checks) {
    Names conditions;
    for (const pg::Row& row : ask_catalogs(R"(
             SELECT oid, coalesce(pg_get_partition_constraintdef(oid), 'true') FROM pg_class
             WHERE oid = ANY ($1) AND relispartition ORDER BY relname, oid)",
                                           {Value::of(table_.leaves)})) {
      conditions.push_back(cat("(", row[1].text(), own_checks[row[0].oid()], ")"));
    }
    if (Expr* const condition = conditions.empty() ? nullptr : try_compile(table_, join(conditions, " OR "), BOOLOID)) {
      constraints_.rules.push_back({Rule::Kind::partition, {condition, layout_}, "the bounds of a partition"});
      partition_reads_ = constraints_.rules.back().reads();
    }
  }

  [[nodiscard]] Positions reads_of(const std::string& sql, Oid type) const {
    return Formula(try_compile(table_, sql, type), layout_).reads;
  }

  const TableDef& table_;
  TupleDesc layout_;
  Constraints& constraints_;
  std::vector<Oid> members_;
  Positions partition_reads_;
};

}  // namespace

Positions positions_of(const Columns& columns) {
  Positions positions;
  std::ranges::transform(columns, std::back_inserter(positions), &Column::position);
  return positions;
}

std::optional<Error> error_of(const std::function<void()>& work) {
  const auto is_about_values = [](const std::string& sqlstate) {
    return !std::set<std::string>{"08", "25", "40", "53", "55", "57", "58"}.contains(sqlstate.substr(0, 2));
  };
  try {
    pg::subtransaction([&] {
      work();
      return pg::Outcome::keep;
    });
  } catch (const pg::CaughtError& caught) {
    if (!is_about_values(caught.sqlstate())) {
      throw;
    }
    Error error = caught.to_error();
    pg::call(FreeErrorData, caught.data);
    return error;
  } catch (const Error& error) {
    if (!is_about_values(error.sqlstate)) {
      throw;
    }
    return error;
  }
  return std::nullopt;
}

Formula::Formula(Expr* expression, TupleDesc layout) : expression_(expression), layout_(layout) {
  for (const Var* variable : nodes_in<Var>(expression, T_Var)) {
    if (variable->varattno > 0 && !has(reads, variable->varattno - 1)) {
      reads.push_back(variable->varattno - 1);
    }
  }
  std::ranges::sort(reads);
}

void Formula::compile() {
  if (!compiled_) {
    const pg::UseMemory use(memory_);
    compiled_.emplace(expression_, layout_);
  }
}

Value Formula::value(rows::Row row) {
  compile();
  const NullableDatum result = compiled_->evaluate(row);
  return {pg::call(exprType, as_node(expression_)), result.value, result.isnull};
}

std::optional<Value> Formula::try_value(rows::Row row) {
  compile();
  std::optional<Value> result;
  return error_of([&] { result = value(row); }) ? std::nullopt : result;
}

Term::Term(Expr* condition, TupleDesc layout) : formula(condition, layout) {
  pg::call([]() noexcept { check_stack_depth(); });
  if (is_andclause(condition) || is_orclause(condition)) {
    kind = is_andclause(condition) ? Kind::all : Kind::any;
    const List* const arguments = reinterpret_cast<BoolExpr*>(condition)->args;
    for (int i = 0; i < list_length(arguments); ++i) {
      parts.emplace_back(static_cast<Expr*>(list_nth(arguments, i)), layout);
    }
    return;
  }
  add_constants(condition, constants);
  const List* const sides = is_opclause(condition) ? reinterpret_cast<OpExpr*>(condition)->args : NIL;
  for (int i = 0; i < list_length(sides); ++i) {
    if (auto* const side = static_cast<Expr*>(list_nth(sides, i)); !IsA(side, Const) && !IsA(side, Var)) {
      operands.emplace_back(side, layout);
    }
  }
}

Constraints::Constraints(const write::LocalTable& table) {
  const pg::PortableValues portable;
  ConstraintReader reader(table, *this);
  reader.add_checks();
  reader.add_keys();
}

// Integers of any size are the same datum.
std::optional<Rule> preference_from(const Rule& rule, const Column& column, const Column& giver) {
  const bool is_alike =
      column.base_type == giver.base_type || (rows::is_integer(column.base_type) && rows::is_integer(giver.base_type));
  Expr* const implied = is_alike && (rule.kind == Rule::Kind::check || rule.kind == Rule::Kind::partition)
                            ? implied_for(rule.term, column.position)
                            : nullptr;
  if (implied == nullptr) {
    return std::nullopt;
  }
  auto* const condition = static_cast<Expr*>(pg::call(copyObjectImpl, implied));
  for (Var* variable : nodes_in<Var>(condition, T_Var)) {
    variable->varattno = static_cast<AttrNumber>(giver.position + 1);
  }
  Column moved = column;
  moved.position = giver.position;
  return Rule{Rule::Kind::preference, {condition, rows::layout_of({&moved, 1}, giver.position + 1)}};
}

Clues domain_clues(Oid type) {
  Clues clues;
  for (const pg::Row& row : ask_catalogs(R"(
           WITH RECURSIVE chain (oid) AS (
             SELECT $1 UNION ALL SELECT typbasetype FROM chain JOIN pg_type USING (oid) WHERE typtype = 'd')
           SELECT conbin::text FROM chain JOIN pg_constraint ON contypid = chain.oid AND contype = 'c' ORDER BY conname)",
                                         {Value::of(type)})) {
    const std::string tree = row[0].text();
    add_constants(pg::call(expression_planner, static_cast<Expr*>(pg::call(stringToNode, tree.c_str()))), clues);
  }
  return clues;
}

std::vector<pg::Row> ask_catalogs(const std::string& sql, const pg::Row& parameters) {
  pg::LocalSettings settings;
  settings.set("search_path", "pg_catalog, pg_temp");
  settings.set("standard_conforming_strings", "on");
  return pg::query(sql, parameters);
}

}  // namespace lu::generator
// NOLINTEND(misc-no-recursion)

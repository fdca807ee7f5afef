// Each question runs in a read-only subtransaction that is rolled back. Row security is off, so a table whose rows may
// be hidden gives an error, and never a proof.
#include "migrate/probes.hpp"

#include "catalog/definitions.hpp"
#include "clone/script.hpp"
#include "transform/masks.hpp"

namespace lu::migrate {
namespace {

// These say nothing about the change: a cancel, a lock, a lack of resources, a damaged file.
bool is_interruption(const std::string& state) {
  return state == sqlstate::lock_not_available ||
         std::ranges::any_of(std::array{"40", "53", "57", "58", "XX"},
                             [&](const char* kind) { return state.starts_with(kind); });
}

Proof try_out(const std::function<bool()>& question) {
  bool holds = false;
  try {
    pg::subtransaction([&] {
      const pg::LocalFlag read_only(XactReadOnly, true);
      const pg::ScratchMemory memory(CurTransactionContext);
      holds = question();
      return pg::Outcome::roll_back;
    });
  } catch (const pg::CaughtError& error) {
    const std::string state = error.sqlstate();
    if (is_interruption(state)) {
      throw;
    }
    return state.starts_with("22") || state.starts_with("23") ? Proof::fails : Proof::unknown;
  }
  return holds ? Proof::holds : Proof::fails;
}

std::string future_value(const Pair& pair, const ColumnDefinition& column) {
  std::string value = column.expression.empty() ? "NULL" : column.expression;
  if (pair.local->find(column.name) != nullptr) {
    value = column.name;
  } else if (!column.identity.empty() || column.expression.starts_with("nextval(")) {
    value = "row_number() OVER ()";
  }
  return cat("(", value, ")::", column.type, column.collation, " AS ", column.name);
}

}  // namespace

bool has_rows(const Pair& pair) {
  if (!pair.has_rows) {
    pair.has_rows = pair.local != nullptr && finds_nothing(cat("SELECT FROM ", pair.local->name)) != Proof::holds;
  }
  return pair.has_rows.value_or(true);
}

std::set<std::string> with_inputs(const Table& table, std::set<std::string> columns) {
  for (const ColumnDefinition& column : table.columns) {
    if (!column.generated.empty() && columns.contains(column.name)) {
      columns.merge(columns_named_in({column.expression}));
    }
  }
  std::erase_if(columns, [&](const std::string& name) { return table.find(name) == nullptr; });
  return columns;
}

bool is_any_replaced(const Pair& pair, const std::set<std::string>& columns) {
  if (pair.local == nullptr) {
    return false;
  }
  const pg::ScratchMemory memory;
  const std::set<std::string> inputs = with_inputs(*pair.local, columns);
  const auto is_input = [&](const auto& rule) { return inputs.contains(pg::identifier(rule.column)); };
  return std::ranges::any_of(transform::masks_of(pair.local->oid), is_input) ||
         std::ranges::any_of(catalog::read_skipped_columns({&pair.local->oid, 1}), is_input);
}

std::string future_rows(const Pair& pair, const std::set<std::string>& columns, bool with_children) {
  Names values;
  Names generated{"t.*"};
  for (const std::string& name : with_inputs(*pair.source, columns)) {
    const ColumnDefinition& column = *pair.source->find(name);
    const bool is_computed = !column.generated.empty() && pair.local->find(name) == nullptr;
    (is_computed ? generated : values).push_back(future_value(pair, column));
  }
  const char* const only = with_children || !pair.local->partition_key.empty() ? "" : "ONLY ";
  return cat("(SELECT ", join(generated), " FROM (SELECT ", join(values), " FROM ", only, pair.local->name, ") t)");
}

Proof finds_nothing(const std::string& query, const std::string& search_path) {
  return try_out([&] {
    // With a plain LIMIT, the planner would count on finding a row soon.
    const std::string sql = cat("WITH found AS MATERIALIZED (", query, ") SELECT FROM found LIMIT 1");
    bool is_empty = false;
    clone::with_path_if_needed(search_path,
                               [&] { is_empty = pg::query(sql, {}, pg::HeldSnapshot::latest().get()).empty(); });
    return is_empty;
  });
}

std::optional<Names> meaning_of(const Pair& pair, const Names& expressions) {
  Names columns;
  for (const std::string& name : columns_named_in(expressions)) {
    const ColumnDefinition* const wanted = pair.source->find(name);
    if (const ColumnDefinition* const column = wanted != nullptr ? wanted : pair.local->find(name)) {
      columns.push_back(cat(name, " ", column->type, column->collation));
    }
  }
  const std::string from = columns.empty() ? "" : cat(" FROM jsonb_to_record('{}') t(", join(columns), ")");
  Names plan;
  const Proof planned = try_out([&] {
    for (const pg::Row& row : pg::query(cat("EXPLAIN (VERBOSE, COSTS OFF) SELECT ", join(expressions), from))) {
      plan.push_back(row.front().text());
    }
    return true;
  });
  std::erase_if(plan, [](const std::string& line) { return line.starts_with("Query Identifier"); });
  return planned == Proof::holds ? std::optional(plan) : std::nullopt;
}

Proof has_room_for(const Table& parent, const std::string& bound) {
  const std::string sql = cat("CREATE TABLE a PARTITION OF b ", bound);
  return try_out([&] {
    return pg::call([&]() noexcept {
      const auto* const parsed = static_cast<const RawStmt*>(linitial(raw_parser(sql.c_str(), RAW_PARSE_DEFAULT)));
      ParseState* const state = make_parsestate(nullptr);
      Relation table = table_open(parent.oid, AccessShareLock);
      PartitionBoundSpec* const given = reinterpret_cast<CreateStmt*>(parsed->stmt)->partbound;
      check_new_partition_bound(pstrdup("a"), table, transformPartitionBound(state, table, given), state);
      table_close(table, NoLock);
      return true;
    });
  });
}

bool is_type_of_column(const Table& table) {
  constexpr const char* sql = R"(
SELECT FROM unnest($1) member, LATERAL (
  SELECT FROM pg_depend
  WHERE refclassid = 'pg_type'::regclass AND classid = 'pg_class'::regclass AND objsubid > 0 AND refobjid = ANY (
      (SELECT ARRAY[oid, typarray] FROM pg_type WHERE oid = (SELECT reltype FROM pg_class WHERE oid = member))::oid[])
    AND (SELECT relkind <> 'v' FROM pg_class WHERE oid = objid)
  OFFSET 0) found)";
  const std::vector<Oid> family = pg::oids_in(pg::call(find_all_inheritors, table.oid, NoLock, nullptr));
  return !pg::query(sql, {pg::Value::of(family)}, pg::HeldSnapshot::latest().get()).empty();
}

}  // namespace lu::migrate

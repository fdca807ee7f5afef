#include "source_fdw/local_query.hpp"

#include "pg/user_functions.hpp"
#include "source_fdw/csv_scan.hpp"

namespace lu::source_fdw {
namespace {

// Batches start short, and grow for as long as their rows prove to be narrow.
constexpr size_t first_batch_rows = 2;
constexpr size_t max_batch_rows = 1024;
constexpr size_t batch_bytes = size_t{1} << 20U;

// Turns tuples into fields, which are valid until the next tuple.
class Encoder {
 public:
  explicit Encoder(TupleDesc columns)
      : columns_(columns), senders_(columns->natts), row_(columns->natts), fields_(columns->natts) {
    pg::call([&]() noexcept {
      for (int i = 0; i < columns->natts; ++i) {
        Oid function = InvalidOid;
        bool is_varlena = false;
        getTypeBinaryOutputInfo(TupleDescAttr(columns, i)->atttypid, &function, &is_varlena);
        fmgr_info(function, &senders_[i]);
      }
    });
  }

  rows::Fields encode(HeapTuple tuple) {
    memory_.reset();
    const pg::UseMemory use(memory_);
    const pg::DatabaseEncoding encoding;
    pg::call([&]() noexcept {
      const rows::Row row = row_.deform(*tuple, columns_);
      for (size_t i = 0; i < fields_.size(); ++i) {
        fields_[i] = row.nulls[i] ? rows::Field{} : terminated(SendFunctionCall(&senders_[i], row.values[i]));
      }
    });
    return fields_;
  }

 private:
  static rows::Field terminated(bytea* value) {
    const size_t size = VARSIZE(value);
    char* const bytes = static_cast<char*>(repalloc(value, size + 1));
    bytes[size] = '\0';
    return {bytes + VARHDRSZ, static_cast<int>(size - VARHDRSZ)};
  }

  TupleDesc columns_;
  std::vector<FmgrInfo> senders_;
  rows::RowBuffer row_;
  std::vector<rows::Field> fields_;
  pg::Memory memory_;
};

struct NamedColumns {
  List* queries = NIL;  // around the current node, the innermost first
  List* tables = NIL;
  List* numbers = NIL;  // pairwise with `tables`
};

bool find_named_columns(Node* node, void* context) noexcept {
  NamedColumns& named = *static_cast<NamedColumns*>(context);
  if (node != nullptr && IsA(node, Var)) {
    const Var* const column = castNode(Var, node);
    const auto* const query = static_cast<Query*>(list_nth(named.queries, static_cast<int>(column->varlevelsup)));
    const auto* const from = static_cast<RangeTblEntry*>(list_nth(query->rtable, column->varno - 1));
    if (from->rtekind == RTE_RELATION) {
      named.tables = lappend_oid(named.tables, from->relid);
      named.numbers = lappend_int(named.numbers, column->varattno);
    }
  } else if (node != nullptr && IsA(node, Query)) {
    named.queries = lcons(node, named.queries);
    // A join lists every column of its tables, whether or not the query uses it.
    query_tree_walker(castNode(Query, node), pg::compat::as_tree_walker(find_named_columns), context,
                      QTW_IGNORE_JOINALIASES);
    named.queries = list_delete_first(named.queries);
  } else if (node != nullptr) {
    pg::compat::walk_tree(node, find_named_columns, context);
  }
  return false;
}

// SPI's own read-only mode does not reach into the functions that a query calls, so this and fetch_batch() set the
// transaction's.
Portal open_cursor(SPIPlanPtr plan, Snapshot snapshot) {
  const pg::LocalFlag read_only(XactReadOnly, true);
  const CsvScans csv_scans;
  const pg::DatabaseEncoding encoding;
  return pg::call([&]() noexcept {
    PushActiveSnapshot(snapshot);
    Portal cursor = SPI_cursor_open(nullptr, plan, nullptr, nullptr, true);
    PopActiveSnapshot();
    return cursor;
  });
}

SPITupleTable* fetch_batch(Portal cursor, size_t rows) {
  const pg::LocalFlag read_only(XactReadOnly, true);
  const CsvScans csv_scans;
  pg::call(SPI_cursor_fetch, cursor, true, static_cast<long>(rows));
  return SPI_tuptable;
}

}  // namespace

LocalQuery::LocalQuery(const std::string& sql, EphemeralNamedRelation rows) {
  if (rows != nullptr) {
    pg::call(SPI_register_relation, rows);
  }
  plan_ = pg::call(SPI_prepare_cursor, sql.c_str(), 0, nullptr, CURSOR_OPT_NO_SCROLL);
  if (plan_ == nullptr || !SPI_is_cursor_plan(plan_)) {
    throw Error(sqlstate::invalid_definition, "a query must be one SELECT");
  }
  parsed_ = static_cast<CachedPlanSource*>(linitial(SPI_plan_get_plan_sources(plan_)));
}

std::vector<Column> LocalQuery::columns() const {
  std::vector<Column> columns;
  for (int i = 0; i < parsed_->resultDesc->natts; ++i) {
    const FormData_pg_attribute* const attribute = TupleDescAttr(parsed_->resultDesc, i);
    int32 typmod = attribute->atttypmod;
    const Oid type = pg::call(getBaseTypeAndTypmod, attribute->atttypid, &typmod);
    columns.push_back({.name = NameStr(attribute->attname), .typmod = typmod, .base_type = type});
  }
  return columns;
}

bool LocalQuery::reads_only_foreign_tables() const {
  return std::ranges::all_of(pg::oids_in(parsed_->relationOids), [](Oid relation) {
    const char kind = pg::call(get_rel_relkind, relation);
    return kind == RELKIND_FOREIGN_TABLE || kind == RELKIND_VIEW;
  });
}

bool LocalQuery::may_read_through_functions() const {
  return pg::call(pg::calls_mutable_user_function, reinterpret_cast<Node*>(parsed_->query_list), nullptr);
}

std::optional<std::vector<Oid>> LocalQuery::tables() const {
  // The items are the user's functions. The built-in ones that run a query, such as ts_stat, are volatile.
  if (parsed_->invalItems != NIL ||
      pg::call(contain_volatile_functions, reinterpret_cast<Node*>(parsed_->query_list))) {
    return std::nullopt;
  }
  return named_tables();
}

std::vector<Oid> LocalQuery::named_tables() const {
  std::vector<Oid> tables;
  for (const Oid named : pg::oids_in(parsed_->relationOids)) {
    if (pg::call(get_rel_relkind, named) != '\0') {  // the list also has any constant of type oid
      const List* const family = pg::call(find_all_inheritors, named, AccessShareLock, nullptr);
      std::ranges::copy(pg::oids_in(family), std::back_inserter(tables));
    }
  }
  std::ranges::sort(tables);
  return tables;
}

std::map<Oid, std::set<int>> LocalQuery::columns_read() const {
  NamedColumns named;
  pg::call(find_named_columns, reinterpret_cast<Node*>(parsed_->query_list), static_cast<void*>(&named));
  std::map<Oid, std::set<int>> columns;
  for (int i = 0; i < list_length(named.tables); ++i) {
    columns[list_nth_oid(named.tables, i)].insert(list_nth_int(named.numbers, i));
  }
  return columns;
}

void LocalQuery::run(source::RowSink& sink, Snapshot snapshot) {
  Portal cursor = open_cursor(plan_, snapshot);
  Encoder encoder(cursor->tupDesc);
  for (size_t wanted = first_batch_rows; wanted > 0;) {
    SPITupleTable* const batch = fetch_batch(cursor, wanted);
    size_t widest = 1;
    for (HeapTuple tuple : std::span(batch->vals, batch->numvals)) {
      pg::check_for_interrupts();
      widest = std::max<size_t>(widest, tuple->t_len);
      const pg::UseMemory use(caller_memory_);
      sink.receive(0, encoder.encode(tuple));
    }
    const size_t max_rows = std::min(max_batch_rows, wanted * 8);
    wanted = batch->numvals < wanted ? 0 : std::clamp<size_t>(batch_bytes / widest, 1, max_rows);
    pg::call(SPI_freetuptable, batch);
  }
  pg::call(SPI_cursor_close, cursor);
}

}  // namespace lu::source_fdw

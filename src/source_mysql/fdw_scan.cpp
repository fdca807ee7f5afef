// Runs the scans that fdw_paths has planned. The executor checks every condition again, so a read may return too much.
#include "source_mysql/fdw_scan.hpp"

namespace lu::source_mysql {
namespace {

class Spooler final : public source::RowSink {
 public:
  Spooler(const transform::ColumnMap& map, Tuplestorestate* into, TupleDesc layout)
      : mapper_(map), into_(into), layout_(layout) {}

  void receive(size_t /*statement*/, rows::Fields fields) override {
    row_memory_.reset();
    const pg::UseMemory use(row_memory_);
    const rows::Row row = mapper_.map(fields);
    pg::call(tuplestore_putvalues, into_, layout_, const_cast<Datum*>(row.values), const_cast<bool*>(row.nulls));
  }

 private:
  transform::RowMapper mapper_;
  Tuplestorestate* into_;
  TupleDesc layout_;
  pg::Memory row_memory_;
};

struct ScanRun {
  CustomScanState node;
  ExprState* keys;
  Tuplestorestate* rows;
  TupleTableSlot* spooled;
  bool has_read;
};

ScanRun& run_of(void* node) { return *static_cast<ScanRun*>(node); }

std::vector<Datum> keys_for(const Column& column, ScanRun& run) {
  bool is_null = false;
  Oid type = exprType(reinterpret_cast<Node*>(run.keys->expr));
  Datum value = pg::call(ExecEvalExpr, run.keys, run.node.ss.ps.ps_ExprContext, &is_null);
  Datum* values = &value;
  bool* nulls = &is_null;
  int count = 1;
  if (const Oid element = pg::call(get_base_element_type, type); element != InvalidOid && !is_null) {
    type = element;
    pg::call([&]() noexcept {
      const TypeCacheEntry* const form = lookup_type_cache(type, 0);
      deconstruct_array(DatumGetArrayTypeP(value), type, form->typlen, form->typbyval, form->typalign, &values, &nulls,
                        &count);
    });
  }
  std::vector<Datum> keys;
  for (int i = 0; i < count; ++i) {
    if (!nulls[i] &&
        (!rows::is_integer(column.base_type) || rows::fits_integer(DatumGetInt64(values[i]), column.base_type))) {
      keys.push_back(values[i]);
    }
  }
  return keys;
}

void spool(ScanRun& run) {
  const pg::ScratchMemory scratch;
  const std::vector<Oid> fields = pg::oids_in(reinterpret_cast<CustomScan*>(run.node.ss.ps.plan)->custom_private);
  const ScannedTable& table = ForeignScans::current().table(fields[scan_relation], fields[scan_role]);
  const auto column = [&](Oid number) {
    return &*std::ranges::find(table.declared.columns, static_cast<int>(number) - 1, &Column::position);
  };
  Columns wanted;
  std::ranges::transform(std::span(fields).subspan(scan_first_column), std::back_inserter(wanted), column);
  const Column* const key = run.keys == nullptr ? nullptr : column(fields[scan_key_column]);
  table.read(wanted, key, key == nullptr ? std::vector<Datum>{} : keys_for(*key, run), run.rows,
             run.spooled->tts_tupleDescriptor);
}

// The rest is called from C, and owns nothing.

TupleTableSlot* next_spooled(ScanState* node) {
  ScanRun& run = run_of(node);
  if (!run.has_read) {
    enter_scan([&] { spool(run); });
    run.has_read = true;
  }
  if (!tuplestore_gettupleslot(run.rows, true, false, run.spooled)) {
    return ExecClearTuple(node->ss_ScanTupleSlot);
  }
  slot_getallattrs(run.spooled);
  TupleTableSlot* const slot =
      rows::store_in_slot({run.spooled->tts_values, run.spooled->tts_isnull}, node->ss_ScanTupleSlot);
  slot->tts_tableOid = RelationGetRelid(node->ss_currentRelation);
  return slot;
}

void begin_scan(CustomScanState* node, EState* state, int /*flags*/) {
  ScanRun& run = run_of(node);
  const List* const expressions = reinterpret_cast<CustomScan*>(node->ss.ps.plan)->custom_exprs;
  run.keys = expressions == NIL ? nullptr : ExecInitExpr(static_cast<Expr*>(linitial(expressions)), &node->ss.ps);
  run.rows = tuplestore_begin_heap(false, false, work_mem);
  run.spooled = ExecInitExtraTupleSlot(state, RelationGetDescr(node->ss.ss_currentRelation), &TTSOpsMinimalTuple);
}

void scan_again(CustomScanState* node) {
  ScanRun& run = run_of(node);
  ExecScanReScan(&node->ss);
  ExecClearTuple(run.spooled);
  if (run.keys != nullptr && !IsA(run.keys->expr, Const) && node->ss.ps.chgParam != nullptr) {
    tuplestore_clear(run.rows);
    run.has_read = false;
  } else {
    tuplestore_rescan(run.rows);
  }
}

Node* create_scan_state(CustomScan* /*plan*/) {
  static const CustomExecMethods methods = [] {
    CustomExecMethods made{};
    made.CustomName = scan_methods.CustomName;
    made.BeginCustomScan = begin_scan;
    made.ExecCustomScan = [](CustomScanState* node) {
      return ExecScan(&node->ss, next_spooled, [](ScanState*, TupleTableSlot*) { return true; });
    };
    made.ReScanCustomScan = scan_again;
    made.EndCustomScan = [](CustomScanState* node) { tuplestore_end(run_of(node).rows); };
    return made;
  }();
  auto* const node = static_cast<CustomScanState*>(palloc0(sizeof(ScanRun)));
  NodeSetTag(node, T_CustomScanState);
  node->methods = &methods;
  return reinterpret_cast<Node*>(node);
}

}  // namespace

const CustomScanMethods scan_methods{"lu_population", create_scan_state};

void ScannedTable::read(const Columns& wanted, const Column* column, std::span<const Datum> keys, Tuplestorestate* into,
                        TupleDesc layout) const {
  for (const Column* const one : wanted) {
    if (from->find(one->name) == nullptr) {
      throw missing_behind(declared, one->name);
    }
  }
  TableDef only_counted;  // choosing no columns would mean all
  only_counted.width = declared.width;
  Selection selection = source->select(from, wanted.empty() ? only_counted : declared, {.only = wanted},
                                       cat("foreign table ", declared.label));
  std::vector<Statement> statements;
  if (column == nullptr) {
    statements.push_back(source::select_where(selection, "true"));
  } else {
    selection.link = {column};
    rows::KeySet distinct(selection.link);
    for (const Datum& key : keys) {
      distinct.insert(&key);
    }
    statements = source->select_by_keys(selection, distinct, distinct.numbers());
  }
  Spooler spooler(*selection.map, into, layout);
  for (const Statement& statement : statements) {
    snapshot->read(std::array{&statement}, spooler);
  }
}

void ForeignScans::run(const std::function<void()>& read) const {
  try {
    pg::subtransaction([&] {
      read();
      return pg::Outcome::keep;
    });
  } catch (const pg::CaughtError& caught) {
    if (!failure) {
      throw;
    }
    Error error = caught.to_error();
    error.is_unreachable = failure->is_unreachable;
    throw std::move(error).with_retry(failure->retry);
  }
}

ForeignScans::Reader ForeignScans::reader(Oid server, Oid role) {
  if (!readers_.contains({server, role})) {
    Server other{.name = pg::call(GetForeignServer, server)->servername, .oid = server, .role = role};
    add_fdw_options(other);
    const FdwSource& source = *other_sources_.emplace_back(std::make_shared<FdwSource>(other));
    readers_[{server, role}] = {&source,
                                other_snapshots_.emplace_back(source.MysqlSource::open(plain_access_, "")).get()};
  }
  return readers_.at({server, role});
}

const ScannedTable& ForeignScans::table(Oid relation, Oid role) {
  if (!tables_.contains({relation, role})) {
    const auto [source, snapshot] = reader(pg::call(GetForeignTable, relation)->serverid, role);
    TableDef declared = declared_table(relation);
    auto from = source->describe_for_scan(declared);
    tables_.emplace(std::pair(relation, role), ScannedTable{std::move(declared), std::move(from), source, snapshot});
  }
  return tables_.at({relation, role});
}

}  // namespace lu::source_mysql

#include "pg/spi.hpp"

#include "pg/parallel_query.hpp"
#include "pg/scopes.hpp"

namespace lu::pg {
namespace {

void check(int status) {
  if (status < 0) {
    throw Error(sqlstate::internal, SPI_result_code_string(status));
  }
}

SPIPlanPtr prepare(const std::string& sql, const Row& parameters, int options) {
  std::vector<Oid> types;
  for (const Value& parameter : parameters) {
    types.push_back(parameter.type());
  }
  SPIPlanPtr plan = call(SPI_prepare_cursor, sql.c_str(), static_cast<int>(types.size()), types.data(), options);
  check(plan == nullptr ? SPI_result : 0);
  return plan;
}

Value copy_value(HeapTuple tuple, TupleDesc columns, int position) {
  bool is_null = false;
  const FormData_pg_attribute* const column = TupleDescAttr(columns, position);
  const Datum copy = call([&]() noexcept {
    const Datum datum = heap_getattr(tuple, position + 1, columns, &is_null);
    return is_null ? Datum{0} : datumCopy(datum, column->attbyval, column->attlen);
  });
  return {column->atttypid, copy, is_null};
}

std::vector<Row> execute(SPIPlanPtr plan, const Row& parameters, Snapshot snapshot, MemoryContext result_memory) {
  std::vector<Datum> datums;
  std::string nulls;
  for (const Value& parameter : parameters) {
    datums.push_back(parameter.datum());
    nulls += parameter.is_null() ? 'n' : ' ';
  }
  check(call(SPI_execute_snapshot, plan, datums.data(), nulls.c_str(), snapshot, InvalidSnapshot, snapshot != nullptr,
             true, 0L));
  const UseMemory use(result_memory);
  const SPITupleTable* const result = SPI_tuptable;
  if (result == nullptr) {
    return {};
  }
  std::vector<Row> rows(result->numvals);
  for (size_t i = 0; i < rows.size(); ++i) {
    for (int position = 0; position < result->tupdesc->natts; ++position) {
      rows[i].push_back(copy_value(result->vals[i], result->tupdesc, position));
    }
  }
  return rows;
}

}  // namespace

SpiConnection::SpiConnection() {
  call([]() noexcept { SPI_connect(); });
}

SpiConnection::~SpiConnection() {
  release([]() noexcept { SPI_finish(); });
}

std::vector<Row> query(const std::string& sql, const Row& parameters, Snapshot snapshot) {
  MemoryContext result_memory = CurrentMemoryContext;
  const SpiConnection connection;
  return execute(prepare(sql, parameters, 0), parameters, snapshot, result_memory);
}

std::vector<Row> parallel_query(const std::string& sql, Snapshot snapshot) {
  MemoryContext result_memory = CurrentMemoryContext;
  const SpiConnection connection;
  return execute(prepare(sql, {}, CURSOR_OPT_PARALLEL_OK), {}, snapshot, result_memory);
}

void query_into(Tuplestorestate* rows, const std::string& sql) {
  const SpiConnection connection;
  check(call([&]() noexcept {
    SPIExecuteOptions options{};
    options.dest = CreateTuplestoreDestReceiver();
    SetTuplestoreDestReceiverParams(options.dest, rows, CurrentMemoryContext, true, nullptr, nullptr);
    return SPI_execute_extended(sql.c_str(), &options);
  }));
}

KeptStatement::~KeptStatement() {
  // No abort frees a kept plan, so this also runs while an exception unwinds.
  if (plan_ != nullptr) {
    SPI_freeplan(plan_);
  }
}

std::vector<Row> KeptStatement::run(const Row& parameters, Snapshot snapshot) {
  MemoryContext result_memory = CurrentMemoryContext;
  const SpiConnection connection;
  if (plan_ == nullptr) {
    SPIPlanPtr plan = prepare(sql_, parameters, CURSOR_OPT_GENERIC_PLAN);
    check(call(SPI_keepplan, plan));
    plan_ = plan;
  }
  return execute(plan_, parameters, snapshot, result_memory);
}

HeldSnapshot::HeldSnapshot(Snapshot (*take)())
    : snapshot_(call([&]() noexcept {
        CommandCounterIncrement();
        // Pushing a copy fixes the command id, also for the one snapshot of a repeatable-read transaction.
        PushCopiedSnapshot(take());
        UpdateActiveSnapshotCommandId();
        Snapshot held = RegisterSnapshot(GetActiveSnapshot());
        PopActiveSnapshot();
        return held;
      })) {}

HeldSnapshot::~HeldSnapshot() {
  release([&]() noexcept { UnregisterSnapshot(snapshot_); });
}

}  // namespace lu::pg

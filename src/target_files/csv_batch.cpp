#include "target_files/csv_batch.hpp"

#include "pg/progress.hpp"
#include "target_files/file_access.hpp"

namespace lu::target_files {
namespace {

// Enough to make a statement's start negligible, and little enough to stay in a processor's cache.
constexpr size_t max_batch_bytes = size_t{512} << 10U;

// Set only from the start of a COPY until its query takes the rows, which is before any output function runs.
Tuplestorestate* offered_rows = nullptr;

constexpr const char* batch_sql = "SELECT * FROM lu.unloaded_rows()";

TupleDesc file_layout(const TableDef& table) {
  std::vector<Column> columns = table.columns;
  for (int position = 0; Column & column : columns) {
    column = {.name = {}, .position = position++, .type = column.base_type};
  }
  return rows::layout_of(columns, static_cast<int>(columns.size()));
}

List* with_option(List* options, const char* name, const char* value) noexcept {
  return lappend(options, makeDefElem(pstrdup(name), reinterpret_cast<Node*>(makeString(pstrdup(value))), -1));
}

}  // namespace

CsvBatch::CsvBatch(const TableDef& table) : table_(table), layout_(file_layout(table)), row_(layout_->natts) {
  begin();
}

// It never spills, so it belongs to no transaction.
void CsvBatch::begin() {
  memory_.reset();
  const pg::UseMemory use(memory_);
  rows_ = pg::call(tuplestore_begin_heap, false, false, MAX_KILOBYTES);
  count_ = 0;
}

void CsvBatch::add(rows::Row row) {
  pg::call([&]() noexcept {
    for (int field = 0; field < layout_->natts; ++field) {
      const int position = table_.columns[field].position;
      row_.set(field, {row.values[position], row.nulls[position]});
      // Or a stored row's size would not show.
      if (!row.nulls[position] && TupleDescAttr(layout_, field)->attlen == -1 &&
          !VARATT_IS_4B_U(DatumGetPointer(row.values[position]))) {
        row_.values[field] = PointerGetDatum(PG_DETOAST_DATUM_PACKED(row.values[position]));
      }
    }
    tuplestore_putvalues(rows_, layout_, row_.values.data(), row_.nulls.get());
  });
  ++count_;
}

bool CsvBatch::is_full() const { return MemoryContextMemAllocated(memory_.get(), true) >= max_batch_bytes; }

// The types are given by OID, which takes no right on their schemas.
RawStmt* CsvBatch::query() const noexcept {
  auto* const statement = linitial_node(RawStmt, raw_parser(batch_sql, RAW_PARSE_DEFAULT));
  auto* const function = linitial_node(RangeFunction, castNode(SelectStmt, statement->stmt)->fromClause);
  for (const Column& column : table_.columns) {
    function->coldeflist =
        lappend(function->coldeflist, makeColumnDef(column.name.c_str(), column.base_type, -1, InvalidOid));
  }
  return statement;
}

void CsvBatch::copy(bool with_header, const std::string& scratch_path,
                    const std::function<void(std::string_view)>& receive) {
  if (table_.columns.empty()) {  // a function cannot return such rows
    receive(std::string(count_ + (with_header ? 1 : 0), '\n'));
    return begin();
  }
  {
    const pg::UseMemory use(memory_);
    const pg::PortableValues portable;
    const pg::LocalValue<pg_tz*> zone(session_timezone, pg::call(pg_tzset, "GMT"));
    const pg::LocalValue<int> bytes(bytea_output, BYTEA_OUTPUT_HEX);
    const pg::progress::Undisturbed undisturbed;
    const pg::LocalValue<Tuplestorestate*> offer(offered_rows, rows_);
    pg::call([&]() noexcept {
      List* options = with_option(with_option(NIL, "format", "csv"), "encoding", "UTF8");
      options = with_option(options, "header", with_header ? "true" : "false");
      ParseState* const parser = make_parsestate(nullptr);
      parser->p_sourcetext = batch_sql;
      CopyToState copy = pg::compat::begin_copy_to(parser, query(), scratch_path.c_str(), options);
      DoCopyTo(copy);
      EndCopyTo(copy);
    });
  }
  begin();
  read_file(scratch_path, receive);
  remove_file(scratch_path);
}

Datum return_batch(FunctionCallInfo fcinfo) {
  if (offered_rows == nullptr) {
    throw Error(sqlstate::wrong_state, "only lu.unload can call lu.unloaded_rows").with_hint("Call lu.unload.");
  }
  auto* const result = reinterpret_cast<ReturnSetInfo*>(fcinfo->resultinfo);
  result->returnMode = SFRM_Materialize;
  result->setResult = std::exchange(offered_rows, nullptr);
  return 0;
}

}  // namespace lu::target_files

#include "source_mysql/local_rows.hpp"

#include "source/dialect.hpp"
#include "source_fdw/local_query.hpp"

namespace lu::source_mysql {
namespace {

// The receiver's errors do not get the query's context.
class CallerSink final : public source::RowSink {
 public:
  explicit CallerSink(const RowReceiver& receive) : receive_(receive) {}

  void receive(size_t /*statement*/, rows::Fields row) override {
    const pg::LocalValue<ErrorContextCallback*> context(error_context_stack, context_);
    receive_(row);
  }

 private:
  const RowReceiver& receive_;
  ErrorContextCallback* context_ = error_context_stack;
};

// It would be this database's table, where the user means the source's.
void refuse_tables(const std::string& sql, const source_fdw::LocalQuery& query) {
  if (!sql.starts_with(scans_start) && (!query.reads_only_foreign_tables() || !query.columns_read().empty())) {
    throw Error(sqlstate::not_supported, "a filter for a MySQL or MariaDB source cannot read other tables")
        .with_detail("It runs in this database, on the rows that the source sends.")
        .with_hint("Put the condition into a population's query, or into a view on the source.");
  }
}

}  // namespace

LocalRows::LocalRows(const std::vector<Column>& columns)
    : inputs_(columns.size()), row_(static_cast<int>(columns.size())) {
  const pg::UseMemory use(memory_);
  pg::call([&]() noexcept {
    TupleDesc layout = CreateTemplateTupleDesc(static_cast<int>(columns.size()));
    for (size_t i = 0; i < columns.size(); ++i) {
      TupleDescInitEntry(layout, static_cast<AttrNumber>(i + 1), columns[i].name.c_str(), columns[i].type, -1, 0);
      Oid function = InvalidOid;
      getTypeBinaryInputInfo(columns[i].type, &function, &inputs_[i].parameter);
      fmgr_info(function, &inputs_[i].function);
    }
    store_ = tuplestore_begin_heap(false, false, work_mem);
    relation_.md.name = const_cast<char*>(source::given_rows);
    relation_.md.tupdesc = layout;
    relation_.md.enrtype = ENR_NAMED_TUPLESTORE;
    relation_.reldata = store_;
  });
}

LocalRows::~LocalRows() {
  pg::release([&]() noexcept { tuplestore_end(store_); });
}

void LocalRows::add(rows::Fields row) {
  const pg::UseMemory use(row_memory_);
  const pg::DatabaseEncoding encoding;
  pg::call([&]() noexcept {
    for (size_t i = 0; i < row.size(); ++i) {
      StringInfoData buffer{const_cast<char*>(row[i].data), row[i].length, row[i].length + 1, 0};
      row_.nulls[i] = row[i].length < 0;
      row_.values[i] = row_.nulls[i] ? 0 : ReceiveFunctionCall(&inputs_[i].function, &buffer, inputs_[i].parameter, -1);
    }
    tuplestore_putvalues(store_, relation_.md.tupdesc, row_.values.data(), row_.nulls.get());
  });
  ++relation_.md.enrtuples;
  row_memory_.reset();
}

void LocalRows::check(const std::string& sql) { refuse_tables(sql, source_fdw::LocalQuery(sql, &relation_)); }

void LocalRows::select(const std::string& sql, const ReaderScope& scope, const RowReceiver& receive) {
  CallerSink sink(receive);
  const std::string lines = source::context_lines(scope.server.name, scope.context);
  const pg::ErrorContext context(lines);
  const pg::RunAs owner(scope.server.role, scope.access.search_path.value_or("pg_catalog, pg_temp"));
  pg::LocalSettings settings;
  settings.set("row_security", scope.access.allow_row_security ? "on" : "off");
  source_fdw::LocalQuery query(sql, &relation_);
  refuse_tables(sql, query);
  query.run(sink);
}

}  // namespace lu::source_mysql

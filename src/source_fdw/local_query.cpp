#include "source_fdw/local_query.hpp"

namespace lu::source_fdw {
namespace {

// Batches start short, and grow for as long as their rows prove to be narrow.
constexpr size_t first_batch_rows = 2;
constexpr size_t max_batch_rows = 1024;
constexpr size_t batch_bytes = size_t{1} << 20U;

// SPI's own read-only mode does not reach into the functions that a query calls.
struct ReadOnly : pg::LocalFlag {
  ReadOnly() : LocalFlag(XactReadOnly, true) {}
};

// Send functions convert text to the client's encoding, and file_fdw assumes it for a file that names none.
class DatabaseEncoding : NonCopyable {
 public:
  DatabaseEncoding() : client_encoding_(pg_get_client_encoding()) { SetClientEncoding(GetDatabaseEncoding()); }
  ~DatabaseEncoding() { SetClientEncoding(client_encoding_); }

 private:
  int client_encoding_;
};

// Turns tuples into fields, which are valid until the next tuple.
class Encoder {
 public:
  explicit Encoder(TupleDesc columns) : columns_(columns), senders_(columns->natts), fields_(columns->natts) {
    pg::call([&]() noexcept {
      values_ = static_cast<Datum*>(palloc(columns->natts * sizeof(Datum)));
      nulls_ = static_cast<bool*>(palloc(columns->natts * sizeof(bool)));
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
    const DatabaseEncoding encoding;
    pg::call([&]() noexcept {
      heap_deform_tuple(tuple, columns_, values_, nulls_);
      for (size_t i = 0; i < fields_.size(); ++i) {
        fields_[i] = nulls_[i] ? rows::Field{} : terminated(SendFunctionCall(&senders_[i], values_[i]));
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
  std::vector<rows::Field> fields_;
  Datum* values_ = nullptr;
  bool* nulls_ = nullptr;
  pg::Memory memory_;
};

bool calls_mutable_user_function(Node* node, void* /*context*/) noexcept {
  const auto is_one = [](Oid function, void*) {
    return function >= FirstNormalObjectId && func_volatile(function) != PROVOLATILE_IMMUTABLE;
  };
  return node != nullptr && (check_functions_in_node(node, is_one, nullptr) ||
                             pg::compat::walk_tree(node, calls_mutable_user_function, nullptr));
}

Portal open_cursor(SPIPlanPtr plan) {
  const auto snapshot = pg::HeldSnapshot::of_statement();
  const ReadOnly read_only;
  const DatabaseEncoding encoding;
  return pg::call([&]() noexcept {
    PushActiveSnapshot(snapshot.get());
    Portal cursor = SPI_cursor_open(nullptr, plan, nullptr, nullptr, true);
    PopActiveSnapshot();
    return cursor;
  });
}

SPITupleTable* fetch_batch(Portal cursor, size_t rows) {
  const ReadOnly read_only;
  pg::call(SPI_cursor_fetch, cursor, true, static_cast<long>(rows));
  return SPI_tuptable;
}

}  // namespace

LocalQuery::LocalQuery(const std::string& sql) : caller_memory_(CurrentMemoryContext) {
  pg::call([]() noexcept { SPI_connect(); });
  plan_ = pg::call(SPI_prepare_cursor, sql.c_str(), 0, nullptr, CURSOR_OPT_NO_SCROLL);
  if (plan_ == nullptr || !SPI_is_cursor_plan(plan_)) {
    throw Error(sqlstate::invalid_definition, "a query must be one SELECT");
  }
  parsed_ = static_cast<CachedPlanSource*>(linitial(SPI_plan_get_plan_sources(plan_)));
}

LocalQuery::~LocalQuery() {
  pg::release([]() noexcept { SPI_finish(); });
}

std::vector<Column> LocalQuery::columns() const {
  std::vector<Column> columns(parsed_->resultDesc->natts);
  for (int i = 0; Column & column : columns) {
    const FormData_pg_attribute* const attribute = TupleDescAttr(parsed_->resultDesc, i);
    column.name = NameStr(attribute->attname);
    column.base_type = pg::call(getBaseType, attribute->atttypid);
    ++i;
  }
  return columns;
}

bool LocalQuery::reads_only_foreign_tables() const {
  for (int i = 0; i < list_length(parsed_->relationOids); ++i) {
    const char kind = pg::call(get_rel_relkind, list_nth_oid(parsed_->relationOids, i));
    if (kind != RELKIND_FOREIGN_TABLE && kind != RELKIND_VIEW) {
      return false;
    }
  }
  return true;
}

bool LocalQuery::may_read_through_functions() const {
  return pg::call(calls_mutable_user_function, reinterpret_cast<Node*>(parsed_->query_list), nullptr);
}

std::optional<std::vector<Oid>> LocalQuery::tables() const {
  // The items are the user's functions. The built-in ones that run a query, such as ts_stat, are volatile.
  if (parsed_->invalItems != NIL ||
      pg::call(contain_volatile_functions, reinterpret_cast<Node*>(parsed_->query_list))) {
    return std::nullopt;
  }
  std::vector<Oid> tables;
  for (int i = 0; i < list_length(parsed_->relationOids); ++i) {
    const Oid named = list_nth_oid(parsed_->relationOids, i);  // or any constant of type oid
    const List* const family =
        pg::call(get_rel_relkind, named) == '\0' ? NIL : pg::call(find_all_inheritors, named, AccessShareLock, nullptr);
    for (int member = 0; member < list_length(family); ++member) {
      tables.push_back(list_nth_oid(family, member));
    }
  }
  std::ranges::sort(tables);
  return tables;
}

void LocalQuery::run(source::RowSink& sink) {
  Portal cursor = open_cursor(plan_);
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
    const size_t most = std::min(max_batch_rows, wanted * 8);
    wanted = batch->numvals < wanted ? 0 : std::clamp<size_t>(batch_bytes / widest, 1, most);
    pg::call(SPI_freetuptable, batch);
  }
  pg::call(SPI_cursor_close, cursor);
}

}  // namespace lu::source_fdw

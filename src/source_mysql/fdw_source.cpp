#include "source_mysql/fdw_source.hpp"

#include "pg/user_sql.hpp"
#include "source_fdw/local_query.hpp"
#include "source_mysql/fdw_scan.hpp"

namespace lu::source_mysql {
namespace {

// Writes the statements for a user's query, which start with `scans_start`.
class ForeignQuery final : public source::Dialect {
 public:
  static std::shared_ptr<const TableDef> describe(std::shared_ptr<const TableDef> query) {
    auto from = std::make_shared<TableDef>(*query);
    from->dialect = std::make_shared<const ForeignQuery>(std::move(query));
    return from;
  }

  explicit ForeignQuery(std::shared_ptr<const TableDef> query) : query_(std::move(query)) {}

  [[nodiscard]] Statement select_where(const Selection& selection, const std::string& condition) const override {
    Statement statement = source::select_where(without_dialect(selection), condition);
    statement.sql = cat(scans_start, ' ', statement.sql);
    return statement;
  }

  [[nodiscard]] Statement select_over(Statement statement, const Selection& selection,
                                      const source::NeededRows& needed) const override {
    statement.sql = cat(scans_start, ", ", sql_name(source::given_rows), " AS (SELECT *",
                        source::from_where(without_dialect(selection), "true"), " LIMIT ",
                        needed.rows_per_slice == INT64_MAX ? "ALL" : cat(needed.rows_per_slice), ") ", statement.sql);
    return statement;
  }

  void check_filters(const TableDef& from, const TableDef& target, const Names& filters) const override {
    const source_fdw::LocalQuery parsed(cat("SELECT FROM ", from.from_sql, " AS ", sql_name(target.name), " WHERE ",
                                            join(filters, " AND ", pg::parenthesized)));
  }

 private:
  [[nodiscard]] Selection without_dialect(Selection selection) const {
    selection.from = query_;
    return selection;
  }

  std::shared_ptr<const TableDef> query_;
};

bool is_query(const Statement& statement) { return statement.sql.starts_with(scans_start); }

// For statements that are not the first of a read.
class ShiftedSink final : public source::RowSink {
 public:
  ShiftedSink(source::RowSink& sink, size_t first) : sink_(sink), first_(first) {}

  void receive(size_t statement, rows::Fields row) override { sink_.receive(first_ + statement, row); }
  void end_timed_statement() override { sink_.end_timed_statement(); }
  bool use_idle_time() override { return sink_.use_idle_time(); }

 private:
  source::RowSink& sink_;
  size_t first_;
};

class FdwSnapshot final : public source::Snapshot {
 public:
  FdwSnapshot(const Server& server, const Access& access, const std::string& shared)
      : source_(server),
        there_(source_.MysqlSource::open(access, shared)),
        here_(source_fdw::WrapperSource({.name = server.name, .role = server.role}).open(access, "")),
        is_in_worker_(!shared.empty()) {}

  void read(std::span<const Statement* const> statements, source::RowSink& sink) override {
    needs_caller_ = is_in_worker_ && std::ranges::any_of(statements, [](const Statement* statement) {
                      return is_query(*statement) || !reading_of(*statement).filter.empty();
                    });
    if (needs_caller_) {
      throw Error(sqlstate::not_supported, "only the backend sees what it has written to its own tables");
    }
    for (size_t first = 0; first < statements.size();) {
      const auto rest = statements.subspan(first);
      const size_t tables =
          std::ranges::find_if(rest, [](const Statement* one) { return is_query(*one); }) - rest.begin();
      ShiftedSink shifted(sink, first);
      tables > 0 ? read_tables(rest.first(tables), shifted) : read_query(*rest.front(), shifted);
      first += std::max<size_t>(tables, 1);
    }
  }

  [[nodiscard]] bool can_share() const override { return there_->can_share(); }
  std::string share() override { return there_->share(); }
  [[nodiscard]] source::Handover handover_after(const Error& error) const override {
    return needs_caller_ ? source::Handover::to_caller : there_->handover_after(error);
  }

 private:
  // A filter runs while the connection is busy with its table's rows, so its subqueries need another.
  void read_tables(std::span<const Statement* const> statements, source::RowSink& sink) {
    const ForeignScans scans;
    there_->read(statements, sink);
  }

  void read_query(const Statement& statement, source::RowSink& sink) {
    ForeignScans scans;
    scans.use(source_, *there_);
    scans.run([&] { here_->read(std::array{&statement}, sink); });
    if (statement.is_timed) {
      sink.end_timed_statement();
    }
  }

  FdwSource source_;
  std::unique_ptr<source::Snapshot> there_;
  std::unique_ptr<source::Snapshot> here_;
  bool is_in_worker_;
  bool needs_caller_ = false;
};

// The database for a table that has no foreign table: where the others lead, unless the user has named another.
class Databases {
 public:
  explicit Databases(const Server& server) : server_(server) {}

  const std::string& of(const std::string& schema, bool is_guessed) {
    const auto [known, is_new] = known_.try_emplace({schema, is_guessed});
    if (is_new) {
      const std::optional<std::string> beside = only_database(server_, schema);
      known->second = (beside || !is_guessed ? beside : only_database(server_, std::nullopt)).value_or(schema);
    }
    return known->second;
  }

 private:
  const Server& server_;
  std::map<std::pair<std::string, bool>, std::string> known_;
};

}  // namespace

source::TableDefs FdwSource::describe(std::span<const source::Origin> origins, const std::string& search_path,
                                      bool for_load) const {
  source::TableDefs described(origins.size());
  std::vector<source::Origin> behind;
  std::vector<std::pair<size_t, std::optional<TableDef>>> declarations;  // pairwise with those
  Databases databases(server);
  for (size_t i = 0; i < origins.size(); ++i) {
    const source::Origin& origin = origins[i];
    if (!origin.query.empty()) {
      described[i] = ForeignQuery::describe(wrapper_.describe({&origin, 1}, search_path, for_load).front());
    } else if (const std::optional<std::string> schema = source_fdw::foreign_schema(server, origin)) {
      const Oid relation = pg::call([&]() noexcept {
        return get_relname_relid(origin.table.c_str(), get_namespace_oid(schema->c_str(), false));
      });
      behind.push_back(origin_behind(*declarations.emplace_back(i, declared_table(relation)).second));
      behind.back().context = origin.context;
    } else {
      declarations.emplace_back(i, std::nullopt);
      behind.push_back({databases.of(origin.schema, origin.is_schema_guessed), origin.table, {}, origin.context});
    }
  }
  std::vector<std::optional<TableInfo>> tables = read_tables(behind);
  for (size_t i = 0; auto& [position, declared] : declarations) {
    std::optional<TableInfo>& table = tables[i++];
    const source::Origin& origin = origins[position];
    described[position] = declared ? describe_declared(std::move(*declared), std::move(table), origin)
                          : table  ? describe_table(std::move(*table), origin.target)
                                   : wrapper_.describe({&origin, 1}, search_path, for_load).front();
  }
  return described;
}

std::shared_ptr<const TableDef> FdwSource::describe_declared(TableDef declared, std::optional<TableInfo> table,
                                                             const source::Origin& origin) const {
  try {
    Names unreadable = unreadable_columns(declared, server.role);
    if (!table) {
      throw missing_behind(declared, "");
    }
    apply_declaration(declared, *table);
    for (const Column& column : declared.columns) {
      if (origin.target != nullptr && origin.target->find(column.name) != nullptr &&
          std::ranges::count(table->columns, column.name, &ColumnInfo::local_name) == 0) {
        throw missing_behind(declared, column.name);
      }
    }
    auto as_declared = describe_table(*table, &declared);
    return describe_table(std::move(*table), origin.target,
                          Declaration{std::move(declared), std::move(as_declared), std::move(unreadable)});
  } catch (Error& error) {
    source::add_context(error, server.name, origin.context);
    throw;
  }
}

std::shared_ptr<const TableDef> FdwSource::describe_for_scan(const TableDef& declared) const {
  std::optional<TableInfo> table = std::move(read_tables(std::array{origin_behind(declared)}).front());
  if (!table) {
    throw missing_behind(declared, "");
  }
  apply_declaration(declared, *table);
  return describe_table(std::move(*table), &declared);
}

std::unique_ptr<source::Snapshot> FdwSource::open(const Access& access, const std::string& shared) const {
  return std::make_unique<FdwSnapshot>(server, access, shared);
}

// A scan asks the source for one column's list. The caller trusts us to return no row beside the whole keys.
std::vector<Statement> FdwSource::select_by_keys(const Selection& selection, const rows::KeySet& keys,
                                                 std::span<const uint32> numbers) const {
  if (dynamic_cast<const ForeignQuery*>(selection.from->dialect.get()) == nullptr) {
    return MysqlSource::select_by_keys(selection, keys, numbers);
  }
  const bool is_composite = selection.link.size() > 1;
  const std::vector<uint32> wanted = source::matchable(selection, keys, numbers);
  std::vector<Statement> statements;
  const size_t size = is_composite ? source_fdw::spelled_keys_per_statement : wanted.size();
  source::add_in_chunks(statements, wanted, size, [&](std::span<const uint32> chunk) {
    return source::select_where(
        selection, cat(source_fdw::constant_lists_condition(selection, keys, chunk),
                       is_composite ? " AND " + source_fdw::constant_keys_condition(selection, keys, chunk) : ""));
  });
  return statements;
}

source::SchemaContents FdwSource::list_schemas(const source::Schemas& schemas,
                                               std::span<const source::SequenceName> sequences) const {
  source::SchemaContents declared = wrapper_.list_schemas(schemas, sequences);
  return declared.tables.empty() ? MysqlSource::list_schemas(schemas, sequences) : std::move(declared);
}

}  // namespace lu::source_mysql

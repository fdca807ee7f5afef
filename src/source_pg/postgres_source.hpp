// A PostgreSQL server as a source: a postgres_fdw or dblink_fdw server, reached with our own libpq connections.
#pragma once

#include "source/source.hpp"

namespace lu::source_pg {

using source::Access;
using source::Selection;
using source::Server;
using source::Statement;

extern const source::Driver driver;

// Its functions are in the files that are named after their subject: describe, select, snapshot and whole_tables.
class PostgresSource final : public source::Source {
 public:
  explicit PostgresSource(const Server& reached_by)
      : Source(reached_by, {.has_snapshots = true,
                            .pipelines = true,
                            .exact_keys = true,
                            .has_schemas = true,
                            .has_large_objects = true,
                            .hashes_rows = true,
                            .is_parallel_safe = true}) {}

  void get_ready() const override;
  [[nodiscard]] source::TableDefs describe(std::span<const source::Origin> origins, const std::string& search_path,
                                           bool for_load) const override;
  [[nodiscard]] std::unique_ptr<source::Snapshot> open(const Access& access, const std::string& shared) const override;
  [[nodiscard]] std::vector<Statement> select_by_keys(const Selection& selection, const rows::KeySet& keys,
                                                      std::span<const uint32> numbers) const override;
  [[nodiscard]] bool can_chain(const Selection& parent, const Columns& parent_columns,
                               const Selection& child) const override;
  [[nodiscard]] std::vector<Statement> select_chained(std::span<const source::Leg> legs) const override;
  [[nodiscard]] std::vector<Names> slice(std::span<const source::Slicing> tables, const Access& access) const override;
  [[nodiscard]] source::SchemaContents list_schemas(const source::Schemas& schemas,
                                                    std::span<const source::SequenceName> sequences) const override;
  [[nodiscard]] std::vector<source::SequenceState> read_sequences(const Names& sequences) const override;
  [[nodiscard]] Error missing_tables(const Names& labels) const override;
  void explain(const Error& error, const Selection& selection, const Access& access) const override;
};

Error password_required(const Server& server);

// The server with this name for the current role, or nothing if it does not lead to PostgreSQL.
std::optional<Server> find_postgres_server(std::string_view name);

}  // namespace lu::source_pg

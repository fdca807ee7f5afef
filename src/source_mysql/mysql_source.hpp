// A MySQL or MariaDB server as a source.
#pragma once

#include "source_mysql/table.hpp"

namespace lu::source_mysql {

using source::Access;

class MysqlSource : public source::Source {
 public:
  explicit MysqlSource(const Server& reached_by)
      : Source(reached_by, {.has_snapshots = true,
                            .pipelines = true,
                            .is_parallel_safe = true,
                            .speaks_mysql = true,
                            .has_own_equality = true,
                            .shares_only_if_quiet = true}) {}

  [[nodiscard]] source::TableDefs describe(std::span<const source::Origin> origins, const std::string& search_path,
                                           bool for_load) const override;
  [[nodiscard]] std::unique_ptr<source::Snapshot> open(const Access& access, const std::string& shared) const override;
  [[nodiscard]] std::vector<Statement> select_by_keys(const Selection& selection, const rows::KeySet& keys,
                                                      std::span<const uint32> numbers) const override;
  [[nodiscard]] std::vector<Names> slice(std::span<const source::Slicing> tables, const Access& access) const override;
  [[nodiscard]] source::SchemaContents list_schemas(const source::Schemas& schemas,
                                                    std::span<const source::SequenceName> sequences) const override;
  [[nodiscard]] Error missing_tables(const Names& labels) const override;

  // What describe() gives to describe_table(): for each origin, nothing if the source lacks it.
  [[nodiscard]] std::vector<std::optional<TableInfo>> read_tables(std::span<const source::Origin> origins) const;
};

}  // namespace lu::source_mysql

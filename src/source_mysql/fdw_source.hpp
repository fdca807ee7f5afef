// A server of mysql_fdw as a source. The wrapper is never called: its foreign tables only give names, privileges, and
// the types that queries and filters see. Those are PostgreSQL's SQL, and run in this database.
#pragma once

#include "source_fdw/wrapper_source.hpp"
#include "source_mysql/fdw_catalog.hpp"
#include "source_mysql/mysql_source.hpp"

namespace lu::source_mysql {

class FdwSource final : public MysqlSource {
 public:
  explicit FdwSource(const Server& reached_by) : MysqlSource(reached_by), wrapper_(reached_by) {}

  [[nodiscard]] source::TableDefs describe(std::span<const source::Origin> origins, const std::string& search_path,
                                           bool for_load) const override;
  [[nodiscard]] std::unique_ptr<source::Snapshot> open(const Access& access, const std::string& shared) const override;
  [[nodiscard]] std::vector<Statement> select_by_keys(const Selection& selection, const rows::KeySet& keys,
                                                      std::span<const uint32> numbers) const override;
  [[nodiscard]] source::SchemaContents list_schemas(const source::Schemas& schemas,
                                                    std::span<const source::SequenceName> sequences) const override;

  // With the declared types. It checks no privilege, since the executor does.
  [[nodiscard]] std::shared_ptr<const TableDef> describe_for_scan(const TableDef& declared) const;

 private:
  [[nodiscard]] std::shared_ptr<const TableDef> describe_declared(TableDef declared, std::optional<TableInfo> table,
                                                                  const source::Origin& origin) const;

  source_fdw::WrapperSource wrapper_;
};

}  // namespace lu::source_mysql

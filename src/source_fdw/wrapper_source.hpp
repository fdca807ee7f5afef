// Sources that are read with SQL in this database: any other wrapper, through its foreign tables, and this database
// itself, for a local population.
//
// Neither has a snapshot of its own, and a wrapper may compare keys more loosely than we do.
#pragma once

#include "source/source.hpp"

namespace lu::source_fdw {

using source::Access;
using source::Selection;
using source::Server;
using source::Statement;

// It claims every server, so it is added last.
extern const source::Driver driver;

// As opposed to this database.
inline bool is_foreign(const Server& server) { return server.oid != InvalidOid; }

// The schema of the server's foreign table that the origin means.
std::optional<std::string> foreign_schema(const Server& server, const source::Origin& origin);

// Restricts each column by itself, which is all that wrappers understand of a list.
std::string constant_lists_condition(const Selection& selection, const rows::KeySet& keys,
                                     std::span<const uint32> numbers);
// Spells each whole key out.
std::string constant_keys_condition(const Selection& selection, const rows::KeySet& keys,
                                    std::span<const uint32> numbers);
inline constexpr size_t spelled_keys_per_statement = 500;

class WrapperSource final : public source::Source {
 public:
  explicit WrapperSource(const Server& reached_by) : Source(reached_by, {.may_block = is_foreign(reached_by)}) {}

  [[nodiscard]] source::TableDefs describe(std::span<const source::Origin> origins, const std::string& search_path,
                                           bool for_load) const override;
  [[nodiscard]] std::unique_ptr<source::Snapshot> open(const Access& access, const std::string& shared) const override;
  [[nodiscard]] std::vector<Statement> select_by_keys(const Selection& selection, const rows::KeySet& keys,
                                                      std::span<const uint32> numbers) const override;
  [[nodiscard]] source::SchemaContents list_schemas(const source::Schemas& schemas,
                                                    std::span<const source::SequenceName> sequences) const override;
  [[nodiscard]] Error missing_tables(const Names& labels) const override;
};

}  // namespace lu::source_fdw

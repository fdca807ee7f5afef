// What a load asks a source about itself. On PostgreSQL, the number of round trips does not depend on that of tables.
#pragma once

#include "fetch/shape.hpp"
#include "fetch/statement.hpp"
#include "plan/slices.hpp"

namespace lu::load {

using TextRows = std::vector<Names>;

// A statement whose result has `columns` of type text.
fetch::Statement question(std::string sql, size_t columns, std::string context, Names parameters = {});

// The rows of each statement, with NULL as an empty string.
std::vector<TextRows> ask(const fetch::Source& source, const fetch::Access& access,
                          std::span<const fetch::Statement> statements);

// A source table, or one of its partitions or inheritance children.
struct Member {
  Oid oid = 0;
  std::string schema;
  std::string name;
  std::vector<Oid> parents;
  bool is_top = false;
  bool is_partition = false;
  bool has_storage = false;
  bool is_foreign = false;
  bool has_block_ranges = false;  // this role can read some of its blocks without scanning the others
  plan::TableStatistics statistics;
};

struct SourceSequence {
  std::string name;
  bool is_readable = false;
};

struct Survey {
  std::vector<std::vector<Member>> families;  // by origin
  // The members that have several parents, and all their ancestors, in a family or not. They have no statistics.
  std::vector<Member> forebears;
  // Of the whole schema. Partitions are not listed.
  Names tables;
  std::vector<SourceSequence> sequences;  // by name
};

Survey survey(const fetch::Source& source, std::span<const fetch::Origin> origins,
              const std::optional<std::string>& whole_schema);

}  // namespace lu::load

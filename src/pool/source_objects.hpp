// The large objects of a PostgreSQL source, read by the caller in the snapshot of the rows that name them.
#pragma once

#include "pool/readers.hpp"
#include "rows/large_objects.hpp"

namespace lu::pool {

// The columns that bring objects with them. A masked value is not the source's, so it names none there.
Columns copied_object_columns(const source::Abilities& source, const transform::ColumnMap& map);

class SourceObjects final : public rows::ObjectSource {
 public:
  SourceObjects(Readers& readers, size_t source) : readers_(readers), source_(source) {}

  rows::LargeObjects describe(std::span<const Oid> oids, std::span<const Oid> to_digest) override;
  void read(std::span<const rows::LargeObject> objects, const PieceVisitor& visit) override;
  // Visits every object that the role may read, and returns the number of the others.
  int64 list(const rows::OidVisitor& visit);

 private:
  void run(source::Statement statement, const std::function<void(rows::Fields)>& visit);

  Readers& readers_;
  size_t source_;
};

}  // namespace lu::pool

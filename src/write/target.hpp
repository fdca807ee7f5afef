// The seam between the engine and the places that rows are written to.
//
// A Target takes the rows that its tables should hold, and makes them hold those. It takes only rows that have passed
// through a ColumnMap. Whatever it writes is all or nothing, and is complete only when finish() has returned.
#pragma once

#include "rows/row.hpp"

namespace lu::rows {
struct EntityObjects;
}

namespace lu::write {

// Whose row it is, for a target that holds entities.
struct Scope {
  uint32 entity = 0;     // a position among the entities of the call
  bool is_owned = true;  // and not merely referenced
};

struct Counts {
  Oid table = InvalidOid;
  int64 fetched = 0;
  int64 inserted = 0;
  int64 updated = 0;
  int64 deleted = 0;
  int64 unchanged = 0;
};

// Tables are numbered as in the unit's model or the load's plan.
class Target {
 public:
  virtual ~Target() = default;

  // What a ColumnMap has to map the table's rows to.
  [[nodiscard]] virtual const TableDef& table(size_t table) const = 0;
  // Says, before any row is added, that some of the table's rows have only these columns.
  virtual void expect_only(size_t /*table*/, const Names& /*columns*/) {}
  // What it allocates in the current memory context may be freed when it returns.
  virtual void add(size_t table, const rows::MappedRow& row, Scope scope) = 0;
  // For a target outside this database's tables, after the entities' rows: the large objects that those name.
  virtual void add_objects(const rows::EntityObjects& /*objects*/) {}
  // By table. It is empty if the target has compared nothing.
  virtual std::vector<Counts> finish() = 0;

  // A load also says when each table's rows begin and end, so that the target can write as they come.
  virtual void begin_table(size_t /*table*/) {}
  virtual void end_table(size_t /*table*/) {}
  // Takes a tuple that a TupleFormer has made, if it can store that as it is.
  virtual bool try_add_tuple(size_t /*table*/, std::string_view /*tuple*/) { return false; }
  // Does a short piece of what is left to do for tables that have ended. False if there is none.
  virtual bool use_idle_time() { return false; }
};

}  // namespace lu::write

// Large objects: which ones a row names, and the one way in which they get from a source to a target.
//
// An object keeps its OID. It travels in pieces, and only if the target's differs. Each copy is marked with a comment,
// which a dump keeps and which goes with the object. An object without that mark is never changed.
#pragma once

#include "rows/row.hpp"

namespace lu::rows {

using OidVisitor = std::function<void(Oid)>;

// Whether it is `oid`, or has one inside: through domains such as `lo`, arrays and composite types.
bool may_name_objects(Oid type);
Columns object_columns(const TableDef& table);
// An OID that is visited need not name any object.
void for_each_oid(const pg::Value& value, const OidVisitor& visit);
void for_each_oid(Row row, const Columns& columns, const OidVisitor& visit);

inline constexpr int64 object_piece_bytes = int64{1} << 20U;
inline constexpr size_t objects_per_batch = 1000;
inline constexpr std::string_view copy_mark = "copied by lu_population";

struct LargeObject {
  Oid oid = InvalidOid;
  bool is_readable = true;
  bool is_owned = false;  // by the role that asked
  int64 size = 0;
  std::string digest = {};  // if it was asked for
  std::string comment = {};
};

using LargeObjects = std::map<Oid, LargeObject>;

// The question that describes objects, for any PostgreSQL server. It takes two arrays of OIDs: the objects, and those
// whose digests are wanted. Its answer has a row of text values for each object that exists.
const std::string& describe_objects_sql();
inline constexpr size_t described_object_columns = 5;
Names describe_objects_parameters(std::span<const Oid> oids, std::span<const Oid> to_digest);
LargeObjects parse_objects(const std::vector<Names>& answer);
// The condition that the current role may read row `m` of pg_largeobject_metadata.
extern const std::string_view object_is_readable_sql;

// All that it returns is from one snapshot.
class ObjectSource {
 public:
  using PieceVisitor = std::function<void(Oid oid, int64 offset, std::string_view bytes)>;

  virtual ~ObjectSource() = default;
  virtual LargeObjects describe(std::span<const Oid> oids, std::span<const Oid> to_digest) = 0;
  // In pieces of object_piece_bytes. An empty object has none.
  virtual void read(std::span<const LargeObject> objects, const PieceVisitor& visit) = 0;
};

class ObjectTarget {
 public:
  virtual ~ObjectTarget() = default;
  // With their digests.
  virtual LargeObjects find(std::span<const Oid> oids) = 0;
  // Whether the object was copied from the source at hand.
  [[nodiscard]] virtual bool is_copy(const LargeObject& object) const = 0;
  // Comes before any change to these objects.
  virtual void lock(std::span<const Oid> /*oids*/) {}
  virtual void create(Oid oid) = 0;
  virtual void clear(Oid oid) = 0;
  virtual void mark(Oid oid) = 0;
  virtual void write(Oid oid, int64 offset, std::string_view bytes) = 0;
  virtual void remove(Oid oid) = 0;
};

void for_each_batch(std::span<const Oid> oids, const std::function<void(std::span<const Oid>)>& visit);
Error unreadable_object(Oid oid);

// Makes the target's objects with these OIDs equal to the source's. `oids` is sorted, and has none twice.
void copy_objects(ObjectSource& source, ObjectTarget& target, std::span<const Oid> oids);

// The objects that the rows of a task's entities name.
struct EntityObjects {
  [[nodiscard]] std::vector<Oid> all() const;  // sorted

  std::shared_ptr<ObjectSource> source;
  std::map<uint32, std::set<Oid>> named;  // by entity
};

}  // namespace lu::rows

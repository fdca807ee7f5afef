#include "rows/large_objects.hpp"

#include "pg/types.hpp"

namespace lu::rows {
namespace {

std::vector<pg::Value> fields_of(Oid type, Datum composite) {
  TupleDesc layout = pg::call(lookup_rowtype_tupdesc_copy, type, -1);
  HeapTupleData tuple{};
  tuple.t_data = pg::call([&]() noexcept { return DatumGetHeapTupleHeader(composite); });
  tuple.t_len = HeapTupleHeaderGetDatumLength(tuple.t_data);
  RowBuffer buffer(layout->natts);
  const Row row = buffer.deform(tuple, layout);
  std::vector<pg::Value> fields;
  for (int position = 0; position < layout->natts; ++position) {
    if (!TupleDescAttr(layout, position)->attisdropped) {
      fields.emplace_back(TupleDescAttr(layout, position)->atttypid, row.values[position], row.nulls[position]);
    }
  }
  return fields;
}

Error clashing_object(const LargeObject& present) {
  return Error(sqlstate::unique_violation, cat("another large object has OID ", present.oid, " already"))
      .with_detail(present.is_readable ? "It differs from the source's, and was not copied from that source."
                                       : "It belongs to another role, and cannot be read.")
      .with_hint("Large objects keep their OIDs. Move that one to a new OID, or remove it with lo_unlink.");
}

struct ObjectChanges {
  std::vector<LargeObject> written;
  std::vector<Oid> adopted;
  std::vector<Oid> removed;
  std::vector<Oid> all;
};

void decide(const LargeObject* wanted, const LargeObject* present, const ObjectTarget& target, ObjectChanges& changes) {
  if (wanted != nullptr && !wanted->is_readable) {
    throw unreadable_object(wanted->oid);
  }
  if (wanted == nullptr) {
    if (present != nullptr && present->is_owned && target.is_copy(*present)) {
      changes.all.push_back(changes.removed.emplace_back(present->oid));
    }
  } else if (present != nullptr && present->is_readable && present->digest == wanted->digest) {
    // An equal one, such as a dump has brought, counts as a copy from now on. Two empty ones may be equal by chance.
    if (present->comment.empty() && present->is_owned && present->size > 0) {
      changes.all.push_back(changes.adopted.emplace_back(present->oid));
    }
  } else if (present == nullptr || (present->is_readable && target.is_copy(*present))) {
    changes.all.push_back(changes.written.emplace_back(*wanted).oid);
  } else {
    throw clashing_object(*present);
  }
}

const LargeObject* find_object(const LargeObjects& objects, Oid oid) {
  const auto found = objects.find(oid);
  return found == objects.end() ? nullptr : &found->second;
}

void copy_batch(ObjectSource& source, ObjectTarget& target, std::span<const Oid> oids) {
  const pg::ScratchMemory memory;
  const LargeObjects present = target.find(oids);
  std::vector<Oid> to_compare;
  std::ranges::transform(present, std::back_inserter(to_compare), [](const auto& object) { return object.first; });
  const LargeObjects wanted = source.describe(oids, to_compare);
  ObjectChanges changes;
  for (const Oid oid : oids) {
    decide(find_object(wanted, oid), find_object(present, oid), target, changes);
  }
  if (changes.all.empty()) {
    return;
  }
  target.lock(changes.all);
  std::ranges::for_each(changes.removed, [&](Oid oid) { target.remove(oid); });
  std::ranges::for_each(changes.adopted, [&](Oid oid) { target.mark(oid); });
  for (const LargeObject& object : changes.written) {
    pg::check_for_interrupts();
    present.contains(object.oid) ? target.clear(object.oid) : target.create(object.oid);
    target.mark(object.oid);
  }
  if (!changes.written.empty()) {
    source.read(changes.written, std::bind_front(&ObjectTarget::write, &target));
  }
}

}  // namespace

// NOLINTNEXTLINE(misc-no-recursion): no type contains itself
bool may_name_objects(Oid type) {
  if (type < FirstGenbkiObjectId) {
    return type == OIDOID || type == OIDARRAYOID;
  }
  return std::ranges::any_of(pg::types_within(type), may_name_objects);
}

Columns object_columns(const TableDef& table) {
  Columns columns;
  for (const Column& column : table.columns) {
    if (!column.generated && may_name_objects(column.base_type)) {
      columns.push_back(&column);
    }
  }
  return columns;
}

// NOLINTNEXTLINE(misc-no-recursion): no type contains itself
void for_each_oid(const pg::Value& value, const OidVisitor& visit) {
  if (value.is_null() || !may_name_objects(value.type())) {
    return;
  }
  const Oid type = value.type() == OIDOID ? Oid{OIDOID} : pg::call(getBaseType, value.type());
  std::vector<pg::Value> parts;
  if (type == OIDOID) {
    if (value.oid() != InvalidOid) {
      visit(value.oid());
    }
  } else if (pg::call(get_element_type, type) != InvalidOid) {
    parts = value.elements();
  } else if (pg::call(get_typtype, type) == TYPTYPE_COMPOSITE) {
    parts = fields_of(type, value.datum());
  }
  for (const pg::Value& part : parts) {
    for_each_oid(part, visit);
  }
}

void for_each_oid(Row row, const Columns& columns, const OidVisitor& visit) {
  for (const Column* column : columns) {
    for_each_oid({column->base_type, row.values[column->position], row.nulls[column->position]}, visit);
  }
}

// The search path may be the source's or the user's, so even operators are qualified.
constexpr std::string_view object_is_readable_sql = R"((
  pg_catalog.current_setting('lo_compat_privileges')::pg_catalog.bool
  OR pg_catalog.pg_has_role(m.lomowner, 'USAGE')
  OR EXISTS (SELECT FROM pg_catalog.aclexplode(m.lomacl) a
             WHERE a.privilege_type OPERATOR(pg_catalog.=) 'SELECT'
               AND (a.grantee OPERATOR(pg_catalog.=) '0' OR pg_catalog.pg_has_role(a.grantee, 'USAGE')))))";

// 262144 opens for reading, 2 seeks from the end, and lo_close returns zero. A digest is made of those of the pieces.
const std::string& describe_objects_sql() {
  static const std::string sql = cat(R"(
SELECT o.oid::pg_catalog.text, o.size::pg_catalog.text, o.is_owned::pg_catalog.text,
       CASE WHEN o.oid OPERATOR(pg_catalog.=) ANY ($2::pg_catalog.text::pg_catalog.oid[]) THEN (
         SELECT pg_catalog.encode(pg_catalog.sha256(COALESCE(pg_catalog.string_agg(
                  pg_catalog.sha256(pg_catalog.lo_get(o.oid, start, )",
                                     object_piece_bytes, R"()), '' ORDER BY start), '')), 'hex')
         FROM pg_catalog.generate_series(0, o.size OPERATOR(pg_catalog.-) 1, )",
                                     object_piece_bytes, R"() start) END,
       pg_catalog.obj_description(o.oid, 'pg_largeobject')
FROM pg_catalog.unnest($1::pg_catalog.text::pg_catalog.oid[]) wanted, LATERAL (
  SELECT m.oid, pg_catalog.pg_has_role(m.lomowner, 'USAGE') AS is_owned, CASE WHEN )",
                                     object_is_readable_sql, R"( THEN (
           SELECT pg_catalog.lo_lseek64(file, 0, 2) OPERATOR(pg_catalog.+) pg_catalog.lo_close(file)
           FROM pg_catalog.lo_open(m.oid, 262144) file) END AS size
  FROM pg_catalog.pg_largeobject_metadata m WHERE m.oid OPERATOR(pg_catalog.=) wanted OFFSET 0) o)");
  return sql;
}

Names describe_objects_parameters(std::span<const Oid> oids, std::span<const Oid> to_digest) {
  const auto array = [](std::span<const Oid> list) {
    return cat("{", join(list, ",", [](Oid oid) { return cat(oid); }), "}");
  };
  return {array(oids), array(to_digest)};
}

LargeObjects parse_objects(const std::vector<Names>& answer) {
  LargeObjects objects;
  for (const Names& row : answer) {
    Assert(row.size() == described_object_columns);
    const auto oid = static_cast<Oid>(std::stoul(row[0]));
    objects[oid] = {oid, !row[1].empty(), row[2] == "true", row[1].empty() ? 0 : std::stoll(row[1]), row[3], row[4]};
  }
  return objects;
}

void for_each_batch(std::span<const Oid> oids, const std::function<void(std::span<const Oid>)>& visit) {
  for (size_t start = 0; start < oids.size(); start += objects_per_batch) {
    visit(oids.subspan(start, std::min(objects_per_batch, oids.size() - start)));
  }
}

Error unreadable_object(Oid oid) {
  return Error(sqlstate::insufficient_privilege, cat("permission denied for large object ", oid, ", which a row names"))
      .with_hint("Grant SELECT on it to the role that reads it, or leave the column out with lu.skip_column.");
}

void copy_objects(ObjectSource& source, ObjectTarget& target, std::span<const Oid> oids) {
  Assert(std::ranges::is_sorted(oids));
  for_each_batch(oids, [&](std::span<const Oid> batch) { copy_batch(source, target, batch); });
}

std::vector<Oid> EntityObjects::all() const {
  std::set<Oid> oids;
  for (const auto& entity : named) {
    oids.insert(entity.second.begin(), entity.second.end());
  }
  return {oids.begin(), oids.end()};
}

}  // namespace lu::rows

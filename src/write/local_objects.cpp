#include "write/local_objects.hpp"

#include "catalog/definitions.hpp"
#include "catalog/extension_schema.hpp"
#include "catalog/tables.hpp"
#include "write/row_reader.hpp"

namespace lu::write {
namespace {

using pg::Value;
using rows::LargeObject;
using rows::LargeObjects;

constexpr int32 open_to_write = 0x20000;  // INV_WRITE
constexpr const char* only_catalogs = "pg_catalog, pg_temp";

void lock_objects(LOCKMODE mode) {
  pg::call(LockDatabaseObject, Oid{LargeObjectRelationId}, InvalidOid, uint16{0}, mode);
}

std::vector<pg::Row> query_catalogs(const std::string& sql, const pg::Row& parameters, Snapshot snapshot) {
  pg::LocalSettings settings;
  settings.set("search_path", only_catalogs);
  settings.set("jit", "off");
  return pg::query(sql, parameters, snapshot);
}

std::vector<Oid> first_oids(const std::vector<pg::Row>& rows) {
  std::vector<Oid> oids;
  std::ranges::transform(rows, std::back_inserter(oids), [](const pg::Row& row) { return row[0].oid(); });
  return oids;
}

std::string mark_start() { return cat(rows::copy_mark, " from server "); }

// Each row has an object that a clone has left without its mark, and the name of its server.
std::vector<pg::Row> unmarked_copies(std::string_view condition, const Value& parameter, Snapshot snapshot) {
  if (catalog::table_in_our_schema("cloned_object") == InvalidOid) {
    return {};
  }
  const catalog::AsExtensionOwner as_owner;
  return pg::query(cat(R"(
      SELECT object, srvname FROM lu.cloned_object c LEFT JOIN pg_foreign_server s ON s.oid = server
      WHERE made_in = (SELECT xmin FROM pg_largeobject_metadata WHERE oid = object) AND )",
                       condition),
                   {parameter}, snapshot);
}

LargeObjects describe_here(std::span<const Oid> oids, std::span<const Oid> to_digest, Snapshot snapshot) {
  const pg::ScratchMemory memory;
  const Names parameters = rows::describe_objects_parameters(oids, to_digest);
  std::vector<Names> answer;
  for (const pg::Row& row :
       query_catalogs(rows::describe_objects_sql(), {Value::of(parameters[0]), Value::of(parameters[1])}, snapshot)) {
    std::ranges::transform(row, std::back_inserter(answer.emplace_back()), &Value::text);
  }
  LargeObjects objects = rows::parse_objects(answer);
  const bool lacks_marks =
      std::ranges::any_of(objects, [](const auto& object) { return !object.second.comment.starts_with(mark_start()); });
  for (const pg::Row& row :
       lacks_marks ? unmarked_copies("object = ANY ($1)", Value::of(oids), snapshot) : std::vector<pg::Row>{}) {
    objects.at(row[0].oid()).comment = mark_start() + row[1].text();
  }
  return objects;
}

// The lock that lo_unlink takes would last for the transaction, and ours covers it.
void unlink_object(Oid oid) {
  pg::call([&]() noexcept {
    CHECK_FOR_INTERRUPTS();
    DirectFunctionCall1(be_lo_unlink, ObjectIdGetDatum(oid));
    UnlockDatabaseObject(LargeObjectRelationId, oid, 0, AccessExclusiveLock);
    CommandCounterIncrement();
  });
}

class LocalObjects final : public rows::ObjectTarget {
 public:
  LocalObjects(const std::string& server, const NamedObjects& named, Snapshot since, std::span<const Oid> tables)
      : server_(server), mark_(mark_start() + server), named_(named), since_(since), tables_(tables) {}

  LargeObjects find(std::span<const Oid> oids) override {
    return describe_here(oids, oids, pg::HeldSnapshot::latest().get());
  }

  // A server that no longer exists may be this one, under its old name.
  [[nodiscard]] bool is_copy(const LargeObject& object) const override {
    const std::string start = mark_start();
    return object.comment == mark_ ||
           (object.comment.starts_with(start) &&
            pg::call(get_foreign_server_oid, object.comment.substr(start.size()).c_str(), true) == InvalidOid);
  }

  // Whoever writes an object writes its mark again.
  void lock(std::span<const Oid> oids) override {
    lock_objects(ExclusiveLock);
    if (since_ != nullptr &&
        !std::ranges::includes(marks_of(oids, since_), marks_of(oids, pg::HeldSnapshot::latest().get()))) {
      throw Error(sqlstate::serialization_failure, "concurrent change of a large object")
          .with_hint("Run the transaction again.")
          .with_retry(Retry::concurrent_change);
    }
  }

  // Whoever owns the table must be able to use its rows.
  void create(Oid oid) override {
    const Oid owner = catalog::table_owner(named_.at(oid));
    const bool may_give = owner != InvalidOid && pg::call(has_privs_of_role, GetUserId(), owner);
    const pg::RunAs as_owner(may_give ? owner : GetUserId(), only_catalogs);
    pg::call([&]() noexcept { DirectFunctionCall1(be_lo_create, ObjectIdGetDatum(oid)); });
  }

  // The object keeps its owner and its grants.
  void clear(Oid oid) override {
    refuse_strange_owner(oid);
    pg::call([&]() noexcept {
      const Datum file = DirectFunctionCall2(be_lo_open, ObjectIdGetDatum(oid), Int32GetDatum(open_to_write));
      DirectFunctionCall2(be_lo_truncate64, file, Int64GetDatum(0));
      DirectFunctionCall1(be_lo_close, file);
    });
  }

  void mark(Oid oid) override {
    pg::call([&]() noexcept {
      CreateComments(oid, LargeObjectRelationId, 0, mark_.c_str());
      CommandCounterIncrement();
    });
  }

  void write(Oid oid, int64 offset, std::string_view bytes) override {
    const pg::ScratchMemory memory;
    pg::call([&]() noexcept {
      CHECK_FOR_INTERRUPTS();
      DirectFunctionCall3(be_lo_put, ObjectIdGetDatum(oid), Int64GetDatum(offset),
                          PointerGetDatum(cstring_to_text_with_len(bytes.data(), static_cast<int>(bytes.size()))));
    });
  }

  void remove(Oid oid) override { unlink_object(oid); }

 private:
  // Any role can make an object and give it the mark, and could then read what is written to it.
  void refuse_strange_owner(Oid oid) const {
    const pg::ScratchMemory memory;
    const std::vector<pg::Row> strangers =
        query_catalogs(R"(
        SELECT lomowner::regrole::text FROM pg_largeobject_metadata m
        WHERE m.oid = $1 AND NOT pg_has_role(lomowner, current_user, 'USAGE')
          AND NOT has_server_privilege(lomowner, $2, 'USAGE') AND has_table_privilege(lomowner, $3, 'SELECT') IS NOT TRUE
          AND NOT EXISTS (SELECT FROM pg_class c WHERE c.oid = ANY ($4) AND pg_has_role(lomowner, relowner, 'USAGE')))",
                       {Value::of(oid), Value::of(server_), Value::of(named_.at(oid)), Value::of(tables_)},
                       pg::HeldSnapshot::latest().get());
    if (!strangers.empty()) {
      throw Error(sqlstate::unique_violation, cat("another large object has OID ", oid, " already"))
          .with_detail(cat("It is marked as a copy, but its owner ", strangers.front()[0].text(),
                           " is not known to have a right to the source's contents."))
          .with_hint("Give it to the owner of the table that names it, or remove it with lo_unlink.");
    }
  }

  static std::set<std::string> marks_of(std::span<const Oid> oids, Snapshot snapshot) {
    std::set<std::string> places;
    for (const pg::Row& row : query_catalogs(
             "SELECT ctid FROM pg_description WHERE objoid = ANY ($1) AND classoid = 'pg_largeobject'::regclass",
             {Value::of(oids)}, snapshot)) {
      places.insert(row[0].text());
    }
    return places;
  }

  std::string server_;
  std::string mark_;
  const NamedObjects& named_;
  Snapshot since_;
  std::span<const Oid> tables_;
};

class StoredObjects final : public rows::ObjectSource, NonCopyable {
 public:
  explicit StoredObjects(Snapshot snapshot) : snapshot_(pg::call(RegisterSnapshot, snapshot)) {}
  ~StoredObjects() override {
    pg::release([&]() noexcept { UnregisterSnapshot(snapshot_); });
  }

  LargeObjects describe(std::span<const Oid> oids, std::span<const Oid> to_digest) override {
    return describe_here(oids, to_digest, snapshot_);
  }

  void read(std::span<const LargeObject> objects, const PieceVisitor& visit) override {
    rows::RowMemory memory;
    for (const LargeObject& object : objects) {
      for (int64 offset = 0; offset < object.size; offset += rows::object_piece_bytes) {
        memory.next_row();
        const bytea* const piece = pg::call([&]() noexcept {
          PushActiveSnapshot(snapshot_);
          const Datum bytes = DirectFunctionCall3(be_lo_get_fragment, ObjectIdGetDatum(object.oid),
                                                  Int64GetDatum(offset), Int32GetDatum(rows::object_piece_bytes));
          PopActiveSnapshot();
          return DatumGetByteaPP(bytes);
        });
        visit(object.oid, offset, {VARDATA_ANY(piece), VARSIZE_ANY_EXHDR(piece)});
      }
    }
  }

 private:
  Snapshot snapshot_;
};

std::vector<Oid> marked_copies(const std::string& server) {
  return first_oids(query_catalogs(
      "SELECT objoid FROM pg_description WHERE classoid = 'pg_largeobject'::regclass AND description = $1",
      {Value::of(mark_start() + server)}, pg::HeldSnapshot::latest().get()));
}

std::vector<Oid> own_copies_among(std::span<const Oid> oids) {
  std::vector<Oid> copies;
  const pg::HeldSnapshot snapshot = pg::HeldSnapshot::latest();
  rows::for_each_batch(oids, [&](std::span<const Oid> batch) {
    for (const auto& [oid, object] : describe_here(batch, {}, snapshot.get())) {
      if (object.is_owned && object.comment.starts_with(mark_start())) {
        copies.push_back(oid);
      }
    }
  });
  return copies;
}

// Each partition counts as a table.
std::vector<Oid> tables_naming_objects() {
  std::set<Oid> tables;
  for (const pg::Row& row : query_catalogs(R"(
           SELECT atttypid, array_agg(attrelid) FROM pg_attribute JOIN pg_class c ON c.oid = attrelid
           WHERE attrelid >= $1 AND relkind = 'r' AND relpersistence <> 't' AND attnum > 0 AND NOT attisdropped
           GROUP BY atttypid)",
                                           {Value::of(Oid{FirstNormalObjectId})}, pg::HeldSnapshot::latest().get())) {
    for (const Value& table : rows::may_name_objects(row[0].oid()) ? row[1].elements() : std::vector<Value>{}) {
      tables.insert(table.oid());
    }
  }
  return {tables.begin(), tables.end()};
}

// Below SQL, so that a row counts whether or not the role may see it.
void find_named(const TableDef& table, std::span<const Oid> oids, const rows::OidVisitor& visit) {
  const pg::ScratchMemory memory;
  const LocalTable local(table);
  const pg::HeldSnapshot snapshot = pg::HeldSnapshot::latest();
  RowReader reader(local, snapshot.get());
  Columns unindexed;
  for (const Column& column : table.columns) {
    if (column.base_type == OIDOID && reader.has_index({&column})) {
      rows::KeySet keys({&column});
      for (const Oid oid : oids) {
        const Datum key = ObjectIdGetDatum(oid);
        keys.insert(&key);
      }
      reader.scan({&column}, keys,
                  [&](rows::Place, rows::Row row, uint32) { rows::for_each_oid(row, {&column}, visit); });
    } else if (rows::may_name_objects(column.base_type)) {
      unindexed.push_back(&column);
    }
  }
  if (!unindexed.empty()) {
    reader.scan_all([&](rows::Place, rows::Row row, uint32) { rows::for_each_oid(row, unindexed, visit); });
  }
}

}  // namespace

void copy_objects_here(rows::ObjectSource& source, const std::string& server, const NamedObjects& named, Snapshot since,
                       std::span<const Oid> tables) {
  if (named.empty()) {
    return;
  }
  lock_objects(since == nullptr ? ExclusiveLock : AccessShareLock);
  std::vector<Oid> oids;
  std::ranges::transform(named, std::back_inserter(oids), [](const auto& object) { return object.first; });
  LocalObjects target(server, named, since, tables);
  rows::copy_objects(source, target, oids);
}

void hand_over_copies(const std::string& server, const NamedObjects& named) {
  const pg::ScratchMemory memory;
  std::vector<Oid> oids;
  std::vector<Oid> tables;
  for (const auto& [oid, table] : named) {
    oids.push_back(oid);
    tables.push_back(table);
  }
  const std::string may_become = PG_VERSION_NUM >= 160000 ? "SET" : "MEMBER";
  for (const pg::Row& row : query_catalogs(R"(
           SELECT m.oid, format('ALTER LARGE OBJECT %s OWNER TO %s', m.oid, relowner::regrole)
           FROM unnest($1, $2) named(object, holder) JOIN pg_class c ON c.oid = holder
                JOIN pg_largeobject_metadata m ON m.oid = object
           WHERE lomowner = $3 AND relowner <> $3 AND obj_description(m.oid, 'pg_largeobject') = $4
             AND pg_has_role(relowner, 'USAGE') AND pg_has_role(relowner, $5))",
                                           {Value::of(oids), Value::of(tables), Value::of(GetUserId()),
                                            Value::of(mark_start() + server), Value::of(may_become)},
                                           pg::HeldSnapshot::latest().get())) {
    pg::query(row[1].text());
    // Ours covers it, as in unlink_object().
    pg::call(UnlockDatabaseObject, Oid{LargeObjectRelationId}, row[0].oid(), uint16{0}, LOCKMODE{AccessExclusiveLock});
  }
}

void add_stored_oids(const TableDef& table, const Columns& columns, std::vector<Oid>& oids) {
  if (!columns.empty()) {
    const LocalTable local(table);
    RowReader(local, pg::HeldSnapshot::latest().get()).scan_all([&](rows::Place, rows::Row row, uint32) {
      rows::for_each_oid(row, columns, [&](Oid oid) { oids.push_back(oid); });
    });
  }
}

void remove_unnamed_copies(std::vector<Oid> oids) {
  std::ranges::sort(oids);
  oids.erase(std::unique(oids.begin(), oids.end()), oids.end());
  if (oids.empty() || own_copies_among(oids).empty()) {
    return;
  }
  lock_objects(AccessExclusiveLock);
  oids = own_copies_among(oids);
  std::vector<bool> is_named(oids.size());
  for (const TableDef& table : catalog::read_tables(tables_naming_objects())) {
    find_named(table, oids, [&](Oid oid) {
      if (const auto found = std::ranges::lower_bound(oids, oid); found != oids.end() && *found == oid) {
        is_named[found - oids.begin()] = true;
      }
    });
  }
  for (size_t i = 0; i < oids.size(); ++i) {
    if (!is_named[i]) {
      const pg::ScratchMemory memory;
      unlink_object(oids[i]);
    }
  }
}

std::vector<Oid> copies_from(const std::string& server) {
  const pg::ScratchMemory memory;
  std::vector<Oid> copies = marked_copies(server);
  std::ranges::copy(first_oids(unmarked_copies("srvname = $1", Value::of(server), pg::HeldSnapshot::latest().get())),
                    std::back_inserter(copies));
  return copies;
}

void unmark_copies(const std::string& server, const std::function<void(const std::set<Oid>&)>& describe) {
  const pg::ScratchMemory memory;
  const std::vector<Oid> copies = own_copies_among(marked_copies(server));
  if (copies.empty()) {
    return;
  }
  for (const Oid oid : copies) {
    pg::call(DeleteComments, oid, Oid{LargeObjectRelationId}, 0);
  }
  describe({copies.begin(), copies.end()});
  const catalog::AsExtensionOwner as_owner;
  pg::query(R"(
      INSERT INTO lu.cloned_object SELECT oid, xmin, $2 FROM pg_largeobject_metadata WHERE oid IN (SELECT unnest($1))
      ON CONFLICT (object) DO UPDATE SET made_in = excluded.made_in, server = excluded.server)",
            {Value::of(copies), Value::of(pg::call(get_foreign_server_oid, server.c_str(), false))});
}

std::shared_ptr<rows::ObjectSource> stored_objects(Snapshot snapshot) {
  return std::make_shared<StoredObjects>(snapshot);
}

}  // namespace lu::write

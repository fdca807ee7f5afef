// Reads, locks and writes the rows of a unit's instance table. A call holds an instance's row lock for its whole turn.
#include "unit/instances.hpp"

#include "catalog/definitions.hpp"
#include "write/local_target.hpp"

namespace lu::unit {
namespace {

using rows::Row;

constexpr size_t column_count = instance_lagging_since + 1;

constexpr int follow_mark = -1;
// A generated instance has nothing to follow.
constexpr std::string_view is_unmarked_sql = "stored AND (lagging[1] < 0) IS NOT TRUE AND synced_at < 'infinity'";

std::string table_sql(const Model& model) { return sql_name(model.instance_table.schema, model.instance_table.name); }

std::string id_list(const Model& model) { return join(stored_id_names(model.id_columns().size())); }

// The owner could have altered it, and it is read and written by position.
const TableDef& checked_table(const Model& model) {
  constexpr std::array<Oid, column_count - 1> types{BOOLOID, TIMESTAMPTZOID, INT8OID, INT4ARRAYOID,
                                                    TIMESTAMPTZARRAYOID};
  const std::vector<Column>& columns = model.instance_table.columns;
  const size_t width = column_count + model.id_columns().size() - 1;
  if (columns.size() != width || std::cmp_not_equal(columns.back().position + 1, width) ||
      model.instance_table.partitioned ||
      !std::ranges::equal(std::span(columns).subspan(1, types.size()), types, {}, &Column::type)) {
    throw Error(sqlstate::wrong_state, cat("table ", model.instance_table.label, ", which lists the instances of unit ",
                                           in_quotes(model.unit.name), ", has been altered"))
        .with_hint("Drop the unit and create it again. Its rows stay.");
  }
  return model.instance_table;
}

void read_row(rows::Place place, Row row, Instance& instance) {
  const auto value = [&](InstanceColumn column, Oid type) {
    return pg::Value(type, row.values[column], row.nulls[column]);
  };
  if (!value(instance_stored, BOOLOID).boolean()) {
    instance.root_was_written = true;
    return;
  }
  instance.place = place;
  instance.is_stored = !row.nulls[instance_synced_at];
  instance.synced_at = value(instance_synced_at, TIMESTAMPTZOID).integer();
  instance.revision = value(instance_revision, INT8OID).integer();
  const std::vector<pg::Value> populations = value(instance_lagging, INT4ARRAYOID).elements();
  const std::vector<pg::Value> times = value(instance_lagging_since, TIMESTAMPTZARRAYOID).elements();
  for (size_t i = 0; i < std::min(populations.size(), times.size()); ++i) {
    instance.lagging.emplace_back(populations[i].integer(), times[i].integer());
  }
}

// What a sync makes of an instance's row.
Instance after_sync(const Model& model, const Instance& before, const std::vector<Duty>& duties, TimestampTz now,
                    const FollowMark* mark) {
  Instance after{.place = before.place, .synced_at = now, .revision = model.unit.revision, .lagging = {}};
  if (mark != nullptr) {
    after.lagging.emplace_back(follow_mark, now);
  }
  for (size_t link = 0; link < duties.size(); ++link) {
    const Population& population = *model.links[link].population;
    if (duties[link] != Duty::runs) {
      after.lagging.emplace_back(population.id, before.last_sync(population).value_or(DT_NOBEGIN));
    } else if (mark != nullptr && !mark->is_fed[link]) {
      after.lagging.emplace_back(population.id, now);
    }
  }
  return after;
}

// For an instance that a follower has looked at, and cannot sync.
Instance passed_over(Instance instance) {
  std::erase_if(instance.lagging, [](const auto& late) { return late.first == follow_mark; });
  instance.lagging.emplace(instance.lagging.begin(), follow_mark, DT_NOBEGIN);
  return instance;
}

void update_row(write::TableWriter& writer, const rows::KeySet& ids, uint32 id, const Instance& instance) {
  std::array<Datum, column_count + INDEX_MAX_KEYS> values{
      ids[id][0], BoolGetDatum(true), TimestampTzGetDatum(instance.synced_at), Int64GetDatum(instance.revision)};
  std::array<bool, values.size()> nulls{};
  std::copy_n(ids[id] + 1, ids.types().size() - 1, values.begin() + column_count);
  std::vector<Datum> populations;
  std::vector<Datum> times;
  for (const auto& [population, time] : instance.lagging) {
    populations.push_back(Int32GetDatum(population));
    times.push_back(TimestampTzGetDatum(time));
  }
  nulls[instance_lagging] = nulls[instance_lagging_since] = populations.empty();
  if (!populations.empty()) {
    values[instance_lagging] = pg::Value::array(INT4OID, populations).datum();
    values[instance_lagging_since] = pg::Value::array(TIMESTAMPTZOID, times).datum();
  }
  writer.leaf(0).update(instance.place.tid, writer.slot_of({values.data(), nulls.data()}));
}

std::vector<Instance> read_with(write::RowReader& reader, const Model& model, const rows::KeySet& ids) {
  std::vector<Instance> instances(ids.size());
  reader.scan_some(stored_id_columns(model), ids, ids.numbers(),
                   [&](rows::Place place, Row row, uint32 key) { read_row(place, row, instances[key]); });
  return instances;
}

// The usual re-sync, which then starts no executor.
std::optional<Instance> lock_if_stored(const Model& model, const rows::KeySet& id) {
  const write::LocalTable table(checked_table(model));
  const pg::HeldSnapshot snapshot = pg::HeldSnapshot::of_statement();
  write::RowReader reader(table, snapshot.get());
  const Instance instance = read_with(reader, model, id).front();
  return instance.place.exists() && reader.lock_if_current(instance.place, LockTupleNoKeyExclusive)
             ? std::optional(instance)
             : std::nullopt;
}

void write_endings(const Model& model, const rows::KeySet& ids, const std::vector<Instance>& instances,
                   const std::vector<Ending>& endings, const std::vector<Duty>& duties, TimestampTz now,
                   const FollowMark* mark) {
  const write::LocalTable table(checked_table(model));
  const pg::HeldSnapshot snapshot = pg::HeldSnapshot::of_statement();
  write::TableWriter writer(table, CMD_UPDATE, write::Triggers::none, snapshot.get());
  rows::RowMemory memory;
  for (uint32 id = 0; id < ids.size(); ++id) {
    memory.next_row();
    const Instance& instance = instances[id];
    if (endings[id] == Ending::synced) {
      update_row(writer, ids, id, after_sync(model, instance, duties, now, mark));
    } else if (endings[id] == Ending::deleted || !instance.is_stored) {
      writer.leaf(0).remove(instance.place.tid);
    } else if (mark != nullptr) {
      update_row(writer, ids, id, passed_over(instance));
    }
  }
}

bool has_latest_transaction_id() {
  return pg::call([]() noexcept { return GetCurrentTransactionId() + 1 == ReadNextTransactionId(); });
}

}  // namespace

void check_id_count(const Model& model, int64 count) {
  if (count > max_ids_per_call) {
    throw Error(sqlstate::limit_exceeded,
                cat("a call can take at most ", max_ids_per_call, " ids of unit ", in_quotes(model.unit.name)))
        .with_hint("Work in parts, with a call for each.");
  }
}

Columns stored_id_columns(const Model& model) {
  Columns columns = checked_table(model).all_columns();
  columns.erase(columns.begin() + instance_stored, columns.begin() + column_count);
  return columns;
}

std::optional<TimestampTz> Instance::last_sync(const Population& population) const {
  const auto late = std::ranges::find(lagging, population.id, &std::pair<int, TimestampTz>::first);
  const TimestampTz time = late == lagging.end() ? synced_at : late->second;
  const int64 synced_revision = revision < 0 ? ~revision : revision;
  return is_stored && population.linked_revision <= synced_revision && time != DT_NOBEGIN ? std::optional(time)
                                                                                          : std::nullopt;
}

bool Instance::is_fed(const Population& population) const {
  return !lagging.empty() && lagging.front().first == follow_mark && lagging.front().second != DT_NOBEGIN &&
         std::ranges::count(lagging, population.id, &std::pair<int, TimestampTz>::first) == 0;
}

// Row locks, since thousands of advisory locks would exhaust the lock table. Sorted, so that calls cannot deadlock.
std::vector<Instance> lock_instances(Model& model, const rows::KeySet& ids) {
  if (const std::optional<Instance> instance = ids.size() == 1 ? lock_if_stored(model, ids) : std::nullopt) {
    return {*instance};
  }
  if (model.lock_instances == nullptr) {
    model.lock_instances = std::make_unique<pg::KeptStatement>(
        cat("INSERT INTO ", table_sql(model), " (", id_list(model), ", stored) SELECT *, true FROM (",
            select_ids_sql(model), ") given(", id_list(model), ") ORDER BY ", id_list(model), " ON CONFLICT (",
            id_list(model), ", stored) DO UPDATE SET revision = NULL WHERE false"));
  }
  model.lock_instances->run(id_arrays(ids));
  return read_instances(model, ids, pg::HeldSnapshot::of_statement().get());
}

std::vector<Instance> read_instances(const Model& model, const rows::KeySet& ids, Snapshot snapshot) {
  const write::LocalTable table(checked_table(model));
  write::RowReader reader(table, snapshot);
  return read_with(reader, model, ids);
}

rows::KeySet read_stored_ids(const Model& model) {
  const write::LocalTable table(checked_table(model));
  const pg::HeldSnapshot snapshot = pg::HeldSnapshot::of_statement();
  rows::KeySet ids(model.id_columns());
  rows::KeyReader id_of(stored_id_columns(model), model.id_columns());
  write::RowReader(table, snapshot.get()).scan_all([&](rows::Place, Row row, uint32) {
    if (!row.nulls[instance_synced_at]) {
      ids.insert(id_of.read(row));
      check_id_count(model, ids.size());
    }
  });
  return ids;
}

// The row of a synced instance gets a transaction id that is no lower than those of its rows, which tells the rows that
// are written later. A subtransaction has a new one.
void record_instances(const Model& model, const rows::KeySet& ids, const std::vector<Instance>& instances,
                      const std::vector<Ending>& endings, const std::vector<Duty>& duties, TimestampTz now,
                      const FollowMark* mark) {
  const auto write = [&] {
    write_endings(model, ids, instances, endings, duties, now, mark);
    return pg::Outcome::keep;
  };
  if (std::ranges::count(endings, Ending::synced) == 0 || has_latest_transaction_id()) {
    write();
  } else {
    pg::subtransaction(write);
  }
}

void record_generated(const Model& model, const rows::KeySet& ids) {
  pg::query(cat("INSERT INTO ", table_sql(model), " (", id_list(model), ", stored, synced_at, revision) ",
                select_ids_sql(model), ", true, 'infinity', ", model.unit.revision),
            id_arrays(ids));
}

void mark_written_roots(const Model& model, const rows::KeySet& written, const rows::KeySet& deleted) {
  if (!deleted.empty()) {
    pg::query(cat("DELETE FROM ", table_sql(model), " WHERE NOT stored AND (", id_list(model), ") IN (",
                  select_ids_sql(model), ")"),
              id_arrays(deleted));
  }
  if (!written.empty()) {
    pg::query(cat("INSERT INTO ", table_sql(model), " (", id_list(model), ", stored) ", select_ids_sql(model),
                  ", false ON CONFLICT DO NOTHING"),
              id_arrays(written));
  }
}

// The table's statistics may be from when no row had a mark.
rows::KeySet read_unmarked_ids(const Model& model) {
  checked_table(model);
  pg::LocalSettings settings;
  settings.set("search_path", "pg_catalog, pg_temp");
  settings.set("enable_seqscan", "off");
  settings.set("enable_bitmapscan", "off");  // only a plain scan marks dead entries
  settings.set("jit", "off");
  rows::KeySet ids(model.id_columns());
  std::vector<Datum> id;
  for (const pg::Row& row :
       pg::query(cat("SELECT ", id_list(model), " FROM ", table_sql(model), " WHERE ", is_unmarked_sql))) {
    id.clear();
    std::ranges::transform(row, std::back_inserter(id), &pg::Value::datum);
    ids.insert(id.data());
  }
  return ids;
}

bool index_unmarked_ids(const Model& model) {
  const Oid table = checked_table(model).oid;
  const catalog::AsExtensionOwner as_owner;
  if (!pg::query("SELECT FROM pg_index WHERE indrelid = $1 AND indpred IS NOT NULL", {pg::Value::of(table)}).empty()) {
    return true;
  }
  if (!pg::call(ConditionalLockRelationOid, table, ShareLock)) {
    return false;
  }
  pg::query(cat("CREATE INDEX ON ", table_sql(model), " (stored) WHERE ", is_unmarked_sql));
  return true;
}

}  // namespace lu::unit

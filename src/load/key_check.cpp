#include "load/key_check.hpp"

#include "catalog/tables.hpp"
#include "write/rights.hpp"
#include "write/targets.hpp"

namespace lu::load {
namespace {

constexpr uint32 keys_per_batch = 100'000;
constexpr size_t bytes_per_batch = size_t{16} << 20U;
constexpr int max_join_kilobytes = 64 * 1024;

TableDef read_locked(Oid table) {
  pg::call(LockRelationOid, table, AccessShareLock);
  return catalog::read_table(table);
}

}  // namespace

// Hands distinct keys on, a bounded number at a time.
class KeyCheck::Batches {
 public:
  Batches(const Columns& columns, std::function<void(const rows::KeySet&)> use)
      : columns_(columns), use_(std::move(use)) {}

  void add(rows::Key key) {
    const pg::UseMemory use(memory_);
    (keys_ ? *keys_ : keys_.emplace(columns_)).insert(key);
    if (keys_->size() == keys_per_batch || MemoryContextMemAllocated(memory_.get(), false) > bytes_per_batch) {
      flush();
    }
  }

  void flush() {
    if (keys_) {
      const pg::UseMemory use(memory_);
      use_(*keys_);
    }
    keys_.reset();
    memory_.reset();
  }

 private:
  const Columns& columns_;
  std::function<void(const rows::KeySet&)> use_;
  pg::Memory memory_;
  std::optional<rows::KeySet> keys_;
};

KeyCheck::End::End(Oid oid, const Names& names)
    : table(read_locked(oid)), local(table), columns(table.find_all(names)) {}

KeyCheck::KeyCheck(const ForeignKey& key)
    : key_(key), child_(key.child, key.child_columns), parent_(key.parent, key.parent_columns) {}

Error KeyCheck::violation(std::string detail) const {
  Error error(sqlstate::foreign_key_violation,
              cat("a row of table ", child_.table.label, " violates foreign key constraint ", in_quotes(key_.name)));
  error.schema = child_.table.schema;
  error.table = child_.table.name;
  error.constraint = key_.name;
  return std::move(error)
      .with_detail(std::move(detail))
      .with_hint("Load both tables together, or correct the row. No referential action runs.");
}

bool KeyCheck::is_complete(rows::Row key) const {
  const auto nulls = static_cast<size_t>(std::count(key.nulls, key.nulls + child_.columns.size(), true));
  if (key_.match_full && nulls > 0 && nulls < child_.columns.size()) {
    throw violation("MATCH FULL does not allow mixing of null and nonnull key values.");
  }
  return nulls == 0;
}

std::vector<bool> KeyCheck::find(const rows::KeySet& keys, const End& from, const End& in) const {
  std::vector<uint32> originals;
  const rows::KeySet converted = write::convert_keys(keys, from.columns, in.columns, originals);
  std::vector<bool> found(keys.size());
  write::RowReader(in.local, snapshot_.get()).scan(in.columns, converted, [&](rows::Place, rows::Row, uint32 key) {
    found[originals[key]] = true;
  });
  return found;
}

void KeyCheck::require_parents(const rows::KeySet& keys) const {
  const std::vector<bool> found = find(keys, child_, parent_);
  if (const auto missing = std::find(found.begin(), found.end(), false); missing != found.end()) {
    throw violation(cat("Key ", rows::describe_key(child_.columns, keys[missing - found.begin()]),
                        " is not present in table ", parent_.table.label, "."));
  }
}

// The server's own join is a query, so it would miss the rows that forced row security hides from a table's owner.
void KeyCheck::all_rows(Oid constraint) {
  Trigger trigger{};
  trigger.tgname = const_cast<char*>(key_.name.c_str());
  trigger.tgconstrrelid = key_.parent;
  trigger.tgconstraint = constraint;
  if (write::may_read(child_.table) && write::may_read(parent_.table)) {
    const std::string line = cat("checking foreign key ", in_quotes(key_.name), " from table ", child_.table.label,
                                 " to table ", parent_.table.label, " after the load");
    const pg::ErrorContext context(line);
    pg::LocalSettings settings;
    settings.set("maintenance_work_mem", cat(std::min(maintenance_work_mem, max_join_kilobytes)));
    settings.set("jit", "off");
    if (pg::call(RI_Initial_Check, &trigger, child_.local.relation(), parent_.local.relation())) {
      return;
    }
  }
  Batches batches(child_.columns, [&](const rows::KeySet& keys) { require_parents(keys); });
  std::array<Datum, INDEX_MAX_KEYS> values{};
  std::array<bool, INDEX_MAX_KEYS> nulls{};
  write::RowReader(child_.local, snapshot_.get()).scan_all([&](rows::Place, rows::Row row, uint32) {
    for (size_t i = 0; i < child_.columns.size(); ++i) {
      values.at(i) = row.values[child_.columns[i]->position];
      nulls.at(i) = row.nulls[child_.columns[i]->position];
    }
    if (is_complete({values.data(), nulls.data()})) {
      batches.add(values.data());
    }
  });
  batches.flush();
}

void KeyCheck::parents_exist(Spool& needed) {
  Batches batches(child_.columns, [&](const rows::KeySet& keys) { require_parents(keys); });
  needed.for_each([&](int64, rows::Row key) {
    if (is_complete(key)) {
      batches.add(key.values);
    }
  });
  batches.flush();
}

// The child table may have no index for the key, so it is searched only for the values that have really gone.
void KeyCheck::no_children_need(Spool& removed) {
  Batches gone(parent_.columns, [&](const rows::KeySet& keys) {
    const std::vector<bool> found = find(keys, parent_, child_);
    if (const auto used = std::find(found.begin(), found.end(), true); used != found.end()) {
      throw violation(cat("Key ", rows::describe_key(parent_.columns, keys[used - found.begin()]),
                          " is no longer present in table ", parent_.table.label, "."));
    }
  });
  Batches candidates(parent_.columns, [&](const rows::KeySet& keys) {
    const std::vector<bool> is_back = find(keys, parent_, parent_);
    for (uint32 key = 0; key < keys.size(); ++key) {
      if (!is_back[key]) {
        gone.add(keys[key]);
      }
    }
  });
  removed.for_each([&](int64, rows::Row key) {
    if (std::count(key.nulls, key.nulls + parent_.columns.size(), true) == 0) {
      candidates.add(key.values);
    }
  });
  candidates.flush();
  gone.flush();
}

}  // namespace lu::load

#include "load/key_ledger.hpp"

#include "load/key_check.hpp"
#include "write/diff.hpp"

namespace lu::load {
namespace {

constexpr int ledger_kilobytes = 1024;  // a load may have hundreds

Oid constraint_of(const ForeignKey& key) {
  if (key.has_period) {
    throw Error(sqlstate::not_supported, cat("cannot check foreign key ", in_quotes(key.name), ", which has a PERIOD"))
        .with_hint("Drop the key for the load and add it again afterwards.");
  }
  return key.oid;
}

TupleDesc layout_of(TupleDesc table, const Columns& columns) {
  return pg::call([&]() noexcept {
    TupleDesc layout = CreateTemplateTupleDesc(static_cast<int>(columns.size()));
    for (size_t i = 0; i < columns.size(); ++i) {
      TupleDescCopyEntry(layout, static_cast<AttrNumber>(i + 1), table,
                         static_cast<AttrNumber>(columns[i]->position + 1));
    }
    return layout;
  });
}

}  // namespace

KeyLedger::KeyLedger(const Plan& plan) : plan_(plan), keys_(plan.references.all.size()), watched_(plan.tables.size()) {
  const auto step_at = [&](const write::KeyEnd& end) {
    return end.table == write::outside ? nullptr : &plan.steps[end.table];
  };
  for (size_t number = 0; number < keys_.size(); ++number) {
    const write::Reference& reference = plan.references.all[number];
    const Step* const child = step_at(reference.child);
    const Step* const parent = step_at(reference.parent);
    keys_[number].constraint = constraint_of(reference.key);
    // Rows that were there may break a key that is NOT VALID.
    keys_[number].is_joined = (child != nullptr && child->has_only_new_rows()) ||
                              (parent != nullptr && parent->replaces_rows && reference.key.validated);
  }
  // The user's own code could change rows behind the load's back.
  if (std::ranges::none_of(plan.steps, &Step::waits_for_parents)) {
    watch_integer_keys();
  }
}

void KeyLedger::watch_integer_keys() {
  const auto can_watch = [&](const write::KeyEnd& end) {
    return end.is_whole && plan_.steps[end.table].method == Method::bulk && end.columns.size() == 1 &&
           rows::is_integer(end.columns[0]->base_type) && !end.columns[0]->generated;
  };
  const auto watch = [&](const write::KeyEnd& end) {
    return &watched_[end.table].try_emplace(end.columns[0]->position, free_pages_).first->second;
  };
  for (size_t number = 0; number < keys_.size(); ++number) {
    if (const write::Reference& key = plan_.references.all[number]; can_watch(key.child) && can_watch(key.parent)) {
      keys_[number].child_values = watch(key.child);
      keys_[number].parent_values = watch(key.parent);
    }
  }
}

int KeyLedger::watched_width(size_t table) const {
  return watched_[table].empty() ? 0 : watched_[table].rbegin()->first + 1;
}

bool KeyLedger::notes_removed(size_t table) const {
  return std::ranges::any_of(plan_.references.arriving[table], [&](size_t key) { return !keys_[key].is_joined; });
}

void KeyLedger::note_written(size_t table, const write::LocalTable& local, uint16 leaf, rows::Row row,
                             const rows::Row* other) {
  for (const size_t number : plan_.references.leaving[table]) {
    if (const write::KeyEnd& end = plan_.references.all[number].child; !keys_[number].is_joined && end.leaves[leaf]) {
      note(keys_[number].needed, local, end.columns, row, other);
    }
  }
}

void KeyLedger::note_removed(size_t table, const write::LocalTable& local, uint16 leaf, rows::Row row,
                             const rows::Row* other) {
  for (const size_t number : plan_.references.arriving[table]) {
    if (const write::KeyEnd& end = plan_.references.all[number].parent; !keys_[number].is_joined && end.leaves[leaf]) {
      note(keys_[number].removed, local, end.columns, row, other);
    }
  }
}

void KeyLedger::note(std::unique_ptr<Spool>& spool, const write::LocalTable& local, const Columns& columns,
                     rows::Row row, const rows::Row* other) {
  if (other != nullptr && std::ranges::all_of(columns, [&](const Column* column) {
        return write::same_value(local.layout(), column->position, row, *other);
      })) {
    return;
  }
  if (spool == nullptr) {
    const pg::UseMemory use(memory_);
    spool = std::make_unique<Spool>(layout_of(local.layout(), columns), ledger_kilobytes, owner_);
  }
  std::array<bool, INDEX_MAX_KEYS> nulls{};
  for (size_t i = 0; i < columns.size(); ++i) {
    const int position = columns[i]->position;
    nulls.at(i) = row.nulls[position];
    // A pointer into a TOAST table would not outlive that table's file.
    const bool is_toasted = !nulls.at(i) && TupleDescAttr(local.layout(), position)->attlen == -1;
    values_[i] = is_toasted
                     ? PointerGetDatum(pg::call(pg_detoast_datum_packed,
                                                reinterpret_cast<varlena*>(DatumGetPointer(row.values[position]))))
                     : row.values[position];
  }
  // In the order of an integer key, the lookups meet each value once and read the index from end to end.
  const bool is_integer = !nulls[0] && rows::is_integer(columns[0]->base_type);
  spool->add(is_integer ? DatumGetInt64(values_[0]) : 0, {values_.data(), nulls.data()});
}

void KeyLedger::check() {
  for (size_t number = 0; number < keys_.size(); ++number) {
    const Key& key = keys_[number];
    const bool is_proven = key.child_values != nullptr && key.child_values->is_known_subset_of(*key.parent_values);
    if (is_proven || (!key.is_joined && key.needed == nullptr && key.removed == nullptr)) {
      continue;
    }
    KeyCheck check(plan_.references.all[number].key);
    if (key.is_joined) {
      check.all_rows(key.constraint);
    }
    if (key.needed != nullptr) {
      check.parents_exist(*key.needed);
    }
    if (key.removed != nullptr) {
      check.no_children_need(*key.removed);
    }
  }
}

}  // namespace lu::load

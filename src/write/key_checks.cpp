#include "write/key_checks.hpp"

#include "write/diff.hpp"

namespace lu::write {
namespace {

using rows::Key;
using rows::Row;

// A load may note keys for hundreds of references at once.
constexpr uint32 max_noted_keys = 16'384;
constexpr int noted_kilobytes = 1024;
constexpr size_t keys_per_lookup = 100'000;
constexpr size_t bytes_per_lookup = size_t{16} << 20U;

// Whether the row's part in this end of a key is new.
bool concerns(const KeyEnd& end, TupleDesc layout, uint16 leaf, Row row, const Row* other) {
  return (leaf == KeyChecks::any_leaf || end.leaves[leaf]) &&
         (other == nullptr || !std::ranges::all_of(end.columns, [&](const Column* column) {
            return same_value(layout, column->position, row, *other);
          }));
}

void refuse_obstacle(const ForeignKey& key) {
  if (const std::string obstacle = key.obstacle(); !obstacle.empty()) {
    throw Error(sqlstate::not_supported, cat("cannot check foreign key ", in_quotes(key.name), ", ", obstacle))
        .with_hint("Drop the key for the copy and add it again afterwards.");
  }
}

}  // namespace

// Keys that have yet to be looked up. They are made distinct while they are few, and then go to a temporary file.
class KeyChecks::NotedKeys {
 public:
  NotedKeys(const Columns& of, ResourceOwner owner) : reader(of), owner_(owner) {
    for (const Column* column : of) {
      Column& own = own_columns_.emplace_back(*column);
      own.position = static_cast<int>(own_columns_.size()) - 1;
    }
    std::ranges::transform(own_columns_, std::back_inserter(columns), [](const Column& column) { return &column; });
    const pg::UseMemory use(key_memory_);
    keys_.emplace(columns);
  }

  void add(Key key) {
    if (keys_->insert(key).second &&
        (keys_->size() == max_noted_keys ||
         MemoryContextMemAllocated(key_memory_.get(), false) > noted_kilobytes * size_t{1024})) {
      spill();
    }
  }

  void for_each(const std::function<void(Key)>& visit) {
    if (spool_) {
      spool_->for_each([&](int64, Row key, int64) { visit(key.values); });
    }
    for (uint32 key = 0; key < keys_->size(); ++key) {
      pg::check_for_interrupts();
      visit((*keys_)[key]);
    }
  }

  rows::KeyReader reader;
  Columns columns;

 private:
  void spill() {
    const pg::UseMemory use(memory_);
    if (!spool_) {
      spool_.emplace(rows::layout_of(own_columns_, static_cast<int>(columns.size())), noted_kilobytes, owner_);
    }
    static constexpr std::array<bool, INDEX_MAX_KEYS> no_nulls{};
    // In the order of an integer key, the lookups meet each value once and read the index from end to end.
    const bool is_integer = rows::is_integer(columns.front()->base_type);
    for (uint32 key = 0; key < keys_->size(); ++key) {
      spool_->add(is_integer ? DatumGetInt64((*keys_)[key][0]) : 0, {(*keys_)[key], no_nulls.data()});
    }
    keys_->clear();
    key_memory_.reset();
  }

  std::vector<Column> own_columns_;  // the table that they are of may be closed before the lookups
  MemoryContext memory_ = CurrentMemoryContext;
  ResourceOwner owner_;
  pg::Memory key_memory_;
  std::optional<rows::KeySet> keys_;
  std::optional<rows::Spool> spool_;
};

struct KeyChecks::Proof {
  bool is_tolerated = false;
  bool is_joined = false;
  const plan::IntegerSet* child_values = nullptr;
  const plan::IntegerSet* parent_values = nullptr;
  std::unique_ptr<NotedKeys> needed;
  std::unique_ptr<NotedKeys> removed;
  std::unique_ptr<NotedKeys> gone;  // removed, and not there again
};

std::vector<uint32> KeyLookup::open_keys() const {
  std::vector<uint32> numbers = keys.numbers();
  std::erase_if(numbers, [&](uint32 key) { return found[key]; });
  return numbers;
}

Error Violation::error(const std::string& subject) const {
  Error error(sqlstate::foreign_key_violation,
              cat(subject, " violates foreign key constraint ", in_quotes(reference.key.name)));
  error.schema = reference.key.child_table.root_schema;
  error.table = reference.key.child_table.root_name;
  error.constraint = reference.key.name;
  if (kind == Kind::mixed_nulls) {
    error.detail = "MATCH FULL does not allow mixing of null and nonnull key values.";
  } else {
    error.detail =
        cat("Key ", rows::describe_key(columns, key), kind == Kind::lost_parent ? " is no longer" : " is not",
            " present in table ", reference.key.parent_table.label, ".");
  }
  return error;
}

KeyChecks::KeyChecks(const References& references, KeyFinder& finder, std::function<void(const Violation&)> report)
    : references_(references),
      finder_(finder),
      report_(std::move(report)),
      proofs_(references.all.size()),
      watched_(references.leaving.size()) {}

KeyChecks::~KeyChecks() = default;

void KeyChecks::tolerate(const Tolerated& tolerated) {
  for (size_t reference = 0; reference < proofs_.size(); ++reference) {
    proofs_[reference].is_tolerated = tolerated.has(references_.all[reference].key);
  }
}

// The server's join compares with any operator, but knows no PERIOD.
void KeyChecks::prove_by_join(size_t reference) {
  if (const ForeignKey& key = references_.all[reference].key; key.has_period && !proofs_[reference].is_tolerated) {
    refuse_obstacle(key);
  }
  proofs_[reference].is_joined = true;
}

void KeyChecks::prove_by_integers(size_t reference) {
  Assert(proofs_[reference].is_joined);  // the sets give up on values that are spread too widely
  const Reference& key = references_.all[reference];
  const auto is_integer = [](const KeyEnd& end) {
    return end.is_whole && end.columns.size() == 1 && rows::is_integer(end.columns[0]->base_type) &&
           !end.columns[0]->generated;
  };
  const auto watch = [&](const KeyEnd& end) {
    return &watched_[end.table].columns.try_emplace(end.columns[0]->position, free_pages_).first->second;
  };
  if (is_integer(key.child) && is_integer(key.parent)) {
    proofs_[reference].child_values = watch(key.child);
    proofs_[reference].parent_values = watch(key.parent);
  }
}

KeyChecks::NotedKeys& KeyChecks::noted(size_t reference, Noted which, const Columns& columns) {
  std::unique_ptr<NotedKeys>& keys = proofs_[reference].*which;
  if (keys == nullptr) {
    refuse_obstacle(references_.all[reference].key);
    const pg::UseMemory use(memory_);
    keys = std::make_unique<NotedKeys>(columns, owner_);
  }
  return *keys;
}

void KeyChecks::note_needed(size_t reference, const Columns& columns, Row row) {
  NotedKeys& needed = noted(reference, &Proof::needed, columns);
  if (const Key key = needed.reader.read(row); key != nullptr) {
    if (!finder_.supplies(reference, key)) {
      needed.add(key);
    }
  } else if (references_.all[reference].key.match_full &&
             !std::ranges::all_of(columns, [&](const Column* column) { return row.nulls[column->position]; })) {
    report_({Violation::Kind::mixed_nulls, reference, references_.all[reference], columns, nullptr, row, ""});
  }
}

void KeyChecks::note_written(size_t table, TupleDesc layout, uint16 leaf, Row row, const Row* other) {
  for (const size_t number : references_.leaving[table]) {
    if (const KeyEnd& child = references_.all[number].child;
        !proofs_[number].is_joined && !proofs_[number].is_tolerated && concerns(child, layout, leaf, row, other)) {
      note_needed(number, child.columns, row);
    }
  }
}

void KeyChecks::note_unchecked(size_t table, uint16 leaf, Row row) {
  for (const size_t number : references_.leaving[table]) {
    if (const KeyEnd& child = references_.all[number].child; !proofs_[number].is_joined && child.leaves[leaf]) {
      note_needed(number, child.columns, row);
    }
  }
}

void KeyChecks::note_removed(size_t table, TupleDesc layout, uint16 leaf, Row row, const Row* other) {
  for (const size_t number : references_.arriving[table]) {
    if (const KeyEnd& parent = references_.all[number].parent;
        !proofs_[number].is_joined && concerns(parent, layout, leaf, row, other)) {
      NotedKeys& removed = noted(number, &Proof::removed, parent.columns);
      removed.add(removed.reader.read(row));
    }
  }
}

bool KeyChecks::notes_removed(size_t table) const {
  return std::ranges::any_of(references_.arriving[table], [&](size_t key) { return !proofs_[key].is_joined; });
}

// The lookups of all references go to the finder together, as far as memory allows, since that may be a round trip.
void KeyChecks::look_up(Noted which, KeyLookup::Purpose purpose,
                        const std::function<void(const KeyLookup&, uint32)>& judge) {
  pg::Memory memory;
  std::vector<KeyLookup> lookups;
  size_t count = 0;
  const auto flush = [&] {
    const pg::UseMemory use(memory);
    for (KeyLookup& lookup : lookups) {
      lookup.found.resize(lookup.keys.size());
    }
    finder_.look_up(lookups);
    for (const KeyLookup& lookup : std::exchange(lookups, {})) {
      for (uint32 key = 0; key < lookup.keys.size(); ++key) {
        judge(lookup, key);
      }
    }
    count = 0;
  };
  for (size_t reference = 0; reference < proofs_.size(); ++reference) {
    NotedKeys* const keys = (proofs_[reference].*which).get();
    if (keys == nullptr) {
      continue;
    }
    keys->for_each([&](Key key) {
      if (lookups.empty() || lookups.back().reference != reference) {
        const pg::UseMemory use(memory);
        lookups.push_back({reference, purpose, keys->columns, rows::KeySet(keys->columns)});
      }
      count += static_cast<size_t>(lookups.back().keys.insert(key).second);
      if (count == keys_per_lookup || MemoryContextMemAllocated(memory.get(), false) > bytes_per_lookup) {
        flush();
        memory.reset();
      }
    });
  }
  if (!lookups.empty()) {
    flush();
  }
}

void KeyChecks::run() {
  for (size_t reference = 0; reference < proofs_.size(); ++reference) {
    const Proof& proof = proofs_[reference];
    if (proof.is_joined && !proof.is_tolerated &&
        !(proof.child_values != nullptr && proof.child_values->is_known_subset_of(*proof.parent_values))) {
      finder_.join(reference, [&](const Columns& columns, Row row) { note_needed(reference, columns, row); });
    }
  }
  const auto report = [&](Violation::Kind kind, const KeyLookup& lookup, uint32 key) {
    const size_t number = lookup.reference;
    report_({kind, number, references_.all[number], lookup.columns, lookup.keys[key], {}, lookup.holder});
  };
  // The child table may have no index for the key, so it is searched only for the values that have really gone.
  look_up(&Proof::removed, KeyLookup::Purpose::returned, [&](const KeyLookup& lookup, uint32 key) {
    if (!lookup.found[key]) {
      noted(lookup.reference, &Proof::gone, lookup.columns).add(lookup.keys[key]);
    }
  });
  look_up(&Proof::gone, KeyLookup::Purpose::children, [&](const KeyLookup& lookup, uint32 key) {
    if (lookup.found[key]) {
      report(Violation::Kind::lost_parent, lookup, key);
    }
  });
  look_up(&Proof::needed, KeyLookup::Purpose::parents, [&](const KeyLookup& lookup, uint32 key) {
    if (!lookup.found[key]) {
      report(Violation::Kind::missing_parent, lookup, key);
    }
  });
}

}  // namespace lu::write

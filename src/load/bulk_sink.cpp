// The caller's way to write a bulk table: frozen rows, with the server's own calls, which logical decoding can follow.
//
// No index entry is made and no trigger fires, so the indexes must be rebuilt before anything reads the table.
#include "load/load_target.hpp"

#include "load/tuple_maker.hpp"
#include "pg/wal_writer.hpp"

namespace lu::load {
namespace {

constexpr size_t max_waiting_bytes = size_t{512} << 10U;
constexpr size_t max_slots = 1024;  // shared out among the partitions
constexpr size_t min_rows_per_insert = 32;
// Freezing is safe because a rollback discards the file.
constexpr int insert_options = TABLE_INSERT_SKIP_FSM | TABLE_INSERT_FROZEN;

// A copy of a descriptor is not reference-counted, so its slots need no release.
TupleTableSlot* new_slot(TupleDesc copy) { return pg::call(MakeSingleTupleTableSlot, copy, &TTSOpsHeapTuple); }

class BulkSink : public Sink, NonCopyable {
 public:
  explicit BulkSink(OpenTable& table)
      : table_(table),
        maker_(table.local, table.snapshot.get()),
        leaves_(table.local.leaves().size()),
        is_verbatim_(!table.local.table().partitioned &&
                     table.table_plan.positions().size() == table.local.table().columns.size()),
        noted_width_(table.sequences.empty()
                         ? std::max(table.keys.integers(table.number).width(), table.loaded_keys.key_width())
                         : table.local.layout()->natts),
        rows_per_insert_(std::max(min_rows_per_insert, max_slots / std::max<size_t>(leaves_.size(), 1))),
        formed_(new_slot(pg::call(CreateTupleDescCopy, table.local.layout()))),
        unused_state_(pg::call([]() noexcept { return GetBulkInsertState(); })) {}

  ~BulkSink() override {
    pg::release([&]() noexcept { FreeBulkInsertState(unused_state_); });
  }

  void add(const rows::MappedRow& row) override {
    const rows::Row whole = table_.complete(row);
    const TupleMaker::Made made = maker_.make(whole, waiting_memory_.get());
    note(whole);
    table_.loaded_keys.add(row);
    add_waiting(open(made.leaf), made.tuple);
  }

  bool try_add_tuple(std::string_view bytes) override {
    if (!is_verbatim_) {
      return false;
    }
    Leaf& leaf = open(0);
    HeapTuple tuple = pg::call([&]() noexcept {
      MemoryContext row_memory = MemoryContextSwitchTo(waiting_memory_.get());
      HeapTuple copy = rows::copy_tuple(bytes);
      MemoryContextSwitchTo(row_memory);
      slot_getsomeattrs(ExecStoreHeapTuple(copy, formed_, false), noted_width_);
      return copy;
    });
    maker_.check(formed_, HeapTupleHasNulls(tuple));
    note({formed_->tts_values, formed_->tts_isnull});
    table_.loaded_keys.add({formed_->tts_values, formed_->tts_isnull});
    add_waiting(leaf, tuple);
    return true;
  }

  void finish() override {
    flush();
    table_.loaded_keys.finish(false);
  }

 private:
  struct Leaf {
    Leaf(Relation leaf, const BulkInsertStateData& unused)
        : relation(leaf), layout(pg::call(CreateTupleDescCopy, RelationGetDescr(leaf))), bulk_state(unused) {}

    Relation relation;
    TupleDesc layout;
    // It remembers the pages by which the file was extended ahead of need. All leaves share one ring of buffers.
    BulkInsertStateData bulk_state;
    std::vector<HeapTuple> waiting;
    std::vector<TupleTableSlot*> slots;
  };

  // It reads only the first `noted_width_` columns.
  void note(rows::Row row) {
    table_.keys.integers(table_.number).note(row);
    table_.sequences.note_written(row);
  }

  Leaf& open(uint16 number) {
    if (leaves_[number] == nullptr) {
      const pg::UseMemory use(memory_);
      leaves_[number] = std::make_unique<Leaf>(table_.local.leaves()[number].relation, *unused_state_);
    }
    return *leaves_[number];
  }

  void add_waiting(Leaf& leaf, HeapTuple tuple) {
    if (leaf.waiting.empty()) {
      touched_.push_back(&leaf);
    }
    leaf.waiting.push_back(tuple);
    ++table_.counts.inserted;
    waiting_bytes_ += tuple->t_len;
    if (waiting_bytes_ > max_waiting_bytes) {
      flush();
    }
  }

  void flush() {
    const pg::UseMemory use(waiting_memory_);
    for (Leaf* const leaf : touched_) {
      for (size_t start = 0; start < leaf->waiting.size(); start += rows_per_insert_) {
        store(*leaf, std::span(leaf->waiting).subspan(start, std::min(rows_per_insert_, leaf->waiting.size() - start)));
      }
      leaf->waiting = std::vector<HeapTuple>();
      // There may be more leaves than buffers. ReleaseBulkInsertStatePin would also forget the pages that are ahead.
      if (const Buffer pinned = std::exchange(leaf->bulk_state.current_buf, InvalidBuffer); pinned != InvalidBuffer) {
        pg::call(ReleaseBuffer, pinned);
      }
    }
    pg::wake_wal_writer();
    touched_.clear();
    waiting_bytes_ = 0;
    waiting_memory_.reset();
  }

  void store(Leaf& leaf, std::span<const HeapTuple> tuples) {
    while (leaf.slots.size() < tuples.size()) {
      const pg::UseMemory use(memory_);
      leaf.slots.push_back(new_slot(leaf.layout));
    }
    pg::call([&]() noexcept {
      for (size_t i = 0; i < tuples.size(); ++i) {
        ExecStoreHeapTuple(tuples[i], leaf.slots[i], true);  // a tuple that the slot does not own would be copied
      }
      heap_multi_insert(leaf.relation, leaf.slots.data(), static_cast<int>(tuples.size()), GetCurrentCommandId(true),
                        insert_options, &leaf.bulk_state);
      std::for_each_n(leaf.slots.begin(), tuples.size(), ExecClearTuple);
    });
  }

  OpenTable& table_;
  MemoryContext memory_ = CurrentMemoryContext;
  pg::Memory waiting_memory_;
  TupleMaker maker_;
  std::vector<std::unique_ptr<Leaf>> leaves_;
  bool is_verbatim_;
  int noted_width_;
  size_t rows_per_insert_;
  TupleTableSlot* formed_;
  BulkInsertState unused_state_;
  std::vector<Leaf*> touched_;
  size_t waiting_bytes_ = 0;
};

}  // namespace

std::unique_ptr<Sink> bulk_sink(OpenTable& table) { return std::make_unique<BulkSink>(table); }

}  // namespace lu::load

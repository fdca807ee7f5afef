// Writes a table's rows, frozen, into the new file that the load has given it.
//
// No index entry is made and no trigger fires, so the indexes must be rebuilt before anything reads the table.
#include "load/load_target.hpp"

namespace lu::load {
namespace {

constexpr size_t max_waiting_bytes = size_t{512} << 10U;
constexpr size_t max_slots = 1024;  // shared out among the partitions
constexpr size_t min_rows_per_insert = 32;
// Freezing is safe because a rollback discards the file.
constexpr int insert_options = TABLE_INSERT_SKIP_FSM | TABLE_INSERT_FROZEN;

// A copy of a descriptor is not reference-counted, so its slots need no release.
TupleTableSlot* new_slot(TupleDesc copy) { return pg::call(MakeSingleTupleTableSlot, copy, &TTSOpsHeapTuple); }

// It enforces what the executor would: routing, generated columns, NOT NULL and CHECK.
class BulkSink : public Sink, NonCopyable {
 public:
  explicit BulkSink(OpenTable& table)
      : table_(table),
        router_(table.local, CMD_INSERT, write::Triggers::none, table.snapshot.get()),
        leaves_(table.local.leaves().size()),
        is_verbatim_(!table.local.table().partitioned &&
                     table.table_plan.positions().size() == table.local.table().columns.size()),
        noted_width_(table.sequences.empty()
                         ? std::max(table.keys.watched_width(table.number), table.loaded_keys.key_width())
                         : table.local.layout()->natts),
        rows_per_insert_(std::max(min_rows_per_insert, max_slots / std::max<size_t>(leaves_.size(), 1))),
        formed_(new_slot(pg::call(CreateTupleDescCopy, table.local.layout()))),
        unused_state_(pg::call([]() noexcept { return GetBulkInsertState(); })) {}

  ~BulkSink() override {
    pg::release([&]() noexcept { FreeBulkInsertState(unused_state_); });
  }

  void add(const rows::MappedRow& row) override {
    TupleTableSlot* const whole = router_.slot_of(table_.complete(row));
    const uint16 number = router_.route(whole);
    Leaf& leaf = open(number);
    const write::LocalTable::Leaf& local = table_.local.leaves()[number];
    TupleTableSlot* const slot =
        local.to_leaf == nullptr ? whole : pg::call(execute_attr_map_slot, local.to_leaf, whole, leaf.converted);
    HeapTuple tuple = pg::call([&]() noexcept {
      check(leaf, slot);
      MemoryContext row_memory = MemoryContextSwitchTo(waiting_memory_.get());
      HeapTuple formed = heap_form_tuple(slot->tts_tupleDescriptor, slot->tts_values, slot->tts_isnull);
      MemoryContextSwitchTo(row_memory);
      return formed;
    });
    note({whole->tts_values, whole->tts_isnull});
    table_.loaded_keys.add(row);
    add_waiting(leaf, tuple);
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
      if (leaf.has_checks || HeapTupleHasNulls(copy)) {
        check(leaf, formed_);
      }
      return copy;
    });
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
    Leaf(const write::LocalTable::Leaf& local, Snapshot snapshot, const BulkInsertStateData& unused)
        : relation(local.relation),
          statement(local, CMD_INSERT, write::Triggers::none, snapshot),
          layout(pg::call(CreateTupleDescCopy, RelationGetDescr(relation))),
          converted(statement.new_slot(RelationGetDescr(relation), &TTSOpsVirtual)),
          has_constraints(relation->rd_att->constr != nullptr),
          has_checks(has_constraints && relation->rd_att->constr->num_check > 0),
          has_generated(has_constraints && relation->rd_att->constr->has_generated_stored),
          bulk_state(unused) {}

    Relation relation;
    write::Statement statement;
    TupleDesc layout;
    TupleTableSlot* converted;
    bool has_constraints;
    bool has_checks;
    bool has_generated;
    // It remembers the pages by which the file was extended ahead of need. All leaves share one ring of buffers.
    BulkInsertStateData bulk_state;
    std::vector<HeapTuple> waiting;
    std::vector<TupleTableSlot*> slots;
  };

  // It reads only the first `noted_width_` columns.
  void note(rows::Row row) {
    table_.keys.note_integers(table_.number, row);
    table_.sequences.note_written(row);
  }

  Leaf& open(uint16 number) {
    if (leaves_[number] == nullptr) {
      const pg::UseMemory use(memory_);
      leaves_[number] = std::make_unique<Leaf>(table_.local.leaves()[number], table_.snapshot.get(), *unused_state_);
    }
    return *leaves_[number];
  }

  static void check(const Leaf& leaf, TupleTableSlot* row) noexcept {
    EState* const state = leaf.statement.state();
    ResetPerTupleExprContext(state);
    row->tts_tableOid = RelationGetRelid(leaf.relation);
    if (leaf.has_generated) {
      ExecComputeStoredGenerated(leaf.statement.relation(), state, row, CMD_INSERT);
    }
    if (leaf.has_constraints) {
      ExecConstraints(leaf.statement.checked(), row, state);
    }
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
    // Wakes the WAL writer, or this process would write most of the log itself.
    pg::call(XLogSetAsyncXactLSN, XactLastRecEnd);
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
      heap_multi_insert(leaf.relation, leaf.slots.data(), static_cast<int>(tuples.size()),
                        leaf.statement.state()->es_output_cid, insert_options, &leaf.bulk_state);
      std::for_each_n(leaf.slots.begin(), tuples.size(), ExecClearTuple);
    });
  }

  OpenTable& table_;
  MemoryContext memory_ = CurrentMemoryContext;
  pg::Memory waiting_memory_;
  write::TableWriter router_;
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

#include "write/row_reader.hpp"

namespace lu::write {

using rows::Key;
using rows::KeySet;
using rows::Place;
using rows::Row;

// An index whose leading columns are some of the searched ones, or none for a sequential scan.
struct RowReader::Path {
  Relation index = nullptr;
  std::vector<size_t> parts;  // for each leading column of the index, the searched column
};

struct RowReader::Search : NonCopyable {
  Search(const Columns& searched, const KeySet& wanted, uint32 first, uint32 end, const Visitor& visitor)
      : columns(searched), keys(wanted), from(first), to(end), visit(visitor), key_reader(searched) {}

  bool holds(Row row, uint32 number) {
    bool is_held = false;
    key_reader.for_each(row, [&](Key key) { is_held = is_held || keys.find(key) == number; });
    return is_held;
  }

  const Columns& columns;
  const KeySet& keys;
  uint32 from;
  uint32 to;
  const Visitor& visit;
  rows::KeyReader key_reader;
  uint64 rows_read_in_vain = 0;
  std::vector<uint32> numbers;  // of the wanted keys that one row holds
  Visitor visit_if_wanted = [this](Place place, Row row, uint32 /*key*/) {
    numbers.clear();
    key_reader.for_each(row, [&](Key key) {
      if (const uint32 number = keys.find(key); number >= from && number < to) {
        numbers.push_back(number);
      }
    });
    if (numbers.size() > 1) {
      std::ranges::sort(numbers);
      numbers.erase(std::unique(numbers.begin(), numbers.end()), numbers.end());
    }
    rows_read_in_vain += static_cast<uint64>(numbers.empty());
    for (const uint32 number : numbers) {
      visit(place, row, number);
    }
  };
};

namespace {

// An index probe costs about as much as this many rows read in sequence.
constexpr double rows_per_probe = 8;
constexpr double min_rows_per_page = 32;
constexpr uint32 too_few_keys_to_weigh = 64;

bool is_cheaper_to_scan(Relation table, uint32 keys) noexcept {
  BlockNumber pages = 0;
  double rows = 0;
  double all_visible = 0;
  table_relation_estimate_size(table, nullptr, &pages, &rows, &all_visible);
  // A page has its cost even if it holds few rows, or held few when it was analyzed.
  return std::max(rows, pages * min_rows_per_page) < keys * rows_per_probe;
}

bool is_usable(Relation index) noexcept {
  const Oid method = index->rd_rel->relam;
  const bool predates_snapshot =
      !index->rd_index->indcheckxmin ||
      TransactionIdPrecedes(HeapTupleHeaderGetXmin(index->rd_indextuple->t_data), TransactionXmin);
  return (method == BTREE_AM_OID || method == HASH_AM_OID) && index->rd_index->indisvalid && predates_snapshot &&
         heap_attisnull(index->rd_indextuple, Anum_pg_index_indpred, nullptr);
}

bool finds_equal_values(Relation index, int column, const rows::KeyType& type) noexcept {
  const Oid collation = index->rd_indcollation[column];
  return op_in_opfamily(type.equality_operator(), index->rd_opfamily[column]) &&
         (collation == type.collation() ||
          (collation != InvalidOid && type.collation() != InvalidOid && get_collation_isdeterministic(collation) &&
           get_collation_isdeterministic(type.collation())));
}

}  // namespace

Error concurrent_change(const TableDef& table) {
  return Error(sqlstate::serialization_failure, cat("concurrent change of table ", table.label))
      .with_hint("Run the transaction again.")
      .with_retry(Retry::concurrent_change);
}

RowReader::RowReader(const LocalTable& table, Snapshot snapshot, ScanMemos* memos)
    : table_(table), snapshot_(snapshot), memos_(memos), slots_(table.leaves().size()) {}

RowReader::~RowReader() {
  pg::release([&]() noexcept {
    for (TupleTableSlot* slot : slots_) {
      if (slot != nullptr) {
        ExecDropSingleTupleTableSlot(slot);
      }
    }
    if (converted_ != nullptr) {
      ExecDropSingleTupleTableSlot(converted_);
    }
  });
}

TupleTableSlot* RowReader::slot_for(uint16 leaf) {
  if (slots_[leaf] == nullptr) {
    const pg::UseMemory use(memory_);
    slots_[leaf] = pg::call(table_slot_create, table_.leaves()[leaf].relation, nullptr);
    if (table_.leaves()[leaf].from_leaf != nullptr && converted_ == nullptr) {
      converted_ = pg::call(MakeSingleTupleTableSlot, table_.layout(), &TTSOpsVirtual);
    }
  }
  return slots_[leaf];
}

Row RowReader::row_in_slot(uint16 leaf) {
  TupleTableSlot* slot = slots_[leaf];
  AttrMap* const map = table_.leaves()[leaf].from_leaf;
  pg::call([&]() noexcept {
    slot_getallattrs(slot);
    slot = map == nullptr ? slot : execute_attr_map_slot(map, slot, converted_);
  });
  return {slot->tts_values, slot->tts_isnull};
}

std::optional<Row> RowReader::try_read(Place place) {
  const bool found = pg::call(table_tuple_fetch_row_version, table_.leaves()[place.leaf].relation, &place.tid,
                              snapshot_, slot_for(place.leaf));
  return found ? std::optional(row_in_slot(place.leaf)) : std::nullopt;
}

Row RowReader::read(Place place) {
  if (const std::optional<Row> row = try_read(place)) {
    return *row;
  }
  throw concurrent_change(table_.table());
}

bool RowReader::is_stored_as(Place place, const HeapTupleData& tuple) {
  const LocalTable::Leaf& leaf = table_.leaves()[place.leaf];
  TupleTableSlot* const slot = slot_for(place.leaf);
  if (leaf.from_leaf != nullptr || !TTS_IS_BUFFERTUPLE(slot) ||
      !pg::call(table_tuple_fetch_row_version, leaf.relation, &place.tid, snapshot_, slot)) {
    return false;
  }
  return same_bytes(*reinterpret_cast<HeapTupleTableSlot*>(slot)->tuple,
                    {reinterpret_cast<const char*>(tuple.t_data), tuple.t_len});
}

bool RowReader::was_written_by_this_transaction(Place place) {
  return pg::call([&]() noexcept {
    bool is_null = false;
    const Datum writer = slot_getsysattr(slots_[place.leaf], MinTransactionIdAttributeNumber, &is_null);
    return TransactionIdIsCurrentTransactionId(DatumGetTransactionId(writer));
  });
}

TM_Result RowReader::try_lock(Place place, LockTupleMode mode) {
  TupleTableSlot* const slot = slot_for(place.leaf);
  return pg::call([&]() noexcept {
    TM_FailureData failure;
    return table_tuple_lock(table_.leaves()[place.leaf].relation, &place.tid, snapshot_, slot,
                            GetCurrentCommandId(true), mode, LockWaitBlock, TUPLE_LOCK_FLAG_LOCK_UPDATE_IN_PROGRESS,
                            &failure);
  });
}

bool RowReader::was_changed_by_another_transaction(Place place) {
  const TM_Result result = try_lock(place, LockTupleKeyShare);
  return result == TM_Updated || result == TM_Deleted;
}

void RowReader::lock(Place place, LockTupleMode mode) {
  if (!lock_if_current(place, mode)) {
    throw concurrent_change(table_.table());
  }
}

RowReader::Path RowReader::choose_path(uint16 leaf, const Columns& columns, const KeySet& keys, uint32 count) const {
  const LocalTable::Leaf& source = table_.leaves()[leaf];
  if (count > too_few_keys_to_weigh && pg::call(is_cheaper_to_scan, source.relation, count)) {
    return {};
  }
  const auto attribute_in_leaf = [&](const Column* column) {
    return source.from_leaf == nullptr ? column->position + 1 : source.from_leaf->attnums[column->position];
  };
  Path best;
  for (Relation index : source.indexes) {
    Path path{index, {}};
    for (int i = 0; i < IndexRelationGetNumberOfKeyAttributes(index); ++i) {
      const size_t part =
          std::ranges::find(columns, index->rd_index->indkey.values[i], attribute_in_leaf) - columns.begin();
      if (part == columns.size() || columns[part]->is_list ||
          !pg::call([&]() noexcept { return is_usable(index) && finds_equal_values(index, i, keys.types()[part]); })) {
        break;
      }
      path.parts.push_back(part);
    }
    if (path.parts.size() > best.parts.size()) {
      best = std::move(path);
    }
  }
  return best;
}

uint32 RowReader::scan(const Columns& columns, const KeySet& keys, const Visitor& visit, uint32 from, uint32 piece) {
  const uint32 count = keys.size() - from;
  if (count == 0) {
    return from;
  }
  const pg::UseMemory use(memory_);
  std::vector<Path> paths;
  paths.reserve(slots_.size());
  for (size_t leaf = 0; leaf < slots_.size(); ++leaf) {
    paths.push_back(choose_path(leaf, columns, keys, count));
  }
  const bool by_key = std::ranges::all_of(paths, [&](const Path& path) { return path.parts.size() == columns.size(); });
  Search search(columns, keys, from, from + (by_key ? std::min(count, piece) : count), visit);
  for (size_t leaf = 0; leaf < paths.size(); ++leaf) {
    scan_leaf(leaf, paths[leaf], search);
  }
  return search.to;
}

void RowReader::scan_in(uint16 leaf, const Columns& columns, const KeySet& keys, const Visitor& visit) {
  const pg::UseMemory use(memory_);
  Search search(columns, keys, 0, keys.size(), visit);
  scan_leaf(leaf, choose_path(leaf, columns, keys, keys.size()), search);
}

void RowReader::scan_leaf(uint16 leaf, const Path& path, Search& search) {
  Relation relation = table_.leaves()[leaf].relation;
  ScanMemo* const memo =
      memos_ == nullptr || path.parts.size() == search.columns.size() ? nullptr : &memos_->of(relation, search.columns);
  if (memo != nullptr) {
    memos_->build_if_due(*memo, relation, [&](const ScanMemos::Add& add) {
      rows::KeyReader key_reader(search.columns);
      scan_heap(leaf, [&](Place place, Row row, uint32 /*key*/) {
        key_reader.for_each(row, [&](Key key) { add(ScanMemo::hash_of(search.keys.types(), key), place); });
      });
    });
    if (memo->is_built()) {
      return recall(leaf, *memo, search);
    }
  }
  search.rows_read_in_vain = 0;
  path.index == nullptr ? scan_heap(leaf, search.visit_if_wanted) : scan_index(leaf, path, search);
  if (memo != nullptr) {
    ++memo->searches;
    memo->rows_read_in_vain += search.rows_read_in_vain;
  }
}

void RowReader::recall(uint16 leaf, const ScanMemo& memo, Search& search) {
  const Visitor recheck = [&](Place place, Row row, uint32 key) {
    if (search.holds(row, key)) {
      search.visit(place, row, key);
    }
  };
  for (uint32 number = search.from; number < search.to; ++number) {
    pg::check_for_interrupts();
    for (const auto& [hash, place] : memo.rows_with(ScanMemo::hash_of(search.keys.types(), search.keys[number]))) {
      if (try_read(Place::of(place))) {
        offer(leaf, recheck, number);
      }
    }
  }
}

void RowReader::scan_some(const Columns& columns, const KeySet& keys, std::span<const uint32> numbers,
                          const Visitor& visit) {
  KeySet converted(columns);
  std::vector<uint32> originals;
  std::multimap<uint32, uint32> further_originals;  // the columns may hold keys equal that their own do not
  rows::KeyReader converter(keys.types(), columns);
  for (const uint32 number : numbers) {
    pg::check_for_interrupts();
    if (const auto [key, is_new] = converted.insert(converter.convert(keys[number])); is_new) {
      originals.push_back(number);
    } else if (key != rows::absent) {
      further_originals.emplace(key, number);
    }
  }
  scan(columns, converted, [&](Place place, Row row, uint32 key) {
    visit(place, row, originals[key]);
    for (auto [further, end] = further_originals.equal_range(key); further != end; ++further) {
      visit(place, row, further->second);
    }
  });
}

bool RowReader::has_index(uint16 leaf, const Columns& columns) const {
  return choose_path(leaf, columns, KeySet(columns), 1).index != nullptr;
}

bool RowReader::has_index(const Columns& columns) const {
  for (size_t leaf = 0; leaf < slots_.size(); ++leaf) {
    if (!has_index(leaf, columns)) {
      return false;
    }
  }
  return true;
}

void RowReader::scan_all(const Visitor& visit, const Choice& is_chosen) {
  const pg::UseMemory use(memory_);
  for (size_t leaf = 0; leaf < slots_.size(); ++leaf) {
    scan_heap(leaf, visit, is_chosen);
  }
}

void RowReader::offer(uint16 leaf, const Visitor& visit, uint32 key) {
  const pg::UseMemory use(row_memory_);
  visit({slots_[leaf]->tts_tid, leaf}, row_in_slot(leaf), key);
  row_memory_.reset();
}

void RowReader::scan_heap(uint16 leaf, const Visitor& visit, const Choice& is_chosen) {
  TupleTableSlot* const slot = slot_for(leaf);
  TableScanDesc scan = pg::call(table_beginscan, table_.leaves()[leaf].relation, snapshot_, 0, nullptr);
  while (pg::call(table_scan_getnextslot, scan, ForwardScanDirection, slot)) {
    if (!is_chosen || is_chosen({slot->tts_tid, leaf})) {
      offer(leaf, visit, rows::absent);
    }
  }
  pg::call(table_endscan, scan);
}

void RowReader::scan_index(uint16 leaf, const Path& path, Search& search) {
  if (path.parts.size() == search.columns.size()) {
    // A hash index also returns rows that only share a hash code, and no index knows of a filter.
    const Visitor recheck = [&](Place place, Row row, uint32 key) {
      if (search.holds(row, key)) {
        search.visit(place, row, key);
      }
    };
    const bool is_exact = path.index->rd_rel->relam == BTREE_AM_OID && key_filter_of(search.columns) == nullptr;
    probe(leaf, path, search.keys, search.from, search.to, is_exact ? search.visit : recheck);
    return;
  }
  // Many keys may share their indexed part, which is then read once.
  Columns indexed;
  Path whole{path.index, {}};
  for (const size_t part : path.parts) {
    whole.parts.push_back(indexed.size());
    indexed.push_back(search.columns[part]);
  }
  KeySet prefixes(indexed);
  std::vector<Datum> prefix(indexed.size());
  for (uint32 number = search.from; number < search.to; ++number) {
    std::ranges::transform(path.parts, prefix.begin(), [&](size_t part) { return search.keys[number][part]; });
    prefixes.insert(prefix.data());
  }
  Search by_prefix(indexed, prefixes, 0, prefixes.size(), search.visit_if_wanted);
  scan_index(leaf, whole, by_prefix);
}

void RowReader::probe(uint16 leaf, const Path& path, const KeySet& keys, uint32 from, uint32 to, const Visitor& visit) {
  TupleTableSlot* const slot = slot_for(leaf);
  const int width = static_cast<int>(path.parts.size());
  std::vector<ScanKeyData> conditions(width);
  IndexScanDesc scan = pg::call([&]() noexcept {
    for (int i = 0; i < width; ++i) {
      const rows::KeyType& type = keys.types()[path.parts[i]];
      const int strategy = get_op_opfamily_strategy(type.equality_operator(), path.index->rd_opfamily[i]);
      Oid left = InvalidOid;
      Oid right = InvalidOid;
      op_input_types(type.equality_operator(), &left, &right);
      ScanKeyEntryInitializeWithInfo(&conditions[i], 0, static_cast<AttrNumber>(i + 1), strategy, right,
                                     path.index->rd_indcollation[i], type.equality_function(), 0);
    }
    return pg::compat::begin_index_scan(table_.leaves()[leaf].relation, path.index, snapshot_, width);
  });
  for (uint32 number = from; number < to; ++number) {
    pg::check_for_interrupts();
    for (int i = 0; i < width; ++i) {
      conditions[i].sk_argument = keys[number][path.parts[i]];
    }
    pg::call(index_rescan, scan, conditions.data(), width, nullptr, 0);
    while (pg::call(index_getnext_slot, scan, ForwardScanDirection, slot)) {
      offer(leaf, visit, number);
    }
  }
  pg::call(index_endscan, scan);
}

}  // namespace lu::write

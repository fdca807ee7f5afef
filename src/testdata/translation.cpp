#include "testdata/translation.hpp"

#include "unit/instances.hpp"

namespace lu::testdata {

using target_remote::NewValue;
using target_remote::NewValues;

Translation::Translation(Translator& translator, std::span<Copy* const> copies)
    : translator_(translator),
      database_(translator.database),
      model_(database_.model),
      copies_(copies),
      given_(database_.tables.size()),
      expressions_(database_, translator.edges, copies.front()->expressions),
      own_(copies.size()),
      patcher_(database_, common_) {
  for (const Copy* copy : copies) {
    if (ids_.empty() || ids_.back() != copy->id) {
      ids_.push_back(copy->id);
    }
    entity_numbers_.push_back(ids_.size() - 1);
  }
  entities_.resize(ids_.size());
  for (const TableDef& table : database_.tables) {
    keys_.push_back(keys_of(layouts_.size()));
    layouts_.push_back(rows::layout_of(table.columns, table.width));
  }
}

void Translation::add(size_t table, const rows::MappedRow& row, write::Scope scope) {
  const pg::UseMemory use(memory_);
  TupleDesc layout = layouts_[table];
  HeapTuple tuple = rows::form_tuple(layout, row);
  const rows::Row kept = pg::call([&]() noexcept {
    auto* const values = static_cast<Datum*>(palloc(layout->natts * sizeof(Datum)));
    auto* const nulls = static_cast<bool*>(palloc(layout->natts));
    heap_deform_tuple(tuple, layout, values, nulls);
    return rows::Row{values, nulls};
  });
  const bool is_matched = !scope.is_owned && !database_.match_columns[table].empty();
  entities_[scope.entity].graph.rows.push_back({table, kept, &*given_[table].insert(row.given).first, scope.is_owned,
                                                is_matched ? EntityGraph::Fate::undecided : EntityGraph::Fate::sent});
}

std::string Translation::unpadded(const Column& column, std::string text) {
  if (column.base_type == BPCHAROID) {
    text.resize(text.find_last_not_of(' ') + 1);
  }
  return text;
}

std::string Translation::text_at(const EntityGraph::Row& row, const Column& column) {
  const pg::PortableValues portable;
  return unpadded(column, pg::Value(column.type, row.values.values[column.position]).text());
}

void Translation::find_root(Entity& entity, const std::string& id) const {
  const rows::KeySet ids = unit::id_set(model_, std::array{id});
  rows::KeyReader id_of(database_.id_columns(), model_.id_columns());
  const auto root = std::ranges::find_if(entity.graph.rows, [&](const EntityGraph::Row& row) {
    return row.is_owned && row.table == model_.root && ids.find(id_of.read(row.values)) != rows::absent;
  });
  entity.root = root == entity.graph.rows.end() ? rows::absent : root - entity.graph.rows.begin();
}

std::vector<write::Counts> Translation::finish() {
  constexpr size_t max_rows = 100'000;
  size_t rows = 0;
  std::ranges::for_each(entity_numbers_, [&](size_t entity) { rows += entities_[entity].graph.rows.size(); });
  if (rows > max_rows && copies_.size() > 1) {
    throw Error(sqlstate::limit_exceeded, "the copies are too large for one batch");
  }
  // A row without a parent must not come to point at a new one.
  const auto avoid_orphan = [&](const KeyEdge& edge, rows::Key key) {
    for (size_t part = 0; translator_.values.is_rehearsing() && part < edge.to_columns.size(); ++part) {
      const Column& column = *edge.to_columns[part];
      translator_.values.avoid(edge.to, column, rows::KeyType(column).text(key[part]));
    }
  };
  for (size_t entity = 0; entity < entities_.size(); ++entity) {
    entities_[entity].graph.connect(translator_.edges, avoid_orphan);
    find_root(entities_[entity], ids_[entity]);
  }
  match_rows();
  key_maps_ = translator_.copies.keys_of(copies_);
  std::vector<NewValues::Wish> wishes;
  for (size_t copy = 0; copy < copies_.size(); ++copy) {
    Entity& entity = entity_of(copy);
    const Form form = form_of(*copies_[copy]);
    if (std::vector<Node>& needed = entity.needed[static_cast<size_t>(form)]; needed.empty()) {
      if (form == Form::copied && entity.root != rows::absent) {
        renew(entity);
      }
      needed = entity.graph.needed(form);
      avoid_originals(entity, needed);
    }
    if (form == Form::copied) {
      recall_values(copy, wishes);
    }
  }
  translator_.values.draw(wishes);
  std::set<std::string> taken;
  for (size_t copy = 0; copy < copies_.size(); ++copy) {
    place(copy);
    if (copies_[copy]->reason.empty() && !taken.insert(placed_.back().id_there()).second) {
      copies_[copy]->reason = cat("another entity or copy of this task gets id ", placed_.back().id_there(), " too");
    }
  }
  return {};
}

// The rehearsal sees every batch, so no copy gets a key that a later batch brings along.
void Translation::avoid_originals(const Entity& entity, std::span<const Node> nodes) {
  for (const Node& node : translator_.values.is_rehearsing() ? nodes : std::span<const Node>()) {
    const EntityGraph::Row& row = entity.graph.rows[node.row];
    if (node.form == Form::copied || model_.owning_links[row.table].empty()) {
      continue;
    }
    for (const Columns& key : keys_[row.table]) {
      for (const Column* column : key) {
        if (is_free(row, *column)) {
          translator_.values.avoid(row.table, *column, text_at(row, *column));
        }
      }
    }
  }
}

// The root row keeps its id however the original's is spelled by now, and whatever its columns are called.
void Translation::recall_id(size_t copy) {
  const Entity& entity = entity_of(copy);
  const std::vector<Datum> id = unit::parse_id(model_, copies_[copy]->new_id);
  for (size_t part = 0; const Column* column : model_.id_columns()) {
    for (const Patch& patch : entity.graph.rows[entity.root].patches_of(Form::copied)) {
      if (patch.is_per_copy && patch.position == column->position) {
        own_[copy][patch.value].text = unpadded(*column, rows::KeyType(*column).text(id[part]));
      }
    }
    ++part;
  }
}

void Translation::recall_values(size_t copy, std::vector<NewValues::Wish>& wishes) {
  const Entity& entity = entity_of(copy);
  const Copy& state = *copies_[copy];
  own_[copy].resize(entity.slots.size());
  if (state.is_loaded && entity.root != rows::absent) {
    const pg::PortableValues portable;
    recall_id(copy);
  }
  rows::RowMemory memory;
  for (size_t number = 0; const Slot& slot : entity.slots) {
    memory.next_row();
    const EntityGraph::Row& row = entity.graph.rows[slot.row];
    NewValue& value = own_[copy][number++];
    const NewValues::Wish wish{row.table, slot.column, slot.old, &value};
    const auto known = key_maps_[copy].find(slot.hash);
    const bool is_kept = slot.is_row_key ? !state.lost_keys.contains(slot.hash)
                                         : slot.expression == nullptr && !state.has_lost_unique_values;
    if (!value.text && known != key_maps_[copy].end() && is_kept) {
      value.text = slot.expression == nullptr ? translator_.values.recall(wish, known->second) : known->second;
    }
    if (value.text && translator_.values.is_rehearsing()) {
      translator_.values.avoid(row.table, *slot.column, *value.text);
    } else if (!value.text && slot.expression != nullptr) {
      value.text = expressions_.evaluate(*slot.expression, row.values, state.number);
      value.memo = slot.is_row_key ? value.text.value_or("") : "";
    } else if (!value.text) {
      wishes.push_back(wish);
    }
  }
}

// Even the id of an entity that is not copied changes, if it holds the key of a matched row.
void Translation::place(size_t copy) {
  const Copy& before = *copies_[copy];
  Copy& placed = placed_.emplace_back(before);
  const Entity& entity = entity_of(copy);
  if (entity.root == rows::absent) {
    copies_[copy]->reason = before.number == 0 ? "" : "it has no root row with its id";
    return;
  }
  // A new copy's id may equal the original's, as 1 does 1.0, and is still spelled as the environment has it.
  const bool is_new_copy = before.number > 0 && !before.is_loaded;
  rows::KeySet ids = unit::id_set(model_, is_new_copy ? Names{} : Names{before.id_there()});
  const Columns columns = database_.id_columns();
  rows::KeyReader id_of(columns, model_.id_columns());
  const auto [number, is_other] =
      ids.insert(id_of.read(patcher_.map(entity.graph.rows[entity.root], form_of(before), own_[copy])));
  if (number == rows::absent) {
    throw Error(sqlstate::out_of_range,
                cat("the new ", model_.id_label(), " of table ", model_.tables[model_.root].label,
                    " is NULL, or does not fit its type in this database"))
        .with_hint("Give the unit's id the type that it has in the environment.");
  }
  if (is_other && before.is_loaded) {
    copies_[copy]->reason = cat("it is there under id ", before.id_there(), ", which would change; delete it first");
  } else if (is_other) {
    placed.new_id = unit::id_texts(ids).at(number);
  }
}

void Translation::hand_on(write::Target* target) {
  for (size_t i = 0; target != nullptr && i < partial_tables_.size(); ++i) {
    target->expect_only(partial_tables_[i].first, partial_tables_[i].second);
  }
  rows::EntityObjects objects = objects_;
  objects.named.clear();
  rows::RowMemory memory;
  for (uint32 copy = 0; copy < copies_.size(); ++copy) {
    const Entity& entity = entity_of(copy);
    const Form form = form_of(*copies_[copy]);
    for (const Node& node : entity.needed[static_cast<size_t>(form)]) {
      memory.next_row();
      const EntityGraph::Row& row = entity.graph.rows[node.row];
      const rows::MappedRow mapped = patcher_.map(row, node.form, own_[copy]);
      if (target != nullptr) {
        target->add(row.table, mapped, {copy, row.is_owned && node.form == form});
      }
    }
    if (const auto named = objects_.named.find(entity_numbers_[copy]); named != objects_.named.end()) {
      objects.named[copy] = named->second;
    }
  }
  if (target != nullptr && !objects.named.empty()) {
    target->add_objects(objects);
  }
}

// The keys of rows that the entity no longer has are kept, since a version may bring those back.
void Translation::record() {
  for (size_t copy = 0; copy < copies_.size(); ++copy) {
    for (size_t slot = 0; NewValue & value : own_[copy]) {
      if (const int64 hash = entity_of(copy).slots[slot++].hash; !value.memo.empty()) {
        key_maps_[copy][hash] = std::move(value.memo);
      }
    }
    copies_[copy]->new_id = placed_[copy].new_id;
  }
  translator_.values.spend(true);
  translator_.copies.save(placed_, key_maps_);
}

bool Translation::give_up_keys(std::span<const target_remote::EnvironmentTarget::TakenRow> taken) {
  constexpr int max_redraws = 3;
  std::set<size_t> affected;
  for (const auto& [copy, wanted] : taken) {
    const Entity& entity = entity_of(copy);
    const uint32 row = entity.needed[static_cast<size_t>(Form::copied)].at(wanted).row;
    for (const Patch& patch : entity.graph.rows[row].patches_of(Form::copied)) {
      if (patch.is_per_copy && entity.slots[patch.value].row == row) {
        copies_[copy]->lost_keys.insert(entity.slots[patch.value].hash);
      }
    }
    affected.insert(copy);
  }
  std::erase_if(affected, [&](size_t copy) { return ++copies_[copy]->redraws > max_redraws; });
  if (!taken.empty()) {
    translator_.values.spend(false);
  }
  return !affected.empty();
}

}  // namespace lu::testdata

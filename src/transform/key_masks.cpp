#include "transform/key_masks.hpp"

#include "catalog/rights.hpp"
#include "transform/column_map.hpp"
#include "transform/guard.hpp"
#include "transform/hmac.hpp"

namespace lu::transform {
namespace {

bool has_masked_key(const ColumnMap::Item& item) { return item.mask != nullptr && item.mask->back().is_key(); }

std::string column_in(Oid table, const std::string& column) {
  return cat("column ", in_quotes(column), " of table ", catalog::table_label(table));
}

// Null if the map does not read the column.
const ColumnMap::Item* item_named(const ColumnMap& map, const std::string& column) {
  const auto item = std::ranges::find(map.items, map.target->find(column), &ColumnMap::Item::column);
  return item == map.items.end() ? nullptr : &*item;
}

void check_masked_alike(const plan::Link& link, const std::string& label) {
  if (std::optional<Error> error = find_unlike_masks(link, label)) {
    throw Error(std::move(*error));
  }
}

// A parent goes on without the child, unless it would bring in what its owner masks there.
void check_local_foreign_keys(const ColumnMap& map) {
  const Oid table = map.target->oid;
  for (const ForeignKey& key : map.target->foreign_keys) {
    const bool is_child = key.child_table.root == table;
    for (size_t i = 0; i < key.child_columns.size(); ++i) {
      const ColumnMap::Item* const item = item_named(map, is_child ? key.child_columns[i] : key.parent_columns[i]);
      if (item != nullptr &&
          (is_child || (!has_masked_key(*item) && catalog::acts_as_owner(catalog::table_owner(key.child), table)))) {
        check_masked_alike(
            {key.child_table.root, key.parent_table.root, {key.child_columns[i]}, {key.parent_columns[i]}},
            cat("foreign key ", in_quotes(key.name)));
      }
    }
  }
}

// A parent that is beside the table on the source is expected beside it here.
Oid local_parent(const TableDef& from, const ForeignKey& key, Oid table) {
  const Oid schema = key.parent_table.root_schema == from.schema
                         ? pg::call(get_rel_namespace, table)
                         : pg::call(get_namespace_oid, key.parent_table.root_schema.c_str(), true);
  return pg::call(get_relname_relid, key.parent_table.root_name.c_str(), schema);
}

// No constraint here needs the values to agree, so any mask will do, and so will lu.allow_column.
void check_source_foreign_keys(const TableDef& from, const ColumnMap& map) {
  const Oid table = map.target->oid;
  for (const ForeignKey& key : from.foreign_keys) {
    const Oid parent = key.child_table.root == from.oid ? local_parent(from, key, table) : InvalidOid;
    for (size_t i = 0; parent != InvalidOid && i < key.child_columns.size(); ++i) {
      const std::string& column = key.child_columns[i];
      const ColumnMap::Item* const item = item_named(map, column);
      if (item != nullptr && item->mask == nullptr && key_mask_of(parent, key.parent_columns[i]) &&
          !guard_of(table).allowed.contains(column)) {
        check_masked_alike({table, parent, {column}, {key.parent_columns[i]}},
                           cat("the source's foreign key ", in_quotes(key.name)));
      }
    }
  }
}

}  // namespace

// No value makes another method hash that message, since none has a zero byte.
KeyMasker::KeyMasker(const Mask& mask, std::string label)
    : cipher_(Hmac(mask.key).of(std::string_view("\0\0key", sizeof "\0\0key" - 1))), label_(std::move(label)) {}

std::string KeyMasker::apply(Direction direction, const std::string& text, Oid base_type) {
  const auto refuse = [&](std::string_view state, std::string detail) {
    throw Error(state, cat("method 'key' cannot mask a value of ", label_)).with_detail(std::move(detail));
  };
  if (text.size() > plan::max_key_bytes) {
    refuse(sqlstate::out_of_range, cat("It has more than ", plan::max_key_bytes, " bytes."));
  }
  if (GetDatabaseEncoding() != PG_UTF8 && std::ranges::any_of(text, [](char byte) { return IS_HIGHBIT_SET(byte); })) {
    refuse(sqlstate::invalid_parameter, "It has characters outside ASCII, which takes a database in UTF8.");
  }
  return base_type == NUMERICOID ? cipher_.apply_to_number(direction, text) : cipher_.apply(direction, text);
}

KeyMasks::KeyMasks(const TableDef& table, const Columns& columns) : columns_(columns) {
  for (const Mask& mask : any_masked_key_exists() ? masks_of(table.oid) : std::vector<Mask>{}) {
    for (size_t place = 0; place < columns.size(); ++place) {
      if (mask.is_key() && mask.column == columns[place]->name) {
        add(place, mask, table);
      }
    }
  }
}

KeyMasks::KeyMasks(const ColumnMap& map, const Columns& columns) : columns_(columns) {
  for (const ColumnMap::Item& item : map.items) {
    for (size_t place = 0; has_masked_key(item) && place < columns.size(); ++place) {
      if (item.column->name == columns[place]->name) {
        add(place, item.mask->back(), *map.target);
      }
    }
  }
}

void KeyMasks::add(size_t place, const Mask& mask, const TableDef& table) {
  parts_.push_back({place, rows::KeyType(*columns_[place]),
                    KeyMasker(mask, cat("column ", in_quotes(mask.column), " of table ", table.label))});
}

rows::Key KeyMasks::apply(Direction direction, rows::Key key) {
  result_.assign(key, key + columns_.size());
  for (Part& part : parts_) {
    const Oid type = part.type.type();
    result_[part.place] =
        pg::Value::parse(type, part.masker.apply(direction, part.type.text(key[part.place]), type)).datum();
  }
  return result_.data();
}

rows::KeySet KeyMasks::apply(Direction direction, const rows::KeySet& keys, std::span<const uint32> numbers) {
  rows::KeySet results(columns_);
  rows::RowMemory memory;
  for (const uint32 number : numbers) {
    memory.next_row();
    results.insert(apply(direction, keys[number]));
  }
  return results;
}

rows::KeySet KeyMasks::apply(Direction direction, rows::KeySet keys) {
  return empty() ? std::move(keys) : apply(direction, keys, keys.numbers());
}

std::optional<std::string> key_mask_of(Oid table, const std::string& column) {
  for (const Mask& mask : masks_of(table)) {
    if (mask.is_key() && mask.column == column) {
      return mask.key_name;
    }
  }
  return std::nullopt;
}

std::optional<Error> find_unlike_masks(const plan::Link& link, const std::string& label) {
  for (size_t i = 0; i < std::min(link.columns.size(), link.parent_columns.size()); ++i) {
    const auto own = key_mask_of(link.target, link.columns[i]);
    const auto parents = key_mask_of(link.parent, link.parent_columns[i]);
    if (own == parents) {
      continue;
    }
    const plan::Link from_bare = parents ? link : link.mirror();
    return Error(sqlstate::invalid_definition,
                 cat(column_in(from_bare.target, from_bare.columns[i]), " must be masked like ",
                     column_in(from_bare.parent, from_bare.parent_columns[i])))
        .with_detail(
            cat("They are joined by ", label, own && parents ? ", but have the keys of different owners." : "."))
        .with_hint(cat("As the owner of both tables, run: SELECT lu.mask_column(",
                       sql_literal(catalog::table_label(from_bare.target)), ", ", sql_literal(from_bare.columns[i]),
                       ", 'key');"));
  }
  return std::nullopt;
}

void check_foreign_keys_are_masked(const TableDef& from, const ColumnMap& map) {
  if (map.target->oid != InvalidOid && any_masked_key_exists()) {
    check_local_foreign_keys(map);
    check_source_foreign_keys(from, map);
  }
}

void keep_stored_keys(const TableDef& query, ColumnMap& map) {
  const auto has_keys = [](Oid table) { return std::ranges::any_of(masks_of(table), &Mask::is_key); };
  for (ColumnMap::Item& item : map.items) {
    if (has_masked_key(item) && (!query.local_tables || std::ranges::any_of(*query.local_tables, has_keys))) {
      item.mask = nullptr;
    }
  }
}

}  // namespace lu::transform

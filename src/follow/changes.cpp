// A change is a byte that says which rows it has, and then each field as its length, its text and a zero byte.
#include "follow/changes.hpp"

namespace lu::follow {
namespace {

constexpr size_t max_change_bytes = size_t{32} << 20U;
constexpr unsigned has_old_row = 1;
constexpr unsigned has_new_row = 2;

void append_fields(std::string& bytes, rows::Fields fields) {
  for (const rows::Field& field : fields) {
    bytes.append(reinterpret_cast<const char*>(&field.length), sizeof field.length);
    if (field.length >= 0) {
      bytes.append(field.data, field.length).push_back('\0');
    }
  }
}

rows::Fields take_fields(const char*& next, std::vector<rows::Field>& fields) {
  for (rows::Field& field : fields) {
    memcpy(&field.length, next, sizeof field.length);
    next += sizeof field.length;
    field.data = field.length < 0 ? nullptr : next;
    next += field.length < 0 ? 0 : field.length + 1;
  }
  return fields;
}

}  // namespace

void TableChanges::for_each(const std::function<void(const Change&)>& visit) const {
  std::vector<rows::Field> old_row(width_);
  std::vector<rows::Field> new_row(width_);
  for (const char* next = bytes_.data(); next != bytes_.data() + bytes_.size();) {
    pg::check_for_interrupts();
    const unsigned has = static_cast<unsigned char>(*next++);
    Change change;
    if ((has & has_old_row) != 0) {
      change.old_row = take_fields(next, old_row);
    }
    if ((has & has_new_row) != 0) {
      change.new_row = take_fields(next, new_row);
    }
    visit(change);
  }
}

// Without columns, nothing tells which row it is.
void Changes::add(Oid table, const Change& change) {
  if (change.old_row.empty() && change.new_row.empty()) {
    return add_all(table);
  }
  TableChanges& own = tables_[table];
  if (own.is_all_) {
    return;
  }
  const size_t before = own.bytes_.size();
  own.width_ = std::max(change.old_row.size(), change.new_row.size());
  own.bytes_ +=
      static_cast<char>((change.old_row.empty() ? 0 : has_old_row) | (change.new_row.empty() ? 0 : has_new_row));
  append_fields(own.bytes_, change.old_row);
  append_fields(own.bytes_, change.new_row);
  ++own.count_;
  bytes_ += own.bytes_.size() - before;
  keep_within_limit();
}

void Changes::add_all(Oid table) {
  TableChanges& own = tables_[table];
  bytes_ -= own.bytes_.size();
  std::string().swap(own.bytes_);
  own.count_ = 0;
  own.is_all_ = true;
}

void Changes::add(const Changes& other) {
  for (const auto& entry : other.tables_) {
    if (entry.second.is_all_) {
      add_all(entry.first);
    }
    entry.second.for_each([&](const Change& change) { add(entry.first, change); });
  }
}

void Changes::keep_within_limit() {
  if (bytes_ > max_change_bytes) {
    add_all(std::ranges::max_element(tables_, {}, [](const auto& table) { return table.second.bytes_.size(); })->first);
  }
}

}  // namespace lu::follow

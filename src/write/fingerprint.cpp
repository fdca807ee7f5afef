// A fingerprint is kept for years, so it depends only on stored bytes: not on a setting, a collation or a column's
// name.
#include "write/provenance.hpp"

namespace lu::write {

Fingerprints::Fingerprints(const LocalTable& table)
    : layout_(table.layout()),
      key_(table.table().keys.empty() ? Columns{} : table.table().find_all(table.table().keys.front())),
      is_integer_(key_.size() == 1 && rows::is_integer(key_.front()->base_type)) {
  for (const Column& column : table.table().columns) {
    if (!column.generated) {
      values_.push_back(&column);
    }
  }
  constexpr uint64 far_apart = 0x9E3779B97F4A7C15;
  offset_ = is_integer_ ? static_cast<uint64>(key_.front()->position) * far_apart : 0;
}

bool Fingerprints::has_key(rows::Row row) const {
  return !key_.empty() && std::ranges::none_of(key_, [&](const Column* column) { return row.nulls[column->position]; });
}

int Fingerprints::key_width() const {
  return key_.empty() ? 0 : std::ranges::max(key_, {}, &Column::position)->position + 1;
}

int64 Fingerprints::of(rows::Row row) const {
  if (!has_key(row)) {
    return static_cast<int64>(hash(values_, row));
  }
  return static_cast<int64>(is_integer_ ? row.values[key_.front()->position] + offset_ : hash(key_, row));
}

// A NULL adds nothing, so neither does a new column.
uint64 Fingerprints::hash(const Columns& columns, rows::Row row) const {
  return pg::call([&]() noexcept {
    uint64 sum = 0;
    for (size_t i = 0; i < columns.size(); ++i) {
      const int position = columns[i]->position;
      if (row.nulls[position]) {
        continue;
      }
      const FormData_pg_attribute* const column = TupleDescAttr(layout_, position);
      Datum value = row.values[position];
      const char* bytes = reinterpret_cast<const char*>(&value);
      size_t length = sizeof value;
      if (column->attbyval) {
        value = fetch_att(bytes, true, column->attlen);  // extends an OID as it does an integer
      } else if (column->attlen == -1) {
        const varlena* const whole = PG_DETOAST_DATUM_PACKED(value);
        bytes = VARDATA_ANY(whole);
        length = VARSIZE_ANY_EXHDR(whole);
      } else {
        bytes = DatumGetPointer(value);
        length = datumGetSize(value, false, column->attlen);
      }
      sum += hash_bytes_extended(reinterpret_cast<const unsigned char*>(bytes), static_cast<int>(length), i + 1);
    }
    return sum;
  });
}

std::optional<rows::KeySet> Fingerprints::keys_of(std::span<const int64> fingerprints) const {
  if (!is_integer_ || !key_.front()->not_null) {
    return std::nullopt;
  }
  rows::KeySet keys(key_);
  for (const int64 fingerprint : fingerprints) {
    const Datum key = static_cast<uint64>(fingerprint) - offset_;
    if (rows::fits_integer(DatumGetInt64(key), key_.front()->base_type)) {
      keys.insert(&key);
    }
  }
  return keys;
}

}  // namespace lu::write

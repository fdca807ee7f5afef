// The stored masks, and the database's secret key.
#pragma once

#include "pg/base.hpp"

namespace lu::transform {

enum class Method : std::uint8_t {
  name,
  email,
  phone,
  address,
  text,
  digits,
  date_shift,
  constant,
  null,
  function,
  first_name,
  last_name,
  city,
  company,
  username,
  url,
  lorem,
  ip,
  uuid,
  card,
  iban,
  key
};

// The words for these, by position.
inline const std::vector<std::string_view> method_names{
    "name",  "email",    "phone",      "address",   "text", "digits",  "date_shift", "constant",
    "null",  "function", "first_name", "last_name", "city", "company", "username",   "url",
    "lorem", "ip",       "uuid",       "card",      "iban", "key"};

// A column may have one as a whole, and one for each path.
struct Mask {
  Oid table = 0;
  std::string column;
  Method method = Method::null;
  std::string value;  // the constant, or a call of the function
  bool is_unique = false;
  std::string key_name{};  // public; masks with the same one have the same key
  std::string key{};       // secret
  std::string path{};      // into a JSON value, as plan::json_path_text writes it; empty for the whole column

  [[nodiscard]] bool has_place_of(const Mask& other) const { return column == other.column && path == other.path; }
  [[nodiscard]] bool is_fixed() const { return method == Method::constant || method == Method::null; }
  [[nodiscard]] bool is_key() const { return method == Method::key && path.empty(); }

  bool operator==(const Mask&) const = default;
};

// Those of one column.
using ColumnMasks = std::vector<Mask>;

// Whether one of `masks` is on the same column and path.
bool has_mask_at(const std::vector<Mask>& masks, const Mask& place);
// The same, or on that column as a whole.
bool has_mask_over(const std::vector<Mask>& masks, const Mask& place);

// As committed by now, with this transaction's own changes. They are kept until they change.
std::vector<Mask> own_masks_of(Oid table);
// With those of the tables that it inherits from. For each column and path the nearest counts.
std::vector<Mask> masks_of(Oid table);
bool any_mask_exists();
bool any_masked_key_exists();

// By position in `table.columns`; null for a column without one. A mask whose column has gone is an error, since the
// column may be there under another name.
std::vector<std::shared_ptr<const ColumnMasks>> masks_by_column(const TableDef& table);

// Gives the mask the key that its column has already, or else that of its table's owner.
void choose_key(Mask& mask);
void save_mask(const Mask& mask);
// Without a path, all of the column's masks.
void delete_mask(Oid table, const std::string& column, const std::optional<std::string>& path = std::nullopt);

// Whether a source's error of this kind can quote one of its values.
bool may_quote_value(std::string_view sqlstate);
Error without_values(const Error& error);

}  // namespace lu::transform

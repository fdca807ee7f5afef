#include "testdata/copies.hpp"

namespace lu::testdata {
namespace {

using pg::Value;

pg::Row copy_parameters(const std::string& environment, std::span<Copy* const> copies) {
  Names ids;
  std::vector<Datum> numbers;
  for (const Copy* copy : copies) {
    ids.push_back(copy->id);
    numbers.push_back(Int32GetDatum(copy->number));
  }
  return {Value::of(environment), Value::of(ids), Value::array(INT4OID, numbers)};
}

}  // namespace

std::vector<Copy> Copies::select(std::string_view column, const Names& values) const {
  std::vector<Copy> copies;
  if (values.empty()) {
    return copies;
  }
  for (const pg::Row& row :
       tables_.query(cat("SELECT id::text, copy_number::integer, new_id::text, expressions::text FROM ", tables_.copies,
                         " WHERE environment = $1 AND $2 IN (loaded_into, '') AND ", column,
                         " IN (SELECT unnest($3)) ORDER BY 2"),
                     {Value::of(environment_), Value::of(identity_), Value::of(values)})) {
    copies.push_back({.id = row[0].text(),
                      .number = static_cast<int32>(row[1].integer()),
                      .new_id = row[2].text(),
                      .is_loaded = true,
                      .expressions = row[3].text()});
  }
  return copies;
}

std::map<std::string, std::vector<Copy>> Copies::of(const Names& ids) const {
  std::map<std::string, std::vector<Copy>> copies;
  for (const Copy& copy : select("id", ids)) {
    copies[copy.id].push_back(copy);
  }
  return copies;
}

std::map<std::string, Copy> Copies::under(const Names& new_ids) const {
  std::map<std::string, Copy> copies;
  for (const Copy& copy : select("new_id", new_ids)) {
    copies.emplace(copy.new_id, copy);
  }
  return copies;
}

std::vector<KeyMap> Copies::keys_of(std::span<Copy* const> copies) const {
  std::vector<KeyMap> keys(copies.size());
  if (std::ranges::none_of(copies, [](const Copy* copy) { return copy->number > 0 && copy->is_loaded; })) {
    return keys;
  }
  const pg::ScratchMemory memory;
  pg::Row parameters = copy_parameters(environment_, copies);
  parameters.push_back(Value::of(identity_));
  for (const pg::Row& row : tables_.query(
           cat("SELECT place - 1, old_hashes::bigint[], new_values::text[] FROM unnest($2, $3) WITH ORDINALITY ",
               "wanted(id, copy_number, place), LATERAL (SELECT * FROM ", tables_.copies, " c WHERE ",
               "(environment, c.id, c.copy_number, loaded_into) = ($1, wanted.id, wanted.copy_number, $4) OFFSET 0) c"),
           parameters)) {
    const std::vector<Value> hashes = row[1].elements();
    Names memos = row[2].texts();
    for (size_t i = 0; i < std::min(hashes.size(), memos.size()); ++i) {
      keys.at(row[0].integer()).emplace(hashes[i].integer(), std::move(memos[i]));
    }
  }
  return keys;
}

void Copies::save(std::span<const Copy> copies, std::span<const KeyMap> keys) const {
  const pg::ScratchMemory memory;
  Names ids;
  std::vector<Datum> numbers;
  Names new_ids;
  Names expressions;
  Names hashes;
  Names memos;
  for (size_t i = 0; i < copies.size(); ++i) {
    if (copies[i].new_id.empty()) {
      continue;
    }
    ids.push_back(copies[i].id);
    numbers.push_back(Int32GetDatum(copies[i].number));
    new_ids.push_back(copies[i].new_id);
    expressions.push_back(copies[i].expressions);
    hashes.push_back(cat("{", join(keys[i], ",", [](const auto& key) { return cat(key.first); }), "}"));
    memos.push_back(cat("{", join(keys[i], ",", [](const auto& key) { return array_element(key.second); }), "}"));
  }
  if (ids.empty()) {
    return;
  }
  tables_.query(cat("DELETE FROM ", tables_.copies, " WHERE environment = $1 AND new_id = ANY ($2)"),
                {Value::of(environment_), Value::of(new_ids)});
  tables_.query(cat("INSERT INTO ", tables_.copies, R"(
      (environment, loaded_into, id, copy_number, new_id, expressions, old_hashes, new_values)
      SELECT $1, $2, id, number, new_id, nullif(expressions, '')::jsonb, hashes::bigint[], memos::text[]
      FROM unnest($3, $4, $5, $6, $7, $8) given(id, number, new_id, expressions, hashes, memos)
      ON CONFLICT (environment, id, copy_number) DO UPDATE SET (loaded_into, new_id, expressions, old_hashes, new_values)
        = ($2, excluded.new_id, excluded.expressions, excluded.old_hashes, excluded.new_values))"),
                {Value::of(environment_), Value::of(identity_), Value::of(ids), Value::array(INT4OID, numbers),
                 Value::of(new_ids), Value::of(expressions), Value::of(hashes), Value::of(memos)});
}

// Those in a database that the environment no longer is go with them.
void Copies::forget(std::span<Copy* const> copies) const {
  pg::Row parameters = copy_parameters(environment_, copies);
  parameters.push_back(Value::of(identity_));
  tables_.query(cat("DELETE FROM ", tables_.copies, " WHERE environment = $1 AND id IN (SELECT unnest($2)) AND ",
                    "(loaded_into <> $4 OR (id, copy_number) IN (SELECT * FROM unnest($2, $3)))"),
                parameters);
}

std::vector<pg::Row> list_placements(const unit::TaskTables& tables) {
  const std::string own = cat("SELECT environment::text, id::text, NULL::integer, NULL::text FROM ", tables.placements,
                              " p WHERE loaded_into IS NOT NULL");
  return tables.query(
      tables.copies.empty()
          ? own
          : cat(own, " AND NOT EXISTS (SELECT FROM ", tables.copies,
                " c WHERE (c.environment, c.id, copy_number) = (p.environment, p.id, 0)) UNION ALL ",
                "SELECT environment::text, id::text, nullif(copy_number::integer, 0), new_id::text FROM ",
                tables.copies));
}

}  // namespace lu::testdata

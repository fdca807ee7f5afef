// The one description of a table, here or on another server. catalog/table_query fills it in.
//
// OIDs are those of the server that has the table, and privileges are those of the role that read the description.
// A source describes a query or a foreign table in the same way, with its columns only.
#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/type_shape.hpp"

namespace lu {

using Oid = unsigned int;
using Names = std::vector<std::string>;

namespace rows {
struct Row;
}
namespace source {
class Dialect;
}

// The condition under which a row's key columns point at their parent, as in `commentable_type = 'Post'`.
struct KeyFilter {
  std::string sql;  // it names its columns without their table
  Names columns;
  std::function<bool(const rows::Row&)> passes;
};

struct Column {
  // Whether both are the same column of a table, as it is or recast.
  [[nodiscard]] bool is(const Column* other) const {
    return this == other ||
           ((is_stand_in() || other->is_stand_in()) && position == other->position && name == other->name);
  }
  [[nodiscard]] bool is_stand_in() const { return is_recast || is_list || key_filter != nullptr; }

  std::string name;
  int position = 0;  // in the table's tuple descriptor: attnum - 1
  Oid type = 0;
  std::int32_t typmod = -1;
  Oid base_type = 0;  // `type` with its domains taken off
  Oid collation = 0;
  bool generated = false;
  bool not_null = false;
  bool always_identity = false;

  // The rest is set for another server's column only.

  std::string type_sql{};    // the base type's name, which means the same in any search path
  bool indexed = false;      // leads a valid, whole-table index (of every partition that has rows)
  std::string equals_sql{};  // its equality operator, as OPERATOR(schema.=)

  // A stand-in for a column that a key compares in another type or collation than its own. It holds the same datums.
  bool is_recast = false;
  bool is_unpadded = false;  // a char(n) that is compared as text, so that no text with trailing spaces equals it

  // A stand-in for a column that holds a link's keys in another way than one to a row: see write/holder_columns.
  bool is_list = false;  // its datums are arrays of keys, and its type is that of their elements
  std::shared_ptr<const KeyFilter> key_filter{};

  std::optional<TypeShape> shape{};  // of the type as that server has it

  bool operator==(const Column&) const = default;
};

using Columns = std::vector<const Column*>;

inline bool has_list(const Columns& columns) { return std::ranges::any_of(columns, &Column::is_list); }
// Null if every row holds a key in them.
inline const KeyFilter* key_filter_of(const Columns& columns) {
  return columns.empty() ? nullptr : columns.front()->key_filter.get();
}

// A constraint as it was declared. Either end may be a partition; the copies made for partitions are not listed.
struct ForeignKey {
  // The table at one end.
  struct End {
    Oid root = 0;  // the partitioned table that it is part of, or else itself
    std::string root_schema;
    std::string root_name;
    std::string label;  // qualified, and quoted where needed
    bool partitioned = false;
    bool is_readable = false;  // in full
    bool is_root_readable = false;
    bool may_update = false;  // some column of it

    bool operator==(const End&) const = default;
  };

  // How it compares one pair of columns.
  struct Comparison {
    // The condition that two values match, for the server that has the key.
    [[nodiscard]] std::string sql(std::string_view parent_value, std::string_view child_value) const;

    Oid parent_type = 0;  // the operator's operands, to which the values are cast
    Oid child_type = 0;
    std::string parent_type_sql;
    std::string child_type_sql;
    std::string operator_sql;
    bool is_default = true;     // the operator is the equality of its types
    std::string collation_sql;  // the parent's, if the child's holds other strings equal

    bool operator==(const Comparison&) const = default;
  };

  // Why no lookup of equal values can follow or check it, as in "which has a PERIOD". Empty for most keys.
  [[nodiscard]] std::string obstacle() const;

  std::string name;
  Oid child = 0;
  Oid parent = 0;
  Names child_columns;
  Names parent_columns;
  bool match_full = false;
  bool validated = true;
  bool enforced = true;
  bool clears_on_delete = false;  // ON DELETE SET NULL or SET DEFAULT
  bool has_action = false;        // changes the child's rows when the parent's go or change
  bool has_period = false;
  Oid oid = 0;
  End child_table{};
  End parent_table{};
  char on_delete = 'a';  // as in pg_constraint
  char on_update = 'a';
  Names cleared_columns{};                // those that ON DELETE sets, if it does not set all
  std::vector<Comparison> comparisons{};  // by column

  bool operator==(const ForeignKey&) const = default;
};

// A CHECK or NOT NULL constraint that old rows may break.
struct UnvalidatedCheck {
  Oid oid = 0;
  Oid table = 0;  // a member of the family, or zero for a check of a column's domain
  std::string name;
  std::string definition;       // as ALTER TABLE takes it, with NOT VALID
  std::string not_null_column;  // empty for a CHECK

  bool operator==(const UnvalidatedCheck&) const = default;
};

// A table, or one of its partitions, inheritance children or ancestors.
struct Relative {
  [[nodiscard]] bool has_storage() const { return kind == 'r' || kind == 'm'; }

  Oid oid = 0;
  std::string schema;
  std::string name;
  char kind = 0;  // pg_class.relkind
  bool is_partition = false;
  bool has_block_ranges = false;  // some of its blocks can be read without scanning the others
  std::vector<Oid> parents;
  std::int64_t analyzed_rows = 0;
  std::int64_t analyzed_blocks = 0;
  std::int64_t estimated_rows = 0;
  std::int64_t blocks = 0;        // if sizes were asked for
  std::int64_t toast_blocks = 0;  // likewise

  bool operator==(const Relative&) const = default;
};

struct TableDef {
  [[nodiscard]] const Column* find(std::string_view column) const {
    const auto found = std::ranges::find(columns, column, &Column::name);
    return found == columns.end() ? nullptr : &*found;
  }
  // A name that the table lacks is an error.
  [[nodiscard]] Columns find_all(const Names& names) const;
  [[nodiscard]] Columns all_columns() const;
  // The columns of one of `keys`, as its index compares them.
  [[nodiscard]] Columns key_columns(const Names& key) const;
  // Whether one of `keys` is NULLS NOT DISTINCT.
  [[nodiscard]] bool nulls_are_equal(const Columns& key) const;
  // The first of `keys` whose columns all qualify, or no columns.
  template <typename Qualifies>
  [[nodiscard]] Columns first_key(Qualifies qualifies) const {
    const auto key =
        std::ranges::find_if(keys, [&](const Names& names) { return std::ranges::all_of(names, qualifies); });
    return key == keys.end() ? Columns{} : key_columns(*key);
  }
  [[nodiscard]] Columns first_key() const { return keys.empty() ? Columns{} : key_columns(keys.front()); }
  // Whether one of the columns leads an index, for another server's table.
  [[nodiscard]] bool indexes_any(const Names& names) const {
    return std::ranges::any_of(
        names, [&](const std::string& column) { return find(column) != nullptr && find(column)->indexed; });
  }
  // LOCK TABLE works, and covers all that reading the table reads.
  [[nodiscard]] bool is_lockable() const { return is_table && may_select && !has_row_security; }

  bool exists = true;  // false for a table that another server lacks
  Oid oid = 0;
  std::string schema;
  std::string name;
  std::string label;      // schema-qualified and quoted where needed, for messages
  std::string from_sql;   // what to put after FROM: the qualified, quoted name, or a query in parentheses
  bool is_table = false;  // plain or partitioned, so reading it twice in a snapshot gives the same rows
  bool partitioned = false;
  bool inherited = false;  // has inheritance children

  int width = 0;                // of the tuple descriptor, which counts dropped columns
  std::vector<Column> columns;  // without the dropped ones
  // The column lists of valid, whole-table unique indexes: the primary key, then those on NOT NULL columns, then
  // others.
  std::vector<Names> keys;
  std::vector<Names> keys_with_equal_nulls;
  std::map<Names, std::vector<Column>>
      recast_keys;  // for a table of this database: the stand-ins, where any are needed
  bool has_primary_key = false;
  bool has_deferrable_index = false;
  std::vector<ForeignKey> foreign_keys;  // that leave or point at the table or one of its partitions
  std::vector<UnvalidatedCheck> unvalidated_checks;
  bool has_user_checks = false;  // in this database: a CHECK calls a function that is not built in

  std::vector<Oid> leaves;          // where the rows are: the table itself, or its leaf partitions, in OID order
  std::vector<Relative> family;     // the table with its partitions or inheritance children, at any depth
  std::vector<Relative> ancestors;  // the members of the family that have several parents, with all that is above them
  double estimated_rows = 0;

  bool may_use_schema = false;
  bool may_select = false;
  bool may_insert = false;
  bool may_update = false;  // some column
  bool may_delete = false;
  bool has_row_security = false;

  std::optional<std::vector<Oid>> local_tables;    // all that a query in this database reads, sorted, if that is known
  std::shared_ptr<const source::Dialect> dialect;  // unless its source runs PostgreSQL's SQL

  bool operator==(const TableDef&) const = default;
};

Names names_of(const Columns& columns);

}  // namespace lu

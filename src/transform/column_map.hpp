// Decides what a source's row becomes in a target: which columns match, how each value is converted, and which are
// masked. A value arrives exactly, or the call fails; one whose type is the column's is not looked at.
//
// Every row reaches every target through a ColumnMap. It looks the masks up itself, so no caller can forget them. The
// columns that it leaves out are filled by RowDefaults, once a row turns out to be new.
#pragma once

#include "rows/row.hpp"
#include "transform/masker.hpp"

namespace lu::transform {

// What a ColumnMap is fed.
enum class Input : std::uint8_t {
  fetched,  // fields from a source, which get the target's masks
  // These two hold values that have been masked already, since they come from the store or from a target.
  text,    // fields with each value's text
  stored,  // rows in the layout of a local table
};

// The columns to take of those that both sides have.
struct ColumnChoice {
  std::span<const SkippedColumn> skipped = {};
  Columns only = {};       // unless it is empty
  Columns generated = {};  // the target computes such columns, so only these are read: to match or link rows by
  Columns linked = {};     // a source is asked for rows by their values, so those must arrive unaltered
};

// The step that translates keys. It sees a whole row, since a key's new value depends on the row that it points at.
class KeyStep {
 public:
  virtual ~KeyStep() = default;
  virtual void translate(rows::RowBuffer& row) = 0;
};

// A plan that holds no server resource, so it can be kept from call to call. `target` must outlive it.
struct ColumnMap {
  struct Item {
    [[nodiscard]] Oid wire_type() const { return as_text ? TEXTOID : source_type; }

    const Column* column;  // of the target
    int source_position;
    Oid source_type;
    TypeShape shape;  // of the values that arrive
    bool as_text;
    bool is_amount = false;  // money, which the source sends as numeric
    bool converts = false;   // the column cannot take the values as they are
    bool is_checked_link = false;
    std::string context;
    std::shared_ptr<const ColumnMasks> mask;  // null for most columns
    Names unvalidated_checks{};               // of the source's domains, if the column has a domain too
  };

  // Columns match by name.
  ColumnMap(Input input, const TableDef& source, const TableDef& target, const ColumnChoice& choice = {});
  // The same map as another process has made for fetched rows, with the masks that it found.
  ColumnMap(const TableDef& target, std::vector<Item> made);
  // For stored rows that another map has brought into the target's form, whose keys were not known until all had come.
  ColumnMap(const TableDef& target, std::vector<int> given, KeyStep& keys)
      : input(Input::stored), target(&target), positions(std::move(given)), keys(&keys) {}

  [[nodiscard]] bool reads(const Columns& columns) const;

  Input input;
  const TableDef* target;
  std::vector<Item> items;     // one for each field, in the target's order
  std::vector<int> positions;  // of the items that may be written
  std::vector<size_t> key;     // the items that name a row in an error, if any may
  Columns stopped;             // by the target's guard. Whoever writes the rows calls check_guards().
  bool names_objects = false;  // some values, such as a regclass, are written and read by the search path
  KeyStep* keys = nullptr;
};

// Applies a ColumnMap. It lives in the memory context that is current when it is made.
class RowMapper : NonCopyable {
 public:
  explicit RowMapper(const ColumnMap& map);
  ~RowMapper();

  // The result is valid until the next call, and its values live in the current memory context. Columns that are not
  // read are NULL.
  rows::MappedRow map(rows::Fields fields);
  rows::MappedRow map(rows::Row stored);
  // For a heap tuple, which need not be aligned, that a TupleFormer has made with the same map.
  rows::MappedRow adopt(std::string_view tuple, TupleDesc layout);

 private:
  struct Converter;
  class Whereabouts;

  static void prepare(const ColumnMap::Item& item, Converter& converter);
  void decode(Converter& converter, const rows::Field& field) noexcept;
  void convert(const Converter& converter);
  void finish(size_t item, const rows::Field& field);

  const ColumnMap& map_;
  std::vector<Converter> converters_;  // by item
  std::vector<size_t> watched_;        // the items that are converted, masked or checked
  rows::RowBuffer row_;
};

// Whether the type's OID and binary form are the same on every server.
bool has_portable_binary(Oid type);
bool is_skipped(std::span<const SkippedColumn> skipped, Oid table, std::string_view column);

}  // namespace lu::transform

// The step of a ColumnMap that translates keys: puts new values into a row, each exactly or not at all.
#pragma once

#include "target_remote/new_values.hpp"
#include "testdata/entity_graph.hpp"
#include "transform/conversion.hpp"

namespace lu::testdata {

using NewValueList = std::deque<target_remote::NewValue>;

// It lives in the memory context that is current when it is made.
class KeyPatcher final : transform::KeyStep, NonCopyable {
 public:
  KeyPatcher(const target_remote::Database& database, const NewValueList& common)
      : database_(database), common_(common) {}

  // `own` has the values of the copy. The result is valid until the next call for the same table, and its new values
  // live in the current memory context.
  rows::MappedRow map(const EntityGraph::Row& row, Form form, const NewValueList& own);

 private:
  struct Way {
    Way(const TableDef& table, const std::vector<int>& given, KeyStep& step) : map(table, given, step), mapper(map) {}

    transform::ColumnMap map;
    transform::RowMapper mapper;
  };
  struct Reader {
    const Column* column;
    Oid integer_type;  // there, if it is an integer on both sides
    std::string label;
    std::unique_ptr<transform::Conversion> conversion{};
  };

  void translate(rows::RowBuffer& row) override;
  Reader& reader_at(int position);
  [[nodiscard]] const std::optional<std::string>& text_of(const Patch& patch) const {
    return (patch.is_per_copy ? *own_ : common_)[patch.value].text;
  }
  Datum read(Reader& reader, const std::string& text);
  Datum with_elements(const Reader& reader, Datum array);
  [[nodiscard]] Datum read_integer(const Reader& reader, const std::string& text, Oid type) const;
  [[nodiscard]] Error misfit(const Reader& reader, std::string detail) const;

  const target_remote::Database& database_;
  const NewValueList& common_;
  MemoryContext memory_ = CurrentMemoryContext;
  std::map<const std::vector<int>*, Way> ways_;  // by the columns that rows give
  std::map<std::pair<size_t, int>, Reader> readers_;
  // Of the row that is being mapped.
  size_t table_ = 0;
  const std::vector<Patch>* patches_ = nullptr;
  const NewValueList* own_ = nullptr;
};

}  // namespace lu::testdata

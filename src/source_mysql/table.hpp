// A table or a query of the source: its description, and the statements that read it.
#pragma once

#include "source/dialect.hpp"
#include "source_mysql/reading.hpp"

namespace lu::source_mysql {

using source::Selection;
using source::Statement;

// The foreign table of mysql_fdw through which a table is read.
struct Declaration {
  TableDef table;
  std::shared_ptr<const TableDef> source;  // described for that table, which is how a filter sees it
  Names unreadable;                        // the columns that the role has no privilege for
};

// Its columns get the spellings of the target's, and types that suit them. `target` may be null.
std::shared_ptr<const TableDef> describe_table(TableInfo table, const TableDef* target,
                                               std::optional<Declaration> declaration = {});

class Table final : public source::Dialect {
 public:
  Table(TableInfo described, std::optional<Declaration> declaration)
      : info(std::move(described)), declaration_(std::move(declaration)) {}
  // That of a TableDef from describe_table().
  static const Table& of(const TableDef& from) { return dynamic_cast<const Table&>(*from.dialect); }

  [[nodiscard]] Statement select_where(const Selection& selection, const std::string& condition) const override;
  [[nodiscard]] Statement select_over(Statement statement, const Selection& selection,
                                      const source::NeededRows& needed) const override;
  void check_filters(const TableDef& from, const TableDef& target, const Names& filters) const override;

  // Takes a column of the selection's target.
  [[nodiscard]] const ColumnInfo& column_of(const Selection& selection, const Column* column) const;

  const TableInfo info;  // a Column's position is its place in these columns

 private:
  struct Plan {
    Reading reading;
    Names values;
  };

  [[nodiscard]] Plan plan_for(const Selection& selection) const;
  void add_result(Plan& plan, const Column& from, const Column* local, bool is_masked) const;
  void add_filters(Plan& plan, const TableDef& from, const TableDef& target, const Names& filters) const;
  [[nodiscard]] std::string select_sql(const Plan& plan, const std::string& condition) const;

  std::optional<Declaration> declaration_;
};

// Conditions that together hold for the rows with these keys, as the source's collations compare them.
Names key_conditions(const Selection& selection, const rows::KeySet& keys, std::span<const uint32> numbers);

}  // namespace lu::source_mysql

#include "write/holder_columns.hpp"

#include "catalog/tables.hpp"
#include "pg/user_sql.hpp"
#include "transform/row_expression.hpp"

namespace lu::write {
namespace {

// A model outlives transactions, which a compiled expression must not. So each transaction compiles the filter when it
// first needs it. It is the code of the table's owner, and must not gain the rights of whoever reads the row.
class FilterProgram : NonCopyable {
 public:
  FilterProgram(const TableDef& table, const TableDef& layout, std::string sql, std::string search_path)
      : table_(table.oid),
        columns_(table.columns),
        sql_(std::move(sql)),
        search_path_(std::move(search_path)),
        context_(cat("the filter of a declared key of table ", table.label)),
        row_(table.width) {
    for (const Column& column : columns_) {
      given_types_.push_back(layout.find(column.name)->base_type);
    }
  }
  ~FilterProgram() {
    if (memory_ != nullptr) {
      MemoryContextDelete(memory_);
    }
  }

  bool passes(rows::Row row) {
    const pg::ErrorContext context(context_);
    transform::RowExpression& condition = condition_ ? *condition_ : compile();
    std::optional<pg::RunAs> as_author;
    if (author_ != GetUserId()) {
      as_author.emplace(author_, search_path_);
    }
    MemoryContextReset(row_memory_);
    const pg::UseMemory use(row_memory_);
    for (const size_t number : read_) {
      const int position = columns_[number].position;
      const std::optional<Datum> value =
          row.nulls[position]
              ? std::nullopt
              : rows::convert_exactly(row.values[position], given_types_[number], columns_[number].base_type);
      row_.set(position, {value.value_or(0), !value});
    }
    const NullableDatum result = condition.evaluate(row_.row());
    return !result.isnull && DatumGetBool(result.value);
  }

 private:
  void make_memory() noexcept {
    memory_ = AllocSetContextCreate(TopTransactionContext, "lu key filter", ALLOCSET_SMALL_SIZES);
    on_end_.arg = this;
    on_end_.func = [](void* self) {
      static_cast<FilterProgram*>(self)->memory_ = nullptr;
      static_cast<FilterProgram*>(self)->condition_.reset();
    };
    MemoryContextRegisterResetCallback(memory_, &on_end_);
  }

  transform::RowExpression& compile() {
    pg::call([&]() noexcept {
      if (memory_ == nullptr) {
        make_memory();
      }
      row_memory_ = AllocSetContextCreate(memory_, "lu key filter row", ALLOCSET_SMALL_SIZES);
    });
    author_ = catalog::table_owner(table_);
    const pg::RunAs as_author(author_, search_path_);
    const pg::UseMemory use(memory_);
    Expr* const condition = pg::compile_row_expression(table_, sql_, BOOLOID, -1);
    read_.clear();
    for (const std::string& name : pg::columns_read_by(table_, condition)) {
      read_.push_back(std::ranges::find(columns_, name, &Column::name) - columns_.begin());
      Assert(read_.back() < columns_.size());  // the table has been locked since it was described
    }
    return condition_.emplace(condition, rows::layout_of(columns_, static_cast<int>(row_.values.size())));
  }

  Oid table_;
  std::vector<Column> columns_;
  std::vector<Oid> given_types_;  // by column
  std::string sql_;
  std::string search_path_;
  std::string context_;
  rows::RowBuffer row_;
  // Of the current transaction.
  MemoryContext memory_ = nullptr;
  MemoryContext row_memory_ = nullptr;
  MemoryContextCallback on_end_{};
  Oid author_ = InvalidOid;
  std::vector<size_t> read_;  // numbers in `columns_`
  std::optional<transform::RowExpression> condition_;
};

}  // namespace

Oid listed_type(const Column& column, const Column& other) {
  return column.base_type == other.base_type ? InvalidOid : pg::call([&]() noexcept {
    const Oid element = get_element_type(column.base_type);
    return element == InvalidOid || get_element_type(other.base_type) != InvalidOid ? InvalidOid : getBaseType(element);
  });
}

Columns HolderColumns::of(const TableDef& table, Columns columns, const Columns& targets, const std::string& filter,
                          const TableDef* layout) {
  std::shared_ptr<const KeyFilter> key_filter;
  if (!filter.empty()) {
    std::shared_ptr<const KeyFilter>& known = filters_[{table.oid, filter}];
    if (known == nullptr) {
      const auto program =
          std::make_shared<FilterProgram>(table, layout == nullptr ? table : *layout, filter, search_path_);
      known = std::make_shared<const KeyFilter>(
          KeyFilter{filter, pg::columns_named_in(filter), std::bind_front(&FilterProgram::passes, program)});
    }
    key_filter = known;
  }
  for (size_t i = 0; i < columns.size(); ++i) {
    const Oid element = listed_type(*columns[i], *targets.at(i));
    if (element == InvalidOid && key_filter == nullptr) {
      continue;
    }
    const auto [made, is_new] =
        columns_.try_emplace({table.oid, columns[i]->position, element, key_filter.get()}, *columns[i]);
    Column& stand_in = made->second;
    if (is_new && element != InvalidOid) {
      stand_in.is_list = true;
      stand_in.type = stand_in.base_type = element;
    }
    stand_in.key_filter = key_filter;
    columns[i] = &stand_in;
  }
  if (std::ranges::count(columns, true, &Column::is_list) > 1) {
    throw Error(sqlstate::datatype_mismatch, cat("several columns of a link of table ", table.label, " are arrays"))
        .with_hint("Only one column of a link or a declared key may hold an array of keys.");
  }
  return columns;
}

}  // namespace lu::write

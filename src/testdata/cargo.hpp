// Entities as the parameters of a statement on an environment.
#pragma once

#include "testdata/entities.hpp"
#include "testdata/layout.hpp"

namespace lu::testdata {

// An entity that is to be replaced. One without rows is deleted.
struct Parcel {
  const Entity* entity = nullptr;
  bool is_ours = false;  // a root row that is there already may be replaced
  bool is_generated = false;
};

// The common table expressions of a statement, with their parameters. Rows have a column "lu entity", which is a
// position in the parcels.
class Cargo {
 public:
  // `wanted` lists the parcels. It is empty in any database but the one that was checked.
  Cargo(const unit::Model& model, const Layout& layout, std::span<const Parcel> parcels);

  // Adds `new_N` for each table N that gets rows. A row that several entities have is there once.
  void add_rows(const Entities& entities, std::span<const Parcel> parcels);
  // Adds `reserved`, which lists these entities as `wanted` does the parcels, unless there are none.
  void add_reserved(const Names& ids);
  void define(const std::string& name, const std::string& sql);
  [[nodiscard]] Command command(const std::string& select) const;

  // The columns of `new_N`, and those of them that identify a row. Both are empty if it does not exist.
  [[nodiscard]] const Names& columns(size_t table) const { return columns_[table]; }
  [[nodiscard]] const Names& key(size_t table) const { return keys_[table]; }
  [[nodiscard]] bool has_rows(size_t table) const { return !columns_[table].empty(); }
  [[nodiscard]] bool has_reserved() const { return has_reserved_; }
  [[nodiscard]] bool has_columns(size_t table, const Names& names) const;

 private:
  struct Listed;
  std::string parameter(std::string text, std::string_view type);
  [[nodiscard]] const std::string& type_sql(size_t table, const std::string& column) const;
  void add_table(size_t table, const Names& columns, const std::vector<Listed>& rows);

  const unit::Model& model_;
  const Layout& layout_;
  std::vector<std::string> definitions_;
  std::vector<std::string> parameters_;
  std::vector<Names> columns_;
  std::vector<Names> keys_;
  bool has_reserved_ = false;
};

// `a."x", a."y"`
std::string column_list(std::string_view alias, const Names& columns);
// `a."x" = b."y" AND ...`
std::string columns_equal(std::string_view a, const Names& a_columns, std::string_view b, const Names& b_columns);

}  // namespace lu::testdata

#include "testdata/cargo.hpp"

namespace lu::testdata {
namespace {

class ArrayText {
 public:
  void add(std::string_view item) {
    text_ += text_.size() == 1 ? "\"" : ",\"";
    for (size_t at = item.find_first_of("\"\\"); at != std::string_view::npos; at = item.find_first_of("\"\\")) {
      text_.append(item.substr(0, at)).append(1, '\\').append(1, item[at]);
      item.remove_prefix(at + 1);
    }
    text_.append(item).append(1, '"');
  }
  void add_flag(bool value) { add(value ? "t" : "f"); }
  void add_null() { text_ += text_.size() == 1 ? "NULL" : ",NULL"; }
  std::string finish() { return std::move(text_ += '}'); }

 private:
  std::string text_ = "{";
};

// Tells rows that are the same row from rows that are merely equal. Versions keep a copy for each entity.
class SeenRows {
 public:
  SeenRows(const Names& columns, const Names& key) {
    for (const std::string& column : key.empty() ? columns : key) {
      positions_.push_back(std::ranges::find(columns, column) - columns.begin());
    }
  }

  bool is_new(const Cells& cells, size_t parcel) {
    std::string text;
    for (const size_t position : positions_) {
      text.append(cells[position] ? "=" : "").append(cells[position].value_or("")).append(1, '\0');
    }
    Count& count = counts_[text];
    count.in_parcel = std::exchange(count.parcel, parcel) == parcel ? count.in_parcel + 1 : 1;
    return count.in_parcel > std::exchange(count.most, std::max(count.most, count.in_parcel));
  }

 private:
  struct Count {
    size_t parcel = unit::none;
    size_t in_parcel = 0;
    size_t most = 0;
  };
  std::vector<size_t> positions_;
  std::unordered_map<std::string, Count> counts_;
};

}  // namespace

struct Cargo::Listed {
  const Cells* cells;
  size_t parcel;
  bool is_owned;
};

Cargo::Cargo(const unit::Model& model, const Layout& layout, std::span<const Parcel> parcels)
    : model_(model), layout_(layout), columns_(model.tables.size()), keys_(model.tables.size()) {
  ArrayText ids;
  ArrayText ours;
  ArrayText generated;
  for (const Parcel& parcel : parcels) {
    ids.add(parcel.entity->id);
    ours.add_flag(parcel.is_ours);
    generated.add_flag(parcel.is_generated);
  }
  const std::string arrays = join(Names{parameter(ids.finish(), "text[]"), parameter(ours.finish(), "bool[]"),
                                        parameter(generated.finish(), "bool[]")});
  define("wanted", cat("SELECT number - 1 AS \"lu entity\", id::", type_sql(model.root, model.id->name), " AS ",
                       sql_name(model.id->name), R"(, ours AS "lu ours", generated AS "lu generated" FROM unnest()",
                       arrays, ") WITH ORDINALITY u(id, ours, generated, number) WHERE ", identity_sql, " = ",
                       parameter(layout.identity, "text")));
}

std::string Cargo::parameter(std::string text, std::string_view type) {
  parameters_.push_back(std::move(text));
  return cat("$", parameters_.size(), "::pg_catalog.", type);
}

const std::string& Cargo::type_sql(size_t table, const std::string& column) const {
  const auto found = layout_.tables[table].columns.find(column);
  if (found == layout_.tables[table].columns.end()) {
    throw Error(sqlstate::undefined_column,
                cat("table ", model_.tables[table].label, " has no column ", in_quotes(column), " in the environment"))
        .with_hint("Add the column there.");
  }
  return found->second.type_sql;
}

bool Cargo::has_columns(size_t table, const Names& names) const {
  return std::ranges::all_of(names, [&](const auto& name) { return std::ranges::count(columns_[table], name) > 0; });
}

void Cargo::add_rows(const Entities& entities, std::span<const Parcel> parcels) {
  std::vector<std::vector<Listed>> by_table(model_.tables.size());
  // Owned rows first, since a row that one entity owns and another references is owned.
  for (const bool is_owned : {true, false}) {
    for (size_t parcel = 0; parcel < parcels.size(); ++parcel) {
      for (const size_t row : is_owned ? parcels[parcel].entity->owned : parcels[parcel].entity->referenced) {
        by_table[entities.rows[row].table].push_back({&entities.rows[row].cells, parcel, is_owned});
      }
    }
  }
  for (size_t table = 0; table < by_table.size(); ++table) {
    if (!by_table[table].empty()) {
      add_table(table, entities.columns[table], by_table[table]);
    }
  }
}

void Cargo::add_table(size_t table, const Names& columns, const std::vector<Listed>& rows) {
  const TableDef& local = model_.tables[table];
  std::ranges::copy_if(columns, std::back_inserter(columns_[table]),
                       [&](const auto& name) { return local.find(name); });
  const auto key = std::ranges::find_if(local.keys, [&](const Names& names) { return has_columns(table, names); });
  keys_[table] = key == local.keys.end() ? Names{} : *key;
  SeenRows seen(columns, keys_[table]);
  ArrayText parcels;
  ArrayText owned;
  std::vector<ArrayText> cells(columns.size());
  for (const Listed& row : rows) {
    pg::check_for_interrupts();
    if (seen.is_new(*row.cells, row.parcel)) {
      parcels.add(std::to_string(row.parcel));
      owned.add_flag(row.is_owned);
      for (size_t i = 0; i < columns.size(); ++i) {
        const std::optional<std::string>& cell = (*row.cells)[i];
        cell ? cells[i].add(*cell) : cells[i].add_null();
      }
    }
  }
  Names arrays{parameter(parcels.finish(), "int8[]"), parameter(owned.finish(), "bool[]")};
  std::string list = R"("lu entity", "lu owned", "lu row")";
  for (size_t i = 0; i < columns.size(); ++i) {
    if (local.find(columns[i]) != nullptr) {
      arrays.push_back(parameter(cells[i].finish(), "text[]"));
      list += cat(", u.", sql_name(columns[i]), "::", type_sql(table, columns[i]), " AS ", sql_name(columns[i]));
    }
  }
  define(cat("new_", table),
         cat("SELECT ", list, " FROM unnest(", join(arrays), R"() WITH ORDINALITY u("lu entity", "lu owned", )",
             column_list("", columns_[table]), R"(, "lu row"))"));
}

void Cargo::add_reserved(const Names& ids) {
  has_reserved_ = !ids.empty();
  if (has_reserved_) {
    ArrayText texts;
    std::ranges::for_each(ids, [&](const std::string& id) { texts.add(id); });
    define("reserved", cat("SELECT number AS \"lu entity\", id::", type_sql(model_.root, model_.id->name), " AS ",
                           sql_name(model_.id->name), " FROM unnest(", parameter(texts.finish(), "text[]"),
                           ") WITH ORDINALITY u(id, number)"));
  }
}

void Cargo::define(const std::string& name, const std::string& sql) {
  definitions_.push_back(cat(name, " AS MATERIALIZED (", sql, ")"));
}

Command Cargo::command(const std::string& select) const {
  return {cat("WITH RECURSIVE ", join(definitions_, ",\n"), "\n", select), parameters_};
}

std::string column_list(std::string_view alias, const Names& columns) {
  return join(columns, ", ",
              [&](const std::string& name) { return cat(alias, alias.empty() ? "" : ".", sql_name(name)); });
}

std::string columns_equal(std::string_view a, const Names& a_columns, std::string_view b, const Names& b_columns) {
  return cat("(", column_list(a, a_columns), ") = (", column_list(b, b_columns), ")");
}

}  // namespace lu::testdata

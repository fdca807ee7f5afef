#include "testdata/old_rows.hpp"

#include "pg/user_sql.hpp"

namespace lu::testdata {
namespace {

bool is_at_or_below(const unit::Model& model, size_t table, const std::function<bool(const unit::Link&)>& matches) {
  std::vector<size_t> tables{table};
  for (size_t i = 0; i < tables.size(); ++i) {
    for (const size_t number : model.owning_links[tables[i]]) {
      const unit::Link& link = model.links[number];
      if (link.parent != unit::none && matches(link)) {
        return true;
      }
      if (link.parent != unit::none && std::ranges::count(tables, link.parent) == 0) {
        tables.push_back(link.parent);
      }
    }
  }
  return false;
}

bool starts_at_key(const unit::Model& model, const unit::Link& link) {
  const Names columns = names_of(link.parent_columns);
  return std::ranges::any_of(model.tables[link.parent].keys, [&](const Names& key) {
    return std::ranges::all_of(key, [&](const std::string& name) { return std::ranges::count(columns, name) > 0; });
  });
}

// The names of a search's common table expressions.
struct Search {
  std::string_view entities;
  std::string_view prefix;
  bool follows_new_rows;
};

class OldRows {
 public:
  OldRows(Cargo& cargo, const unit::Model& model, const Layout& layout, const Search& search)
      : cargo_(cargo), model_(model), layout_(layout), search_(search), is_defined_(model.tables.size()) {}

  // Plain joins serve for all tables but those in or below a cycle of links.
  void define() {
    for (bool progress = true; std::exchange(progress, false);) {
      for (const size_t table : undefined_tables()) {
        if (std::ranges::all_of(model_.owning_links[table], [&](size_t link) { return has_known_parent(link); })) {
          define_by_joins(table);
          progress = true;
        }
      }
    }
    if (const std::vector<size_t> rest = undefined_tables(); !rest.empty()) {
      define_by_recursion(rest);
    }
  }

 private:
  [[nodiscard]] std::vector<size_t> undefined_tables() const {
    std::vector<size_t> tables;
    for (size_t table = 0; table < is_defined_.size(); ++table) {
      if (has_old_rows(model_, table) && !is_defined_[table]) {
        tables.push_back(table);
      }
    }
    return tables;
  }

  [[nodiscard]] bool has_known_parent(size_t link) const {
    const size_t parent = model_.links[link].parent;
    return parent == unit::none || is_defined_[parent];
  }

  // The start of a select list, for the table's row `c`.
  [[nodiscard]] std::string row_list(size_t table) const {
    std::set<std::string> columns(cargo_.key(table).begin(), cargo_.key(table).end());
    for (const size_t link : model_.owning_links_below[table]) {
      for (const Column* column : model_.links[link].parent_columns) {
        columns.insert(column->name);
      }
    }
    for (const Layout::ForeignKey& key : layout_.foreign_keys) {
      if (key.parent.table == table) {
        columns.insert(key.parent.columns.begin(), key.parent.columns.end());
      }
    }
    return cat(R"(p."lu entity", c.tableoid AS "lu table", c.ctid AS "lu tid")", columns.empty() ? "" : ", ",
               column_list("c", {columns.begin(), columns.end()}));
  }

  // Joins the link's rows, as `c`, to parent rows `p`.
  [[nodiscard]] std::string join_link(const unit::Link& link) const {
    const std::string& filter = link.population->filter;
    const std::string& relation = layout_.tables[link.table].relation_sql;
    const std::string rows =
        filter.empty() ? relation
                       : cat("(SELECT tableoid, ctid, * FROM ", relation, " WHERE ", pg::parenthesized(filter), ")");
    return cat(" JOIN ", rows, " c ON ",
               columns_equal("c", names_of(link.columns), "p",
                             names_of(link.parent == unit::none ? link.columns : link.parent_columns)));
  }

  // Without a foreign key, rows may be left of a parent that has gone and is about to come back. They are not
  // its rows if another parent row there has the same link value.
  [[nodiscard]] std::string parents_of(const unit::Link& link) const {
    if (link.parent == unit::none) {
      return cat(search_.entities, " p");
    }
    const Names columns = names_of(link.parent_columns);
    if (link.needs_parent || !search_.follows_new_rows || !cargo_.has_columns(link.parent, columns)) {
      return cat(search_.prefix, link.parent, " p");
    }
    const std::string select = cat("SELECT \"lu entity\", ", column_list("", columns), " FROM ");
    return cat("(", select, "old_", link.parent, " UNION ", select, "new_", link.parent,
               " n WHERE \"lu owned\" AND NOT EXISTS (SELECT FROM ", layout_.tables[link.parent].relation_sql,
               " t WHERE ", columns_equal("t", columns, "n", columns), " AND NOT ",
               is_old_row(model_, link.parent, "t"), ")) p");
  }

  void define_by_joins(size_t table) {
    cargo_.define(cat(search_.prefix, table), join(model_.owning_links[table], " UNION ", [&](size_t number) {
                    const unit::Link& link = model_.links[number];
                    return cat("SELECT ", row_list(table), " FROM ", parents_of(link), join_link(link));
                  }));
    is_defined_[table] = true;
  }

  void define_by_recursion(const std::vector<size_t>& tables) {
    Names seeds{"SELECT 0::pg_catalog.int8, 0, 0::pg_catalog.oid, NULL::pg_catalog.tid WHERE false"};
    Names steps;
    for (const size_t table : tables) {
      for (const size_t number : model_.owning_links[table]) {
        const unit::Link& link = model_.links[number];
        if (has_known_parent(number)) {
          seeds.push_back(
              cat("SELECT p.\"lu entity\", ", table, ", c.tableoid, c.ctid FROM ", parents_of(link), join_link(link)));
        } else {
          steps.push_back(cat("SELECT ", table, ", c.tableoid, c.ctid FROM ", layout_.tables[link.parent].relation_sql,
                              " p", join_link(link), " WHERE w.number = ", link.parent,
                              " AND p.ctid = w.tid AND p.tableoid = w.leaf"));
        }
      }
    }
    const std::string walk = cat(search_.prefix, "walk");
    cargo_.define(cat(walk, " (\"lu entity\", number, leaf, tid)"),
                  cat(join(seeds, " UNION "), " UNION SELECT w.\"lu entity\", below.* FROM ", walk, " w, LATERAL (",
                      join(steps, " UNION ALL "), ") below"));
    for (const size_t table : tables) {
      cargo_.define(cat(search_.prefix, table),
                    cat("SELECT ", row_list(table), " FROM ", walk, " p JOIN ", layout_.tables[table].relation_sql,
                        " c ON c.ctid = p.tid AND c.tableoid = p.leaf WHERE p.number = ", table));
    }
  }

  Cargo& cargo_;
  const unit::Model& model_;
  const Layout& layout_;
  Search search_;
  std::vector<bool> is_defined_;
};

}  // namespace

void define_old_rows(Cargo& cargo, const unit::Model& model, const Layout& layout) {
  OldRows(cargo, model, layout, {.entities = "wanted", .prefix = "old_", .follows_new_rows = true}).define();
}

void define_held_rows(Cargo& cargo, const unit::Model& model, const Layout& layout) {
  OldRows(cargo, model, layout, {.entities = "reserved", .prefix = "held_", .follows_new_rows = false}).define();
}

bool has_common_rows(const unit::Model& model, size_t table) {
  return is_at_or_below(model, table, [&](const unit::Link& link) { return !starts_at_key(model, link); });
}

bool has_shared_rows(const unit::Model& model, size_t table) {
  return is_at_or_below(model, table, [&](const unit::Link& link) {
    return model.owning_links[link.table].size() > 1 || !starts_at_key(model, link);
  });
}

bool has_old_rows(const unit::Model& model, size_t table) {
  return table != unit::none && !model.owning_links[table].empty();
}

// IS TRUE keeps it a hashed subplan, which stays fast however wrong the planner's estimates are.
std::string is_old_row(const unit::Model& model, size_t table, std::string_view alias) {
  return has_old_rows(model, table) ? cat("((", alias, ".tableoid, ", alias,
                                          R"(.ctid) IN (SELECT "lu table", "lu tid" FROM old_)", table, ")) IS TRUE")
                                    : "false";
}

}  // namespace lu::testdata

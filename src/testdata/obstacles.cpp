#include "testdata/obstacles.hpp"

#include "testdata/old_rows.hpp"

namespace lu::testdata {
namespace {

// The start of a SELECT whose reason shows `(a, b)=(1, 2)` between two texts.
std::string select_reason(std::string_view alias, const std::string& before, const Names& columns,
                          const std::string& after) {
  return cat("SELECT ", alias, ".\"lu entity\", pg_catalog.concat(", sql_literal(cat(before, "(", join(columns), ")=")),
             ", ROW(", column_list(alias, columns), "), ", sql_literal(after), ")");
}

class Obstacles {
 public:
  Obstacles(const Cargo& cargo, const unit::Model& model, const Layout& layout)
      : cargo_(cargo), model_(model), layout_(layout) {}

  std::string sql() {
    add("SELECT -1::pg_catalog.int8 AS \"lu entity\", '' AS reason WHERE NOT EXISTS (SELECT FROM wanted)");
    add_foreign_roots();
    for (size_t table = 0; table < model_.tables.size(); ++table) {
      add_collisions(table);
      add_reserved_rows(table);
      add_forbidden_inserts(table);
    }
    for (const Layout::ForeignKey& key : layout_.foreign_keys) {
      add_lost_parents(key);
      add_missing_parents(key);
    }
    return join(selects_, "\nUNION ALL ");
  }

 private:
  void add(std::string select) {
    if (std::ranges::count(selects_, select) == 0) {
      selects_.push_back(std::move(select));
    }
  }

  // The entities whose owned rows of a table differ from what would be written.
  [[nodiscard]] std::string differing_entities(size_t table) const {
    if (!cargo_.has_rows(table)) {
      return cat("SELECT \"lu entity\" FROM old_", table);
    }
    return cat(R"(SELECT "lu entity" FROM (SELECT o."lu entity", )", row_text("t", cargo_.columns(table)),
               " COLLATE \"C\" AS content, 1 AS sign FROM old_", table, " o JOIN ", layout_.tables[table].relation_sql,
               R"( t ON t.ctid = o."lu tid" AND t.tableoid = o."lu table" UNION ALL SELECT n."lu entity", )",
               row_text("n", cargo_.columns(table)), ", -1 FROM new_", table,
               R"( n WHERE n."lu owned") sides GROUP BY 1, content HAVING pg_catalog.sum(sign) <> 0)");
  }

  // An exact copy passes: a task whose own transaction was rolled back leaves one, and writing it changes nothing.
  void add_foreign_roots() {
    Names differing;
    for (size_t table = 0; table < model_.tables.size(); ++table) {
      if (has_old_rows(model_, table)) {
        differing.push_back(differing_entities(table));
      }
    }
    add(cat("SELECT w.\"lu entity\", ",
            sql_literal("the environment has a root row with this id that no task loaded, or only one that was rolled "
                        "back; adopt => true takes it over"),
            " FROM wanted w WHERE CASE WHEN NOT w.\"lu ours\" AND w.\"lu entity\" IN (SELECT \"lu entity\" FROM old_",
            model_.root, ") THEN w.\"lu entity\" IN (", join(differing, " UNION ALL "), ") END"));
  }

  // Whether writing the cargo would change or remove the table's row at the place that `alias` has.
  [[nodiscard]] std::string differs_from_new_rows(size_t table, std::string_view alias) const {
    if (!cargo_.has_rows(table)) {
      return "true";
    }
    return cat("((SELECT ", row_text("r", cargo_.columns(table)), " FROM ", layout_.tables[table].relation_sql,
               " r WHERE r.ctid = ", alias, R"(."lu tid" AND r.tableoid = )", alias, R"(."lu table") IN (SELECT )",
               row_text("n", cargo_.columns(table)), " FROM new_", table, " n)) IS NOT TRUE");
  }

  // Entities may have a row in common, such as an address. If it is as it should be, nothing is overwritten.
  void add_collisions(size_t table) {
    if (has_old_rows(model_, table) && !cargo_.key(table).empty()) {
      add(cat(select_reason("t", "row ", cargo_.key(table),
                            cat(" of table ", model_.tables[table].label, " is another entity's in the environment")),
              " FROM present_", table, " t WHERE t.\"lu owned\" AND NOT t.\"lu old\" AND ",
              has_common_rows(model_, table) ? differs_from_new_rows(table, "t") : "true"));
    }
  }

  void add_reserved_rows(size_t table) {
    if (cargo_.has_reserved() && has_shared_rows(model_, table)) {
      add(cat("SELECT o.\"lu entity\", pg_catalog.concat(",
              sql_literal(
                  cat("it would change a row of table ", model_.tables[table].label, " that it shares with entity ")),
              ", ", column_list("e", {model_.id->name}), ", ', which another role has reserved') FROM old_", table,
              " o JOIN held_", table,
              R"( h USING ("lu table", "lu tid") JOIN reserved e ON e."lu entity" = h."lu entity")", " WHERE ",
              differs_from_new_rows(table, "o")));
    }
  }

  void add_forbidden_inserts(size_t table) {
    if (cargo_.has_rows(table) && !layout_.tables[table].may_insert) {
      add(cat("SELECT \"lu entity\", ",
              sql_literal(cat("the environment lacks a row of table ", model_.tables[table].label,
                              ", and its role has no INSERT privilege on that table")),
              " FROM new_", table, R"( WHERE "lu row" NOT IN (SELECT "lu row" FROM present_)", table, ")"));
    }
  }

  // A row that is not the entities' must not be orphaned, and no referential action may reach it.
  void add_lost_parents(const Layout::ForeignKey& key) {
    const size_t table = key.parent.table;
    if (!has_old_rows(model_, table) || (!key.child.is_readable && !key.has_action)) {
      return;
    }
    Names kept = cargo_.key(table);
    kept.insert(kept.end(), key.parent.columns.begin(), key.parent.columns.end());
    const std::string stays = cargo_.key(table).empty() ? "false" : is_among_new_rows(cargo_, table, kept, "o", kept);
    const std::string lost = cat("(SELECT * FROM old_", table, " o WHERE NOT ", stays, " OFFSET 0) o");
    const std::string row = cat(" of table ", model_.tables[table].label);
    if (key.child.is_readable) {
      add(cat(
          select_reason("o", "row ", key.parent.columns, cat(row, " is still referenced from table ", key.child.label)),
          " FROM ", lost, " JOIN ", key.child.relation_sql, " c ON ",
          columns_equal("c", key.child.columns, "o", key.parent.columns), " WHERE NOT ",
          is_old_row(model_, key.child.table, "c")));
    } else {
      add(cat(select_reason("o", "removing row ", key.parent.columns,
                            cat(row, " could cascade to table ", key.child.label,
                                ", which the environment's role cannot read in full")),
              " FROM ", lost));
    }
  }

  void add_missing_parents(const Layout::ForeignKey& key) {
    const size_t table = key.child.table;
    if (!layout_.suppresses_triggers || table == unit::none || !cargo_.has_columns(table, key.child.columns)) {
      return;
    }
    const std::string is_written =
        cat(R"((n."lu owned" OR n."lu row" NOT IN (SELECT "lu row" FROM present_)", table, "))");
    add(cat(select_reason("n", cat("a row of table ", model_.tables[table].label, " references "), key.child.columns,
                          cat(", which table ", key.parent.label, " lacks in the environment")),
            " FROM (SELECT * FROM new_", table, " n WHERE pg_catalog.num_nulls(", column_list("n", key.child.columns),
            ") = 0 AND NOT ", is_among_new_rows(cargo_, key.parent.table, key.parent.columns, "n", key.child.columns),
            " AND ", is_written, " OFFSET 0) n WHERE NOT EXISTS (SELECT FROM ", key.parent.relation_sql, " p WHERE ",
            columns_equal("p", key.parent.columns, "n", key.child.columns), " AND NOT ",
            is_old_row(model_, key.parent.table, "p"), ")"));
  }

  const Cargo& cargo_;
  const unit::Model& model_;
  const Layout& layout_;
  Names selects_;
};

}  // namespace

void define_obstacles(Cargo& cargo, const unit::Model& model, const Layout& layout) {
  cargo.define("obstacle", Obstacles(cargo, model, layout).sql());
}

std::string is_among_new_rows(const Cargo& cargo, size_t table, const Names& columns, std::string_view alias,
                              const Names& alias_columns) {
  if (table == unit::none || columns.empty() || !cargo.has_columns(table, columns)) {
    return "false";
  }
  return cat("((", column_list(alias, alias_columns), ") IN (SELECT ", column_list("", columns), " FROM new_", table,
             ")) IS TRUE");
}

std::string row_text(std::string_view alias, const Names& columns) {
  return cat("ROW(", column_list(alias, columns), ")::pg_catalog.text");
}

}  // namespace lu::testdata

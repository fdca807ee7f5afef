#include "testdata/replacement.hpp"

#include "testdata/obstacles.hpp"
#include "testdata/old_rows.hpp"

namespace lu::testdata {
namespace {

constexpr std::string_view is_clear = "NOT EXISTS (SELECT FROM obstacle)";

Command session_settings(const unit::Model& model, const Layout& layout) {
  // The lookups must fit in memory to be hashed.
  Command command{"SELECT pg_catalog.set_config('work_mem', $1, true)", {"64MB"}};
  if (layout.suppresses_triggers) {
    command.sql += ", pg_catalog.set_config('session_replication_role', 'replica', true)";
  }
  if (std::ranges::any_of(model.links, [](const unit::Link& link) { return !link.population->filter.empty(); })) {
    command.sql += ", pg_catalog.set_config('search_path', $2, true)";
    command.parameters.push_back(model.unit.search_path);
  }
  return command;
}

std::string at_place_of(std::string_view row, std::string_view place) {
  return cat(row, ".ctid = ", place, ".\"lu tid\" AND ", row, ".tableoid = ", place, ".\"lu table\"");
}

// Once these rows are locked nobody can change them or add a child, so the next statement's snapshot stays true.
Command lock_old_rows(const unit::Model& model, const Layout& layout, std::span<const Parcel> parcels) {
  Cargo cargo(model, layout, parcels);
  define_old_rows(cargo, model, layout);
  Names counts;
  for (size_t table = 0; table < model.tables.size(); ++table) {
    if (has_old_rows(model, table)) {
      counts.push_back(cat("(SELECT pg_catalog.count(*) FROM (SELECT FROM old_", table, " o JOIN ",
                           layout.tables[table].relation_sql, " t ON ", at_place_of("t", "o"),
                           " FOR UPDATE OF t) locked)"));
    }
  }
  return cargo.command(cat("SELECT ", join(counts, " + ")));
}

class Replacement {
 public:
  Replacement(const unit::Model& model, const Layout& layout, const Entities& entities, std::span<const Parcel> parcels,
              const Names& reserved)
      : model_(model), layout_(layout), cargo_(model, layout, parcels), is_ordered_(model.tables.size()) {
    cargo_.add_rows(entities, parcels);
    if (std::ranges::any_of(model.links, [&](const unit::Link& link) { return has_shared_rows(model, link.table); })) {
      cargo_.add_reserved(reserved);
    }
  }

  Command command() {
    define_old_rows(cargo_, model_, layout_);
    if (cargo_.has_reserved()) {
      define_held_rows(cargo_, model_, layout_);
    }
    for (size_t table = 0; table < model_.tables.size(); ++table) {
      define_present_rows(table);
      order_after_parents(table);
    }
    define_obstacles(cargo_, model_, layout_);
    std::for_each(order_.rbegin(), order_.rend(), [&](size_t table) { remove(table); });
    std::ranges::for_each(order_, [&](size_t table) { update(table); });
    std::ranges::for_each(order_, [&](size_t table) { insert(table); });
    std::ranges::for_each(layout_.sequences, [&](const Layout::Sequence& sequence) { advance(sequence); });
    std::string select = cat("SELECT \"lu entity\", pg_catalog.min(reason) FROM obstacle GROUP BY 1\n",
                             "UNION ALL SELECT NULL, NULL WHERE ", join(steps_, " + "), " < 0");
    if (cargo_.has_rows(model_.root)) {
      select += cat("\nUNION ALL SELECT NULL, pg_catalog.concat(n.", sql_name(model_.id->name), ") FROM new_",
                    model_.root, " n WHERE NOT n.\"lu owned\" AND ", is_absent(model_.root), " AND ", is_clear);
    }
    return cargo_.command(select);
  }

 private:
  // The new rows that the environment has already.
  void define_present_rows(size_t table) {
    if (!cargo_.has_rows(table)) {
      return;
    }
    const Names& key = cargo_.key(table);
    const Names& columns = cargo_.columns(table);
    const std::string is_old = is_old_row(model_, table, "t");
    const std::string from = cat(" FROM new_", table, " n JOIN ", layout_.tables[table].relation_sql, " t ON ");
    cargo_.define(cat("present_", table),
                  key.empty()
                      ? cat("SELECT n.\"lu row\"", from, row_text("t", columns), " = ", row_text("n", columns),
                            " WHERE NOT ", is_old, has_common_rows(model_, table) ? "" : " AND NOT n.\"lu owned\"")
                      : cat(R"(SELECT n.*, t.tableoid AS "lu table", t.ctid AS "lu tid", )", is_old, " AS \"lu old\"",
                            from, columns_equal("t", key, "n", key)));
  }

  static std::string is_absent(size_t table) {
    return cat(R"(n."lu row" NOT IN (SELECT "lu row" FROM present_)", table, ")");
  }

  // For the triggers that look at a parent row.
  void order_after_parents(size_t table) {
    if (table == unit::none || is_ordered_[table]) {
      return;
    }
    is_ordered_[table] = true;
    for (const Layout::ForeignKey& key : layout_.foreign_keys) {
      if (key.child.table == table) {
        order_after_parents(key.parent.table);
      }
    }
    order_.push_back(table);
  }

  // The steps run in the order in which the last SELECT counts their rows.
  void add_step(const std::string& sql) {
    const std::string name = cat("step_", steps_.size());
    cargo_.define(name, sql);
    steps_.push_back(cat("(SELECT pg_catalog.count(*) FROM ", name, ")"));
  }

  void remove(size_t table) {
    if (has_old_rows(model_, table)) {
      const Names& key = cargo_.key(table);
      add_step(cat("DELETE FROM ", layout_.tables[table].relation_sql, " t USING old_", table, " o WHERE ",
                   at_place_of("t", "o"), " AND NOT ", is_among_new_rows(cargo_, table, key, "o", key), " AND ",
                   is_clear, " RETURNING 1"));
    }
  }

  void update(size_t table) {
    Names columns = cargo_.columns(table);
    std::erase_if(columns, [&](const std::string& name) {
      const Layout::Column& column = layout_.tables[table].columns.at(name);
      return column.is_generated || column.is_always_identity;
    });
    if (has_old_rows(model_, table) && !cargo_.key(table).empty() && !columns.empty()) {
      add_step(cat("UPDATE ", layout_.tables[table].relation_sql, " t SET (", column_list("", columns), ") = ROW(",
                   column_list("n", columns), ") FROM present_", table, " n WHERE n.\"lu old\" AND ",
                   at_place_of("t", "n"), " AND ", row_text("t", columns), " <> ", row_text("n", columns), " AND ",
                   is_clear, " RETURNING 1"));
    }
  }

  void insert(size_t table) {
    Names columns = cargo_.columns(table);
    std::erase_if(columns, [&](const auto& name) { return layout_.tables[table].columns.at(name).is_generated; });
    if (!columns.empty() && layout_.tables[table].may_insert) {
      add_step(cat("INSERT INTO ", layout_.tables[table].name_sql, " (", column_list("", columns),
                   ") OVERRIDING SYSTEM VALUE SELECT ", column_list("n", columns), " FROM new_", table, " n WHERE ",
                   is_absent(table), " AND ", is_clear, " RETURNING 1"));
    }
  }

  // Only nextval tells where a sequence is that has just been restarted. The new value stays on its stride.
  void advance(const Layout::Sequence& sequence) {
    const Column* const column = model_.tables[sequence.table].find(sequence.column);
    if (!cargo_.has_columns(sequence.table, {sequence.column}) ||
        (!rows::is_integer(column->base_type) && column->base_type != NUMERICOID)) {
      return;
    }
    const bool ascends = !sequence.increment.starts_with('-');
    const std::string_view is_past = ascends ? " >= " : " <= ";
    const std::string name = cat(sequence.oid, "::pg_catalog.regclass");
    const std::string value = column_list("n", {sequence.column});
    const std::string is_behind =
        sequence.is_readable ? cat(" AND (pg_catalog.pg_sequence_last_value(", name, ")", is_past, "far) IS NOT TRUE")
                             : "";
    add_step(
        cat("SELECT pg_catalog.setval(", name, ", next + (far - next) / (", sequence.increment, ") * (",
            sequence.increment, ")) FROM (SELECT far, pg_catalog.nextval(", name, ") AS next FROM (SELECT pg_catalog.",
            ascends ? "max(" : "min(", value, ")::pg_catalog.int8 AS far FROM new_", sequence.table, " n WHERE ", value,
            " BETWEEN ", sequence.range_sql,
            R"( AND n."lu entity" NOT IN (SELECT "lu entity" FROM wanted WHERE "lu generated") OFFSET 0) written)",
            " WHERE far IS NOT NULL", is_behind, " AND ", is_clear, " OFFSET 0) taken WHERE far", is_past, "next"));
  }

  const unit::Model& model_;
  const Layout& layout_;
  Cargo cargo_;
  std::vector<bool> is_ordered_;
  std::vector<size_t> order_;
  Names steps_;
};

}  // namespace

std::vector<Command> replacement(const unit::Model& model, const Layout& layout, const Entities& entities,
                                 std::span<const Parcel> parcels, const Names& reserved) {
  std::vector<Command> commands;
  commands.push_back(session_settings(model, layout));
  commands.push_back(lock_old_rows(model, layout, parcels));
  commands.push_back(Replacement(model, layout, entities, parcels, reserved).command());
  return commands;
}

}  // namespace lu::testdata

#include "testdata/versions.hpp"

#include "define/edit.hpp"

extern "C" {
#include "utils/array.h"
}

namespace lu::testdata {
namespace {

using pg::Value;

constexpr std::string_view is_kept = "(expires_at <= statement_timestamp()) IS NOT TRUE";

Value cells_value(const Cells& cells) {
  std::vector<Datum> datums;
  const auto nulls = std::make_unique<bool[]>(cells.size());
  for (const std::optional<std::string>& cell : cells) {
    nulls[datums.size()] = !cell;
    datums.push_back(cell ? Value::of(*cell).datum() : 0);
  }
  int length = static_cast<int>(cells.size());
  int lower_bound = 1;
  return {TEXTARRAYOID, PointerGetDatum(pg::call(construct_md_array, datums.data(), nulls.get(), 1, &length,
                                                 &lower_bound, Oid{TEXTOID}, -1, false, TYPALIGN_INT))};
}

Cells cells_in(const Value& array) {
  Cells cells;
  for (const Value& element : array.elements()) {
    cells.push_back(element.is_null() ? std::nullopt : std::optional(element.text()));
  }
  return cells;
}

// The rows of one table of one entity, as they are stored.
struct Piece {
  size_t table;
  bool is_owned;
  Names columns;
  Cells cells;
};

void add_entity(std::vector<Entities>& sets, size_t table_count, const std::string& id, std::vector<Piece>& pieces) {
  auto set = std::ranges::find_if(sets, [&](const Entities& candidate) {
    return std::ranges::all_of(pieces, [&](const Piece& piece) {
      return candidate.columns[piece.table].empty() || candidate.columns[piece.table] == piece.columns;
    });
  });
  if (set == sets.end()) {
    set = sets.insert(sets.end(), {std::vector<Names>(table_count), {}, {}});
  }
  Entity& entity = set->list.emplace_back();
  entity.id = id;
  for (Piece& piece : pieces) {
    set->columns[piece.table] = piece.columns;
    const auto width = std::ssize(piece.columns);
    for (auto row = piece.cells.begin(); width > 0 && piece.cells.end() - row >= width; row += width) {
      (piece.is_owned ? entity.owned : entity.referenced).push_back(set->rows.size());
      set->rows.push_back({piece.table, {std::make_move_iterator(row), std::make_move_iterator(row + width)}});
    }
  }
}

// Calls `change` with the columns and the cells of every piece that has this column, and stores them again.
void change_pieces(Oid table, const std::string& column, const std::function<void(Names&, Cells&, size_t)>& change) {
  pg::Memory piece_memory;
  for (const State& state : states_with_tables({table})) {
    for (const pg::Row& place :
         state.query(cat("SELECT ctid FROM ", state.versions, " WHERE target = $1 AND $2 = ANY (columns) FOR UPDATE"),
                     {Value::of(table), Value::of(column)})) {
      piece_memory.reset();
      const pg::UseMemory use(piece_memory);
      const pg::Row piece =
          state.query(cat("SELECT columns::text[], cells::text[] FROM ", state.versions, " WHERE ctid = $1"), place)
              .at(0);
      Names columns = piece[0].texts();
      Cells cells = cells_in(piece[1]);
      change(columns, cells, std::ranges::find(columns, column) - columns.begin());
      state.query(cat("UPDATE ", state.versions, " SET columns = $2, cells = $3 WHERE ctid = $1"),
                  {place[0], Value::of(columns), cells_value(cells)});
    }
  }
}

}  // namespace

Version Version::to_write(const State& state, std::string_view name) {
  state.query(cat("DELETE FROM ", state.versions, " WHERE NOT ", is_kept));
  return {state, define::checked_new_name(name, "version")};
}

Version Version::find(const State& state, const Unit& unit, std::string_view given) {
  const std::string select = cat("SELECT DISTINCT version FROM ", state.versions, " WHERE ", is_kept);
  if (!state
           .query(cat("SELECT FROM ", state.versions, " WHERE version = $1 AND ", is_kept, " LIMIT 1"),
                  {Value::of(given)})
           .empty()) {
    return {state, std::string(given)};
  }
  Names names;
  for (const pg::Row& row : state.query(cat(select, " ORDER BY 1"))) {
    names.push_back(row[0].text());
  }
  if (std::optional<std::string> name = match_name(names, given)) {
    return {state, std::move(*name)};
  }
  throw Error(sqlstate::undefined_object, cat("unit ", in_quotes(unit.name), " has no version ", in_quotes(given)))
      .with_hint(names.empty() ? "Action 'extract' makes one." : cat("It has ", short_list(names), "."));
}

Names Version::ids() const {
  Names ids;
  for (const pg::Row& row : state_.query(
           cat("SELECT DISTINCT id FROM ", state_.versions, " WHERE version = $1 ORDER BY 1"), {Value::of(name_)})) {
    ids.push_back(row[0].text());
  }
  return ids;
}

void Version::check_may_change(Oid role) const {
  if (!pg::call(has_privs_of_role, role, state_.owner) &&
      !state_
           .query(cat("SELECT FROM ", state_.versions, " WHERE version = $1 AND created_by::oid <> $2 LIMIT 1"),
                  {Value::of(name_), Value::of(role)})
           .empty()) {
    throw Error(sqlstate::insufficient_privilege, cat("version ", in_quotes(name_), " is another role's"))
        .with_hint("Only the role that made a version, and the unit's owner, can add to it or drop it.");
  }
}

void Version::add(const unit::Model& model, const Entities& entities, Oid creator) const {
  const pg::RunAs as_owner(state_.owner, "pg_catalog, pg_temp");
  pg::KeptStatement insert(
      cat("INSERT INTO ", state_.versions, " VALUES ($1, $2, $3, $4, $5, $6, $7, statement_timestamp(), ",
          "(SELECT expires_at FROM ", state_.versions, " WHERE version = $1 ORDER BY id LIMIT 1))"));
  pg::Memory entity_memory;
  for (const Entity& entity : entities.list) {
    entity_memory.reset();
    const pg::UseMemory use(entity_memory);
    std::map<std::pair<size_t, bool>, Cells> pieces;
    for (const bool is_owned : {true, false}) {
      for (const size_t number : is_owned ? entity.owned : entity.referenced) {
        const TextRow& row = entities.rows[number];
        std::ranges::copy(row.cells, std::back_inserter(pieces[{row.table, is_owned}]));
      }
    }
    for (const auto& [piece, cells] : pieces) {
      insert.run({Value::of(name_), Value::of(entity.id), Value::of(model.tables[piece.first].oid),
                  Value::of(piece.second), Value::of(entities.columns[piece.first]), cells_value(cells),
                  Value::of(creator)});
    }
  }
}

void Version::expire_in(const Value& lifetime) const {
  state_.query(cat("UPDATE ", state_.versions, " SET expires_at = statement_timestamp() + $2 WHERE version = $1"),
               {Value::of(name_), lifetime});
}

void Version::drop() const {
  state_.query(cat("DELETE FROM ", state_.versions, " WHERE version = $1"), {Value::of(name_)});
}

std::vector<Entities> Version::read(const unit::Model& model, std::span<const std::string> ids) const {
  const pg::Memory memory;
  const pg::UseMemory use(memory);
  std::map<std::string, std::vector<Piece>> pieces;
  for (const pg::Row& row :
       state_.query(cat("SELECT id, target::oid, owned::bool, columns::text[], cells::text[] FROM ", state_.versions,
                        " WHERE version = $1 AND id = ANY ($2)"),
                    {Value::of(name_), Value::of(Names(ids.begin(), ids.end()))})) {
    if (const size_t table = model.table_number(row[1].oid()); table != unit::none) {
      pieces[row[0].text()].push_back({table, row[2].boolean(), row[3].texts(), cells_in(row[4])});
    }
  }
  std::vector<Entities> sets;
  for (auto& [id, own] : pieces) {
    add_entity(sets, model.tables.size(), id, own);
  }
  return sets;
}

std::vector<pg::Row> list_versions(const State& state) {
  return state.query(cat(R"(
      SELECT version::text, count(DISTINCT id), array_agg(DISTINCT id::text),
             (array_agg(created_by::regrole ORDER BY created_at))[1], min(created_at::timestamptz),
             max(expires_at::timestamptz)
      FROM )",
                         state.versions, " WHERE ", is_kept, " GROUP BY version"));
}

void drop_from_versions(const std::vector<Oid>& tables) {
  const std::vector<Datum> oids(tables.begin(), tables.end());
  for (const State& state : states_with_tables(tables)) {
    state.query(cat("DELETE FROM ", state.versions, " WHERE target::oid = ANY ($1)"), {Value::array(OIDOID, oids)});
  }
}

void rename_in_versions(Oid table, const std::string& old_name, const std::string& new_name) {
  change_pieces(table, old_name, [&](Names& columns, Cells& cells, size_t position) {
    columns[position] = new_name;
    if (new_name.empty()) {
      Cells kept;
      for (size_t i = 0; i < cells.size(); ++i) {
        if (i % columns.size() != position) {
          kept.push_back(std::move(cells[i]));
        }
      }
      cells = std::move(kept);
      std::erase(columns, "");
    }
  });
}

void rewrite_in_versions(Oid table, const std::string& column, const RowRewriter& rewrite) {
  change_pieces(table, column, [&](const Names& columns, Cells& cells, size_t) {
    for (size_t start = 0; start + columns.size() <= cells.size(); start += columns.size()) {
      rewrite(columns, std::span(cells).subspan(start, columns.size()));
    }
  });
}

}  // namespace lu::testdata

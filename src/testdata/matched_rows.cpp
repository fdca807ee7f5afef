// Decides which row of an environment stands for each referenced row of a table that lu.match_by has named.
//
// A row that is found there is the environment's own, and is neither sent nor compared. One that is not gets a new key.
// A match column may hold the key of another matched row, so the rows are looked for in rounds, parents first.
#include "target_remote/matching_rows.hpp"
#include "testdata/translation.hpp"

namespace lu::testdata {

using Fate = EntityGraph::Fate;

std::vector<Translation::Lookup> Translation::list_lookups() {
  std::vector<Lookup> lookups;
  std::map<std::pair<size_t, std::array<int64, 2>>, size_t> numbers;
  rows::RowMemory memory;
  for (Entity& entity : entities_) {
    for (uint32 number = 0; number < entity.graph.rows.size(); ++number, memory.next_row()) {
      if (const EntityGraph::Row& row = entity.graph.rows[number]; row.fate == Fate::undecided) {
        const TableDef& table = database_.tables[row.table];
        const std::array name{
            target_remote::name_row(InvalidOid, table, row.values).hash,
            target_remote::name_by_links(InvalidOid, table, database_.match_columns[row.table], row.values)[0].hash};
        const size_t lookup = numbers.try_emplace({row.table, name}, lookups.size()).first->second;
        lookups.resize(numbers.size());
        lookups[lookup].places.emplace_back(&entity.graph, number);
      }
    }
  }
  return lookups;
}

// Takes out those whose match columns have their final values.
std::vector<Translation::Lookup> Translation::take_ready(std::vector<Lookup>& open) const {
  const auto row_of = [](const Lookup& lookup) -> auto& {
    return lookup.places[0].first->rows[lookup.places[0].second];
  };
  std::map<size_t, bool> waits;  // by open table: for another one
  for (const Lookup& lookup : open) {
    waits[row_of(lookup).table] = false;
  }
  for (auto& [table, has_to] : waits) {
    for (const size_t behind : translator_.edges.tables_behind(table, database_.match_columns[table])) {
      has_to = has_to || (behind != table && waits.contains(behind));
    }
  }
  const auto is_waiting = [&](const Lookup& lookup) {
    const EntityGraph::Row& row = row_of(lookup);
    return waits[row.table] || std::ranges::any_of(row.leaving, [&](const EntityGraph::Arc& arc) {
             return arc.edge->is_reference && lookup.places[0].first->rows[arc.row].fate == Fate::undecided &&
                    arc.edge->to == row.table && std::ranges::any_of(arc.edge->from_columns, [&](const Column* column) {
                      return has_position(database_.match_columns[row.table], column->position);
                    });
           });
  };
  const auto first_ready = std::stable_partition(open.begin(), open.end(), is_waiting);
  if (first_ready == open.end()) {
    const size_t table = row_of(open.front()).table;
    throw Error(sqlstate::invalid_definition,
                cat("the rows of table ", database_.tables[table].label, " cannot be matched by ",
                    join(names_of(database_.match_columns[table]), ", ", in_quotes)))
        .with_detail("These columns hold the keys of matched rows that in turn need theirs.")
        .with_hint("Give lu.match_by columns that lead into no cycle.");
  }
  std::vector<Lookup> ready(std::make_move_iterator(first_ready), std::make_move_iterator(open.end()));
  open.erase(first_ready, open.end());
  return ready;
}

void Translation::match_rows() {
  for (std::vector<Lookup> open = list_lookups(); !open.empty();) {
    match(take_ready(open));
  }
}

void Translation::match(std::span<const Lookup> lookups) {
  std::deque<rows::RowBuffer> translated;
  std::vector<target_remote::MatchQuestion> questions;
  for (const Lookup& lookup : lookups) {
    const EntityGraph::Row& row = lookup.places[0].first->rows[lookup.places[0].second];
    translated.emplace_back(database_.tables[row.table].width).assign(patcher_.map(row, Form::original, {}));
    questions.push_back({row.table, translated.back().row(), columns_to_take_over(row.table)});
  }
  target_remote::find_matching_rows(database_, questions);
  // Another task may be adding the same rows.
  if (std::ranges::any_of(questions, [](const auto& question) { return !question.answer; }) &&
      translator_.values.take_turn()) {
    std::ranges::for_each(questions, [](auto& question) { question.answer.reset(); });
    target_remote::find_matching_rows(database_, questions);
  }
  std::vector<target_remote::NewValues::Wish> wishes;
  std::deque<std::string> old_values;
  for (size_t i = 0; i < lookups.size(); ++i) {
    const EntityGraph::Row& row = lookups[i].places[0].first->rows[lookups[i].places[0].second];
    const std::optional<Names>& answer = questions[i].answer;
    std::vector<Patch> patches;
    for (const Column* column : answer ? questions[i].wanted : columns_to_renew_in_lookup(row)) {
      target_remote::NewValue& value = common_.emplace_back();
      if (answer) {
        value.text = unpadded(*column, answer->at(patches.size()));
      } else {
        wishes.push_back({row.table, column, old_values.emplace_back(text_at(row, *column)), &value});
      }
      patches.push_back({column->position, rows::absent, static_cast<uint32>(common_.size() - 1), false});
    }
    for (const auto& [graph, number] : lookups[i].places) {
      graph->decide(number, answer ? Fate::found : Fate::sent, patches);
    }
  }
  translator_.values.draw(wishes);
}

// A reference to a match column is right as it is, in its own spelling.
Columns Translation::columns_to_take_over(size_t table) const {
  Columns columns = translator_.edges.referenced_columns(table);
  std::erase_if(columns, [&](const Column* column) {
    return has_position(database_.match_columns[table], column->position) && !translator_.edges.follows(table, *column);
  });
  return columns;
}

// The match columns keep their values, so a key that consists of them stays.
Columns Translation::columns_to_renew_in_lookup(const EntityGraph::Row& row) const {
  const auto is_matched = [&](const Column* column) {
    return has_position(database_.match_columns[row.table], column->position);
  };
  Columns columns = database_.tables[row.table].all_columns();
  std::erase_if(columns, [&](const Column* column) {
    return translator_.values.kind_of(row.table, *column) != Kind::sequence || !is_free(row, *column) ||
           is_matched(column);
  });
  Columns key = keys_[row.table].front();
  std::erase_if(key, is_matched);
  if (std::ranges::find_first_of(key, columns) == key.end()) {
    if (const Column* const column = column_to_renew(row, key)) {
      columns.push_back(column);
    }
  }
  return columns;
}

}  // namespace lu::testdata

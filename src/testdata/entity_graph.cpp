#include "testdata/entity_graph.hpp"

namespace lu::testdata {
namespace {

// Visits each key that the row holds, with the number of its element if the columns have a list.
void for_each_held_key(rows::KeyReader& reader, const Columns& columns, rows::Row row,
                       const std::function<void(rows::Key, uint32 element)>& visit) {
  const auto list = std::ranges::find_if(columns, &Column::is_list);
  bool holds_any = false;
  reader.for_each(row, [&](rows::Key key) {
    holds_any = true;
    if (list == columns.end()) {
      visit(key, rows::absent);
    }
  });
  if (!holds_any || list == columns.end()) {
    return;
  }
  std::vector<Datum> key;
  std::ranges::transform(columns, std::back_inserter(key), [&](auto* column) { return row.values[column->position]; });
  Datum& part = key[list - columns.begin()];
  for (uint32 number = 0; const pg::Value& element : pg::Value(ANYARRAYOID, part).elements()) {
    part = element.datum();
    visit(element.is_null() ? nullptr : reader.convert(key.data()), number++);
  }
}

}  // namespace

void EntityGraph::connect(const KeyEdges& edges, const OrphanVisitor& visit) {
  std::map<size_t, std::vector<uint32>> by_table;
  for (uint32 row = 0; row < rows.size(); ++row) {
    by_table[rows[row].table].push_back(row);
  }
  for (const KeyEdge& edge : edges.all) {
    if (by_table.contains(edge.from)) {
      const pg::ScratchMemory memory;
      connect(edge, by_table[edge.from], by_table[edge.to], visit);
    }
  }
}

void EntityGraph::connect(const KeyEdge& edge, std::span<const uint32> from, std::span<const uint32> to,
                          const OrphanVisitor& visit) {
  rows::KeySet keys(edge.to_columns);
  std::vector<std::vector<uint32>> rows_by_key;
  rows::KeyReader own_key(edge.to_columns);
  for (const uint32 row : to) {
    own_key.for_each(rows[row].values, [&](rows::Key key) {
      const uint32 number = keys.insert(key).first;
      rows_by_key.resize(keys.size());
      rows_by_key[number].push_back(row);
    });
  }
  rows::KeyReader held_key(edge.from_columns, edge.to_columns);
  for (const uint32 row : from) {
    pg::check_for_interrupts();
    for_each_held_key(held_key, edge.from_columns, rows[row].values, [&](rows::Key key, uint32 element) {
      const uint32 number = keys.find(key);
      if (key != nullptr && number == rows::absent && edge.is_reference) {
        visit(edge, key);
      }
      for (size_t i = 0; number != rows::absent && i < rows_by_key[number].size(); ++i) {
        const uint32 other = rows_by_key[number][i];
        rows[row].leaving.push_back({&edge, other, element});
        if (edge.is_reference) {
          rows[other].holders.push_back({&edge, row, element});
        }
      }
    });
  }
}

// Returns whether it is to be passed on.
bool EntityGraph::add_patch(Node node, const Patch& patch) {
  Row& row = rows[node.row];
  std::vector<Patch>& patches = row.patches[static_cast<size_t>(node.form)];
  const bool is_new = patch.element == rows::absent
                          ? std::ranges::count(patches, patch.position, &Patch::position) == 0
                          : patched_elements_.emplace(node.row, node.form, patch.position, patch.element).second;
  if (!is_new || row.fate == Fate::found) {
    return false;
  }
  patches.push_back(patch);
  return row.fate == Fate::sent && patch.element == rows::absent;
}

void EntityGraph::patch(Node node, Patch patch) {
  if (add_patch(node, patch)) {
    pass_on(node, patch);
  }
}

// A copied row points at the copy of an owned row. Every other reference is to an original.
void EntityGraph::pass_on(Node node, const Patch& patch) {
  for (std::vector<std::pair<Node, int>> open{{node, patch.position}}; !open.empty();) {
    pg::check_for_interrupts();
    const auto [parent, position] = open.back();
    open.pop_back();
    for (const Arc& holder : rows[parent.row].holders) {
      const Columns& columns = holder.edge->to_columns;
      const auto part = std::ranges::find(columns, position, &Column::position);
      if (part == columns.end()) {
        continue;
      }
      const Column& column = *holder.edge->from_columns[part - columns.begin()];
      const Patch passed{column.position, column.is_list ? holder.element : rows::absent, patch.value,
                         patch.is_per_copy};
      const auto reach = [&](Form form) {
        if (add_patch({holder.row, form}, passed)) {
          open.emplace_back(Node{holder.row, form}, passed.position);
        }
      };
      if (parent.form == Form::original) {
        reach(Form::original);
      }
      if (rows[holder.row].is_owned && (parent.form == Form::copied || !rows[parent.row].is_owned)) {
        reach(Form::copied);
      }
    }
  }
}

void EntityGraph::decide(uint32 row, Fate fate, const std::vector<Patch>& patches) {
  std::vector<Patch>& own = rows[row].patches[static_cast<size_t>(Form::original)];
  if (fate == Fate::found) {
    own.clear();
  }
  own.insert(own.end(), patches.begin(), patches.end());
  rows[row].fate = fate;
  for (const Patch& patch : std::vector(own)) {
    pass_on({row, Form::original}, patch);
  }
}

bool EntityGraph::differs_by_copy(uint32 row, const Columns& columns) const {
  return std::ranges::any_of(rows[row].patches_of(Form::copied), [&](const Patch& patch) {
    return patch.is_per_copy && has_position(columns, patch.position);
  });
}

std::vector<EntityGraph::Node> EntityGraph::needed(Form form) const {
  std::vector<Node> nodes;
  std::vector<bool> is_listed(rows.size() * 2);
  const auto list = [&](uint32 row, Form as) {
    const size_t number = size_t{row} * 2 + static_cast<size_t>(as);
    if (rows[row].fate != Fate::found && !is_listed[number]) {
      is_listed[number] = true;
      nodes.push_back({row, as});
    }
  };
  for (uint32 row = 0; row < rows.size(); ++row) {
    if (rows[row].is_owned) {
      list(row, form);
    }
  }
  for (size_t i = 0; i < nodes.size(); ++i) {  // NOLINT(modernize-loop-convert): it grows
    const Node node = nodes[i];
    for (const Arc& arc : rows[node.row].leaving) {
      if (node.form == Form::original ||
          (!rows[arc.row].is_owned && (arc.edge->is_reference || !differs_by_copy(node.row, arc.edge->from_columns)))) {
        list(arc.row, Form::original);
      }
    }
  }
  return nodes;
}

}  // namespace lu::testdata

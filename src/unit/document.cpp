#include "unit/document.hpp"

#include "unit/json_row.hpp"
#include "write/rights.hpp"
#include "write/row_expression.hpp"
#include "write/row_reader.hpp"

namespace lu::unit {
namespace {

// The tables' names, with the schema where two are alike, and with underscores in front where a column has the name.
Names keys_for(const Model& model, const std::vector<size_t>& tables, const TableDef* holder, Names keys = {}) {
  std::multiset<std::string_view> names;
  for (const size_t table : tables) {
    names.insert(model.tables[table].name);
  }
  for (const size_t table : tables) {
    keys.push_back(names.count(model.tables[table].name) > 1 ? model.tables[table].label : model.tables[table].name);
  }
  std::set<std::string> taken;
  for (std::string& key : keys) {
    while ((holder != nullptr && holder->find(key) != nullptr) || !taken.insert(key).second) {
      key.insert(0, "_");
    }
  }
  return keys;
}

class Document {
 public:
  Document(const Model& model, Snapshot snapshot)
      : model_(model), snapshot_(snapshot), links_below_(model.tables.size()) {
    for (size_t table = 0; table < model.tables.size(); ++table) {
      write::check_may_read(model.tables[table]);
      tables_.emplace_back(model, table);
    }
    for (size_t number = 0; number < model.links.size(); ++number) {
      const Link& link = model.links[number];
      branches_.emplace_back(link, tables_[link.table].local);
      if (link.parent != none && link.population->adds_rows()) {
        links_below_[link.parent].push_back(number);
      }
    }
  }

  std::optional<JsonbValue> read(rows::Key id) {
    for (const size_t link : model_.owning_links[model_.root]) {
      branches_[link].add(id, rows::absent);
    }
    follow_links(true);
    if (tables_[model_.root].rows.empty()) {
      return std::nullopt;
    }
    follow_links(false);
    return assemble();
  }

 private:
  struct Found {
    JsonbValue object;
    size_t parent_table;  // none for the root row and for a referenced row
    uint32 parent;
  };

  struct Table {
    Table(const Model& model, size_t number)
        : local(model.tables[number]),
          key_columns(local.table().keys.empty() ? Columns{} : local.table().find_all(local.table().keys.front())),
          key_reader(key_columns),
          keys(key_columns),
          children(child_tables(model, number)),
          owned(local.table(),
                keys_for(model, children, &local.table(), number == model.root ? Names{"_referenced"} : Names{})) {}

    static std::vector<size_t> child_tables(const Model& model, size_t number) {
      std::set<size_t> tables;
      for (const size_t link : model.owning_links_below[number]) {
        tables.insert(model.links[link].table);
      }
      return {tables.begin(), tables.end()};
    }

    write::LocalTable local;
    Columns key_columns;
    rows::KeyReader key_reader;
    rows::KeySet keys;  // by row, for sorting
    std::vector<size_t> children;
    JsonRows owned;
    std::optional<JsonRows> referenced;
    std::unordered_set<uint64> places;
    std::vector<Found> rows;
    std::vector<uint32> keyed;  // numbers in `rows`
    std::vector<uint32> keyless;
  };

  struct Branch {
    Branch(const Link& link, const write::LocalTable& table)
        : keys(link.columns),
          from_parent(link.parent == none ? link.columns : link.parent_columns, link.columns),
          filter(table, *link.population) {}

    void add(rows::Key key, uint32 parent) {
      if (key != nullptr && keys.insert(key).second) {
        parents.push_back(parent);
      }
    }

    rows::KeySet keys;
    std::vector<uint32> parents;  // by key
    uint32 followed = 0;
    rows::KeyReader from_parent;
    write::RowFilter filter;
  };

  void follow_links(bool owned) {
    for (bool found = true; std::exchange(found, false);) {
      for (size_t number = 0; number < branches_.size(); ++number) {
        const Link& link = model_.links[number];
        Branch& branch = branches_[number];
        if (link.population->owned == owned && branch.followed < branch.keys.size()) {
          const auto visit = [&](rows::Place place, rows::Row row, uint32 key) {
            if (branch.filter.passes(row) && tables_[link.table].places.insert(place.number()).second) {
              add_row(link, row, branch.parents[key]);
            }
          };
          branch.followed = write::RowReader(tables_[link.table].local, snapshot_)
                                .scan(link.columns, branch.keys, visit, branch.followed);
          found = true;
        }
      }
    }
  }

  void add_row(const Link& link, rows::Row row, uint32 parent) {
    const pg::UseMemory use(memory_);
    Table& table = tables_[link.table];
    const bool owned = link.population->owned;
    JsonRows& converter = owned              ? table.owned
                          : table.referenced ? *table.referenced
                                             : table.referenced.emplace(table.local.table(), Names{});
    table.rows.push_back({converter.convert(row), owned ? link.parent : none, parent});
    if (const rows::Key key = table.key_columns.empty() ? nullptr : table.key_reader.read(row);
        key != nullptr && table.keys.insert(key).second) {
      table.keyed.push_back(table.rows.size() - 1);
    } else {
      table.keyless.push_back(table.keys.skip_number());
    }
    for (const size_t child : links_below_[link.table]) {
      if (owned || !model_.links[child].population->owned) {
        branches_[child].add(branches_[child].from_parent.read(row), table.rows.size() - 1);
      }
    }
  }

  // An object shares its pairs with its copies, so the order in which arrays are filled does not matter.
  JsonbValue assemble() {
    std::vector<size_t> referenced_tables;
    std::vector<JsonbValue> referenced_rows;
    for (size_t number = 0; number < tables_.size(); ++number) {
      for (const auto& [parent, rows] : group_by_parent(number)) {
        if (parent.first == none) {
          referenced_tables.push_back(number);
          referenced_rows.push_back(make_array(rows));
          continue;
        }
        const Table& holder = tables_[parent.first];
        const size_t key = std::ranges::find(holder.children, number) - holder.children.begin();
        holder.owned.extra(holder.rows[parent.second].object, key + (parent.first == model_.root ? 1 : 0)) =
            make_array(rows);
      }
    }
    referenced_keys_ = keys_for(model_, referenced_tables, nullptr);
    std::vector<size_t> places;
    const JsonbValue referenced = make_object(referenced_keys_, places);
    for (size_t key = 0; key < places.size(); ++key) {
      referenced.val.object.pairs[places[key]].value = referenced_rows[key];
    }
    const Table& roots = tables_[model_.root];
    roots.owned.extra(roots.rows.front().object, 0) = referenced;
    return roots.rows.front().object;
  }

  std::map<std::pair<size_t, uint32>, std::vector<JsonbValue>> group_by_parent(size_t number) {
    Table& table = tables_[number];
    std::ranges::stable_sort(table.keyed, [&](uint32 a, uint32 b) { return table.keys.less(a, b); });
    table.keyed.insert(table.keyed.end(), table.keyless.begin(), table.keyless.end());
    std::map<std::pair<size_t, uint32>, std::vector<JsonbValue>> groups;
    for (const uint32 row : table.keyed) {
      const Found& found = table.rows[row];
      if (number != model_.root || row != 0) {
        groups[{found.parent_table, found.parent_table == none ? 0 : found.parent}].push_back(found.object);
      }
    }
    return groups;
  }

  const Model& model_;
  Snapshot snapshot_;
  MemoryContext memory_ = CurrentMemoryContext;
  std::deque<Table> tables_;
  std::deque<Branch> branches_;                   // by link
  std::vector<std::vector<size_t>> links_below_;  // by table
  Names referenced_keys_;
};

}  // namespace

Datum read_document(const Model& model, const rows::KeySet& id, Snapshot snapshot, MemoryContext memory) {
  Document document(model, snapshot);
  std::optional<JsonbValue> root = document.read(id[0]);
  const pg::UseMemory use(memory);
  return root ? PointerGetDatum(pg::call(JsonbValueToJsonb, &*root)) : 0;
}

}  // namespace lu::unit

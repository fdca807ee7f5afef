#include "unit/document.hpp"

#include "unit/stored_rows.hpp"
#include "write/virtual_columns.hpp"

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
      : model_(model),
        finder_(model, model.links, snapshot),
        owned_(model.links, finder_, visitor()),
        referenced_(model.links, finder_, visitor()),
        parents_(model.links.size()),
        links_below_(model.tables.size()) {
    for (size_t table = 0; table < model.tables.size(); ++table) {
      write::Rights(model.tables[table]).require_read();
      tables_.emplace_back(model, table);
    }
    for (size_t number = 0; number < model.links.size(); ++number) {
      const Link& link = model.links[number];
      if (link.parent != none && link.population->adds_rows()) {
        links_below_[link.parent].push_back(number);
      }
    }
  }

  std::optional<JsonbValue> read(rows::Key id) {
    for (const size_t link : model_.owning_links[model_.root]) {
      note_parent(link, owned_.want(link, id), rows::absent);
    }
    owned_.finish();
    if (tables_[model_.root].rows.empty()) {
      return std::nullopt;
    }
    referenced_.finish();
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
        : definition(model.tables[number]),
          key_reader(definition.first_key()),
          keys(definition.first_key()),
          children(child_tables(model, number)),
          owned(definition,
                keys_for(model, children, &definition, number == model.root ? Names{"_referenced"} : Names{})) {}

    static std::vector<size_t> child_tables(const Model& model, size_t number) {
      std::set<size_t> tables;
      for (const size_t link : model.owning_links_below[number]) {
        tables.insert(model.links[link].table);
      }
      return {tables.begin(), tables.end()};
    }

    const TableDef& definition;
    rows::KeyReader key_reader;
    rows::KeySet keys;  // by row, for sorting
    std::vector<size_t> children;
    JsonRows owned;
    std::optional<JsonRows> referenced;
    std::optional<write::VirtualColumns> virtual_columns;
    std::unordered_set<uint64> places;
    std::vector<Found> rows;
    std::vector<uint32> keyed;  // numbers in `rows`
    std::vector<uint32> keyless;
  };

  RowVisitor visitor() {
    return [this](size_t link, uint32 key, rows::Place place, rows::Row row) {
      if (tables_[model_.links[link].table].places.insert(place.number()).second) {
        add_row(model_.links[link], place, row, parents_[link][key]);
      }
    };
  }

  // The first row that leads to a key is the parent of that key's rows.
  void note_parent(size_t link, uint32 key, uint32 parent) {
    if (key == parents_[link].size()) {
      parents_[link].push_back(parent);
    }
  }

  void add_row(const Link& link, rows::Place place, rows::Row row, uint32 parent) {
    const pg::UseMemory use(memory_);
    Table& table = tables_[link.table];
    const bool owned = link.population->owned;
    JsonRows& converter = owned              ? table.owned
                          : table.referenced ? *table.referenced
                                             : table.referenced.emplace(table.definition, Names{});
    write::VirtualColumns& computed =
        table.virtual_columns ? *table.virtual_columns : table.virtual_columns.emplace(finder_.table(link.table));
    table.rows.push_back({converter.convert(computed.complete(place, row)), owned ? link.parent : none, parent});
    if (table.keys.insert(table.key_reader.read(row)).second) {
      table.keyed.push_back(table.rows.size() - 1);
    } else {
      table.keyless.push_back(table.keys.skip_number());
    }
    for (const size_t child : links_below_[link.table]) {
      if (const bool owns = model_.links[child].owns(); owned || !owns) {
        (owns ? owned_ : referenced_).follow(child, row, [&](uint32 key) {
          note_parent(child, key, table.rows.size() - 1);
        });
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
  StoredRows finder_;
  Walker owned_;  // goes first, so that no owned row counts as referenced
  Walker referenced_;
  std::vector<std::vector<uint32>> parents_;  // by link and key
  MemoryContext memory_ = CurrentMemoryContext;
  std::deque<Table> tables_;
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

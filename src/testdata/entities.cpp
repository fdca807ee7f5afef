#include "testdata/entities.hpp"

#include "jobs/ids.hpp"
#include "write/rights.hpp"
#include "write/row_expression.hpp"
#include "write/row_reader.hpp"

namespace lu::testdata {
namespace {

// A way from the rows of one table to those of another: a link, or a foreign key.
struct Way {
  Way(size_t from_table, const Columns& from_columns, size_t to_table, const Columns& to_columns,
      const write::LocalTable& table, const Population& population)
      : from(from_table),
        to(to_table),
        source_columns(from_columns),
        columns(to_columns),
        reader(from_columns, to_columns),
        keys(to_columns),
        filter(table, population) {}

  size_t from;
  size_t to;
  Columns source_columns;
  Columns columns;
  rows::KeyReader reader;
  rows::KeySet keys;
  write::RowFilter filter;
  bool owns = false;
  bool leads_back = false;  // to the parent through which every owned row of `from` was reached
  uint32 scanned = 0;
  std::vector<std::vector<size_t>> rows_by_key;
};

struct Vertex {
  std::vector<std::pair<const Way*, uint32>> exits;
  bool is_owned = false;
  bool is_referenced = false;
  size_t taken_by = unit::none;
};

// Reads the rows of all the entities as a set, noting which leads to which, and then tells the entities apart.
class EntityReader {
 public:
  explicit EntityReader(const unit::Model& model) : model_(model), numbers_(model.tables.size()) {
    for (const TableDef& table : model.tables) {
      write::check_may_read(table);
      tables_.emplace_back(table);
      add_outputs(table);
    }
    add_ways();
  }

  Entities read(std::span<const std::string> texts) {
    const rows::KeySet ids = id_set(model_, texts);
    for (Way& way : ways_) {
      for (uint32 id = 0; way.from == unit::none && id < ids.size(); ++id) {
        way.keys.insert(ids[id]);
      }
    }
    while (std::ranges::count_if(ways_, [&](Way& way) { return follow(way); }) > 0) {
    }
    for (uint32 id = 0; id < ids.size(); ++id) {
      entities_.list.push_back(collect(id, texts[id]));
    }
    return std::move(entities_);
  }

 private:
  void add_outputs(const TableDef& table) {
    Names& names = entities_.columns.emplace_back();
    std::vector<FmgrInfo>& outputs = outputs_.emplace_back(table.columns.size());
    for (const Column& column : table.columns) {
      pg::call([&]() noexcept {
        Oid function = InvalidOid;
        bool is_varlena = false;
        getTypeOutputInfo(column.type, &function, &is_varlena);
        fmgr_info(function, &outputs[names.size()]);
      });
      names.push_back(column.name);
    }
  }

  void add_ways() {
    for (const unit::Link& link : model_.links) {
      if (link.population->adds_rows()) {
        ways_
            .emplace_back(link.parent, link.parent == unit::none ? link.columns : link.parent_columns, link.table,
                          link.columns, tables_[link.table], *link.population)
            .owns = link.population->owned;
      }
    }
    for (const write::Reference& key : model_.references.all) {
      if (key.child.table != write::outside && key.parent.table != write::outside) {
        add_foreign_key(key.child, key.parent);
      }
    }
  }

  void add_foreign_key(const write::KeyEnd& child, const write::KeyEnd& parent) {
    if (std::ranges::any_of(ways_, [&](const Way& way) {
          return !way.owns && way.source_columns == child.columns && way.columns == parent.columns;
        })) {
      return;
    }
    const std::vector<size_t>& owning = model_.owning_links[child.table];
    ways_.emplace_back(child.table, child.columns, parent.table, parent.columns, tables_[parent.table], Population())
        .leads_back = owning.size() == 1 && model_.links[owning.front()].columns == child.columns &&
                      model_.links[owning.front()].parent_columns == parent.columns;
  }

  bool follow(Way& way) {
    if (way.scanned == way.keys.size()) {
      return false;
    }
    const auto visit_row = [&](rows::Place place, rows::Row row, uint32 key) { visit(way, place, row, key); };
    way.scanned =
        write::RowReader(tables_[way.to], snapshot_.get()).scan(way.columns, way.keys, visit_row, way.scanned);
    way.rows_by_key.resize(way.keys.size());
    return true;
  }

  void visit(Way& way, rows::Place place, rows::Row row, uint32 key) {
    if (!way.filter.passes(row)) {
      return;
    }
    const auto [found, is_new] = numbers_[way.to].try_emplace(place.number(), vertices_.size());
    if (is_new) {
      vertices_.emplace_back();
      entities_.rows.push_back({way.to, cells_of(way.to, row)});
    }
    way.rows_by_key.resize(way.keys.size());
    way.rows_by_key[key].push_back(found->second);
    Vertex& vertex = vertices_[found->second];
    if (std::exchange(way.owns ? vertex.is_owned : vertex.is_referenced, true)) {
      return;
    }
    for (Way& next : ways_) {
      const bool applies = next.from == way.to && (way.owns ? !next.leads_back : !next.owns);
      if (const rows::Key next_key = applies ? next.reader.read(row) : nullptr; next_key != nullptr) {
        vertex.exits.emplace_back(&next, next.keys.insert(next_key).first);
      }
    }
  }

  Cells cells_of(size_t table, rows::Row row) {
    const std::vector<Column>& columns = model_.tables[table].columns;
    texts_.resize(columns.size());
    const pg::PortableValues portable;
    pg::call([&]() noexcept {
      for (size_t i = 0; i < columns.size(); ++i) {
        const int position = columns[i].position;
        texts_[i] = row.nulls[position] ? nullptr : OutputFunctionCall(&outputs_[table][i], row.values[position]);
      }
    });
    Cells cells(columns.size());
    for (size_t i = 0; i < columns.size(); ++i) {
      if (texts_[i] != nullptr) {
        cells[i] = texts_[i];
      }
    }
    return cells;
  }

  Entity collect(uint32 number, const std::string& id) {
    Entity entity{id, {}, {}};
    const auto take = [&](const Way& way, uint32 key, std::vector<size_t>& into) {
      for (const size_t row : way.rows_by_key[key]) {
        if (std::exchange(vertices_[row].taken_by, number) != number) {
          into.push_back(row);
        }
      }
    };
    const auto spread = [&](const std::vector<size_t>& from, bool owns, std::vector<size_t>& into) {
      for (size_t i = 0; i < from.size(); ++i) {  // NOLINT(modernize-loop-convert): `from` may grow
        pg::check_for_interrupts();
        for (const auto& [way, key] : vertices_[from[i]].exits) {
          if (way->owns == owns) {
            take(*way, key, into);
          }
        }
      }
    };
    for (const Way& way : ways_) {
      if (way.from == unit::none) {
        take(way, number, entity.owned);
      }
    }
    spread(entity.owned, true, entity.owned);
    spread(entity.owned, false, entity.referenced);
    spread(entity.referenced, false, entity.referenced);
    return entity;
  }

  const unit::Model& model_;
  pg::HeldSnapshot snapshot_ = pg::HeldSnapshot::of_statement();
  std::deque<write::LocalTable> tables_;
  std::vector<std::vector<FmgrInfo>> outputs_;
  std::deque<Way> ways_;
  std::vector<std::unordered_map<uint64, size_t>> numbers_;  // by table and place
  std::vector<Vertex> vertices_;                             // by row
  std::vector<const char*> texts_;
  Entities entities_;
};

}  // namespace

Entities read_entities(const unit::Model& model, std::span<const std::string> ids) {
  const pg::Memory memory;
  const pg::UseMemory use(memory);
  return EntityReader(model).read(ids);
}

Names id_texts(const rows::KeySet& ids) {
  pg::LocalSettings settings;
  settings.set("timezone", "UTC");
  const pg::PortableValues portable;
  Names texts;
  for (uint32 id = 0; id < ids.size(); ++id) {
    pg::check_for_interrupts();
    texts.push_back(ids.types().front().text(ids[id][0]));
  }
  return texts;
}

rows::KeySet id_set(const unit::Model& model, std::span<const std::string> ids) {
  std::vector<uint32> numbers;
  return jobs::ids_of_items(model, {ids.begin(), ids.end()}, numbers);
}

}  // namespace lu::testdata

#include "testdata/key_edges.hpp"

#include "unit/link_roles.hpp"

namespace lu::testdata {

KeyEdges::KeyEdges(const target_remote::Database& database)
    : database_(database), filtered_columns_(database.model.unit.search_path), referenced_(database.tables.size()) {
  const auto add_key = [&](const unit::Link& key) {
    add({key.parent, key.table, key.parent_columns, key.columns, true});
  };
  const auto link_of = [](const write::Reference& key) {
    return unit::Link{nullptr, key.parent.table, key.child.table, key.parent.columns, key.child.columns};
  };
  const auto is_inside = [](const write::Reference& key) {
    return key.child.table != write::outside && key.parent.table != write::outside;
  };
  // The environment's keys come first, since their columns compare as it does.
  for (const write::Reference& key : database.references.all) {
    if (is_inside(key)) {
      add_key(link_of(key));
    }
  }
  for (const write::Reference& key : database.model.references.all) {
    if (is_inside(key)) {
      add_key(database.link_there(link_of(key)));
    }
  }
  for (const unit::Link& key : database.model.key_links) {
    add_key(database.link_there(key));
  }
  for (const unit::Link& link : database.model.links) {
    if (!link.is_root() && link.population->adds_rows()) {
      add_link(link);
    }
  }
}

// Where nothing says which end of an owning link holds the key, the owned rows do.
void KeyEdges::add_link(const unit::Link& own) {
  using unit::Pointing;
  const unit::Link link = database_.link_there(own);
  const bool is_keyed = own.follows_key || own.is_required || own.declared_key != Pointing::neither;
  const Pointing pointing = own.follows_key                         ? Pointing::table
                            : own.is_required                       ? Pointing::parent
                            : own.declared_key != Pointing::neither ? own.declared_key
                                                                    : unit::declared_pointing(database_.model, own);
  if (pointing == Pointing::table || (pointing == Pointing::neither && link.owns())) {
    // Rows that fail the filter may hold the same values, and mean the rows of another table.
    const Columns holding =
        is_keyed ? link.columns
                 : filtered_columns_.of(database_.model.tables[link.table], link.columns, link.parent_columns,
                                        link.population->filter, &database_.tables[link.table]);
    add({link.table, link.parent, holding, link.parent_columns, true});
  }
  if (pointing == Pointing::parent || !link.owns()) {
    add({link.parent, link.table, link.parent_columns, link.columns, pointing == Pointing::parent});
  }
}

void KeyEdges::add(KeyEdge edge) {
  const auto filter_of = [](const KeyEdge& any) {
    return key_filter_of(any.from_columns) == nullptr ? "" : key_filter_of(any.from_columns)->sql;
  };
  const auto covers = [&](const KeyEdge& known) {
    return known.from == edge.from && known.to == edge.to && known.is_reference >= edge.is_reference &&
           names_of(known.from_columns) == names_of(edge.from_columns) &&
           names_of(known.to_columns) == names_of(edge.to_columns) &&
           (filter_of(known).empty() || filter_of(known) == filter_of(edge));
  };
  if (std::ranges::any_of(all, covers)) {
    return;
  }
  for (size_t part = 0; edge.is_reference && part < edge.from_columns.size(); ++part) {
    following_.emplace(edge.from, edge.from_columns[part]->position);
    const Column* const referenced = database_.tables[edge.to].find(edge.to_columns[part]->name);
    if (!referenced->type_sql.empty() && !has_position(referenced_[edge.to], referenced->position)) {
      referenced_[edge.to].push_back(referenced);
    }
  }
  all.push_back(std::move(edge));
}

bool KeyEdges::follows(size_t table, const Column& column) const {
  return following_.contains({table, column.position});
}

std::set<size_t> KeyEdges::tables_behind(size_t table, const Columns& columns) const {
  std::vector<std::pair<size_t, int>> found;
  for (const Column* column : columns) {
    found.emplace_back(table, column->position);
  }
  std::set<size_t> tables;
  for (size_t i = 0; i < found.size(); ++i) {
    for (const KeyEdge& edge : all) {
      for (size_t part = 0; edge.is_reference && edge.from == found[i].first && part < edge.to_columns.size(); ++part) {
        const std::pair next(edge.to, edge.to_columns[part]->position);
        if (edge.from_columns[part]->position == found[i].second && std::ranges::count(found, next) == 0) {
          found.push_back(next);
          tables.insert(edge.to);
        }
      }
    }
  }
  return tables;
}

}  // namespace lu::testdata

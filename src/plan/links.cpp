// Links between tables, and the foreign keys that suggest them.
#include "plan/definition.hpp"

namespace lu::plan {
namespace {

// Gives `add` each link that a key counts for.
void lift(const Schema& schema, const Link& given, const std::function<void(const Link&, KeyOrigin)>& add) {
  const auto whole = [&](Oid table) {
    const Oid root = schema.tables.at(table).partition_root;
    return root == 0 ? table : root;
  };
  const Link link{whole(given.target), whole(given.parent), given.columns, given.parent_columns};
  add(link, link == given ? KeyOrigin::declared : KeyOrigin::partition);
  for (const Oid child : schema.tables.at(given.target).children) {
    add({child, link.parent, link.columns, link.parent_columns}, KeyOrigin::inherited);
  }
}

std::string either(const std::set<std::string>& filters) {
  if (filters.empty() || filters.size() == 1 || filters.contains("")) {
    return filters.empty() ? "" : *filters.begin();
  }
  // A line break ends a trailing comment.
  return join(filters, " OR ", [](const std::string& filter) {
    return cat("(", filter, filter.find("--") == std::string::npos ? ")" : "\n)");
  });
}

}  // namespace

Link Link::canonical() const {
  std::vector<std::pair<std::string, std::string>> pairs;
  // The lists differ in length only in a damaged definition, which DDL must still get past.
  for (size_t i = 0; i < std::min(columns.size(), parent_columns.size()); ++i) {
    pairs.emplace_back(columns[i], parent_columns[i]);
  }
  std::ranges::sort(pairs);
  Link sorted{target, parent, {}, {}};
  for (auto& [column, parent_column] : pairs) {
    sorted.columns.push_back(std::move(column));
    sorted.parent_columns.push_back(std::move(parent_column));
  }
  return sorted;
}

Link link_of(const Population& population) {
  return {population.target, population.parent, population.columns, population.parent_columns};
}

void set_link(Population& population, const Link& link) {
  population.target = link.target;
  population.parent = link.parent;
  population.columns = link.columns;
  population.parent_columns = link.parent_columns;
}

DeclaredKeys merge_declared_keys(const Schema& schema) {
  DeclaredKeys keys;
  std::map<Link, std::set<std::string>> filters;
  std::map<Link, std::set<std::string>> owning_filters;
  for (const DeclaredKey& declared : schema.declared_keys) {
    lift(schema, declared.link(), [&](const Link& link, KeyOrigin origin) {
      const Link canonical = link.canonical();
      Key& key = keys.try_emplace(canonical, Key{link, true, origin, false, declared.has_array}).first->second;
      key.origin = std::min(key.origin, origin);
      filters[canonical].insert(declared.filter);
      if (declared.owned) {
        key.clears_on_delete = false;
        owning_filters[canonical].insert(declared.filter);
      }
    });
  }
  for (auto& [link, key] : keys) {
    key.filter = either(filters[link]);
    key.owning_filter = either(owning_filters[link]);
  }
  return keys;
}

KeyBehind key_behind(const DeclaredKeys& keys, const Link& link, bool owned) {
  if (keys.empty()) {
    return {};
  }
  const auto up = keys.find(link.canonical());
  const auto down = keys.find(link.mirror().canonical());
  if (up != keys.end() && (owned || down == keys.end())) {
    const Key& key = up->second;
    return {&key, true, owned && !key.clears_on_delete ? key.owning_filter : key.filter};
  }
  return down == keys.end() ? KeyBehind{} : KeyBehind{&down->second, false, down->second.filter};
}

std::vector<Key> effective_keys(const Schema& schema) {
  std::map<Link, Key> distinct;
  const auto add = [&](const Key& key) {
    Key& known = distinct.try_emplace(key.link.canonical(), key).first->second;
    if (key.origin < known.origin) {
      known = key;
    } else if (key.origin == known.origin) {
      known.clears_on_delete = known.clears_on_delete && key.clears_on_delete;
    }
  };
  for (const ForeignKey& key : schema.foreign_keys) {
    lift(schema, {key.child, key.parent, key.child_columns, key.parent_columns},
         [&](const Link& link, KeyOrigin origin) {
           add({link, key.clears_on_delete, origin});
         });
  }
  // Beside a constraint, a declaration only says whether the rows are owned.
  for (const auto& [link, key] : merge_declared_keys(schema)) {
    distinct.try_emplace(link, key).first->second.clears_on_delete = key.clears_on_delete;
  }

  std::vector<Key> keys;
  keys.reserve(distinct.size());
  for (auto& [link, key] : distinct) {
    keys.push_back(std::move(key));
  }
  std::ranges::sort(keys, {}, [&](const Key& key) {
    const SchemaTable& child = schema.tables.at(key.link.target);
    const SchemaTable& parent = schema.tables.at(key.link.parent);
    return std::tie(child.name, child.schema, key.link.columns, parent.name, parent.schema, key.link.parent_columns);
  });
  return keys;
}

std::vector<Link> links_between(const std::vector<Key>& keys, Oid target, Oid parent, bool owned) {
  std::vector<Link> links;
  for (const Key& key : keys) {
    const bool leaves_target = key.link.target == target && key.link.parent == parent;
    const bool leaves_parent = key.link.target == parent && key.link.parent == target;
    if (!leaves_target && !leaves_parent) {
      continue;
    }
    const Link link = leaves_target && (owned || !leaves_parent) ? key.link : key.link.mirror();
    if (std::ranges::find(links, link.canonical(), &Link::canonical) == links.end()) {
      links.push_back(link);
    }
  }
  return links;
}

}  // namespace lu::plan

// Links between tables, and the foreign keys that suggest them.
#include "plan/definition.hpp"

namespace lu::plan {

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
  const auto whole = [&](Oid table) {
    const Oid root = schema.tables.at(table).partition_root;
    return root == 0 ? table : root;
  };
  for (const ForeignKey& declared : schema.foreign_keys) {
    const Link link{whole(declared.child), whole(declared.parent), declared.child_columns, declared.parent_columns};
    const bool lifted = link.target != declared.child || link.parent != declared.parent;
    add({link, declared.clears_on_delete, lifted ? KeyOrigin::partition : KeyOrigin::declared});
    for (const Oid child : schema.tables.at(declared.child).children) {
      add({{child, link.parent, link.columns, link.parent_columns}, declared.clears_on_delete, KeyOrigin::inherited});
    }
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

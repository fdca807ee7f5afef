// Declares and drops the foreign keys that only the application knows, and keeps them in step with DDL.
#pragma once

#include "catalog/declared_keys.hpp"

namespace lu::define {

// In declare_key.cpp.

// As the user typed it. In drop_key, what is not given matches anything.
struct KeyRequest {
  Oid target = 0;
  Names columns;
  Oid parent = 0;
  Names parent_columns;
  std::optional<std::string> filter;
  bool owned = true;
};

void declare_key(const KeyRequest& request);
void drop_key(const KeyRequest& request);

// The keys that use a column of the table, or of one that it inherits from or is a partition of.
std::vector<catalog::DeclaredKey> keys_using(Oid table, const std::string& column);
// `the declared key public.comment (post_id)`
std::string key_label(const catalog::DeclaredKey& key);

// In follow_keys.cpp.

// Runs `change` on the declared keys of a table, and brings the units that follow them up to date.
void change_keys_of(Oid target, const std::function<void()>& change);

void follow_drops_in_keys(const std::vector<Oid>& altered);
void follow_rename_in_keys(const std::vector<Oid>& tables, const std::string& old_name, const std::string& new_name);

}  // namespace lu::define

// Checks and records a key that only the application knows.
//
// Like a foreign key, it takes the owner of its table, and the REFERENCES privilege on the parent, since it protects
// the parent's rows. Its filter is compiled only after those checks, because compiling may run it.
#include "define/declared_keys.hpp"

#include "catalog/names.hpp"
#include "catalog/tables.hpp"
#include "define/define.hpp"
#include "define/masking.hpp"
#include "pg/user_sql.hpp"
#include "transform/key_masks.hpp"
#include "write/holder_columns.hpp"

namespace lu::define {
namespace {

using catalog::DeclaredKey;

// `a, b` is two names, unless a column is called that.
Names real_columns(const TableDef& table, Names given) {
  if (given.size() == 1 && given.front().find(',') != std::string::npos &&
      !match_name(names_of(table.all_columns()), given.front())) {
    given = pg::Value::parse(TEXTARRAYOID, cat("{", given.front(), "}")).texts();
  }
  Names names;
  for (const std::string& name : given) {
    names.push_back(catalog::find_column(table, name, "").name);
    if (std::ranges::count(names, names.back()) > 1) {
      throw Error(sqlstate::invalid_definition,
                  cat("column ", in_quotes(names.back()), " of table ", table.label, " is named twice in a key"))
          .with_hint("Name each column once.");
    }
  }
  return names;
}

// The primary key, or else the only unique key with that many columns.
Names default_parent_columns(const TableDef& parent, size_t count) {
  std::vector<Names> fitting;
  std::ranges::copy_if(parent.keys, std::back_inserter(fitting), [&](const Names& key) { return key.size() == count; });
  if (parent.has_primary_key ? parent.keys.front().size() != count : fitting.size() != 1) {
    throw Error(sqlstate::invalid_definition,
                cat("table ", parent.label, " has no primary key of ", count, count == 1 ? " column" : " columns"))
        .with_hint("Name the columns that the key points at with parent_columns.");
  }
  return fitting.front();
}

// Without the table's name, it holds for a renamed table and for inheritance children too.
std::string bare_filter(const std::optional<std::string>& given) {
  if (!given || trimmed(*given).empty()) {
    return {};
  }
  const std::string filter = pg::checked_expression(*given, "the filter of a declared key");
  return trimmed(pg::with_columns_replaced(filter, pg::identifier));
}

void check_rights(const DeclaredKey& key) {
  if (!is_own_table(key.target)) {
    throw Error(sqlstate::insufficient_privilege, cat("must be owner of table ", catalog::table_label(key.target)))
        .with_hint("Only a table's owner declares and drops its keys.");
  }
}

void check_may_reference(const DeclaredKey& key, const TableDef& parent) {
  const auto may_reference = [&](const Column* column) {
    return pg::call(pg_attribute_aclcheck, parent.oid, static_cast<AttrNumber>(column->position + 1), GetUserId(),
                    AclMode{ACL_REFERENCES}) == ACLCHECK_OK;
  };
  if (pg::call(pg_class_aclcheck, parent.oid, GetUserId(), AclMode{ACL_REFERENCES}) != ACLCHECK_OK &&
      !std::ranges::all_of(parent.find_all(key.parent_columns), may_reference)) {
    throw Error(sqlstate::insufficient_privilege, cat("permission denied for table ", parent.label))
        .with_hint("A declared key needs the REFERENCES privilege on its parent, as a foreign key does.");
  }
}

[[noreturn]] void refuse(const DeclaredKey& key, std::string detail, std::string hint) {
  throw Error(sqlstate::invalid_definition,
              cat("cannot declare key (", join(key.columns), ") of table ", catalog::table_label(key.target)))
      .with_detail(std::move(detail))
      .with_hint(std::move(hint));
}

void check_filter(const DeclaredKey& key, const TableDef& target, const std::string& as_typed) {
  const std::string line = cat("the filter of ", key_label(key));
  const pg::ErrorContext context(line);
  Expr* const condition = pg::compile_row_expression(key.target, pg::checked_expression(as_typed, line), BOOLOID, -1);
  if (pg::call(contain_volatile_functions, reinterpret_cast<Node*>(condition))) {
    refuse(key, "Its filter is volatile.", "Give a condition that depends on the row alone.");
  }
  const std::vector<SkippedColumn> skipped = catalog::read_skipped_columns({&key.target, 1});
  for (const std::string& name : catalog::filter_columns(key)) {
    if (std::ranges::count(skipped, catalog::find_column(target, name, "").name, &SkippedColumn::column) > 0) {
      refuse(key, cat("Its filter uses column ", in_quotes(name), ", which is skipped."),
             "Call lu.unskip_column first.");
    }
  }
}

void check_not_masked(const DeclaredKey& key, Oid table, const Names& columns, bool takes_masked_keys) {
  for (const transform::Mask& mask : transform::masks_of(table)) {
    const Names masked = mask.is_key() && takes_masked_keys ? catalog::columns_computed_from(table, mask.column)
                                                            : with_computed_columns(table, mask.column);
    if (const auto used = std::ranges::find_first_of(columns, masked); used != columns.end()) {
      refuse(key, cat("Column ", in_quotes(*used), " of table ", catalog::table_label(table), " is masked."),
             "Rows are found by their keys and links, so these keep the source's values.");
    }
  }
}

Names columns_used_by(const DeclaredKey& key) {
  Names columns = catalog::filter_columns(key);
  columns.insert(columns.end(), key.columns.begin(), key.columns.end());
  return columns;
}

void check_key(const DeclaredKey& key, const KeyRequest& request, LockedTables& tables) {
  const TableDef& target = tables[key.target];
  const TableDef& parent = tables[key.parent];
  check_rights(key);
  check_may_reference(key, parent);
  if (key.target == key.parent && key.columns == key.parent_columns) {
    refuse(key, "Each row would point at itself.", "Give the column that holds the other row's key.");
  }
  for (size_t i = 0; i < key.columns.size(); ++i) {
    if (write::listed_type(*parent.find(key.parent_columns[i]), *target.find(key.columns[i])) != InvalidOid) {
      refuse(key, cat("Column ", in_quotes(key.parent_columns[i]), " of its parent is an array."),
             "Declare the key on the table that has the array.");
    }
  }
  if (!key.filter.empty()) {
    check_filter(key, target, request.filter.value_or(""));
  }
  check_not_masked(key, key.target, catalog::filter_columns(key), false);
  check_not_masked(key, key.target, key.columns, true);
  check_not_masked(key, key.parent, key.parent_columns, true);
}

// Where one end is a masked key, the other becomes one.
void spread_masks(const DeclaredKey& key) {
  for (size_t i = 0; i < key.columns.size(); ++i) {
    if (transform::key_mask_of(key.target, key.columns[i]) !=
        transform::key_mask_of(key.parent, key.parent_columns[i])) {
      mask_keys(key.target, key.columns[i]);
      pg::report(NOTICE, Error(sqlstate::success, cat("both ends of ", key_label(key), " are masked keys now")));
    }
  }
}

}  // namespace

std::string key_label(const DeclaredKey& key) {
  return cat("the declared key (", join(key.columns), ") of table ", catalog::table_label(key.target));
}

std::vector<DeclaredKey> keys_using(Oid table, const std::string& column) {
  std::vector<Oid> line = catalog::ancestors_by_inheritance(table);
  line.push_back(table);
  std::vector<DeclaredKey> keys = catalog::declared_keys_at(line);
  std::erase_if(keys, [&](const DeclaredKey& key) {
    return !(std::ranges::count(line, key.target) > 0 && std::ranges::count(columns_used_by(key), column) > 0) &&
           !(key.parent == catalog::partition_root(table) && std::ranges::count(key.parent_columns, column) > 0);
  });
  return keys;
}

void declare_key(const KeyRequest& request) {
  const Oid target_oid = catalog::partition_root(request.target);
  const Oid parent_oid = catalog::partition_root(request.parent);
  LockedTables tables;
  tables.read({target_oid, parent_oid});
  const TableDef& target = tables[target_oid];
  const TableDef& parent = tables[parent_oid];
  DeclaredKey key{target_oid,
                  parent_oid,
                  real_columns(target, request.columns),
                  real_columns(parent, request.parent_columns),
                  bare_filter(request.filter),
                  request.owned};
  if (key.parent_columns.empty() && !key.columns.empty()) {
    key.parent_columns = default_parent_columns(parent, key.columns.size());
  }
  check_link_columns(key.link(), target, parent, key_label(key));
  for (const DeclaredKey& known : catalog::declared_keys_from({&key.target, 1})) {
    if (known.link().canonical() == key.link().canonical() && known.filter == key.filter) {
      if (known.owned == key.owned) {
        return;  // any role may repeat a key, as a unit's exported script does
      }
      key.columns = known.columns;
      key.parent_columns = known.parent_columns;
    }
  }
  check_key(key, request, tables);
  change_keys_of(key.target, [&] {
    catalog::save_declared_key(key);
    spread_masks(key);
  });
}

void drop_key(const KeyRequest& request) {
  LockedTables tables;
  const TableDef& target = tables[catalog::partition_root(request.target)];
  const Names columns = real_columns(target, request.columns);
  const std::string filter = bare_filter(request.filter);
  std::vector<DeclaredKey> keys = catalog::declared_keys_from({&target.oid, 1});
  std::erase_if(keys, [&](const DeclaredKey& key) {
    return !std::ranges::is_permutation(key.columns, columns) || (request.filter && key.filter != filter) ||
           (request.parent != InvalidOid && key.parent != catalog::partition_root(request.parent)) ||
           (!request.parent_columns.empty() &&
            !std::ranges::is_permutation(key.parent_columns, real_columns(tables[key.parent], request.parent_columns)));
  });
  if (keys.empty()) {
    throw Error(sqlstate::undefined_object,
                cat("table ", target.label, " has no such declared key on (", join(columns), ")"))
        .with_hint("The view lu.keys lists the declared keys.");
  }
  check_rights(keys.front());
  change_keys_of(target.oid, [&] { std::ranges::for_each(keys, catalog::delete_declared_key); });
}

}  // namespace lu::define

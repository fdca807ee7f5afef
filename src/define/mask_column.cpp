// Adds and removes masks.
//
// When the call that adds a mask commits, the column's raw values have left the stored rows, the versions and the
// statistics. Only the table's owner can stand in its way. Another role's unit that finds rows by the column stops
// working instead, its foreign key to the column is dropped, and its inheritance child keeps the stored rows that it
// will not let us mask.
#include "define/masking.hpp"

#include "catalog/names.hpp"
#include "catalog/rights.hpp"
#include "catalog/tables.hpp"
#include "define/guard.hpp"
#include "pg/best_effort.hpp"
#include "transform/changed_masks.hpp"
#include "transform/key_masks.hpp"
#include "transform/masker.hpp"
#include "unit/masked_links.hpp"

namespace lu::define {
namespace {

using transform::Mask;
using transform::Method;

// A method as people spell it.
std::string method_word(std::string_view given) {
  static const std::map<std::string_view, std::string_view> others{
      {"card_number", "card"},      {"credit_card", "card"},
      {"creditcard", "card"},       {"credit_card_number", "card"},
      {"firstname", "first_name"},  {"given_name", "first_name"},
      {"lastname", "last_name"},    {"surname", "last_name"},
      {"family_name", "last_name"}, {"company_name", "company"},
      {"user_name", "username"},    {"uri", "url"},
      {"ip_address", "ip"},         {"guid", "uuid"},
      {"lorem_ipsum", "lorem"}};
  std::string word = trimmed(given);
  std::ranges::transform(word, word.begin(), [](char letter) {
    return letter == ' ' || letter == '-' ? '_' : static_cast<char>(pg_ascii_tolower(letter));
  });
  return others.contains(word) ? std::string(others.at(word)) : word;
}

std::optional<std::string> stored_path(const std::optional<std::string>& given) {
  return given ? std::optional(plan::json_path_text(transform::parse_mask_path(*given))) : std::nullopt;
}

// Completes a mask of which the column and the path are set.
Mask parse_method(const TableDef& table, Mask mask, std::string_view given, const std::optional<std::string>& value) {
  const Column& column = *table.find(mask.column);
  const std::string word = method_word(given);
  const auto found = std::ranges::find(transform::method_names, word);
  const bool is_known = found != transform::method_names.end();
  mask.table = table.oid;
  mask.method = is_known ? static_cast<Method>(found - transform::method_names.begin()) : Method::function;
  mask.value = value.value_or("");
  mask.is_unique = is_in_unique_index(table, mask);
  transform::choose_key(mask);
  if (is_known && value.has_value() != (mask.method == Method::constant || mask.method == Method::function)) {
    throw Error(sqlstate::invalid_parameter, cat("method '", word, value ? "' takes no value" : "' needs a value"))
        .with_hint("value is the constant for method 'constant', and the function's name for method 'function'.");
  }
  if (mask.method == Method::function) {
    const std::string name = is_known ? mask.value : std::string(given);
    mask.value = is_known || !value ? transform::find_mask_function(name, mask, column) : "";
    if (mask.value.empty()) {
      throw Error(is_known ? sqlstate::undefined_function : sqlstate::invalid_parameter,
                  cat(in_quotes(name), " is no masking method, and no function of one ",
                      pg::type_name(mask.path.empty() ? column.type : TEXTOID)))
          .with_hint(cat("Use one of ", join(transform::method_names, ", ", sql_literal), "."));
    }
  }
  return mask;
}

void mask_strangers_child(const TableDef& table, const Mask& mask, StoredValues& stored) {
  bool is_done = false;
  pg::try_or_warn(
      cat("the stored rows of table ", table.label, " keep their values of column ", in_quotes(mask.column)),
      "That inheritance child is another role's. Update or delete its rows through its parent.", [&] {
        check_mask_fits(table, mask);
        stored.mask(table, mask);
        is_done = true;
      });
  if (!is_done) {
    stored.mask_versions_only(table, mask);
  }
}

Names masked_names(const std::vector<Mask>& masks) {
  Names names;
  for (const Mask& mask : masks) {
    if (std::ranges::count(names, mask.column) == 0) {
      names.push_back(mask.column);
    }
  }
  return names;
}

// Without a path, any on the column.
bool has_mask_to_remove(const std::vector<Mask>& masks, const std::string& column,
                        const std::optional<std::string>& path) {
  return std::ranges::any_of(masks,
                             [&](const Mask& mask) { return mask.column == column && (!path || mask.path == *path); });
}

// One that it had before it became a partition.
bool unmask_partition(Oid table, std::string_view column, const std::optional<std::string>& path) {
  const std::optional<std::string> name = match_name(masked_names(transform::own_masks_of(table)), column);
  if (!name || !pg::call(get_rel_relispartition, table)) {
    return false;
  }
  check_is_own_table(table);
  transform::delete_mask(table, *name, path);
  return true;
}

}  // namespace

bool has_mask_on(const std::vector<Mask>& masks, const std::string& column) {
  return std::ranges::count(masks, column, &Mask::column) > 0;
}

std::optional<std::string> value_argument(const Mask& mask) {
  if (mask.method == Method::function) {
    return mask.value.substr(0, mask.value.rfind('('));  // it is stored as a call
  }
  return mask.method == Method::constant ? std::optional(mask.value) : std::nullopt;
}

void make_way_for_mask(const TableDef& table, const Mask& mask) {
  const std::vector<Error> warnings = drop_strangers_keys(table, mask.column);
  check_mask_fits(table, mask);
  for (const Error& warning : warnings) {
    pg::report(WARNING, warning);
  }
}

void check_units(const TableDef& table) {
  for (const std::string& name : catalog::units_using_tables({table.oid})) {
    const std::optional<catalog::Definition> definition = catalog::read_definition(name);
    if (!definition || !catalog::may_write(definition->unit.owner, table.oid)) {
      continue;
    }
    if (has_say(definition->unit.owner, table)) {
      unit::check_no_masked_link(definition->unit, table.oid);
    } else {
      pg::try_or_warn(cat("unit ", in_quotes(name), " may not work with this mask"), "Its owner has to change it.",
                      [&] {
                        unit::check_no_masked_link(definition->unit, table.oid);
                        if (std::optional<Error> error = unit::find_unlike_link(definition->unit)) {
                          throw Error(std::move(*error));
                        }
                      });
    }
  }
}

void check_is_not_inherited(Oid table, const std::string& column, const std::optional<std::string>& path) {
  if (has_mask_to_remove(transform::masks_of(table), column, path)) {
    throw Error(sqlstate::invalid_definition, cat("column ", in_quotes(column), " of table ",
                                                  catalog::table_label(table), " is masked by inheritance"))
        .with_hint("Unmask it in the parent table. The view lu.masked_columns shows which.");
  }
}

void add_mask(const TableDef& table, const Mask& mask, StoredValues& stored) {
  const bool is_own = is_own_table(table.oid);
  if (is_own) {
    make_way_for_mask(table, mask);
  }
  transform::save_mask(mask);
  revise_units(table);
  check_units(table);
  if (is_own) {
    stored.mask(table, mask);
  } else {
    mask_strangers_child(table, mask, stored);
  }
}

void mask_column(Oid table, std::string_view column, std::string_view method, const std::optional<std::string>& value,
                 const std::optional<std::string>& path) {
  Mask place{.column = std::string(column), .value = "", .path = stored_path(path).value_or("")};
  const auto is_this_one = [&](const Mask& mask) {
    return mask.has_place_of(place) &&
           transform::method_names.at(static_cast<size_t>(mask.method)) == method_word(method) &&
           value_argument(mask).value_or("") == value.value_or("");
  };
  if (!is_own_table(table) && std::ranges::any_of(transform::masks_of(table), is_this_one)) {
    return;
  }
  const std::vector<TableDef> family = lock_family(table);
  const std::string& name = place.column = catalog::find_column(family.front(), column, "").name;
  if (method_word(method) == "key" && !path && !value) {
    return mask_keys(table, name);
  }
  start_guards(family);
  // All are compared before any is saved, since the others would inherit it.
  std::vector<std::pair<const TableDef*, Mask>> changes;
  for (const TableDef& member : family) {
    // Whoever owns a parent can update its children's rows, but must not weaken another owner's mask.
    if (!is_own_table(member.oid) && transform::has_mask_at(transform::own_masks_of(member.oid), place)) {
      continue;
    }
    Mask mask = parse_method(member, place, method, value);
    if (std::ranges::count(transform::masks_of(member.oid), mask) == 0) {
      changes.emplace_back(&member, std::move(mask));
      if (has_mask_on(transform::masks_of(member.oid), name)) {
        transform::note_changed_mask(member.oid, name);
      }
    }
  }
  StoredValues stored(catalog::table_owner(table));
  for (const auto& [member, mask] : changes) {
    add_mask(*member, mask, stored);
  }
  stored.analyze();
}

void unmask_column(Oid table, std::string_view column, const std::optional<std::string>& typed_path) {
  const std::optional<std::string> path = stored_path(typed_path);
  if (unmask_partition(table, column, path)) {
    return;
  }
  std::vector<TableDef> family = lock_family(table);
  const std::optional<std::string> known = match_name(masked_names(transform::masks_of(table)), column);
  const std::string name = known ? *known : catalog::find_column(family.front(), column, "").name;
  if (!path && transform::key_mask_of(table, name)) {
    return unmask_keys(table, name);
  }
  std::erase_if(family, [&](const TableDef& member) {
    return !has_mask_to_remove(transform::masks_of(member.oid), name, path) ||
           (!is_own_table(member.oid) && has_mask_on(transform::own_masks_of(member.oid), name));
  });
  for (const TableDef& member : family) {
    transform::delete_mask(member.oid, name, path);
    transform::note_changed_mask(member.oid, name);
    revise_units(member);
  }
  check_is_not_inherited(table, name, path);
}

}  // namespace lu::define

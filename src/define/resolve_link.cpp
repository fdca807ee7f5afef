// Decides which columns link a population to its parent.
//
// Columns that the user left out come from a foreign key, if exactly one fits. Each pair of columns must compare, and
// none may be skipped, since a skipped column does not hold the source's values.
#include "define/edit.hpp"

#include "catalog/names.hpp"
#include "catalog/tables.hpp"
#include "unit/model.hpp"
#include "write/holder_columns.hpp"
#include "write/virtual_columns.hpp"

namespace lu::define {
namespace {

Names real_names(const TableDef& table, const std::optional<Names>& given, const std::string& subject) {
  Names names;
  for (const std::string& name : given.value_or(Names{})) {
    names.push_back(catalog::find_column(table, name, subject).name);
  }
  return names;
}

// Whether a key's columns are the wanted ones, in any order. No wanted columns means any.
bool fits(const Names& columns, const Names& wanted) {
  return wanted.empty() || std::ranges::is_permutation(columns, wanted);
}

plan::Link link_from_keys(const plan::Link& wanted, bool owned, const std::string& subject) {
  std::vector<plan::Link> links =
      plan::links_between(plan::effective_keys(catalog::read_schema({})), wanted.target, wanted.parent, owned);
  std::erase_if(links, [&](const plan::Link& link) {
    return !fits(link.columns, wanted.columns) || !fits(link.parent_columns, wanted.parent_columns);
  });
  const std::string tables = cat(catalog::table_label(wanted.target), " and ", catalog::table_label(wanted.parent));
  if (links.empty()) {
    throw Error(sqlstate::invalid_definition, cat(subject, " has no foreign key to follow between ", tables))
        .with_hint("Give both columns and parent_columns.");
  }
  if (links.size() > 1) {
    throw Error(sqlstate::invalid_definition, cat(subject, " has several foreign keys to choose from between ", tables))
        .with_hint(cat("Give ",
                       join(links, ", or ",
                            [](const plan::Link& link) {
                              return cat("columns => '{", join(link.columns, ","), "}', parent_columns => '{",
                                         join(link.parent_columns, ","), "}'");
                            }),
                       "."));
  }
  return links.front();
}

bool types_compare(Oid left, Oid right) {
  return pg::call([&]() noexcept {
    if (left == right) {
      return lookup_type_cache(left, TYPECACHE_EQ_OPR)->eq_opr != InvalidOid;
    }
    Operator equals = oper(nullptr, lappend(nullptr, makeString(pstrdup("="))), left, right, true, -1);
    if (equals != nullptr) {
      ReleaseSysCache(equals);
    }
    return equals != nullptr;
  });
}

// An array compares by its elements with what is no array.
Oid compared_type(const Column& column, const Column& other) {
  const Oid element = write::listed_type(column, other);
  return element == InvalidOid ? column.base_type : element;
}

void check_types(const plan::Link& link, const TableDef& target, const TableDef& parent, const std::string& subject) {
  for (size_t i = 0; i < link.columns.size(); ++i) {
    const Column& column = *target.find(link.columns[i]);
    const Column& parent_column = *parent.find(link.parent_columns[i]);
    if (!types_compare(compared_type(column, parent_column), compared_type(parent_column, column))) {
      throw Error(sqlstate::datatype_mismatch, cat("the link columns of ", subject, " have types that do not compare"))
          .with_detail(cat(target.label, ".", column.name, " is ", pg::type_name(column.type), ", and ", parent.label,
                           ".", parent_column.name, " is ", pg::type_name(parent_column.type), "."))
          .with_hint("Link columns whose types have an equality operator.");
    }
  }
}

}  // namespace

void check_link_columns(const plan::Link& link, const TableDef& target, const TableDef& parent,
                        const std::string& subject) {
  if (link.columns.size() != link.parent_columns.size() || link.columns.empty() ||
      link.columns.size() > INDEX_MAX_KEYS) {
    throw Error(sqlstate::invalid_definition, cat(subject, " has ", link.columns.size(), " columns and ",
                                                  link.parent_columns.size(), " parent_columns in its link"))
        .with_hint(cat("Give 1 to ", INDEX_MAX_KEYS, " columns, and one parent column for each."));
  }
  check_types(link, target, parent, subject);
  const Columns columns = target.find_all(link.columns);
  const Columns parent_columns = parent.find_all(link.parent_columns);
  write::HolderColumns holders;  // it refuses several arrays
  write::refuse_virtual_link(target, holders.of(target, columns, parent_columns, ""), subject);
  write::refuse_virtual_link(parent, holders.of(parent, parent_columns, columns, ""), subject);
}

std::optional<SkippedColumn> find_skipped_column(const plan::Link& link) {
  for (const SkippedColumn& skipped : catalog::read_skipped_columns(std::array{link.target, link.parent})) {
    const auto is_among = [&](Oid table, const Names& columns) {
      return skipped.table == table && std::ranges::find(columns, skipped.column) != columns.end();
    };
    if (is_among(link.target, link.columns) || is_among(link.parent, link.parent_columns)) {
      return skipped;
    }
  }
  return std::nullopt;
}

plan::Link resolve_link(const Unit& unit, const Population& population, const LinkRequest& request,
                        LockedTables& tables) {
  const std::string subject = unit::population_label(unit, population);
  const TableDef& target = tables[population.target];
  const TableDef& parent = tables[request.parent];
  plan::Link link{target.oid, parent.oid, real_names(target, request.columns, subject),
                  real_names(parent, request.parent_columns, subject)};
  if (!request.columns || !request.parent_columns) {
    link = link_from_keys(link, population.owned, subject);
  }
  check_link_columns(link, target, parent, subject);
  if (const std::optional<SkippedColumn> skipped = find_skipped_column(link)) {
    throw Error(sqlstate::invalid_definition,
                cat(subject, " cannot be linked by skipped column ", in_quotes(skipped->column), " of ",
                    catalog::table_label(skipped->table)))
        .with_hint("Link it by other columns, or call lu.unskip_column.");
  }
  return link;
}

}  // namespace lu::define

#include "source_fdw/csv_header.hpp"

namespace lu::source_fdw {
namespace {

// As the server shortens an identifier.
std::string clipped_name(std::string_view field) {
  std::string name = trimmed(field);
  name.resize(pg_mbcliplen(name.data(), static_cast<int>(name.size()), NAMEDATALEN - 1));
  return name;
}

// ICU knows every letter's case whatever the database's locale, which may know only ASCII's, or the Turkish I.
std::string folded_name(std::string_view field) {
  const std::string name = clipped_name(field);
  return pg::call([&]() noexcept {
    if (std::ranges::none_of(name, [](char letter) { return IS_HIGHBIT_SET(letter); })) {
      return asc_tolower(name.data(), name.size());
    }
    List* const icu = lappend(lappend(NIL, makeString(pstrdup("pg_catalog"))), makeString(pstrdup("und-x-icu")));
    const Oid collation = get_collation_oid(icu, true);
    return str_tolower(name.data(), name.size(), OidIsValid(collation) ? collation : DEFAULT_COLLATION_OID);
  });
}

// Only good enough to tell which names a line holds.
Names words_between(std::string_view line, char separator) {
  Names words(1);
  for (const char letter : line) {
    if (letter == separator) {
      words.emplace_back();
    } else if (letter != '"') {
      words.back() += letter;
    }
  }
  return words;
}

std::string separator_sql(char separator) { return separator == '\t' ? R"(E'\t')" : cat('\'', separator, '\''); }
std::string separator_words(char separator) { return separator == '\t' ? "tabs" : cat('"', separator, '"'); }

}  // namespace

Error layout_error(Relation table, std::string_view fault) {
  const std::string schema = pg::call(get_namespace_name, RelationGetNamespace(table));
  const std::string name = RelationGetRelationName(table);
  Error error("22P04",
              cat("the file of foreign table ", pg::identifier(schema), ".", pg::identifier(name), " ", fault));
  error.schema = schema;
  error.table = name;
  return error;
}

HeaderMatcher::HeaderMatcher(Relation table, const List* column_numbers) : table_(table) {
  for (int i = 0; i < list_length(column_numbers); ++i) {
    const auto number = static_cast<AttrNumber>(list_nth_int(column_numbers, i));
    const std::string name = NameStr(TupleDescAttr(RelationGetDescr(table), number - 1)->attname);
    by_folded_name_.emplace(folded_name(name), columns_.size());
    columns_.push_back({number, name});
  }
}

std::vector<AttrNumber> HeaderMatcher::match(const Names& fields) const {
  std::vector<AttrNumber> numbers;
  for (const std::string& field : fields) {
    pg::check_for_interrupts();
    const auto [first, end] = by_folded_name_.equal_range(folded_name(field));
    // Columns that differ in letter case alone have to be spelled exactly.
    const auto found = std::distance(first, end) == 1 ? first : std::find_if(first, end, [&](const auto& entry) {
      return columns_[entry.second].name == clipped_name(field);
    });
    numbers.push_back(found == end ? InvalidAttrNumber : columns_[found->second].number);
  }
  return numbers;
}

size_t HeaderMatcher::count_named(const Names& fields) const {
  const std::vector<AttrNumber> numbers = match(fields);
  std::set<AttrNumber> named(numbers.begin(), numbers.end());
  named.erase(InvalidAttrNumber);
  return named.size();
}

bool HeaderMatcher::names_every_column(const Names& fields) const { return count_named(fields) == columns_.size(); }

std::optional<Error> HeaderMatcher::other_separator(std::string_view line, const Names& fields, char delimiter) const {
  for (const char separator : std::string_view(",;\t|: ")) {
    // One name may just be a word of a title.
    if (separator != delimiter &&
        count_named(words_between(line, separator)) > std::max<size_t>(count_named(fields), 1)) {
      return layout_error(table_, cat("has another separator: ", separator_words(separator), " instead of ",
                                      separator_words(delimiter)))
          .with_hint(cat("Give the foreign table the option delimiter ", separator_sql(separator), "."));
    }
  }
  return std::nullopt;
}

Error HeaderMatcher::other_columns(const Names& fields) const {
  const std::vector<AttrNumber> numbers = match(fields);
  Names missing;
  for (const Candidate& column : columns_) {
    const auto times = std::ranges::count(numbers, column.number);
    if (times > 1) {
      return layout_error(table_, cat("has column ", in_quotes(column.name), " more than once"))
          .with_hint("Give each column in the file's header a name of its own.");
    }
    if (times == 0) {
      missing.push_back(in_quotes(column.name));
    }
  }
  if (missing.size() == columns_.size()) {
    return layout_error(table_, cat("has no header that names its columns ", short_list(missing)))
        .with_hint(
            "If the first line is a row, set the foreign table's option header to 'false'. If it has other names for "
            "the columns, rename them in the file or in the foreign table.");
  }
  if (!missing.empty()) {
    return layout_error(table_, cat("is missing ", missing.size() == 1 ? "column " : "columns ", short_list(missing)))
        .with_hint("Add or rename the column in the file, or drop or rename it in the foreign table.");
  }
  // The line has every column's name, so it is a header, and may be quoted.
  const auto extra = std::ranges::find(numbers, InvalidAttrNumber) - numbers.begin();
  const std::string name = clipped_name(fields.at(extra));
  if (name.empty()) {
    return layout_error(table_, cat("has no name for its column ", extra + 1))
        .with_hint(
            "The lines may have a separator too many. Remove that column, or name it in the file and the table.");
  }
  return layout_error(table_, cat("has an extra column ", in_quotes(name)))
      .with_hint("Add it to the foreign table, as text. A local table that lacks the column ignores it.");
}

}  // namespace lu::source_fdw

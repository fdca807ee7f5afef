// Reads only what the servers print, which is much less than they accept. An option that says nothing about the rows,
// such as ROW_FORMAT, is passed over.
#include "plan/mysql_table.hpp"

#include "plan/mysql_names.hpp"

namespace lu::plan {
namespace {

// A column or a table may have its own.
struct Spelling {
  bool take_from(TokenReader& reader) {
    const bool is_collation = reader.take("collate");
    if (!is_collation && !reader.take("character set") && !reader.take("charset")) {
      return false;
    }
    reader.take("=");
    const std::string name = reader.next().text;
    character_set = name.substr(0, name.find('_'));
    ignores_case = !is_collation || name.ends_with("_ci");
    return true;
  }

  std::string character_set;
  bool ignores_case = true;
};

// A literal, a call, or an expression in parentheses.
Tokens take_default(TokenReader& reader) {
  Tokens value;
  const auto append = [&] { std::ranges::move(reader.take_item(), std::back_inserter(value)); };
  const bool has_prefix =
      reader.peek().is("-") || (reader.peek().kind == Token::Kind::word &&
                                (reader.peek(1).kind == Token::Kind::string || reader.peek().text.starts_with('_')));
  append();
  if (has_prefix || reader.peek().is("(")) {
    append();
  }
  return value;
}

bool is_json_check(const Tokens& condition, const std::string& column) {
  TokenReader reader(condition);
  return reader.take("json_valid (") && reader.next().text == column && reader.take(")") && reader.at_end();
}

void read_column(TokenReader& reader, Spelling spelling, MysqlTable& table) {
  MysqlColumn column{reader.next().text, read_mysql_type(reader)};
  while (!reader.at_end()) {
    if (reader.take("not null")) {
      column.not_null = true;
    } else if (reader.take("default")) {
      column.default_value = take_default(reader);
    } else if (reader.take("auto_increment")) {
      column.auto_increment = true;
    } else if (reader.take("on update")) {
      column.updates_itself = true;
    } else if (reader.take("as")) {
      column.generation = reader.take_group();
    } else if (reader.take("comment")) {
      column.comment = reader.next().text;
    } else if (reader.take("check")) {
      Tokens condition = reader.take_group();
      if (column.type.name == "longtext" && is_json_check(condition, column.name)) {
        column.type.name = "json";
      } else {
        table.checks.push_back({column.name, std::move(condition)});
      }
    } else if (!spelling.take_from(reader)) {
      reader.take_item();
    }
  }
  column.character_set = spelling.character_set;
  column.ignores_case = spelling.ignores_case;
  // MySQL prints a label or a default in hexadecimal if it has a character of four bytes.
  for (Tokens* const literals : {&column.type.arguments, &column.default_value}) {
    for (Token& literal : *literals) {
      if (literal.kind == Token::Kind::binary && !literal.text.empty() && column.character_set.starts_with("utf8")) {
        literal.kind = Token::Kind::string;
      }
    }
  }
  table.columns.push_back(std::move(column));
}

MysqlIndex read_index(TokenReader& reader, MysqlIndex::Kind kind) {
  MysqlIndex index{kind, kind == MysqlIndex::Kind::primary ? "" : reader.next().text};
  for (const Tokens& tokens : split_list(reader.take_group())) {
    TokenReader words(tokens);
    MysqlIndex::Part part{.expression = words.take_group()};
    part.column = part.expression.empty() ? words.next().text : "";
    const Tokens length = words.take_group();
    part.prefix = !length.empty() && length.front().kind == Token::Kind::number ? length.front().text : "";
    part.is_descending = words.take("desc");
    index.parts.push_back(std::move(part));
  }
  while (!reader.at_end()) {
    if (reader.next().is("comment")) {
      index.comment = reader.next().text;
    }
  }
  return index;
}

Names take_names(TokenReader& reader) {
  Names names;
  for (const Tokens& item : split_list(reader.take_group())) {
    names.push_back(TokenReader(item).peek().text);
  }
  return names;
}

std::string take_action(TokenReader& reader) {
  for (const char* const action : {"CASCADE", "RESTRICT", "SET NULL", "SET DEFAULT"}) {
    if (reader.take(in_lower_case(action))) {
      return action;
    }
  }
  return "";
}

MysqlForeignKey read_foreign_key(TokenReader& reader, std::string name) {
  MysqlForeignKey key{std::move(name), take_names(reader)};
  reader.take("references");
  key.parent = reader.next().text;
  if (reader.take(".")) {
    key.parent_database = std::exchange(key.parent, reader.next().text);
  }
  key.parent_columns = take_names(reader);
  while (!reader.at_end()) {
    if (reader.take("on update")) {
      key.on_update = take_action(reader);
    } else if (reader.take("on delete")) {
      key.on_delete = take_action(reader);
    } else {
      reader.next();
    }
  }
  return key;
}

void read_element(TokenReader reader, const Spelling& spelling, MysqlTable& table) {
  using Kind = MysqlIndex::Kind;
  static constexpr std::array<std::pair<std::string_view, Kind>, 6> index_kinds{{{"primary key", Kind::primary},
                                                                                 {"unique key", Kind::unique},
                                                                                 {"key", Kind::plain},
                                                                                 {"fulltext key", Kind::fulltext},
                                                                                 {"spatial key", Kind::spatial},
                                                                                 {"vector key", Kind::vector}}};
  for (const auto& [words, kind] : index_kinds) {
    if (reader.take(words)) {
      table.indexes.push_back(read_index(reader, kind));
      return;
    }
  }
  if (reader.take("constraint")) {
    std::string name = reader.next().text;
    if (reader.take("foreign key")) {
      table.foreign_keys.push_back(read_foreign_key(reader, std::move(name)));
    } else if (reader.take("check")) {
      table.checks.push_back({std::move(name), reader.take_group(), !reader.take("not enforced")});
    }
  } else if (!reader.take("period for")) {
    read_column(reader, spelling, table);
  }
}

}  // namespace

bool MysqlColumn::may_be_garbled(const Token& literal) const {
  static const std::set<std::string> wide_sets{"utf8mb4", "utf16", "utf16le", "utf32", "gb18030"};
  return wide_sets.contains(character_set) && literal.text.find('?') != std::string::npos;
}

const MysqlColumn* MysqlTable::find(std::string_view column) const {
  auto found = std::ranges::find(columns, column, &MysqlColumn::name);
  if (found == columns.end()) {
    found = std::ranges::find(columns, in_lower_case(column), [](const auto& own) { return in_lower_case(own.name); });
  }
  return found == columns.end() ? nullptr : &*found;
}

bool MysqlTable::is_in_primary_key(const MysqlColumn& column) const {
  return std::ranges::any_of(indexes, [&](const MysqlIndex& index) {
    return index.kind == MysqlIndex::Kind::primary &&
           std::ranges::count(index.parts, column.name, &MysqlIndex::Part::column) > 0;
  });
}

MysqlType read_mysql_type(TokenReader& reader) {
  MysqlType type{reader.next().text};
  for (const Tokens& argument : split_list(reader.take_group())) {
    type.arguments.push_back(TokenReader(argument).peek());
  }
  type.is_unsigned = reader.take("unsigned");
  return type;
}

MysqlTable parse_mysql_table(const Tokens& statement) {
  MysqlTable table;
  TokenReader reader(statement);
  while (!reader.at_end() && !reader.peek().is("(")) {
    reader.next();
  }
  const Tokens elements = reader.take_group();
  Spelling spelling;
  while (!reader.at_end() && !table.is_partitioned) {
    if (reader.take("auto_increment =") && reader.peek().kind == Token::Kind::number) {
      table.next_id = reader.next().text;
    } else if (reader.take("comment =")) {
      table.comment = reader.next().text;
    } else if (reader.take("with system versioning")) {
      table.has_history = true;
    } else if (reader.take("partition by")) {
      table.is_partitioned = true;
    } else if (!spelling.take_from(reader)) {
      reader.take_item();
    }
  }
  for (const Tokens& element : split_list(elements)) {
    read_element(TokenReader(element), spelling, table);
  }
  return table;
}

}  // namespace lu::plan

#include "source_fdw/csv_file.hpp"

#include "source/source.hpp"
#include "source_fdw/csv_header.hpp"

namespace lu::source_fdw {
namespace {

constexpr size_t max_shown_bytes = 1000;
constexpr int max_title_lines = 20;
constexpr const char* repeated_header_hint = "Several files may have been joined. Remove every header but the first.";

// COPY's callback takes no argument. A type's input function may read another file meanwhile.
CsvBytes* parsed_bytes = nullptr;

int give_bytes(void* out, int /*at_least*/, int at_most) {
  std::span room(static_cast<char*>(out), at_most);
  pg::entry([&] { room = room.first(parsed_bytes->take(room)); });
  return static_cast<int>(room.size());
}

DefElem* find_option(const List* options, std::string_view name) noexcept {
  for (int i = 0; i < list_length(options); ++i) {
    if (auto* const option = static_cast<DefElem*>(list_nth(options, i)); option->defname == name) {
      return option;
    }
  }
  return nullptr;
}

// Null if it is not there.
char* take_option(List*& options, std::string_view name) noexcept {
  DefElem* const option = find_option(options, name);
  options = list_delete_ptr(options, option);
  return option == nullptr ? nullptr : defGetString(option);
}

// file_fdw has such an option on each column, where COPY wants one list.
List* add_column_option(List* options, Relation table, const char* name) noexcept {
  List* columns = NIL;
  for (int i = 0; i < RelationGetNumberOfAttributes(table); ++i) {
    const FormData_pg_attribute* const column = TupleDescAttr(RelationGetDescr(table), i);
    DefElem* const option =
        column->attisdropped ? nullptr : find_option(GetForeignColumnOptions(table->rd_id, column->attnum), name);
    if (option != nullptr && defGetBoolean(option)) {
      columns = lappend(columns, makeString(pstrdup(NameStr(column->attname))));
    }
  }
  return columns == NIL ? options : lappend(options, makeDefElem(pstrdup(name), reinterpret_cast<Node*>(columns), -1));
}

// With \xNN for control characters, and for bytes that are no text in the database's encoding.
std::string printable(std::string_view bytes) {
  constexpr std::string_view digits = "0123456789abcdef";
  std::string text;
  while (!bytes.empty() && text.size() < max_shown_bytes) {
    const auto first = static_cast<unsigned char>(bytes.front());
    const int size = pg_encoding_verifymbchar(GetDatabaseEncoding(), bytes.data(), static_cast<int>(bytes.size()));
    const bool is_text = size > 0 && (first >= ' ' || first == '\t');
    text += is_text ? std::string(bytes.substr(0, size)) : cat("\\x", digits[first / 16], digits[first % 16]);
    bytes.remove_prefix(is_text ? size : 1);
  }
  return bytes.empty() ? text : text + "...";
}

void assign(StringInfoData& kept, std::string_view text) {
  resetStringInfo(&kept);
  pg::call([&]() noexcept { appendBinaryStringInfo(&kept, text.data(), static_cast<int>(text.size())); });
}

}  // namespace

bool is_csv_table(Oid table) {
  const ForeignTable* const foreign = pg::call(GetForeignTable, table);
  DefElem* const format = find_option(foreign->options, "format");
  source::Server server;
  server.oid = foreign->serverid;
  return format != nullptr && std::string_view(pg::call(defGetString, format)) == "csv" &&
         source::wrapper_symbol(server) == "file_fdw_handler";
}

CsvFile::CsvFile(Relation table, List* plan_options)
    : table_(table),
      may_show_lines_(pg::call(pg_class_aclcheck, table->rd_id, GetUserId(), ACL_SELECT) == ACLCHECK_OK) {
  pg::call([&]() noexcept {
    initStringInfo(&first_line_);
    initStringInfo(&header_);
    // Only a role that may read the server's files or run its programs can have set these two.
    options_ = GetForeignTable(table->rd_id)->options;
    is_program_ = find_option(options_, "program") != nullptr;
    place_ = take_option(options_, is_program_ ? "program" : "filename");
    take_option(options_, "log_verbosity");  // its notices would show values, masked or not
    if (DefElem* const limit = find_option(options_, "reject_limit")) {
      max_skipped_rows_ = strtoll(defGetString(limit), nullptr, 10);
    }
    if (find_option(options_, "encoding") == nullptr) {
      Node* const encoding = reinterpret_cast<Node*>(makeString(pstrdup(GetDatabaseEncodingName())));
      options_ = lappend(options_, makeDefElem(pstrdup("encoding"), encoding, -1));
    }
    options_ = add_column_option(options_, table, "force_not_null");
    options_ = add_column_option(options_, table, "force_null");
    options_ = list_concat(options_, plan_options);
  });
  if (place_ == nullptr) {  // COPY would read from the client
    throw layout_error(table, "has no name").with_hint("Give the foreign table the option filename or program.");
  }
}

// COPY opens and closes the file or the pipe, but gets its bytes from us.
void CsvFile::open() {
  const pg::UseMemory use(memory_);
  copy_ = pg::call(
      [&]() noexcept { return BeginCopyFrom(nullptr, table_, nullptr, place_, is_program_, nullptr, NIL, options_); });
  copy_->copy_src = COPY_CALLBACK;
  copy_->data_source_cb = give_bytes;
  has_header_ = std::exchange(copy_->opts.header_line, COPY_HEADER_FALSE) != COPY_HEADER_FALSE;
  is_started_ = false;
  skipped_rows_ = 0;
}

void CsvFile::close() {
  if (copy_ != nullptr) {
    pg::call(EndCopyFrom, std::exchange(copy_, nullptr));
  }
}

void CsvFile::start() {
  // An empty line is how COPY writes a lone NULL, so a bare list of values keeps its last ones.
  const bool has_mark = bytes_.start(copy_->copy_file, !has_header_ && list_length(copy_->attnumlist) == 1);
  const std::string_view first = bytes_.waiting().substr(0, bytes_.waiting().find_first_of("\r\n"));
  keep_first_line(first);
  has_zero_bytes_ = first.find('\0') != std::string_view::npos;
  is_started_ = true;
  if (has_mark && copy_->file_encoding != PG_UTF8 && copy_->file_encoding != PG_SQL_ASCII) {
    throw layout_error(table_, cat("has the byte order mark of UTF-8, but is read in encoding ",
                                   pg_encoding_to_char(copy_->file_encoding)))
        .with_hint("Give the foreign table the option encoding 'UTF8'.");
  }
  if (has_header_) {
    read_header();
  }
}

void CsvFile::keep_first_line(std::string_view bytes) { assign(first_line_, printable(bytes)); }

std::string_view CsvFile::line() const { return {copy_->line_buf.data, static_cast<size_t>(copy_->line_buf.len)}; }

Names CsvFile::last_fields(int count) const {
  Names fields;
  for (const char* const field : std::span(copy_->raw_fields, count)) {
    fields.emplace_back(field == nullptr ? copy_->opts.null_print : field);
  }
  return fields;
}

std::optional<Names> CsvFile::read_fields() {
  char** fields = nullptr;
  int count = 0;
  const bool has_line = pg::call(NextCopyFromRawFields, copy_, &fields, &count);
  copy_->line_buf_valid = false;  // or an error's context would show it
  return has_line ? std::optional(last_fields(count)) : std::nullopt;
}

void CsvFile::read_header() {
  const std::optional<Names> fields = read_fields();
  if (!fields) {
    close();
    throw layout_error(table_, "is empty").with_hint("A file without rows still has its header. Export it again.");
  }
  keep_first_line(line());  // now in the database's encoding
  const HeaderMatcher matcher(table_, copy_->attnumlist);
  if (!matcher.is_header(*fields)) {
    throw explain_first_line(matcher, *fields);
  }
  int position = 0;
  for (const AttrNumber column : matcher.match(*fields)) {
    lfirst_int(list_nth_cell(copy_->attnumlist, position++)) = column;
  }
  assign(header_, line());
  has_spaced_header_ =
      std::all_of(fields->begin() + 1, fields->end(), [](const std::string& name) { return name.starts_with(' '); });
}

Error CsvFile::explain_first_line(const HeaderMatcher& matcher, const Names& fields) {
  if (matcher.names_every_column(fields)) {
    return matcher.other_columns(fields);
  }
  if (std::optional<Error> error = matcher.other_separator(line(), fields, *copy_->opts.delim)) {
    return std::move(*error);
  }
  for (int above = 1; above <= max_title_lines; ++above) {
    const std::optional<Names> later = read_fields();
    if (!later) {
      break;
    }
    if (matcher.names_every_column(*later) || matcher.other_separator(line(), *later, *copy_->opts.delim)) {
      copy_->cur_lineno = 1;
      return layout_error(table_, cat("has a title or other text above its header, which is in line ", above + 1))
          .with_hint(cat("Remove the ", above == 1 ? "line" : cat(above, " lines"), " above the header."));
    }
  }
  copy_->cur_lineno = 1;
  return matcher.other_columns(fields);
}

void CsvFile::read_row(ExprContext* context, TupleTableSlot* row) {
  const pg::LocalValue<CsvBytes*> parsed(parsed_bytes, &bytes_);
  const bool is_first = !is_started_;
  if (is_first) {
    start();
  }
  do {
    is_in_row_ = true;
    const bool has_row = pg::call(NextCopyFrom, copy_, context, row->tts_values, row->tts_isnull);
    is_in_row_ = false;
    if (!has_row) {
      check_end();
      return;
    }
  } while (skips_bad_row(context));
  if (has_header_) {
    check_row();
  } else if (is_first &&
             HeaderMatcher(table_, copy_->attnumlist).is_header(last_fields(list_length(copy_->attnumlist)))) {
    throw layout_error(table_, "begins with a header, which would be read as a row")
        .with_hint("Give the foreign table the option header 'true'.");
  }
  ExecStoreVirtualTuple(row);
}

bool CsvFile::skips_bad_row(ExprContext* context) {
  if (!pg::compat::take_ignored_error(copy_)) {
    return false;
  }
  if (++skipped_rows_ > max_skipped_rows_ && max_skipped_rows_ > 0) {
    throw layout_error(table_,
                       cat("has more than ", max_skipped_rows_, " rows with values that do not fit their types"))
        .with_hint("Correct the file, or raise the foreign table's option reject_limit.");
  }
  pg::check_for_interrupts();
  ResetExprContext(context);
  return true;
}

// Refuses the lines that COPY takes for rows, but that a spreadsheet or a person did not mean as they would be read.
// In a file of one column, each of them could be a value.
void CsvFile::check_row() const {
  const size_t columns = list_length(copy_->attnumlist);
  if (columns == 1) {
    return;
  }
  if (line().size() == columns - 1 && copy_->opts.null_print_len == 0) {
    throw layout_error(table_, cat("has an empty row, of separators only, in line ", copy_->cur_lineno))
        .with_hint("Remove it. If it is a row of NULLs, write those as a word, and name that in the option null.");
  }
  if (repeats_header()) {
    throw layout_error(table_, cat("has its header again in line ", copy_->cur_lineno)).with_hint(repeated_header_hint);
  }
  if (has_spaced_header_ && has_spaced_text()) {
    throw layout_error(table_, cat("has a space after each separator, which would become part of the text in line ",
                                   copy_->cur_lineno))
        .with_hint("Remove those spaces. If they belong to the values, remove them from the header only.");
  }
}

bool CsvFile::repeats_header() const {
  const size_t start = line().starts_with(byte_order_mark) ? byte_order_mark.size() : 0;
  return line().substr(start) == std::string_view(header_.data, header_.len);
}

// Only a text keeps such a space. Other types' input functions skip it.
bool CsvFile::has_spaced_text() const {
  bool has_text = false;
  for (int i = 1; i < list_length(copy_->attnumlist); ++i) {
    if (const char* const field = copy_->raw_fields[i]; field != nullptr && *field != ' ') {
      return false;
    }
    const Oid type = TupleDescAttr(RelationGetDescr(table_), list_nth_int(copy_->attnumlist, i) - 1)->atttypid;
    has_text = has_text || (copy_->raw_fields[i] != nullptr && pg::call(type_is_collatable, type));
  }
  return has_text;
}

void CsvFile::check_end() {
  // Before version 18, COPY stops at such a line, even in a CSV file.
  if (const uint64 last = copy_->cur_lineno; read_fields()) {
    throw layout_error(table_, cat(R"(goes on after the \. in line )", last, ", which ends the data for COPY"))
        .with_hint("Remove that line, or put its value in quotes.");
  }
  if (skipped_rows_ > 0) {
    pg::report(NOTICE, Error(sqlstate::success,
                             cat("rows that on_error has skipped in foreign table ",
                                 in_quotes(RelationGetRelationName(table_)), ": ", std::exchange(skipped_rows_, 0))));
  }
}

void CsvFile::describe_error(void* file) noexcept {
  const CsvFile& self = *static_cast<CsvFile*>(file);
  if (self.copy_ == nullptr) {
    return;
  }
  CopyFromErrorCallback(self.copy_);
  errcontext("reading CSV from %s", self.is_program_ ? "a program" : self.place_);  // a command may hold a password
  const int code = geterrcode();
  const bool is_about_encoding = code == ERRCODE_CHARACTER_NOT_IN_REPERTOIRE;
  if (is_about_encoding && self.has_zero_bytes_) {
    errhint("The file may be in UTF-16, or no text at all. Save it as CSV in UTF-8.");
  } else if (is_about_encoding) {
    errhint("The file may be in another encoding. Name it in the foreign table's option encoding, as in 'WIN1252'.");
  } else if (!self.has_header_ && self.copy_->cur_lineno == 1 && self.copy_->cur_attname != nullptr) {
    errhint("If the file begins with a header, give the foreign table the option header 'true'.");
  } else if (self.has_header_ && self.copy_->cur_attname != nullptr && self.repeats_header()) {
    errhint("%s", repeated_header_hint);
  } else if (code == ERRCODE_BAD_COPY_FILE_FORMAT && self.is_in_row_ && !self.copy_->line_buf_valid) {
    errhint("The file may have two kinds of line end, or a line break in a value that has no quotes.");
  }
  if ((is_about_encoding || code == ERRCODE_BAD_COPY_FILE_FORMAT) && self.may_show_lines_) {
    errdetail("The first line was read as: %s", self.first_line_.len > 0 ? self.first_line_.data : "(an empty line)");
  }
}

}  // namespace lu::source_fdw

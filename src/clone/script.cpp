// Decides which statements of a script run, and under which settings.
//
// The server's parser splits the script, so a line in a function's body or in a comment is never taken for anything
// else. The script is meant for a session of its own: here, the caller keeps its timeouts, its client and its role.
#include "clone/script.hpp"

#include "pg/progress.hpp"

namespace lu::clone {
namespace {

// The script's own is empty, which lets a temporary table hide a built-in type.
constexpr const char* script_search_path = "pg_catalog, pg_temp";

struct Step {
  enum class Kind : std::uint8_t { definition, setting, grantor };
  Kind kind;
  std::string text;  // SQL, or the role that grants from here on, which is empty for the caller
  int entry;
};

// Only for the place between two statements.
std::string_view after_comments(std::string_view text) {
  while (text.starts_with('\n') || text.starts_with("--")) {
    text.remove_prefix(std::min(text.find('\n'), text.size() - 1) + 1);
  }
  return text;
}

// Newer versions put a command for psql before the first statement, and one with the same random key after the last.
std::string without_restriction(const std::string& script) {
  constexpr std::string_view command = "\\restrict ";
  std::string_view text = after_comments(script);
  if (text.starts_with(command)) {
    const std::string_view key = text.substr(command.size(), text.find('\n') - command.size());
    text.remove_prefix(command.size() + key.size());
    text = text.substr(0, text.rfind(cat("\n\\unrestrict ", key)));
  }
  return std::string(text);
}

std::optional<int> entry_named_in(std::string_view comments) {
  constexpr std::string_view heading = "\n-- TOC entry ";
  const size_t found = comments.rfind(heading);
  return found == std::string_view::npos
             ? std::nullopt
             : std::optional(std::stoi(std::string(comments.substr(found + heading.size()))));
}

bool belongs_to_caller(std::string_view setting) {
  return setting.ends_with("_timeout") || setting.starts_with("client_") || setting == "row_security";
}

// Debian's 15.20 gives every column this option for its own use. A newer pg_dump writes it, and its server refuses it.
bool only_sets_column_version(const Node* statement) {
  const List* const commands =
      IsA(statement, AlterTableStmt) ? reinterpret_cast<const AlterTableStmt*>(statement)->cmds : nullptr;
  const auto* const command = list_length(commands) == 1 ? static_cast<AlterTableCmd*>(linitial(commands)) : nullptr;
  const List* const options =
      command != nullptr && command->subtype == AT_SetOptions ? reinterpret_cast<List*>(command->def) : nullptr;
  return list_length(options) == 1 && strcmp(static_cast<DefElem*>(linitial(options))->defname, "pg_attver") == 0;
}

std::vector<Step> steps_of(const std::string& script) {
  const std::string sql = without_restriction(script);
  const pg::ScratchMemory memory;
  pg::LocalSettings settings;
  settings.set("standard_conforming_strings", "on");
  pg::call(pg_verifymbstr, sql.c_str(), static_cast<int>(sql.size()), false);
  const List* const parsed = pg::call(raw_parser, sql.c_str(), RAW_PARSE_DEFAULT);
  std::vector<Step> steps;
  size_t start = 0;
  int entry = 0;
  for (int i = 0; i < list_length(parsed); ++i) {
    const auto& statement = *static_cast<const RawStmt*>(list_nth(parsed, i));
    const size_t end = statement.stmt_len == 0 ? sql.size() : statement.stmt_location + statement.stmt_len;
    const std::string_view piece = std::string_view(sql).substr(start, end - start);
    start = end + 1;
    std::string text(after_comments(piece));
    entry = entry_named_in(piece.substr(0, piece.size() - text.size())).value_or(entry);
    if (IsA(statement.stmt, VariableSetStmt)) {
      auto* const set = reinterpret_cast<VariableSetStmt*>(statement.stmt);
      const std::string_view name = set->name == nullptr ? "" : set->name;
      if (name == "session_authorization") {
        const char* const role = pg::call(ExtractSetVariableArgs, set);
        steps.push_back({Step::Kind::grantor, role == nullptr ? "" : role, entry});
      } else if (!belongs_to_caller(name)) {
        steps.push_back({Step::Kind::setting, std::move(text), entry});
      }
    } else if (!IsA(statement.stmt, SelectStmt) && !only_sets_column_version(statement.stmt)) {
      // The only SELECT sets the search path.
      steps.push_back({Step::Kind::definition, std::move(text), entry});
    }
  }
  return steps;
}

Oid find_grantor(const std::string& name) {
  const Oid role = pg::call(get_role_oid, name.c_str(), false);
  if (!pg::call(has_privs_of_role, GetUserId(), role)) {
    throw Error(sqlstate::insufficient_privilege, cat("permission denied to grant as role ", in_quotes(name)))
        .with_hint("Clone as a member of that role, or without privileges.");
  }
  return role;
}

void run_steps(std::span<const Step> steps, const std::optional<std::string>& search_path) {
  pg::LocalSettings settings;
  settings.set("intervalstyle", "postgres");
  settings.set("array_nulls", "on");
  std::optional<pg::RunAs> grantor;
  for (const Step& step : steps) {
    pg::progress::update();
    if (step.kind == Step::Kind::grantor) {
      grantor.reset();
      if (!step.text.empty()) {
        grantor.emplace(find_grantor(step.text), script_search_path);
      }
    } else {
      const pg::ScratchMemory memory;
      const pg::LocalValue<int> no_notices(client_min_messages, std::max(client_min_messages, WARNING));
      const auto run = [&] { pg::query(step.text); };
      search_path&& step.kind == Step::Kind::definition ? with_path_if_needed(*search_path, run) : run();
    }
  }
}

// If not, `work` has been rolled back.
bool knows_all_names(const std::function<void()>& work) {
  try {
    pg::subtransaction([&] {
      work();
      return pg::Outcome::keep;
    });
    return true;
  } catch (const pg::CaughtError& error) {
    if (!is_unknown_name(error)) {
      throw;
    }
    return false;
  }
}

// The rows that this transaction has written.
std::set<Oid> own_definers() {
  std::set<Oid> routines;
  for (const pg::Row& row : pg::query("SELECT oid, xmin FROM pg_catalog.pg_proc WHERE prosecdef")) {
    if (TransactionIdIsCurrentTransactionId(DatumGetTransactionId(row[1].datum()))) {
      routines.insert(row[0].oid());
    }
  }
  return routines;
}

}  // namespace

std::map<int, Names> definitions_in(const std::string& script) {
  std::map<int, Names> definitions;
  const std::string method_setting = "default_table_access_method";
  const std::string set_method = cat("SET ", method_setting, " = ");
  std::string method = "heap";  // which the script sets only when it changes
  for (Step& step : steps_of(script)) {
    if (step.text.starts_with(set_method)) {
      method = step.text.substr(set_method.size());
    } else if (step.kind == Step::Kind::definition) {
      const bool is_table = step.text.starts_with("CREATE TABLE ") || step.text.starts_with("CREATE UNLOGGED TABLE ");
      Names& statements = definitions[step.entry];
      if (is_table && method != "heap") {
        statements.insert(statements.end(), {cat(set_method, method), step.text, cat("RESET ", method_setting)});
      } else {
        statements.push_back(std::move(step.text));
      }
    }
  }
  return definitions;
}

bool is_unknown_name(const pg::CaughtError& error) {
  const std::string state = error.sqlstate();
  return state == sqlstate::undefined_function || state == sqlstate::undefined_table ||
         state == sqlstate::undefined_object;
}

void with_path_if_needed(const std::string& search_path, const std::function<void()>& work) {
  if (!knows_all_names(work)) {
    pg::LocalSettings settings;
    settings.set("search_path", cat("pg_catalog, ", search_path, trimmed(search_path).empty() ? "" : ", ", "pg_temp"));
    work();
  }
}

// A subtransaction for each statement would slow every clone down, so only a second run has those.
void run_script(const std::string& script) {
  const std::string search_path = namespace_search_path;  // unresolved, since its schemas may be about to be made
  const pg::RunAs caller(GetUserId(), script_search_path);
  const std::vector<Step> steps = steps_of(script);
  if (!knows_all_names([&] { run_steps(steps, std::nullopt); })) {
    run_steps(steps, search_path);
  }
}

void closing_new_definers(const std::function<void()>& work) {
  const std::set<Oid> before = own_definers();
  work();
  for (const Oid routine : own_definers()) {
    if (!before.contains(routine) && pg::call(getExtensionOfObject, Oid{ProcedureRelationId}, routine) == InvalidOid) {
      const pg::RunAs caller(GetUserId(), script_search_path);
      pg::query(cat("REVOKE ALL ON ROUTINE ", pg::Value(REGPROCEDUREOID, routine).text(), " FROM PUBLIC"));
    }
  }
}

}  // namespace lu::clone

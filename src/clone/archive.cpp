// Decides which pg_dump runs, and with which arguments. Names and patterns are always the value of a long option, so
// none can be taken for an option itself.
#include "clone/archive.hpp"

#include <unistd.h>

#include <sstream>

#include "clone/script.hpp"
#include "pg/settings.hpp"
#include "source_pg/login.hpp"

namespace lu::clone {
namespace {

constexpr std::string_view program_failed = "38000";
constexpr int versions_per_major = 10'000;

std::string program_beside(const std::string& other, std::string_view name) {
  return cat(other.substr(0, other.rfind('/') + 1), name);
}

bool has_chosen_pg_dump() { return *pg::settings::pg_dump != '\0'; }

std::string pg_dump_path() {
  return has_chosen_pg_dump() ? pg::settings::pg_dump : program_beside(my_exec_path, "pg_dump");
}

// An older pg_restore cannot read a newer archive. A wrapper script may have none beside it.
std::string pg_restore_path() {
  const std::string beside = program_beside(pg_dump_path(), "pg_restore");
  return beside.starts_with('/') && access(beside.c_str(), X_OK) == 0 ? beside
                                                                      : program_beside(my_exec_path, "pg_restore");
}

// Zero if the program does not say.
int pg_dump_major() {
  if (!has_chosen_pg_dump()) {
    return PG_VERSION_NUM / versions_per_major;
  }
  const TemporaryFile output;
  const std::string text = run_program({pg_dump_path(), {"--version"}}, output) ? "" : output.read();
  int major = 0;
  std::istringstream(text.substr(std::min(text.find_first_of("123456789"), text.size()))) >> major;
  return major;
}

source_pg::Login login_for_dump(const source::Source& source) {
  const std::string server = cat("server ", in_quotes(source.server.name));
  std::optional<source_pg::Login> login = source_pg::login_to(source);
  if (!login) {
    throw Error(sqlstate::not_supported, cat("pg_dump cannot read the definitions of ", server))
        .with_hint(
            "That takes a PostgreSQL, MySQL or MariaDB source. Create the tables yourself, and fill them with "
            "lu.load.");
  }
  if (login->is_pooled) {
    throw Error(sqlstate::not_supported, cat(server, " is behind a connection pooler"))
        .with_detail("pg_dump needs a session of its own, and would leave its settings in one of the pool's.")
        .with_hint("Use a source that connects to PostgreSQL's own port.");
  }
  const int needed = login->server_version / versions_per_major;
  if (const int major = pg_dump_major(); major != 0 && major < needed) {
    throw Error(sqlstate::not_supported,
                cat(server, " runs PostgreSQL ", needed, ", which is newer than pg_dump ", major))
        .with_hint(cat("Install pg_dump ", needed, " or later on this server, and have a superuser set lu.pg_dump to ",
                       "its full path."));
  }
  return std::move(*login);
}

Names dump_arguments(const source_pg::Login& login, const DumpRequest& request) {
  Names arguments{"--format=custom",
                  "--schema-only",
                  "--no-password",
                  "--no-publications",
                  "--no-subscriptions",
                  cat("--encoding=", GetDatabaseEncodingName()),
                  cat("--lock-wait-timeout=", pg::settings::source_lock_timeout_ms),
                  cat("--dbname=", login.connection_string)};
  if (!request.snapshot.empty()) {
    arguments.push_back(cat("--snapshot=", request.snapshot));
  }
  if (!request.privileges) {
    arguments.emplace_back("--no-privileges");
  }
  const auto add = [&](std::string_view option, const Names& patterns) {
    for (const std::string& pattern : patterns) {
      arguments.push_back(cat(option, pattern));
    }
  };
  add("--table=", request.only_tables);
  add("--exclude-schema=", request.without_schemas);
  add("--exclude-table=", request.without_tables);
  return arguments;
}

void dump_into(const TemporaryFile& file, const source::Source& source, const DumpRequest& request) {
  const source_pg::Login login = login_for_dump(source);
  Command command{pg_dump_path(), dump_arguments(login, request), login.environment};
  std::optional<TemporaryFile> secrets;
  if (!login.secret_options.empty()) {
    const std::string path = secrets.emplace(cat("[source]\n", login.secret_options)).path();
    command.environment.insert(command.environment.end(), {"PGSERVICE=source", cat("PGSERVICEFILE=", path)});
  }
  if (const std::optional<std::string> complaint = run_program(command, file)) {
    const bool has_waited =
        complaint->find("LOCK TABLE") != std::string::npos && complaint->find("timeout") != std::string::npos;
    throw Error(has_waited ? sqlstate::lock_not_available : program_failed,
                cat("pg_dump could not read the definitions of server ", in_quotes(source.server.name)))
        .with_detail(*complaint)
        .with_hint(has_waited ? "Try again when the source's tables are not being altered."
                              : "It needs a connection of its own, and the right to read the tables.");
  }
}

// pg_restore turns the line breaks in a name into spaces, so an entry is one line: `id; catalog oid label`.
std::vector<Entry> parse_list(const std::string& list) {
  constexpr std::string_view needs_start = ";\tdepends on:";
  std::vector<Entry> entries;
  std::istringstream lines(list);
  for (std::string line; std::getline(lines, line);) {
    if (line.starts_with(needs_start) && !entries.empty()) {
      std::istringstream ids(line.substr(needs_start.size()));
      entries.back().needs.assign(std::istream_iterator<int>(ids), {});
      continue;
    }
    std::istringstream fields(line);
    Entry entry;
    char semicolon = 0;
    if (fields >> entry.id >> semicolon >> entry.object.catalog >> entry.object.oid >> std::ws &&
        std::getline(fields, entry.label)) {
      entries.push_back(std::move(entry));
    }
  }
  // These are about the script and the database as a whole.
  std::erase_if(entries, [](const Entry& entry) {
    return entry.is("ENCODING") || entry.is("STDSTRINGS") || entry.is("SEARCHPATH") || entry.is("DATABASE") ||
           entry.is("COMMENT - DATABASE") || entry.is("ACL - DATABASE") || entry.is("SECURITY LABEL - DATABASE");
  });
  return entries;
}

}  // namespace

void check_can_dump(const source::Source& source) { login_for_dump(source); }

// A pattern is literal between double quotes, as an identifier is.
std::string dump_pattern(std::string_view schema) { return sql_name(schema); }
std::string dump_pattern(std::string_view schema, std::string_view relation) { return sql_name(schema, relation); }

Archive::Archive(const source::Source& source, const DumpRequest& request) : privileges_(request.privileges) {
  dump_into(file_, source, request);
  entries_ = parse_list(restore({"--list", "--verbose"}));
}

std::string Archive::restore(Names arguments) const {
  arguments.push_back(file_.path());
  const TemporaryFile output;
  if (const std::optional<std::string> complaint = run_program({pg_restore_path(), std::move(arguments)}, output)) {
    throw Error(program_failed, "pg_restore could not read what pg_dump has written")
        .with_detail(*complaint)
        .with_hint("If lu.pg_dump is set, a pg_restore of the same version must be in that program's folder.");
  }
  return output.read();
}

std::string Archive::script(const Entries& chosen, Names arguments) const {
  const TemporaryFile list(join(chosen, "", [](const Entry* entry) { return cat(entry->id, ";\n"); }));
  arguments.insert(arguments.end(), {"--file=-", "--no-tablespaces", cat("--use-list=", list.path())});
  if (!privileges_) {
    arguments.emplace_back("--no-owner");
  }
  return restore(std::move(arguments));
}

std::map<int, Names> Archive::statements(const Entries& chosen) const {
  return chosen.empty() ? std::map<int, Names>{} : definitions_in(script(chosen, {"--verbose"}));
}

void Archive::run(const Entries& chosen) const {
  if (chosen.empty()) {
    return;
  }
  const auto run_all = [&] { run_script(script(chosen, {})); };
  privileges_ ? run_all() : closing_new_definers(run_all);
}

}  // namespace lu::clone

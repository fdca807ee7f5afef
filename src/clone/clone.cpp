// Makes this database a copy of a source, all or nothing.
#include "clone/cloning.hpp"

#include "clone/mysql_definitions.hpp"
#include "pg/progress.hpp"

namespace lu::clone {
namespace {

void add_hint(const pg::CaughtError& error) {
  static const std::set<std::string> duplicates = {"42P06", "42P07", "42710", "42723"};
  char*& hint = error.data->hint;
  if (duplicates.contains(error.sqlstate())) {
    hint = const_cast<char*>(
        "A clone replaces nothing. Use an empty database, leave the object out with schemas or exclude, or fill "
        "existing tables with lu.load.");
  } else if (hint != nullptr && strstr(hint, "max_locks_per_transaction") != nullptr) {
    hint = const_cast<char*>(
        "A clone holds a lock on each table, index and sequence. Raise max_locks_per_transaction, or clone a few "
        "schemas at a time.");
  }
}

void with_cloning(const Request& request, const std::function<void(Cloning&)>& work) {
  const std::shared_ptr<const source::Source> source = source::find_source(request.load.source);
  check_takes_casts(*source, request.casts);
  const pg::progress::Call progress(pg::progress::Command::clone, source->server.oid, source->server.name);
  try {
    pg::with_retries({Retry::stale_source}, [&](Retry) {
      const pg::ScratchMemory memory(CurTransactionContext);
      work(*(source->can.speaks_mysql ? cloning_from_blueprint : cloning_from_dump)(request, *source));
      return pg::Outcome::keep;
    });
  } catch (const pg::CaughtError& error) {
    add_hint(error);
    throw;
  }
}

}  // namespace

void report_left_out(const Request& request, const Choice& choice, const Names& sentences) {
  for (const std::string& pattern : choice.idle_patterns) {
    pg::report(NOTICE, Error(sqlstate::success, cat("pattern ", in_quotes(pattern), " excludes no table")));
  }
  if (!sentences.empty()) {
    pg::report(NOTICE,
               Error(sqlstate::success, cat("the clone leaves out part of server ", in_quotes(request.load.source)))
                   .with_detail(join(sentences, "\n")));
  }
}

std::vector<load::TableReport> clone(const Request& request) {
  std::vector<load::TableReport> reports;
  with_cloning(request, [&](Cloning& cloning) { reports = cloning.run(); });
  return reports;
}

void check(const Request& request) {
  with_cloning(request, [](Cloning&) {});
}

}  // namespace lu::clone

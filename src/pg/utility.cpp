#include "pg/utility.hpp"

#include "pg/scopes.hpp"

namespace lu::pg {

void run_unseen(const std::string& sql, const std::string& label) {
  call([&]() noexcept {
    const List* const statements = raw_parser(sql.c_str(), RAW_PARSE_DEFAULT);
    Assert(list_length(statements) == 1);
    PlannedStmt* const planned = makeNode(PlannedStmt);
    planned->commandType = CMD_UTILITY;
    planned->utilityStmt = linitial_node(RawStmt, statements)->stmt;
    planned->stmt_location = -1;
    ProcessUtility(planned, label.c_str(), false, PROCESS_UTILITY_QUERY, nullptr, nullptr, None_Receiver, nullptr);
    CommandCounterIncrement();
  });
}

void without_context(const std::function<void()>& body) {
  const LocalValue<ErrorContextCallback*> no_callers(error_context_stack, nullptr);
  try {
    body();
  } catch (const Error& error) {
    report(ERROR, error);  // the context is added when an error is raised, which entry() would do too late
  }
}

}  // namespace lu::pg

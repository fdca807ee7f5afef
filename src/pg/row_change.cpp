#include "pg/row_change.hpp"

namespace lu::pg {

void detail::explain_changed_row(Relation table) {
  const ErrorData* const error = call([]() noexcept { return CopyErrorData(); });
  // Which of these it is depends on the command counter. They have no SQLSTATE of their own.
  const std::string_view message = error->message_id == nullptr ? "" : error->message_id;
  if (message != "tuple already updated by self" && !message.ends_with(" invisible tuple")) {
    return;
  }
  FlushErrorState();
  throw Error(unpack_sql_state(ERRCODE_TRIGGERED_DATA_CHANGE_VIOLATION),
              cat("a row of table ", in_quotes(RelationGetRelationName(table)),
                  " that this call writes was already changed by a trigger or function that it ran"))
      .with_hint("Let the trigger leave these rows alone, or make the change after the call.");
}

}  // namespace lu::pg

#include "target_remote/key_actions.hpp"

namespace lu::target_remote {
namespace {

// Triggers stay suppressed, unless the new values could break a key, which only a trigger would notice.
Command choose_triggers(const ForeignKey& key, const Names& columns, bool sets_null) {
  if (!sets_null || (key.match_full && columns.size() < key.child_columns.size())) {
    return {"SET LOCAL session_replication_role = origin"};
  }
  Command command;
  command.sql = cat(R"(
      SELECT pg_catalog.set_config('session_replication_role', CASE WHEN EXISTS (
        SELECT FROM pg_catalog.pg_constraint
        JOIN pg_catalog.pg_attribute ON attrelid = confrelid AND attnum = ANY (confkey)
        WHERE confrelid = ')",
                    key.child, "' AND attname = ANY (", command.parameter(array_literal(columns), "name[]"),
                    ")) THEN 'origin' ELSE 'replica' END, true)");
  return command;
}

}  // namespace

void KeyActions::add(const write::Reference& reference, bool is_delete, const rows::KeySet& keys,
                     std::span<const uint32> numbers) {
  const ForeignKey& key = reference.key;
  const bool sets_null = (is_delete ? key.on_delete : key.on_update) == FKCONSTR_ACTION_SETNULL;
  const Names& columns = is_delete && !key.cleared_columns.empty() ? key.cleared_columns : key.child_columns;
  const auto assignment = [&](const std::string& name) {
    return cat(sql_name(name), sets_null ? " = NULL" : " = DEFAULT");
  };
  std::vector<Command>& commands = sets_null ? nulls_ : defaults_;
  commands.push_back(choose_triggers(key, columns, sets_null));
  Command& command = commands.emplace_back();
  const Match match = match_end(command, reference, true, reference.parent.columns, keys, numbers);
  command.sql = cat("UPDATE ", end_sql(key, true), " t SET ", join(columns, ", ", assignment), " FROM ", match.rows,
                    " WHERE ", match.condition);
}

void KeyActions::append_to(std::vector<Command>& commands) const {
  commands.insert(commands.end(), nulls_.begin(), nulls_.end());
  commands.insert(commands.end(), defaults_.begin(), defaults_.end());
}

}  // namespace lu::target_remote

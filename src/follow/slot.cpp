#include "follow/slot.hpp"

#include "jobs/process.hpp"

namespace lu::follow {
namespace {

using namespace std::chrono_literals;

constexpr auto patience_for_session = 5s;

// Version 12 has no wal_status.
constexpr const char* slot_sql = R"(
SELECT active,
       plugin = 'pgoutput' AND database = current_database() AND restart_lsn IS NOT NULL
         AND to_jsonb(s) ->> 'wal_status' IS DISTINCT FROM 'lost',
       coalesce(greatest(pg_current_wal_lsn() - restart_lsn, 0), 0)
FROM pg_replication_slots s WHERE slot_name LIKE replace($1, '_', '\_') ORDER BY 3 DESC)";

}  // namespace

std::string checked_slot_name(const std::string& given) {
  std::string name = trimmed(given);
  std::ranges::transform(name, name.begin(), [](char letter) { return static_cast<char>(pg_ascii_tolower(letter)); });
  if (name.empty() || name.size() >= NAMEDATALEN ||
      name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_") != std::string::npos) {
    throw Error(sqlstate::invalid_parameter, cat("invalid name ", in_quotes(given), " for a slot"))
        .with_hint("Give up to 63 letters, digits and underscores, or leave slot out for a temporary one.");
  }
  return name;
}

std::string temporary_slot_prefix(int64 job) {
  const uint64 server = pg::call([]() noexcept { return GetSystemIdentifier(); });
  return cat("lu_follow_", job, '_', static_cast<uint32>(hash_combine64(server, MyDatabaseId)), '_');
}

std::string new_temporary_slot(int64 job) { return cat(temporary_slot_prefix(job), GetCurrentTimestamp()); }

std::optional<SlotFacts> find_slot(ControlSession& control, const std::string& slot) {
  const std::vector<Names> rows = control.ask(slot_sql, {slot});
  if (rows.empty()) {
    return std::nullopt;
  }
  return SlotFacts{rows[0].at(0) == "t", rows[0].at(1) == "t", std::stoll(rows[0].at(2))};
}

Error slot_is_taken(const std::string& source, const std::string& slot) {
  return Error(sqlstate::duplicate_object, cat("server ", in_quotes(source), " already has a slot ", in_quotes(slot)))
      .with_detail("A follow makes its own slot, since reading another's would take its changes away.")
      .with_hint(cat("Choose another name, or if nothing needs the slot, run on the source: "
                     "SELECT pg_drop_replication_slot(",
                     sql_literal(slot), ");"));
}

std::optional<SlotFacts> await_idle_slot(ControlSession& control, const std::string& slot) {
  const auto deadline = std::chrono::steady_clock::now() + patience_for_session;
  for (;; jobs::rest(10ms)) {
    const std::optional<SlotFacts> facts = find_slot(control, slot);
    if (!facts || !facts->is_active || std::chrono::steady_clock::now() > deadline) {
      return facts;
    }
  }
}

void drop_slot(ControlSession& control, const std::string& slot) {
  if (await_idle_slot(control, slot)) {
    control.ask("SELECT pg_drop_replication_slot($1)", {slot});
  }
}

}  // namespace lu::follow

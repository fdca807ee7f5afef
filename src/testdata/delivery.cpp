#include "testdata/delivery.hpp"

namespace lu::testdata {
namespace {

using target_remote::Care;

// Whether an entity's own rows can be the cause. Any other error would meet every entity, and ends the task.
bool is_about_rows(const Error& error) {
  constexpr std::array classes{"09", "21", "22", "23", "27", "2F", "38", "40", "44", "54", "55P03", "P0"};
  return std::ranges::any_of(classes, [&](const char* start) { return error.sqlstate.starts_with(start); });
}

bool is_conflict(const std::optional<Error>& error) {
  return error && (error->sqlstate == sqlstate::unique_violation || error->sqlstate == sqlstate::exclusion_violation);
}

}  // namespace

Delivery::Delivery(const unit::Model& model, const Environment& environment, const unit::TaskTables& tables, Oid caller)
    : database(model, environment.name, environment_server(environment),
               [&](const std::string& identity) { check_may_be_written(environment, identity); }),
      delivered_(tables, environment.name, database.identity, caller),
      leftovers_(database, delivered_) {}

// Returns an error that the entities' rows may have caused.
std::optional<Error> Delivery::attempt(std::span<const target_remote::Entity> entities, const Supply& supply,
                                       Care care) {
  const Names ids = target_remote::ids_of(entities);
  const auto write = [&](Retry) {
    const pg::ScratchMemory memory(CurTransactionContext);
    target_remote::EnvironmentTarget target({database, delivered_, leftovers_, reserved}, entities, care);
    for (const std::string& id : supply(ids, target)) {
      target.rejections[id] = no_root_row;
    }
    if (target.rejections.empty()) {
      target.finish();
    }
    rejections.merge(target.rejections);
    referenced_roots.insert(referenced_roots.end(), target.referenced_roots.begin(), target.referenced_roots.end());
    return pg::Outcome::keep;
  };
  try {
    entities.size() == 1 ? pg::with_retries({Retry::concurrent_change, Retry::deadlock}, write)
                         : pg::with_retries({Retry::concurrent_change}, write);
    return std::nullopt;
  } catch (Error& error) {
    if (is_about_rows(error)) {
      return error;
    }
    source::add_context(error, "", cat("writing to environment ", in_quotes(database.name)));
    throw;
  } catch (const pg::CaughtError& caught) {
    if (!caught.sqlstate().starts_with("22")) {  // a value of one side that the other's type cannot take
      throw;
    }
    return caught.to_error();
  }
}

// A unique value may be passing from one row to another, or another task may have added the same referenced row just
// now. Reinsertion is the surer way, but it fires other triggers than an update does, so it waits where those fire.
std::optional<Error> Delivery::attempt_with_care(std::span<const target_remote::Entity> entities,
                                                 const Supply& supply) {
  database.has_parked = false;
  std::optional<Error> error = attempt(entities, supply, Care::none);
  if (!is_conflict(error)) {
    return error;
  }
  for (const Care care : {database.suppresses_triggers ? Care::reinsertion : Care::parking, Care::reinsertion}) {
    std::optional<Error> remaining = attempt(entities, supply, care);
    if (!remaining) {
      return std::nullopt;
    }
    if (is_conflict(remaining)) {
      error = std::move(remaining);
    }
  }
  return error;
}

// For rows that a sync could write, and a task cannot with the rights that it has there.
std::string_view Delivery::advice_on(const Error& error) const {
  if (target_remote::tolerated_constraint(error, database.described, database.tolerated) != InvalidOid) {
    return " (the constraint is NOT VALID on both sides, but a row gets past it only if the role may drop it and add "
           "it "
           "again as it was)";
  }
  if (database.has_parked && is_conflict(error)) {
    return " (if its rows swap values: no stand-in value was accepted, and none is needed where the role may set "
           "session_replication_role)";
  }
  return {};
}

// NOLINTNEXTLINE(misc-no-recursion): halving ends after a few levels
void Delivery::replace(std::vector<target_remote::Entity> entities, const Supply& supply) {
  const auto is_rejected = [&](const target_remote::Entity& entity) { return rejections.contains(entity.id); };
  std::optional<Error> error;
  do {
    database.lifted = {};
    do {
      error = attempt_with_care(entities, supply);
    } while (error && database.lifted.lift(*error, database.described, database.tolerated, database.session));
  } while (!error && std::erase_if(entities, is_rejected) > 0 && !entities.empty());
  if (error && entities.size() == 1) {
    rejections[entities.front().id] = cat("the environment refused it: ", error->message,
                                          error->detail.empty() ? "" : ": ", error->detail, advice_on(*error));
  } else if (error) {
    const auto middle = entities.begin() + std::ssize(entities) / 2;
    replace({entities.begin(), middle}, supply);
    replace({middle, entities.end()}, supply);
  }
}

size_t Delivery::next_batch_size(size_t size) {
  constexpr size_t max_bytes = size_t{8} << 20U;
  const size_t bytes = database.session.bytes() - std::exchange(bytes_before_batch_, database.session.bytes());
  if (bytes > max_bytes) {
    return size / 2;
  }
  return bytes <= max_bytes / 2 && database.may_scan_tables() ? size * 2 : size;
}

// Only a secondary link asks whose a row is that its owner's links no longer lead to.
void Delivery::forget_entities(const Names& ids) const {
  if (!ids.empty() && !database.secondary_tables.empty()) {
    delivered_.disown(ids);
  }
}

Names Delivery::remove_leftovers(const target_remote::Leftovers::ReleaseRoots& release_roots) {
  Names roots;
  try {
    if (!leftovers_.empty()) {
      pg::with_retries({Retry::deadlock}, [&](Retry) {
        roots = leftovers_.remove(release_roots);
        return pg::Outcome::keep;
      });
    }
    if (!leftovers_.objects.empty()) {
      pg::with_retries({Retry::deadlock}, [&](Retry) {
        leftovers_.objects.remove();
        return pg::Outcome::keep;
      });
    }
  } catch (const Error& error) {
    pg::report(NOTICE, Error(sqlstate::success,
                             cat("referenced rows or large objects that nothing needs may be left in environment ",
                                 in_quotes(database.name)))
                           .with_detail(error.message));
  }
  return roots;
}

}  // namespace lu::testdata

#include "testdata/delivery.hpp"

namespace lu::testdata {
namespace {

// Whether an entity's own rows can be the cause. Any other error would meet every entity, and ends the task.
bool is_about_rows(const Error& error) {
  constexpr std::array classes{"09", "21", "22", "23", "27", "2F", "38", "40", "44", "54", "55P03", "P0"};
  return std::ranges::any_of(classes, [&](const char* start) { return error.sqlstate.starts_with(start); });
}

}  // namespace

Delivery::Delivery(const unit::Model& model, const Environment& environment)
    : database(model, environment.name, environment_server(environment),
               [&](const std::string& identity) { check_may_be_written(environment, identity); }) {}

// Returns an error that the entities' rows may have caused. Another task may have added the same referenced row just
// now, so that is worth another try.
std::optional<Error> Delivery::attempt(std::span<const target_remote::Entity> entities, const Supply& supply) {
  const Names ids = target_remote::ids_of(entities);
  const auto write = [&](Retry) {
    const pg::ScratchMemory memory(CurTransactionContext);
    target_remote::EnvironmentTarget target(database, entities, reserved);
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
    entities.size() == 1 ? pg::with_retries({Retry::lost_race, Retry::deadlock}, write) : pg::with_retries({}, write);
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

// NOLINTNEXTLINE(misc-no-recursion): halving ends after a few levels
void Delivery::replace(std::vector<target_remote::Entity> entities, const Supply& supply) {
  const auto is_rejected = [&](const target_remote::Entity& entity) { return rejections.contains(entity.id); };
  std::optional<Error> error;
  do {
    error = attempt(entities, supply);
  } while (!error && std::erase_if(entities, is_rejected) > 0 && !entities.empty());
  if (error && entities.size() == 1) {
    rejections[entities.front().id] =
        cat("the environment refused it: ", error->message, error->detail.empty() ? "" : ": ", error->detail);
  } else if (error) {
    const auto middle = entities.begin() + std::ssize(entities) / 2;
    replace({entities.begin(), middle}, supply);
    replace({middle, entities.end()}, supply);
  }
}

}  // namespace lu::testdata

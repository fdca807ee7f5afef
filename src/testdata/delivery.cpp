#include "testdata/delivery.hpp"

#include "testdata/task.hpp"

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

bool is_rejected(const Copy* copy) { return !copy->reason.empty(); }

// Takes the next batch off the front. Its copies have the same expressions.
std::span<Copy* const> take_batch(std::span<Copy* const>& rest, size_t size) {
  std::span<Copy* const> batch = rest.first(std::min(size, rest.size()));
  const auto is_other = [&](const Copy* copy) { return copy->expressions != batch.front()->expressions; };
  batch = batch.first(std::ranges::find_if(batch, is_other) - batch.begin());
  rest = rest.subspan(batch.size());
  return batch;
}

// Returns whether all could be supplied.
bool reject_missing(std::span<Copy* const> batch, const Names& missing) {
  const std::set<std::string> ids(missing.begin(), missing.end());
  for (Copy* copy : batch) {
    copy->reason = ids.contains(copy->id) ? no_root_row : copy->reason;
  }
  return ids.empty();
}

}  // namespace

Delivery::Delivery(const unit::Model& model, const Environment& environment, const unit::TaskTables& tables, Oid caller)
    : database(model, environment.name, environment_server(environment),
               [&](const std::string& identity) { check_may_be_written(environment, identity); }),
      copies(tables, environment.name, database.identity),
      delivered_(tables, environment.name, database.identity, caller),
      leftovers_(database, delivered_) {}

void Delivery::deliver(std::span<Copy> all, bool has_rows, const Supply& supply) {
  std::vector<Copy*> open;
  std::ranges::transform(all, std::back_inserter(open), [](Copy& copy) { return &copy; });
  std::erase_if(open, is_rejected);
  const auto is_translated = [](const Copy* copy) { return copy->number > 0 || !copy->new_id.empty(); };
  if (has_rows &&
      (std::ranges::any_of(open, is_translated) || !std::ranges::all_of(database.match_columns, &Columns::empty))) {
    std::ranges::stable_sort(open, {}, &Copy::expressions);
    Translator& translator = translator_.emplace(database, copies);
    for (std::span<Copy* const> rest = open; !rest.empty();) {
      rehearse(translator, take_batch(rest, entities_per_batch), supply);
    }
    std::erase_if(open, is_rejected);
    bytes_before_batch_ = database.session.bytes();
  }
  size_t size = entities_per_batch;
  for (std::span<Copy* const> rest = open; !rest.empty(); size = std::max(next_batch_size(size), entities_per_batch)) {
    const std::span<Copy* const> batch = take_batch(rest, size);
    replace({batch.begin(), batch.end()}, supply);
  }
}

// An entity whose rows cannot even be read is left for the write to reject.
// NOLINTNEXTLINE(misc-no-recursion): halving ends after a few levels
void Delivery::rehearse(Translator& translator, std::span<Copy* const> batch, const Supply& supply) {
  bool is_reading = false;
  const auto calls_for_halves = [&](std::string_view state) {
    return is_reading ? state.starts_with("22") : state == sqlstate::limit_exceeded && batch.size() > 1;
  };
  try {
    database.begin_writing(target_remote::Database::Company::other_tasks);
    pg::subtransaction([&] {
      const pg::ScratchMemory memory(CurTransactionContext);
      Translation translation(translator, batch);
      is_reading = true;
      reject_missing(batch, supply(translation.ids(), translation));
      is_reading = false;
      translation.finish();
      translation.hand_on(nullptr);
      return pg::Outcome::keep;
    });
    return;
  } catch (const Error& error) {
    if (!calls_for_halves(error.sqlstate)) {
      throw;
    }
  } catch (const pg::CaughtError& caught) {
    if (!calls_for_halves(caught.sqlstate())) {
      throw;
    }
  }
  if (!is_reading || batch.front()->id != batch.back()->id) {
    rehearse(translator, batch.first(batch.size() / 2), supply);
    rehearse(translator, batch.subspan(batch.size() / 2), supply);
  }
}

void Delivery::write(std::span<Copy* const> batch, const Supply& supply, Care care) {
  const pg::ScratchMemory memory(CurTransactionContext);
  database.begin_writing(target_remote::Database::Company::other_tasks);
  std::optional<Translation> translation;
  if (translator_) {
    translator_->values.begin_transaction();
    translation.emplace(*translator_, batch);
    if (reject_missing(batch, supply(translation->ids(), *translation))) {
      translation->finish();
    }
    if (std::ranges::any_of(batch, is_rejected)) {
      return;
    }
  }
  std::vector<target_remote::Entity> entities;
  for (size_t i = 0; i < batch.size(); ++i) {
    const Copy& copy = translation ? translation->placed()[i] : *batch[i];
    entities.push_back(
        {copy.id_there(), copy.is_loaded, adopts, copy.is_generated && copy.number == 0, copy.number > 0});
  }
  target_remote::EnvironmentTarget target({database, delivered_, leftovers_, reserved}, entities, care);
  if (translation) {
    translation->hand_on(&target);
  } else if (!reject_missing(batch, supply(target_remote::ids_of(entities), target))) {
    return;
  }
  target.finish();
  if (translation && translation->give_up_keys(target.taken_rows)) {
    throw Error(sqlstate::serialization_failure, "new keys have been taken").with_retry(Retry::new_plan);
  }
  for (size_t i = 0; i < batch.size(); ++i) {
    if (const auto rejection = target.rejections.find(entities[i].id); rejection != target.rejections.end()) {
      batch[i]->reason = rejection->second;
    }
  }
  if (translation && target.rejections.empty()) {
    translation->record();
  }
  referenced_roots.insert(referenced_roots.end(), target.referenced_roots.begin(), target.referenced_roots.end());
}

// Returns an error that the entities' rows may have caused.
std::optional<Error> Delivery::attempt(std::span<Copy* const> batch, const Supply& supply, Care care) {
  const auto try_once = [&](Retry) {
    write(batch, supply, care);
    return pg::Outcome::keep;
  };
  try {
    batch.size() == 1 ? pg::with_retries({Retry::concurrent_change, Retry::new_plan, Retry::deadlock}, try_once)
                      : pg::with_retries({Retry::concurrent_change, Retry::new_plan}, try_once);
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
std::optional<Error> Delivery::attempt_with_care(std::span<Copy* const> batch, const Supply& supply) {
  database.has_parked = false;
  std::optional<Error> error = attempt(batch, supply, Care::none);
  if (!is_conflict(error)) {
    return error;
  }
  for (const Care care : {database.suppresses_triggers ? Care::reinsertion : Care::parking, Care::reinsertion}) {
    std::optional<Error> remaining = attempt(batch, supply, care);
    if (!remaining) {
      return std::nullopt;
    }
    if (is_conflict(remaining)) {
      error = std::move(remaining);
    }
  }
  // Another row may have taken a variant while the copy's own was gone.
  if (Copy& copy = *batch.front(); translator_ && batch.size() == 1 && copy.number > 0 && copy.is_loaded) {
    copy.has_lost_unique_values = true;
    error = attempt(batch, supply, Care::none);
  }
  return error;
}

// For rows that a sync could write, and a task cannot with the rights that it has there.
std::string Delivery::advice_on(const Error& error) const {
  if (target_remote::tolerated_constraint(error, database.described, database.tolerated) != InvalidOid) {
    return " (the constraint is NOT VALID on both sides, but a row gets past it only if the role may drop it and add "
           "it "
           "again as it was)";
  }
  if (database.has_parked && is_conflict(error)) {
    return " (if its rows swap values: no stand-in value was accepted, and none is needed where the role may set "
           "session_replication_role)";
  }
  for (size_t table = 0; is_conflict(error) && table < database.described.size(); ++table) {
    if (std::ranges::any_of(database.described[table].family, [&](const Relative& member) {
          return member.schema == error.schema && member.name == error.table;
        })) {
      return database.match_advice(table);
    }
  }
  return {};
}

// NOLINTNEXTLINE(misc-no-recursion): halving ends after a few levels
void Delivery::replace(std::vector<Copy*> batch, const Supply& supply) {
  std::optional<Error> error;
  do {
    database.lifted = {};
    do {
      error = attempt_with_care(batch, supply);
    } while (error && database.lifted.lift(*error, database.described, database.tolerated, database.session));
  } while (!error && std::erase_if(batch, is_rejected) > 0 && !batch.empty());
  if (error && batch.size() == 1) {
    batch.front()->reason = cat("the environment refused it: ", error->message, error->detail.empty() ? "" : ": ",
                                error->detail, advice_on(*error));
  } else if (error) {
    const auto middle = batch.begin() + std::ssize(batch) / 2;
    replace({batch.begin(), middle}, supply);
    replace({middle, batch.end()}, supply);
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

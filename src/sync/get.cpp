// lu.get: syncs what is due of one instance, and returns its stored rows as a document.
#include "sync/sync.hpp"

#include "jobs/pulse.hpp"
#include "unit/document.hpp"

namespace lu::sync {
namespace {

std::string instance_label(const unit::Model& model, const rows::KeySet& id) {
  return cat("instance ", id.text(0), " of unit ", in_quotes(model.unit.name));
}

Datum stored_document(const unit::Model& model, const rows::KeySet& id, MemoryContext memory) {
  const pg::HeldSnapshot snapshot = pg::HeldSnapshot::of_statement();
  const bool is_stored = unit::read_instances(model, id, snapshot.get()).front().is_stored;
  const Datum document = is_stored ? unit::read_document(model, id, snapshot.get(), memory) : 0;
  if (document == 0) {
    throw Error(sqlstate::no_data_found,
                cat(instance_label(model, id), is_stored ? " has no root row here" : " is not stored"))
        .with_hint("Fetch it with lu.sync.");
  }
  return document;
}

void sync_or_warn(unit::Model& model, const rows::KeySet& id, const ChooseDuties& choose_duties) {
  try {
    pg::subtransaction([&] {
      sync(model, id, {}, choose_duties);
      return pg::Outcome::keep;
    });
  } catch (const Error& error) {
    if (!error.is_unreachable) {
      throw;
    }
    pg::report(WARNING, Error(sqlstate::warning,
                              cat("serving the stored copy of ", instance_label(model, id), ": ", error.message))
                            .with_detail(error.detail));
  }
}

}  // namespace

std::optional<std::vector<unit::Duty>> duties_now(const unit::Model& model, rows::Key id,
                                                  const unit::Instance& instance, bool force) {
  const TimestampTz followed_as_of = instance.lagging.empty() ? 0 : jobs::followed_as_of(model.unit.instance_table);
  return unit::due_duties(model, id, instance, force, followed_as_of);
}

Datum get(const unit::Model& model, const rows::KeySet& id, const GetOptions& options,
          const std::function<unit::Model&()>& open_for_writing, MemoryContext memory) {
  if (options.mode == GetMode::off) {
    return stored_document(model, id, memory);
  }
  const bool force = options.mode == GetMode::force;
  const unit::Instance seen = unit::read_instances(model, id, pg::HeldSnapshot::of_statement().get()).front();
  const std::optional<std::vector<unit::Duty>> duties = duties_now(model, id[0], seen, force);
  if (!duties) {
    return stored_document(model, id, memory);
  }
  if (XactReadOnly) {
    throw Error(sqlstate::read_only, cat("cannot sync ", instance_label(model, id), " in a read-only transaction"))
        .with_hint(seen.is_stored ? "Read the stored copy with mode => 'off'."
                                  : "It is not stored yet. Get it once where writing is allowed.");
  }
  unit::Model& writable = open_for_writing();
  // Another call may have synced it while this one waited for its turn.
  const ChooseDuties choose_duties = [&](const std::vector<unit::Instance>& instances) {
    const unit::Instance& now = instances.front();
    const bool is_as_seen = &writable == &model && now.is_stored == seen.is_stored && now.synced_at == seen.synced_at;
    return is_as_seen ? duties : duties_now(writable, id[0], now, force);
  };
  if (options.serves_stored_on_source_error && seen.is_stored) {
    sync_or_warn(writable, id, choose_duties);
  } else {
    sync(writable, id, {}, choose_duties);
  }
  return stored_document(writable, id, memory);
}

}  // namespace lu::sync

// Takes a task's entities through its steps. An entity that one step rejects is left out of the later ones.
#include "testdata/task.hpp"

#include "generator/generate.hpp"
#include "testdata/delivery.hpp"

namespace lu::testdata {
namespace {

using pg::Value;
using plan::Action;

// An older snapshot could still see the raw values of a column that has been masked since.
void check_sees_definition(const Unit& unit) {
  if (IsolationUsesXactSnapshot() &&
      pg::query("SELECT FROM lu.unit_definition WHERE (name, revision) OPERATOR(pg_catalog.=) ($1, $2)",
                {Value::of(unit.name), Value::of(unit.revision)})
          .empty()) {
    throw Error(sqlstate::serialization_failure,
                cat("unit ", in_quotes(unit.name), " has changed since this transaction began"))
        .with_hint("Run the transaction again.");
  }
}

// It runs with the owner's rights.
void check_may_give_sql(const Unit& unit, const Request& request) {
  if ((request.shape.query || request.shape.condition || !request.expressions.is_null()) &&
      !pg::call(has_privs_of_role, request.caller, unit.owner)) {
    throw Error(sqlstate::insufficient_privilege,
                cat("must be owner of unit ", in_quotes(unit.name), " to give a query, a condition or expressions"))
        .with_hint("Give ids or a count, or ask the unit's owner.");
  }
}

class Task {
 public:
  Task(unit::Model& model, const Request& request)
      : model_(model),
        request_(request),
        action_(request.shape.action),
        tables_(unit::make_task_tables(model.unit.name)) {
    check_sees_definition(model.unit);
    check_may_give_sql(model.unit, request);
    if (action_ == Action::load || action_ == Action::extract) {
      check_stored_words(model);
    }
    if (request.shape.environment) {
      environment_ = find_environment(model.unit, request.environment);
      placements_.emplace(tables_, environment_.name);
    }
    if (request.shape.version && action_ == Action::load) {
      version_.emplace(unit::Version::find(tables_, model.unit, request.version));
    } else if (request.shape.version) {
      version_.emplace(unit::Version::to_write(tables_, request.version)).check_may_change(request.caller);
    }
    if (action_ == Action::load || action_ == Action::remove) {
      delivery_.emplace(model, environment_, tables_, request.caller);
    }
  }

  Names chosen_ids() {
    return choose_ids(model_, request_, placements_ ? &*placements_ : nullptr, version_ ? &*version_ : nullptr);
  }

  std::vector<Result> run() {
    choose();
    const Names all_ids = open_ids();
    if (placements_) {
      pass_over_reserved(*placements_);
    }
    if (version_) {
      check_against(*version_);
    }
    generated_ = repopulate(model_, request_.shape, open_results());
    if (delivery_ && placements_) {
      deliver(*delivery_, *placements_);
    } else if (placements_) {
      reserve(*placements_);
    } else if (version_) {
      keep(*version_);
    }
    if (placements_) {
      placements_->tidy(all_ids);
    }
    record();
    return std::move(results_);
  }

 private:
  void choose() {
    const bool generates = is_generating(request_);
    Names ids = generates ? generator::generate(model_, {request_.count, request_.seed, request_.shape.seed,
                                                         request_.counts, request_.expressions})
                          : chosen_ids();
    if (version_) {
      ids = spelled_as_known(model_, std::move(ids), [&] { return version_->ids(); });
    }
    const Names in_version = ids;
    if (placements_) {
      ids = spelled_as_known(model_, std::move(ids), [&] { return placements_->all_ids(); });
    }
    for (size_t i = 0; version_ && i < ids.size(); ++i) {
      version_ids_[ids[i]] = in_version[i];
    }
    for (std::string& id : ids) {
      numbers_[id] = results_.size();
      results_.push_back({std::move(id), generates, {}, {}});
    }
  }

  Result& result_of(const std::string& id) { return results_[numbers_.at(id)]; }

  // Those that have not been rejected.
  std::vector<Result*> open_results() {
    std::vector<Result*> open;
    for (Result& result : results_) {
      if (result.is_done()) {
        open.push_back(&result);
      }
    }
    return open;
  }

  Names open_ids() {
    Names ids;
    for (const Result* result : open_results()) {
      ids.push_back(result->id);
    }
    return ids;
  }

  void for_each_batch(const std::function<void(std::span<const std::string>)>& work) {
    const Names ids = open_ids();
    size_t size = entities_per_batch;
    for (size_t start = 0; start < ids.size();) {
      work(std::span(ids).subspan(start, std::min(size, ids.size() - start)));
      start += size;
      size = delivery_ ? std::max(delivery_->next_batch_size(size), entities_per_batch) : size;
    }
  }

  void pass_over_reserved(const Placements& placements) {
    placed_ = placements.lock(open_ids());
    for (const auto& [id, placement] : placed_) {
      if (placement.holder != InvalidOid && placement.holder != request_.caller) {
        result_of(id).reason = placement.reservation_text();
      }
    }
  }

  void check_against(const unit::Version& version) {
    Names wanted;
    for (const std::string& id : open_ids()) {
      wanted.push_back(version_ids_.at(id));
    }
    const Names listed = version.ids_among(wanted);
    const std::set<std::string> ids(listed.begin(), listed.end());
    const std::string name = cat("version ", in_quotes(version.name()));
    for (Result* result : open_results()) {
      if (action_ == Action::load && !ids.contains(version_ids_.at(result->id))) {
        result->reason = cat("it is not in ", name);
      } else if (action_ == Action::extract && ids.contains(version_ids_.at(result->id))) {
        result->reason = cat("it is in ", name, " already, and a version does not change");
      }
    }
  }

  void keep(const unit::Version& version) {
    std::vector<Oid> tables;
    std::ranges::transform(model_.tables, std::back_inserter(tables), &TableDef::oid);
    unit::note_versioned_tables(model_.unit.name, tables);
    StoreView store;
    for_each_batch([&](std::span<const std::string> ids) {
      const std::unique_ptr<write::Target> target = version.target(model_, ids, request_.caller);
      for (const std::string& id : copy_stored_entities(model_, store, ids, *target)) {
        result_of(id).reason = no_root_row;
      }
      target->finish();
    });
    if (request_.shape.expiry) {
      version.expire_in(request_.expires_in, open_ids());
    }
  }

  // To delete an entity is to replace it by no rows.
  Names supply(StoreView* store, std::span<const std::string> ids, write::Target& target) {
    if (version_) {
      Names in_version;
      std::ranges::transform(ids, std::back_inserter(in_version),
                             [&](const std::string& id) { return version_ids_.at(id); });
      version_->copy_entities(model_, in_version, target);
    }
    return action_ == Action::load && !version_ ? copy_stored_entities(model_, *store, ids, target) : Names{};
  }

  void deliver(Delivery& delivery, const Placements& placements) {
    const target_remote::Database& database = delivery.database;
    delivery.reserved = placements.held_ids(request_.caller);
    StoreView store;
    for_each_batch([&](std::span<const std::string> ids) {
      std::vector<target_remote::Entity> entities;
      for (const std::string& id : ids) {
        entities.push_back(
            {id, placed_.at(id).loaded_into == database.identity, request_.shape.adopt, generated_.contains(id)});
      }
      delivery.replace(std::move(entities), std::bind_front(&Task::supply, this, &store));
    });
    for (const auto& [id, reason] : delivery.rejections) {
      result_of(id).reason = reason;
    }
    for (Result* result : open_results()) {
      result->triggers = database.suppresses_triggers ? "suppressed" : "fired";
    }
    if (action_ == Action::remove) {
      placements.mark_deleted(open_ids());
      delivery.forget_entities(open_ids());
    } else {
      Names loaded = open_ids();
      loaded.insert(loaded.end(), delivery.referenced_roots.begin(), delivery.referenced_roots.end());
      placements.mark_loaded(loaded, database.identity);
    }
    const Names removed = delivery.remove_leftovers(std::bind_front(&Placements::lock_unclaimed, &placements));
    if (!removed.empty()) {
      placements.mark_deleted(removed);
      placements.tidy(removed);
    }
  }

  // An entity may be reserved before it is loaded, but not one that is nowhere.
  void reserve(const Placements& placements) {
    const Names ids = open_ids();
    const std::vector<unit::Instance> instances =
        unit::read_instances(model_, unit::id_set(model_, ids), pg::HeldSnapshot::of_statement().get());
    const bool reads_source = request_.shape.policy != plan::SyncPolicy::never;
    Names unknown;
    for (size_t i = 0; i < ids.size(); ++i) {
      const Placement& placement = placed_.at(ids[i]);
      if (!instances[i].is_stored && placement.loaded_into.empty() && placement.holder == InvalidOid) {
        unknown.push_back(ids[i]);
        result_of(ids[i]).reason = reads_source ? not_on_source(model_) : not_stored;
      }
    }
    for (const std::string& id : reads_source ? ids_on_source(model_, unknown) : Names{}) {
      if (numbers_.contains(id)) {
        result_of(id).reason.clear();
      }
    }
    placements.reserve(open_ids(), request_.caller, request_.expires_in, request_.note);
  }

  void record() const {
    Names ids;
    Names reasons;
    std::vector<Datum> repopulated;
    for (const Result& result : results_) {
      ids.push_back(result.id);
      reasons.push_back(result.reason);
      repopulated.push_back(BoolGetDatum(result.repopulated));
    }
    tables_.query(cat("INSERT INTO ", tables_.history, R"(
        (ran_by, action, environment, version, sync_policy, started_at, finished_at, done, rejected, result)
        SELECT pg_get_userbyid($1), $2, $3, $4, $5, $6, clock_timestamp(), count(*) FILTER (WHERE reason = ''),
               count(*) FILTER (WHERE reason <> ''),
               coalesce(jsonb_agg(jsonb_build_object(
                 'id', id, 'status', CASE reason WHEN '' THEN 'done' ELSE 'rejected' END, 'repopulated', repopulated,
                 'reason', nullif(reason, ''))), '[]')
        FROM unnest($7, $8, $9) AS entity(id, reason, repopulated))"),
                  {Value::of(request_.caller), Value::of(plan::action_names.at(static_cast<size_t>(action_))),
                   Value::text_or_null(environment_.name), Value::text_or_null(version_ ? version_->name() : ""),
                   Value::of(plan::sync_policy_names.at(static_cast<size_t>(request_.shape.policy))),
                   Value(TIMESTAMPTZOID, TimestampTzGetDatum(started_at_)), Value::of(ids), Value::of(reasons),
                   Value::array(BOOLOID, repopulated)});
  }

  unit::Model& model_;
  const Request& request_;
  Action action_;
  TimestampTz started_at_ = GetCurrentTimestamp();
  unit::TaskTables tables_;
  Environment environment_;
  std::optional<Placements> placements_;
  std::optional<unit::Version> version_;
  std::optional<Delivery> delivery_;
  std::vector<Result> results_;
  std::map<std::string, size_t> numbers_;           // id to position in the results
  std::map<std::string, std::string> version_ids_;  // as the version spells them
  std::map<std::string, Placement> placed_;
  std::set<std::string> generated_;
};

}  // namespace

std::vector<Result> run_task(unit::Model& model, const Request& request) { return Task(model, request).run(); }

bool is_generating(const Request& request) {
  return plan::repopulation(request.shape, plan::Copy::absent) == plan::Repopulation::by_generator;
}

Names prepare_task(unit::Model& model, const Request& request) {
  Task task(model, request);
  return is_generating(request) ? Names{} : task.chosen_ids();
}

std::vector<pg::Row> list_tasks(const unit::TaskTables& tables) {
  return tables.query(cat(R"(
      SELECT task::bigint, ran_by::text, action::text, environment::text, version::text, sync_policy::text,
             started_at::timestamptz, finished_at::timestamptz, done::bigint, rejected::bigint, result::jsonb
      FROM )",
                          tables.history));
}

std::vector<Result> change_reservations(const unit::Model& model, const Request& request) {
  const Environment environment = find_environment(model.unit, request.environment);
  const unit::TaskTables tables = unit::make_task_tables(model.unit.name);
  const Placements placements(tables, environment.name);
  const Names ids = spelled_as_known(model, request.ids, [&] { return placements.all_ids(); });
  const std::map<std::string, Placement> placed = placements.lock(ids);
  const bool releases = request.expires_in.is_null();
  const bool may_change_any = releases && pg::call(has_privs_of_role, request.caller, model.unit.owner);
  std::vector<Result> results;
  Names changed;
  for (const std::string& id : ids) {
    Result& result = results.emplace_back();
    result.id = id;
    if (const Placement& placement = placed.at(id); placement.holder == InvalidOid) {
      result.reason = "it is not reserved";
    } else if (placement.holder != request.caller && !may_change_any) {
      result.reason = placement.reservation_text();
    } else {
      changed.push_back(id);
    }
  }
  releases ? placements.release(changed) : placements.extend(changed, request.expires_in);
  placements.tidy(ids);
  return results;
}

}  // namespace lu::testdata

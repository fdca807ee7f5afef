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

// The places of the entities that a load or a deletion is about. Unless the call says which, it means all that there
// are.
std::vector<Copy> choose_copies(const Request& request, const Names& ids, const Copies& record,
                                const std::function<Copy(const std::string&)>& original_of) {
  const std::optional<bool> new_ids = request.shape.copies ? true : request.shape.new_ids;
  std::map<std::string, std::vector<Copy>> recorded = record.of(ids);
  const std::map<std::string, Copy> in_the_way = record.under(new_ids.value_or(false) ? Names{} : ids);
  std::vector<Copy> copies;
  for (const std::string& id : ids) {
    std::map<int32, Copy> own{{0, original_of(id)}};
    for (const Copy& copy : recorded[id]) {
      own[copy.number] = copy;
    }
    if (const auto other = in_the_way.find(id); other != in_the_way.end() && own[0].new_id.empty()) {
      own[0].reason = cat("a copy of entity ", other->second.id, " has this id in the environment");
    }
    if (new_ids.value_or(own.size() > 1 && !own[0].is_loaded)) {
      own.erase(0);
    }
    if (request.shape.copies || !new_ids.value_or(true)) {
      own.erase(own.upper_bound(request.copies), own.end());
    }
    for (int32 number = 1; number <= request.copies || own.empty(); ++number) {
      own.try_emplace(number, Copy{id, number});
    }
    for (auto& [number, copy] : own) {
      copy.expressions = request.expressions.is_null() ? copy.expressions : request.expressions.text();
      copies.push_back(std::move(copy));
    }
  }
  return copies;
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
    if (std::ssize(results_) * request_.copies > max_copies) {
      throw Error(sqlstate::limit_exceeded, cat("a task makes at most ", max_copies, " copies"))
          .with_hint("Take fewer entities at a time, or use lu.start_task with a smaller chunk_size.");
    }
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
    list_copies();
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
      results_.push_back({std::move(id), generates, {}, {}, {}, results_.size()});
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
    const Names all = open_ids();
    for (size_t start = 0; start < all.size(); start += entities_per_batch) {
      const std::span ids = std::span(all).subspan(start, std::min(entities_per_batch, all.size() - start));
      const std::unique_ptr<write::Target> target = version.target(model_, ids, request_.caller);
      for (const std::string& id : copy_stored_entities(model_, store, ids, *target)) {
        result_of(id).reason = no_root_row;
      }
      target->finish();
    }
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
    delivery.adopts = request_.shape.adopt;
    delivery.reserved = placements.held_ids(request_.caller);
    for (const auto& [id, held] : delivery.copies.of(delivery.reserved)) {
      std::ranges::transform(held, std::back_inserter(delivery.reserved), &Copy::new_id);
    }
    copies_ = choose_copies(request_, open_ids(), delivery.copies, [&](const std::string& id) {
      return Copy{.id = id,
                  .is_loaded = placed_.at(id).loaded_into == database.identity,
                  .is_generated = generated_.contains(id)};
    });
    StoreView store;
    delivery.deliver(copies_, action_ == Action::load, std::bind_front(&Task::supply, this, &store));
    triggers_ = database.suppresses_triggers ? "suppressed" : "fired";
    note_placements(delivery, placements);
    const Names removed = delivery.remove_leftovers(std::bind_front(&Placements::lock_unclaimed, &placements));
    if (!removed.empty()) {
      placements.mark_deleted(removed);
      placements.tidy(removed);
    }
    // An original that only its own copies needed has gone after all.
    const std::set<std::string> gone(removed.begin(), removed.end());
    for (Copy& copy : copies_) {
      if (action_ == Action::remove && copy.number == 0 && gone.contains(copy.id)) {
        copy.reason.clear();
      }
    }
  }

  void note_placements(const Delivery& delivery, const Placements& placements) {
    std::vector<Copy*> done;
    Names originals;
    Names ids_there;
    std::set<std::string> unfinished;
    for (Copy& copy : copies_) {
      if (!copy.reason.empty()) {
        unfinished.insert(copy.id);
        continue;
      }
      done.push_back(&copy);
      ids_there.push_back(copy.id_there());
      if (copy.number == 0) {
        originals.push_back(copy.id);
      }
    }
    if (action_ == Action::load) {
      if (!delivery.referenced_roots.empty()) {
        const Names roots = spelled_as_known(model_, unit::id_texts(unit::id_set(model_, delivery.referenced_roots)),
                                             [&] { return placements.all_ids(); });
        originals.insert(originals.end(), roots.begin(), roots.end());
      }
      placements.mark_loaded(originals, delivery.database.identity);
      return;
    }
    const auto is_unfinished = [&](const std::string& id) { return unfinished.contains(id); };
    Names gone = open_ids();
    std::erase_if(gone, is_unfinished);
    placements.mark_deleted(gone);
    std::erase_if(originals, std::not_fn(is_unfinished));
    placements.mark_unloaded(originals);
    delivery.copies.forget(done);
    delivery.forget_entities(ids_there);
  }

  // Puts a result for each copy in place of its entity's.
  void list_copies() {
    std::vector<Result> listed;
    auto copy = copies_.begin();
    for (const Result& result : results_) {
      if (copy == copies_.end() || copy->id != result.id) {
        listed.push_back(result);
      }
      for (; copy != copies_.end() && copy->id == result.id; ++copy) {
        Result& own = listed.emplace_back(result);
        own.reason = copy->reason;
        own.triggers = own.is_done() ? triggers_ : "";
        own.new_id = copy->new_id;
      }
    }
    results_ = std::move(listed);
  }

  // An entity may be reserved before it is loaded, but not one that is nowhere.
  void reserve(const Placements& placements) {
    const Names ids = open_ids();
    const std::vector<unit::Instance> instances =
        unit::read_instances(model_, unit::id_set(model_, ids), pg::HeldSnapshot::of_statement().get());
    const bool reads_source = request_.shape.policy != plan::SyncPolicy::never;
    std::map<std::string, std::vector<Copy>> copies = Copies(tables_, environment_.name, "").of(ids);
    Names unknown;
    for (size_t i = 0; i < ids.size(); ++i) {
      const Placement& placement = placed_.at(ids[i]);
      if (!instances[i].is_stored && placement.loaded_into.empty() && placement.holder == InvalidOid &&
          !copies.contains(ids[i])) {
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
    for (const std::string& id : open_ids()) {
      const std::vector<Copy>& own = copies[id];
      if (!own.empty() && own.front().number > 0 && !placed_.at(id).loaded_into.empty()) {
        copies_.push_back({id});
      }
      copies_.insert(copies_.end(), own.begin(), own.end());
    }
  }

  void record() const {
    Names ids;
    Names reasons;
    Names new_ids;
    std::vector<Datum> repopulated;
    for (const Result& result : results_) {
      ids.push_back(result.id);
      reasons.push_back(result.reason);
      new_ids.push_back(result.new_id);
      repopulated.push_back(BoolGetDatum(result.repopulated));
    }
    tables_.query(cat("INSERT INTO ", tables_.history, R"(
        (ran_by, action, environment, version, sync_policy, started_at, finished_at, done, rejected, result)
        SELECT pg_get_userbyid($1), $2, $3, $4, $5, $6, clock_timestamp(), count(*) FILTER (WHERE reason = ''),
               count(*) FILTER (WHERE reason <> ''),
               coalesce(jsonb_agg(jsonb_build_object(
                 'id', id, 'status', CASE reason WHEN '' THEN 'done' ELSE 'rejected' END, 'repopulated', repopulated,
                 'reason', nullif(reason, '')) || jsonb_strip_nulls(jsonb_build_object('new_id', nullif(new_id, '')))), '[]')
        FROM unnest($7, $8, $9, $10) AS entity(id, reason, repopulated, new_id))"),
                  {Value::of(request_.caller), Value::of(plan::action_names.at(static_cast<size_t>(action_))),
                   Value::text_or_null(environment_.name), Value::text_or_null(version_ ? version_->name() : ""),
                   Value::of(plan::sync_policy_names.at(static_cast<size_t>(request_.shape.policy))),
                   Value(TIMESTAMPTZOID, TimestampTzGetDatum(started_at_)), Value::of(ids), Value::of(reasons),
                   Value::array(BOOLOID, repopulated), Value::of(new_ids)});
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
  std::vector<Copy> copies_;  // in the order of the results
  std::string triggers_;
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

// Each round of a unit's follow is one sync, from the round's snapshot: of the instances that the changes touch, of
// those that somebody else has synced since the last round, and of all when a population without a feed is due.
#include "follow/followed_unit.hpp"

#include "catalog/definitions.hpp"
#include "follow/followed_tables.hpp"
#include "follow/unit_feed.hpp"
#include "pg/user_sql.hpp"
#include "sync/read_plan.hpp"

namespace lu::follow {
namespace {

// How often a population without a feed is refreshed when nobody waits for it. A max_age of zero is always over.
int64 period_us(const Freshness& freshness) {
  return freshness.max_age_us == 0 ? USECS_PER_MINUTE : std::max<int64>(freshness.max_age_us, USECS_PER_SEC);
}

// The unit, with its tables locked, and with the job acting as its owner.
struct OpenUnit {
  OpenUnit(const std::string& name, LOCKMODE lock)
      : held(unit::open_model(name, lock, false, unit::Extent::with_whole_tables)),
        model(*held),
        owner(model.unit.owner, model.unit.search_path) {}

  Oid caller = GetUserId();
  std::shared_ptr<unit::Model> held;
  unit::Model& model;
  pg::RunAs owner;
};

void add_ids(rows::KeySet& ids, const rows::KeySet& more) {
  for (uint32 id = 0; id < more.size(); ++id) {
    ids.insert(more[id]);
  }
}

rows::KeySet without_stored(const unit::Model& model, const rows::KeySet& ids) {
  rows::KeySet others(model.id_columns());
  const std::vector<unit::Instance> instances =
      unit::read_instances(model, ids, pg::HeldSnapshot::of_statement().get());
  for (uint32 id = 0; id < ids.size(); ++id) {
    if (!instances[id].is_stored) {
      others.insert(ids[id]);
    }
  }
  return others;
}

// Two follows from different sources would each vouch for what only the other hears of.
void check_source(const unit::Model& model, const std::string& source) {
  const size_t root = model.first_root_link();
  const std::string own =
      root == unit::none ? model.unit.source : unit::source_name(model.unit, *model.links[root].population);
  if (own != source) {
    throw Error(sqlstate::invalid_parameter, cat("unit ", in_quotes(model.unit.name),
                                                 " does not read its root table from source ", in_quotes(source)))
        .with_hint(cat("Follow source ", in_quotes(own),
                       ". The populations of other sources are refreshed by their max_age."));
  }
}

class FollowedUnit final : public Followed {
 public:
  explicit FollowedUnit(const jobs::Arguments& arguments)
      : unit_(arguments.text("unit")),
        source_(arguments.text("source")),
        condition_(arguments.text("condition")),
        on_missing_(static_cast<sync::OnMissing>(arguments.choice("on_missing", sync::on_missing_names, "delete"))) {}

  std::vector<Watched> plan() override {
    const OpenUnit open(unit_, AccessShareLock);
    check_source(open.model, source_);
    check_condition(open);
    feed_.emplace(open.model, source_);
    if (subject_ != open.model.unit.instance_table) {
      has_index_ = false;
    }
    subject_ = open.model.unit.instance_table;
    refreshed_at_.resize(open.model.links.size());
    return feed_->watched();
  }

  bool is_planned(bool /*is_awaited*/) override { return feed_ && feed_->is_for(*unit::consult_model(unit_)); }

  Names columns(const Watched& watched, const Identity& identity) override {
    return feed().choose_columns(watched.table->oid, identity);
  }

  void copy(const Round& round, bool /*is_first*/) override {
    const OpenUnit open(unit_, RowExclusiveLock);
    check_plan(open.model);
    sync_round(open.model, round, std::nullopt, std::vector(open.model.links.size(), true));
  }

  void apply(const Round& round) override {
    const OpenUnit open(unit_, RowExclusiveLock);
    check_plan(open.model);
    sync_round(open.model, round, feed().find_touched(open.model, round.changes),
               overdue_links(open.model, round.is_awaited));
  }

  bool has_work() override {
    has_index_ = has_index_ || unit::index_unmarked_ids(*unit::consult_model(unit_));
    const OpenUnit open(unit_, AccessShareLock);
    return !feed().is_for(open.model) || std::ranges::count(overdue_links(open.model, false), true) > 0 ||
           !unit::read_unmarked_ids(open.model).empty();
  }

  void conclude() override {
    const OpenUnit open(unit_, AccessShareLock);
    std::map<std::string, std::set<Oid>> tables_by_schema;
    for (const unit::Link& link : open.model.links) {
      const Population& population = *link.population;
      const TableDef& table = open.model.tables[link.table];
      const source::Origin origin = unit::origin_of(open.model.unit, population, table);
      if (population.enabled && origin.table == table.name &&
          unit::source_name(open.model.unit, population) == source_) {
        tables_by_schema[origin.schema].insert(table.oid);
      }
    }
    for (const auto& [schema, tables] : tables_by_schema) {
      load::Request request;
      request.source = source_;
      request.source_schema = schema;
      request.tables.assign(tables.begin(), tables.end());
      move_sequences(std::move(request));
    }
  }

  [[nodiscard]] bool needs_repeatable_read() const override { return true; }
  [[nodiscard]] Oid subject() const override { return subject_; }

  // After plan(): has the source check the condition, and returns a line for each population that the feed does not
  // cover.
  Names review() {
    const OpenUnit open(unit_, AccessShareLock);
    if (!condition_.empty()) {
      sync::source_ids(open.model, condition_, 0);
    }
    Names gaps;
    for (size_t link = 0; link < open.model.links.size(); ++link) {
      if (!feed().gap(link).empty()) {
        gaps.push_back(cat(in_quotes(open.model.links[link].population->name), " (", feed().gap(link), ")"));
      }
    }
    return gaps;
  }

 private:
  UnitFeed& feed() {
    if (!feed_) {
      throw Error(sqlstate::internal, "the follow of a unit has no plan");
    }
    return *feed_;
  }

  // A condition is SQL that runs with the owner's rights on the source.
  void check_condition(const OpenUnit& open) {
    if (condition_.empty()) {
      return;
    }
    if (!pg::call(has_privs_of_role, open.caller, open.model.unit.owner)) {
      throw Error(sqlstate::insufficient_privilege,
                  cat("must be owner of unit ", in_quotes(open.model.unit.name), " to give a condition"))
          .with_hint("Call it without a condition, or ask the unit's owner.");
    }
    condition_ = pg::checked_expression(condition_, "condition");
  }

  void check_plan(const unit::Model& model) {
    if (!feed().is_for(model)) {
      throw Error(sqlstate::serialization_failure, cat("unit ", in_quotes(unit_), " has just been altered"))
          .with_retry(Retry::new_plan);
    }
  }

  // By link: the feed does not cover it, and its max_age has passed since it last ran for all instances.
  std::vector<bool> overdue_links(const unit::Model& model, bool is_awaited) {
    std::vector<bool> is_overdue;
    for (size_t link = 0; link < model.links.size(); ++link) {
      const Freshness& freshness = unit::freshness_of(model, model.links[link]);
      const int64 period = is_awaited ? freshness.max_age_us : period_us(freshness);
      is_overdue.push_back(!feed().gap(link).empty() && freshness.method == SyncMethod::interval &&
                           GetCurrentTimestamp() - refreshed_at_[link] >= period);
    }
    return is_overdue;
  }

  // A population that reads elsewhere runs only if it is due for one of the instances, as in lu.get.
  std::vector<unit::Duty> choose_duties(const unit::Model& model, const rows::KeySet& ids,
                                        const std::vector<bool>& is_overdue) {
    std::vector<unit::Duty> duties = sync::full_duties(model);
    std::vector<size_t> open_links;
    for (size_t link = 0; link < duties.size(); ++link) {
      const Population& population = *model.links[link].population;
      if (population.enabled && !feed().is_watched(link) && !is_overdue[link] && !population.local &&
          !population.is_whole()) {
        duties[link] = ids.empty() ? unit::Duty::rests : unit::Duty::held;
        open_links.push_back(link);
      }
    }
    if (open_links.empty()) {
      return duties;
    }
    const std::vector<unit::Instance> instances =
        unit::read_instances(model, ids, pg::HeldSnapshot::of_statement().get());
    rows::RowMemory memory;
    for (uint32 id = 0; id < ids.size(); ++id) {
      memory.next_row();
      const std::optional<std::vector<unit::Duty>> due = unit::due_duties(model, ids[id], instances[id], false);
      for (const size_t link : open_links) {
        duties[link] = std::min(duties[link], due ? (*due)[link] : unit::Duty::rests);
      }
    }
    return duties;
  }

  rows::KeySet find_new_ids(unit::Model& model, const sync::GivenSnapshot& snapshot, const rows::KeySet* changed) {
    if (condition_.empty()) {
      return rows::KeySet(model.id_columns());
    }
    if (changed == nullptr) {
      return sync::matching_ids(model, condition_, snapshot, nullptr);
    }
    rows::KeySet others = without_stored(model, *changed);
    return others.empty() ? std::move(others) : sync::matching_ids(model, condition_, snapshot, &others);
  }

  // Without `touched`, it is a refresh.
  void sync_round(unit::Model& model, const Round& round, std::optional<sync::Touched> touched,
                  const std::vector<bool>& is_overdue) {
    if (std::ranges::count(is_overdue, true) > 0) {
      touched.reset();
    }
    sync::Followed followed{{source_, round.snapshot}, feed().mark()};
    const rows::KeySet new_ids = find_new_ids(model, followed.snapshot, touched ? &touched->root_ids : nullptr);
    followed.new_ids = &new_ids;
    rows::KeySet ids = touched ? unit::read_unmarked_ids(model) : unit::read_stored_ids(model);
    add_ids(ids, new_ids);
    if (touched) {
      add_ids(ids, touched->ids);
      followed.referenced_rows = std::move(touched->referenced_rows);
      followed.lost_rows = std::move(touched->lost_rows);
      followed.whole_tables = std::move(touched->whole_tables);
    }
    unit::check_id_count(model, ids.size());
    std::vector<unit::Duty> duties = choose_duties(model, ids, is_overdue);
    sync::sync(model, ids, {.on_missing = on_missing_, .only_stored = true, .prunes = !touched, .followed = &followed},
               [&](const std::vector<unit::Instance>&) { return duties; });
    for (size_t link = 0; link < is_overdue.size(); ++link) {
      refreshed_at_[link] = is_overdue[link] ? GetCurrentTimestamp() : refreshed_at_[link];
    }
  }

  std::string unit_;
  std::string source_;
  std::string condition_;
  sync::OnMissing on_missing_;
  std::optional<UnitFeed> feed_;
  Oid subject_ = InvalidOid;
  bool has_index_ = false;
  std::vector<TimestampTz> refreshed_at_;  // by link
};

}  // namespace

std::unique_ptr<Followed> follow_unit(const jobs::JobSpec& spec) {
  return std::make_unique<FollowedUnit>(spec.arguments);
}

int64 start_unit_follow(const FeedRequest& feed, const UnitRequest& request) {
  const std::string name = catalog::unit_name(request.unit);
  jobs::Arguments arguments;
  arguments.set("unit", pg::Value::of(name));
  arguments.set("source", pg::Value::of(feed.source));
  arguments.set("condition", pg::Value::of(trimmed(request.condition)));
  arguments.set("on_missing", pg::Value::of(sync::on_missing_names.at(static_cast<size_t>(request.on_missing))));
  source::find_source(feed.source);
  FollowedUnit followed(arguments);
  followed.plan();
  const Names gaps = followed.review();
  const int64 job = start_follow(feed, name, std::move(arguments));
  if (!gaps.empty()) {
    pg::report(
        NOTICE,
        Error(sqlstate::success, cat("no feed covers ", gaps.size() == 1 ? "population " : "populations ", join(gaps),
                                     " of unit ", in_quotes(name)))
            .with_detail("Such a population is refreshed by its own max_age, or once a minute if that is zero."));
  }
  return job;
}

}  // namespace lu::follow

// A follow as a kind of job: what is checked before it starts, and what is given back when it ends.
#include "follow/follower.hpp"

#include "follow/slot.hpp"
#include "jobs/control.hpp"

namespace lu::follow {
namespace {

// Returns the error, if there is one.
std::optional<Error> try_on_source(const std::string& source, const std::function<void(ControlSession&)>& work) {
  return pg::failure_of([&] {
    source::Server server = feed_server(source);
    if (server.option("connect_timeout").empty()) {
      server.options.emplace_back("connect_timeout", "2");
    }
    ControlSession control(server);
    work(control);
  });
}

class Follow final : public jobs::EndlessKind {
 public:
  Follow(const jobs::Job& job, jobs::JobSpec spec)
      : job_(job), spec_(std::move(spec)), request_(feed_request(spec_.arguments)) {}

  void serve(const std::function<void()>& hold_run) override { Follower(job_, spec_, hold_run).run(); }

  // The application may have moved here by then, and a mirror would undo its writes.
  void check_may_go_on() const override {
    if (jobs::read_job(job_).state == plan::JobState::cancelled) {
      throw Error(sqlstate::wrong_state, cat("job ", job_.id, " is a follow that has ended, and never starts again"))
          .with_hint("Start another with lu.start_follow.");
    }
  }

  void conclude() override { make_followed(spec_)->conclude(); }

  void release(bool is_done) override {
    if (request_.slot.empty()) {
      if (is_done) {  // it goes with its session in any case
        try_on_source(request_.source, [&](ControlSession& control) { await_idle_slot(control, own_slots()); });
      }
      return;
    }
    State state(spec_.arguments);
    if (state.slot_owner.empty()) {
      return;
    }
    const std::optional<Error> failure =
        state.owns_slot()
            ? try_on_source(request_.source, [&](ControlSession& control) { drop_slot(control, request_.slot); })
            : Error(sqlstate::wrong_state, "The job was restored from another database, which may still use the slot.");
    if (failure) {
      pg::report(WARNING, Error(sqlstate::warning, cat("could not release slot ", in_quotes(request_.slot),
                                                       " of server ", in_quotes(request_.source)))
                              .with_detail(failure->message)
                              .with_hint(cat("It keeps the source's WAL until you run there: "
                                             "SELECT pg_drop_replication_slot(",
                                             sql_literal(request_.slot), ");")));
      return;
    }
    state.slot_owner.clear();
    state.store(spec_.arguments);
    save_arguments(job_, spec_.arguments);
  }

  [[nodiscard]] std::optional<int64> measure_retained_bytes(bool has_worker) const override {
    if (request_.slot.empty() ? !has_worker : spec_.arguments.text("feed_slot_owner").empty()) {
      return 0;
    }
    std::optional<int64> bytes;
    try_on_source(request_.source, [&](ControlSession& control) {
      bytes = find_slot(control, own_slots()).value_or(SlotFacts{}).retained_bytes;
    });
    return bytes;
  }

 private:
  [[nodiscard]] std::string own_slots() const {
    return request_.slot.empty() ? temporary_slot_prefix(job_.id) + '%' : request_.slot;
  }

  jobs::Job job_;
  jobs::JobSpec spec_;
  FeedRequest request_;
};

void check_room_for_slot(ControlSession& control, const FeedRequest& request) {
  if (!request.slot.empty() && find_slot(control, request.slot)) {
    throw slot_is_taken(request.source, request.slot);
  }
  const Names room = control
                         .ask(R"(
      SELECT (SELECT count(*) FROM pg_replication_slots) < current_setting('max_replication_slots')::integer,
             (SELECT count(*) FROM pg_stat_replication) < current_setting('max_wal_senders')::integer)")
                         .at(0);
  if (room.at(0) != "t" || room.at(1) != "t") {
    throw Error("53400", cat("server ", in_quotes(request.source), " has no room for another ",
                             room.at(0) != "t" ? "replication slot" : "WAL sender"))
        .with_hint(cat("Raise its ", room.at(0) != "t" ? "max_replication_slots" : "max_wal_senders",
                       ", or end another follow or subscription."));
  }
}

// The unit or a table that both would write the same rows of. Empty if there is none.
std::string shared_part(const jobs::Arguments& own, const jobs::Arguments& other) {
  const auto is_alike = [&](const char* name) { return own.text(name) == other.text(name); };
  if (!std::ranges::all_of(std::array{"unit", "source_schema", "filters", "partitions", "excluded_partitions"},
                           is_alike)) {
    return {};
  }
  if (!own.text("unit").empty()) {
    return cat("unit ", in_quotes(own.text("unit")));
  }
  const Names tables = own.get("tables", TEXTARRAYOID).texts();
  const auto shared = std::ranges::find_first_of(tables, other.get("tables", TEXTARRAYOID).texts());
  return shared == tables.end() ? "" : cat("table ", *shared);
}

// Two would take each other's rows back in time, and one would go on writing after the other's cut-over.
void refuse_second_follow(const jobs::JobSpec& spec) {
  pg::LocalSettings settings;
  settings.set("search_path", "pg_catalog, pg_temp");
  for (const pg::Row& row :
       pg::query("SELECT job FROM lu.jobs WHERE kind = $1 AND subject = $2 AND state NOT IN ('done', 'cancelled')",
                 {pg::Value::of(spec.kind), pg::Value::of(spec.subject)})) {
    const std::optional<jobs::Job> job = jobs::find_job(row.at(0).integer());
    if (const std::string part = job ? shared_part(spec.arguments, jobs::read_job(*job).spec.arguments) : "";
        !part.empty()) {
      throw Error("55006", cat("job ", row.at(0).integer(), " already follows ", part))
          .with_hint("Go on with that job, or end it first with lu.end_follow or lu.cancel_job.");
    }
  }
}

}  // namespace

int64 start_follow(const FeedRequest& feed, const std::string& subject, jobs::Arguments arguments) {
  ControlSession control(feed_server(feed.source));
  check_source(control);
  const FeedRequest request{feed.source, publication_name(control, feed.publication), feed.slot};
  arguments.set("source", pg::Value::of(request.source));
  arguments.set("publication", pg::Value::of(request.publication));
  arguments.set("slot", pg::Value::of(request.slot));
  jobs::JobSpec spec{.kind = std::string(follow_kind), .subject = subject, .arguments = std::move(arguments)};
  refuse_second_follow(spec);
  const std::vector<Watched> watched = make_followed(spec)->plan();
  const std::vector<Coverage> coverages =
      check_coverage(take_survey(control, request.publication, watched), request, watched);
  check_room_for_slot(control, request);
  State state(spec.arguments);
  Names unfed;
  for (size_t i = 0; i < watched.size(); ++i) {
    state.tables[watched[i].table->label] = {"none", coverages[i].columns};
    if (!coverages[i].identity.is_fed) {
      unfed.push_back(watched[i].table->label);
    }
  }
  state.store(spec.arguments);
  if (!unfed.empty()) {
    pg::report(NOTICE, Error(sqlstate::success, cat("these tables are mirrored at an interval: ", join(unfed)))
                           .with_detail("They have no replica identity, or cannot be published."));
  }
  return jobs::start(spec);
}

std::unique_ptr<jobs::Kind> make_follow(const jobs::Job& job, const jobs::JobSpec& spec) {
  return std::make_unique<Follow>(job, spec);
}

}  // namespace lu::follow

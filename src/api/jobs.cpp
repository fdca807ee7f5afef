// The SQL functions that start a batch, and those that control and show a job of any kind.
#include "api/arguments.hpp"
#include "jobs/control.hpp"
#include "jobs/status.hpp"

namespace lu::api {
namespace {

int64 job_argument(FunctionCallInfo fcinfo) { return pg::required_argument(fcinfo, 0, "job").integer(); }

// NULL, which array_agg() gives for no rows, must not stand for every instance.
bool is_no_ids(const Value& ids) { return !ids.is_null() && ids.type() == Value::parse(REGTYPEOID, "lu.no_ids").oid(); }

std::optional<std::string> id_query_argument(FunctionCallInfo fcinfo, bool has_ids) {
  if (has_ids && PG_ARGISNULL(2)) {
    return std::nullopt;
  }
  std::string query = required_text(fcinfo, 2, "id_query");
  if (query == "none") {
    return std::nullopt;
  }
  if (has_ids) {
    throw Error(sqlstate::invalid_parameter, "a batch cannot take both ids and id_query")
        .with_hint("Give one of them, or neither for all stored instances.");
  }
  return query;
}

Datum command_job(FunctionCallInfo fcinfo, plan::JobCommand command, const char* function) {
  check_may_write(function);
  jobs::command(job_argument(fcinfo), command);
  PG_RETURN_VOID();
}

}  // namespace

SQL_FUNCTION(start_batch) {
  sync::SyncOptions options = sync_arguments(fcinfo, 3);
  jobs::JobSpec spec;
  spec.kind = sync::batch_kind;
  spec.workers = integer_argument(fcinfo, 5, "workers", 1, jobs::max_workers);
  spec.chunk_size = integer_argument(fcinfo, 6, "chunk_size", 1, jobs::max_chunk_items);
  const bool has_ids = !is_no_ids(pg::argument(fcinfo, 1));
  const std::optional<std::string> query = id_query_argument(fcinfo, has_ids);
  options.only_stored = !has_ids && !query;
  const Oid caller = GetUserId();
  Names ids;
  {
    const OpenUnit unit(fcinfo, Purpose::write, "lu.start_batch()");
    const unit::Model& model = unit.model();
    spec.subject = model.unit.name;
    spec.arguments = sync::batch_arguments(query ? sync::checked_id_query(model, caller, *query) : "", options);
    if (has_ids) {
      ids = unit::sorted_ids(ids_argument(fcinfo, 1, "ids", model));
    }
  }
  const auto list = [&](jobs::ItemList& items) {
    for (std::string& id : ids) {
      items.add(std::move(id));
    }
  };
  return Int64GetDatum(has_ids ? jobs::start(spec, list) : jobs::start(spec));
}

SQL_FUNCTION(pause_job) { return command_job(fcinfo, plan::JobCommand::pause, "lu.pause_job()"); }
SQL_FUNCTION(resume_job) { return command_job(fcinfo, plan::JobCommand::resume, "lu.resume_job()"); }
SQL_FUNCTION(cancel_job) { return command_job(fcinfo, plan::JobCommand::cancel, "lu.cancel_job()"); }
SQL_FUNCTION(retry_job) { return command_job(fcinfo, plan::JobCommand::retry, "lu.retry_job()"); }
SQL_FUNCTION(drop_job) { return command_job(fcinfo, plan::JobCommand::drop, "lu.drop_job()"); }

SQL_FUNCTION(update_jobs) {
  check_may_write("lu.update_jobs()");
  jobs::update_jobs();
  PG_RETURN_VOID();
}

SQL_FUNCTION(summarize_job) { return pg::return_rows(fcinfo, jobs::summary_rows(job_argument(fcinfo))); }

SQL_FUNCTION(wait_for_job) {
  jobs::wait_for(job_argument(fcinfo));
  return summarize_job(fcinfo);
}

SQL_FUNCTION(items_of_job) {
  pg::return_rows(fcinfo, {});
  jobs::store_item_rows(job_argument(fcinfo), reinterpret_cast<ReturnSetInfo*>(fcinfo->resultinfo)->setResult);
  return 0;
}

}  // namespace lu::api

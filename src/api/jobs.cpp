#include "api/arguments.hpp"
#include "jobs/control.hpp"
#include "jobs/status.hpp"

namespace lu::api {
namespace {

int64 job_argument(FunctionCallInfo fcinfo) { return pg::required_argument(fcinfo, 0, "job").integer(); }

// NULL, which array_agg() gives for no rows, must not stand for every instance.
bool is_no_ids(const pg::Value& ids) {
  std::string name = "lu.no_ids";
  const Datum type = pg::call(OidInputFunctionCall, Oid{F_REGTYPEIN}, name.data(), Oid{REGTYPEOID}, -1);
  return !ids.is_null() && ids.type() == DatumGetObjectId(type);
}

std::optional<std::string> id_query_argument(FunctionCallInfo fcinfo, bool has_ids) {
  if (has_ids && PG_ARGISNULL(2)) {
    return std::nullopt;
  }
  std::string query = pg::required_argument(fcinfo, 2, "id_query").text();
  if (query == "none") {
    return std::nullopt;
  }
  if (has_ids) {
    throw Error(sqlstate::invalid_parameter, "a batch cannot take both ids and id_query")
        .with_hint("Give one of them, or neither for all stored instances.");
  }
  return query;
}

Datum start_batch(FunctionCallInfo fcinfo) {
  sync::SyncOptions options{on_missing_argument(fcinfo, 3), pg::required_argument(fcinfo, 4, "adopt").boolean()};
  jobs::JobSpec spec;
  spec.kind = sync::batch_kind;
  spec.workers = count_argument(fcinfo, 5, "workers", jobs::max_workers);
  spec.chunk_size = count_argument(fcinfo, 6, "chunk_size", jobs::max_chunk_items);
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

Datum command_job(FunctionCallInfo fcinfo, plan::JobCommand command, const char* function) {
  pg::call(PreventCommandDuringRecovery, function);
  pg::call(PreventCommandIfReadOnly, function);
  jobs::command(job_argument(fcinfo), command);
  PG_RETURN_VOID();
}

Datum pause_job(FunctionCallInfo fcinfo) { return command_job(fcinfo, plan::JobCommand::pause, "lu.pause_job()"); }
Datum resume_job(FunctionCallInfo fcinfo) { return command_job(fcinfo, plan::JobCommand::resume, "lu.resume_job()"); }
Datum cancel_job(FunctionCallInfo fcinfo) { return command_job(fcinfo, plan::JobCommand::cancel, "lu.cancel_job()"); }
Datum retry_job(FunctionCallInfo fcinfo) { return command_job(fcinfo, plan::JobCommand::retry, "lu.retry_job()"); }
Datum drop_job(FunctionCallInfo fcinfo) { return command_job(fcinfo, plan::JobCommand::drop, "lu.drop_job()"); }

Datum update_jobs(FunctionCallInfo /*fcinfo*/) {
  pg::call(PreventCommandDuringRecovery, "lu.update_jobs()");
  pg::call(PreventCommandIfReadOnly, "lu.update_jobs()");
  jobs::update_jobs();
  PG_RETURN_VOID();
}

Datum summarize_job(FunctionCallInfo fcinfo) {
  return pg::return_rows(fcinfo, jobs::summary_rows(job_argument(fcinfo)));
}

Datum wait_for_job(FunctionCallInfo fcinfo) {
  jobs::wait_for(job_argument(fcinfo));
  return summarize_job(fcinfo);
}

Datum items_of_job(FunctionCallInfo fcinfo) {
  pg::return_rows(fcinfo, {});
  jobs::store_item_rows(job_argument(fcinfo), reinterpret_cast<ReturnSetInfo*>(fcinfo->resultinfo)->setResult);
  return 0;
}

Datum follow_job_restore(FunctionCallInfo fcinfo) {
  const auto* const event = reinterpret_cast<TriggerData*>(fcinfo->context);
  if (!CALLED_AS_TRIGGER(fcinfo) || !TRIGGER_FIRED_FOR_ROW(event->tg_event)) {
    throw Error(sqlstate::not_supported, "this function runs only as one of lu_population's triggers");
  }
  bool is_null = false;
  const Datum id = pg::call(SPI_getbinval, event->tg_trigtuple, RelationGetDescr(event->tg_relation), 1, &is_null);
  if (const std::optional<jobs::Job> job = jobs::find_job(DatumGetInt64(id))) {
    jobs::tie_to_extension(*job);
  }
  return 0;
}

}  // namespace

int count_argument(FunctionCallInfo fcinfo, int number, std::string_view name, int max) {
  const int64 count = pg::required_argument(fcinfo, number, name).integer();
  if (count < 1 || count > max) {
    throw Error(sqlstate::invalid_parameter, cat("invalid value ", count, " for ", name))
        .with_hint(cat("Give 1 to ", max, "."));
  }
  return static_cast<int>(count);
}

}  // namespace lu::api

LU_FUNCTION(start_batch)
LU_FUNCTION(pause_job)
LU_FUNCTION(resume_job)
LU_FUNCTION(cancel_job)
LU_FUNCTION(retry_job)
LU_FUNCTION(drop_job)
LU_FUNCTION(update_jobs)
LU_FUNCTION(summarize_job)
LU_FUNCTION(wait_for_job)
LU_FUNCTION(items_of_job)
LU_FUNCTION(follow_job_restore)

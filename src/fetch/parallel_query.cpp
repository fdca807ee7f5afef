#include "fetch/parallel_query.hpp"

#include <algorithm>
#include <array>

#include "fetch/packed_rows.hpp"
#include "pg/compat.hpp"
#include "pg/hang_up.hpp"
#include "pg/progress.hpp"
#include "pg/scopes.hpp"

extern "C" {
#include "access/parallel.h"
#include "access/xact.h"
#include "executor/tuptable.h"
#include "storage/proc.h"
#include "utils/backend_status.h"
#include "utils/guc.h"
#include "utils/snapmgr.h"
#include "utils/tuplestore.h"
}

namespace lu::fetch {
namespace {

constexpr uint64 sql_key = 1;
constexpr uint64 queue_key = 2;
constexpr size_t queue_bytes = 4 * packed_batch_bytes;

// Whether the query may need the backend's own session, or the worker could not be started.
bool is_for_backend(const pg::CaughtError& error, bool calls_functions) {
  const std::string state = error.sqlstate();
  if (calls_functions) {  // which can fail in any way for want of that, as dblink does
    return !state.starts_with("57") && !state.starts_with("HV");  // all but a cancel and a wrapper's error
  }
  constexpr std::string_view refused_in_parallel = "25000";
  // These have general codes.
  constexpr std::array<std::string_view, 4> refusers = {"currval_oid", "lastval", "AssignTransactionId",
                                                        "WaitForParallelWorkersToFinish"};
  return state == refused_in_parallel ||
         (error.data->funcname != nullptr && std::ranges::count(refusers, error.data->funcname) > 0);
}

// Keeps packed rows until the worker has gone, since a sink may write.
class Batches {
 public:
  Batches() {
    pg::call([&]() noexcept {
      layout_ = CreateTemplateTupleDesc(1);
      TupleDescInitEntry(layout_, 1, nullptr, TEXTOID, -1, 0);
      slot_ = MakeSingleTupleTableSlot(layout_, &TTSOpsMinimalTuple);
      store_ = tuplestore_begin_heap(false, false, work_mem);
    });
  }
  ~Batches() {
    pg::release([&]() noexcept { tuplestore_end(store_); });
  }
  Batches(const Batches&) = delete;
  Batches& operator=(const Batches&) = delete;

  void add(const void* bytes, size_t size) {
    pg::call([&]() noexcept {
      Datum batch = PointerGetDatum(cstring_to_text_with_len(static_cast<const char*>(bytes), static_cast<int>(size)));
      bool is_null = false;
      tuplestore_putvalues(store_, layout_, &batch, &is_null);
      pfree(DatumGetPointer(batch));
    });
  }

  void pass_on(RowSink& sink) {
    std::vector<Field> row;
    while (pg::call(tuplestore_gettupleslot, store_, true, false, slot_)) {
      pg::check_for_interrupts();
      pg::call(slot_getallattrs, slot_);
      const char* const batch = DatumGetPointer(slot_->tts_values[0]);
      for (std::string_view rest(VARDATA_ANY(batch), VARSIZE_ANY_EXHDR(batch)); !rest.empty();) {
        unpack_row(rest, row);
        sink.receive(0, row);
      }
    }
  }

 private:
  TupleDesc layout_ = nullptr;
  TupleTableSlot* slot_ = nullptr;
  Tuplestorestate* store_ = nullptr;
};

// Returns the queue of the worker's rows, or null if none has started.
shm_mq_handle* launch(ParallelContext* context, const std::string& sql) noexcept {
  shm_toc_estimate_chunk(&context->estimator, sql.size() + 1);
  shm_toc_estimate_chunk(&context->estimator, queue_bytes);
  shm_toc_estimate_keys(&context->estimator, 2);
  InitializeParallelDSM(context);
  shm_toc_insert(context->toc, sql_key,
                 memcpy(shm_toc_allocate(context->toc, sql.size() + 1), sql.c_str(), sql.size() + 1));
  shm_mq* const queue = shm_mq_create(shm_toc_allocate(context->toc, queue_bytes), queue_bytes);
  shm_toc_insert(context->toc, queue_key, queue);
  shm_mq_set_receiver(queue, MyProc);
  LaunchParallelWorkers(context);
  return context->nworkers_launched == 0 ? nullptr : shm_mq_attach(queue, context->seg, context->worker[0].bgwhandle);
}

void receive_batches(shm_mq_handle* queue, Batches& batches) {
  for (shm_mq_result result = SHM_MQ_SUCCESS; result != SHM_MQ_DETACHED;) {
    Size size = 0;
    void* bytes = nullptr;
    pg::check_for_interrupts();
    result = pg::call(shm_mq_receive, queue, &size, &bytes, true);
    if (result == SHM_MQ_SUCCESS) {
      batches.add(bytes, size);
    } else if (result == SHM_MQ_WOULD_BLOCK) {
      pg::wait_for_latch(pg::progress::before_sleep(-1));
    }
  }
}

// After an error, the abort terminates the worker and waits for it.
bool collect(const std::string& sql, Batches& batches) {
  ParallelContext* const context = pg::call([]() noexcept {
    PushActiveSnapshot(GetTransactionSnapshot());
    EnterParallelMode();
    return CreateParallelContext("lu_population", "lu_parallel_main", 1);
  });
  shm_mq_handle* const queue = pg::call([&]() noexcept { return launch(context, sql); });
  if (queue != nullptr) {
    receive_batches(queue, batches);
  }
  pg::call([&]() noexcept {
    WaitForParallelWorkersToFinish(context);  // which raises unless the worker got to its end
    DestroyParallelContext(context);
    ExitParallelMode();
    PopActiveSnapshot();
  });
  return queue != nullptr;
}

class BatchSender : public RowSink {
 public:
  explicit BatchSender(shm_mq_handle* queue) : queue_(queue) {}

  void receive(size_t /*statement*/, Fields row) override {
    pack_row(batch_, row);
    if (batch_.size() >= packed_batch_bytes) {
      send();
    }
  }

  void send() {
    if (pg::call(shm_mq_send, queue_, batch_.size(), batch_.data(), false, true) != SHM_MQ_SUCCESS) {
      throw core::Error(core::sqlstate::query_canceled, "the backend no longer waits for this parallel worker");
    }
    batch_.clear();
  }

 private:
  shm_mq_handle* queue_;
  std::string batch_;
};

}  // namespace

bool run_in_parallel_worker(const LocalQuery& query, RowSink& sink) {
  const bool calls_functions = query.may_read_through_functions();
  // A function could catch the error that a temporary table is there, and return something else.
  if (calls_functions && pg::compat::parallel_workers_catch_errors && has_temporary_schema()) {
    return false;
  }
  Batches batches;
  bool has_run = false;
  try {
    pg::subtransaction([&] {
      has_run = collect(query.sql(), batches);
      return pg::Outcome::keep;
    });
  } catch (const pg::CaughtError& caught) {
    if (!is_for_backend(caught, calls_functions)) {
      throw;
    }
  }
  if (has_run) {
    batches.pass_on(sink);
  }
  return has_run;
}

void serve_parallel_query(dsm_segment* segment, shm_toc* contents) {
  pg::hang_up_when_terminated();
  pg::check_for_interrupts();
  pg::call(pgstat_report_activity, STATE_RUNNING, "lu_population: reading foreign tables");
  // An error may quote a value that is to be masked. The backend gets it, and decides what is logged.
  pg::LocalSettings settings;
  pg::call(set_config_option, "log_min_messages", "fatal", PGC_SUSET, PGC_S_SESSION, GUC_ACTION_SAVE, true, 0, false);
  BatchSender sender(pg::call([&]() noexcept {
    auto* const queue = static_cast<shm_mq*>(shm_toc_lookup(contents, queue_key, false));
    shm_mq_set_sender(queue, MyProc);
    return shm_mq_attach(queue, segment, nullptr);
  }));
  LocalQuery(static_cast<const char*>(pg::call(shm_toc_lookup, contents, sql_key, false))).run(sender);
  pg::check_for_interrupts();  // a wrapper may have taken a hang-up for the end of the rows
  sender.send();
}

}  // namespace lu::fetch

#include "pool/job_runner.hpp"

#include <array>

#include "fetch/errors.hpp"
#include "fetch/local_read.hpp"
#include "pg/scopes.hpp"
#include "pool/packed_rows.hpp"

extern "C" {
#include "access/xact.h"
#include "catalog/namespace.h"
#include "utils/backend_status.h"
#include "utils/snapmgr.h"
}

namespace lu::pool {
namespace {

// The lock may be the backend's, or be queued behind it, and no deadlock check sees that the backend waits for us.
constexpr const char* local_lock_timeout = "20ms";

}  // namespace

bool JobRunner::run(const Job& job) {
  channel_.send(MessageWriter()(Reply::accepted).bytes);
  rows_ = 0;
  bulk_ = &job.bulk;
  has_used_wrappers_ |= std::exchange(wrapper_called_, false);
  pg::call([&]() noexcept {
    SetCurrentStatementStartTimestamp();
    // Not the SQL: it may hold keys, and the user who can see this process need not be the one who may know them.
    pgstat_report_activity(STATE_RUNNING, job.statement.context.c_str());
    StartTransactionCommand();
  });
  const std::optional<Failure> failure = attempt(job);
  pg::check_for_interrupts();  // a worker that was told to stop must not blame its source
  pg::call([]() noexcept { CommitTransactionCommand(); });
  if (!failure) {
    send_rows();
  }
  backlog_.reduce_to(0);
  if (!failure) {
    channel_.send(MessageWriter()(Reply::done, rows_).bytes);
    return true;
  }
  const Reply reply = reply_to(*failure, job);
  sources_.erase(job.source_number);
  channel_.send(MessageWriter()(reply, failure->error).bytes);
  return reply == Reply::hand_back;
}

std::optional<JobRunner::Failure> JobRunner::attempt(const Job& job) {
  try {
    pg::subtransaction([&] {
      const pg::RunAs owner(job.source.role, namespace_search_path);
      SetUserIdAndSecContext(job.source.role, SECURITY_LOCAL_USERID_CHANGE | SECURITY_RESTRICTED_OPERATION);
      pg::LocalSettings settings;
      for (const auto& [name, value] : job.settings) {
        settings.set(name.c_str(), value);
      }
      std::optional<fetch::TupleFormer> former;
      former_ = job.bulk.form.columns.empty() ? nullptr : &former.emplace(job.bulk.form);
      if (job.source.kind == fetch::SourceKind::postgres) {
        read_postgres(job);
      } else {
        read_foreign(job);
      }
      return pg::Outcome::keep;
    });
    return std::nullopt;
  } catch (const fetch::StaleSource& stale) {
    return Failure{Reply::stale, stale.cause};
  } catch (const fetch::Unreachable& error) {
    return Failure{Reply::unreachable, error};
  } catch (const core::Error& error) {
    return Failure{Reply::failed, error};
  } catch (const pg::CaughtError& caught) {
    return Failure{Reply::failed, caught.to_error()};
  }
}

void JobRunner::read_postgres(const Job& job) {
  OpenSource& open = sources_[job.source_number];
  if (!open.transaction) {
    open.access = job.access;
    open.transaction.emplace(job.source, open.access, job.snapshot);
  }
  if (job.bulk.by_copy) {
    open.transaction->copy(job.statement, *this);
  } else {
    open.transaction->read(std::array{&job.statement}, *this);
  }
}

void JobRunner::read_foreign(const Job& job) {
  pg::LocalSettings settings;
  settings.set("lock_timeout", local_lock_timeout);
  pg::call([]() noexcept { PushActiveSnapshot(GetTransactionSnapshot()); });
  if (!fetch::reads_alike_anywhere(job.source, job.access, job.statement, job.has_private_rows)) {
    throw core::Error(core::sqlstate::not_supported, "only the backend sees what it has written to its own tables");
  }
  wrapper_called_ = true;
  fetch::read_locally(job.source, job.access, job.statement, *this);
  pg::call([]() noexcept { PopActiveSnapshot(); });
}

// What fails only because this is another process, or another connection, is left to the backend. If the backend
// fails too, its error is the real one.
Reply JobRunner::reply_to(const Failure& failure, const Job& job) const {
  if (rows_ > 0) {
    return failure.kind;
  }
  bool was_set_up = wrapper_called_;
  if (job.source.kind == fetch::SourceKind::postgres) {
    const auto open = sources_.find(job.source_number);
    was_set_up = open != sources_.end() && open->second.transaction && open->second.transaction->has_started();
  } else if (failure.kind == Reply::unreachable && has_used_wrappers_) {
    return Reply::try_another;
  }
  const bool is_ours = failure.kind == Reply::stale || failure.error.sqlstate == fetch::lock_not_available;
  return !was_set_up || is_ours ? Reply::hand_back : failure.kind;
}

void JobRunner::receive(size_t /*statement*/, fetch::Fields row) {
  if (batch_.bytes.empty()) {
    batch_(former_ == nullptr ? Reply::rows : Reply::tuples);
  }
  ++rows_;
  pack_row(batch_.bytes, former_ == nullptr ? row : former_->form(row));
  if (batch_.bytes.size() >= packed_batch_bytes || rows_ % bulk_->chunk_rows == 0) {
    send_rows();
  }
}

bool JobRunner::use_idle_time() {
  backlog_.reduce_to(bulk_->read_ahead_bytes);
  return false;
}

void JobRunner::send_rows() {
  if (!batch_.bytes.empty()) {
    backlog_.add(batch_.bytes);
    backlog_.reduce_to(bulk_->read_ahead_bytes);
  }
}

}  // namespace lu::pool

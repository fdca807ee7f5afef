#include "pool/read_runner.hpp"

#include "fetch/errors.hpp"
#include "fetch/local_read.hpp"
#include "pool/packed_rows.hpp"

extern "C" {
#include "utils/backend_status.h"
}

namespace lu::pool {
namespace {

// The lock may be the backend's, or be queued behind it, and no deadlock check sees that the backend waits for us.
constexpr const char* local_lock_timeout = "20ms";

}  // namespace

bool ReadRunner::run(const Assignment& assignment) {
  channel_.send(MessageWriter()(Reply::accepted).bytes);
  rows_ = 0;
  bulk_ = &assignment.bulk;
  has_used_wrappers_ |= std::exchange(wrapper_called_, false);
  pg::call([&]() noexcept {
    SetCurrentStatementStartTimestamp();
    // Not the SQL: it may hold keys, and the user who can see this process need not be the one who may know them.
    pgstat_report_activity(STATE_RUNNING, assignment.statement.context.c_str());
    StartTransactionCommand();
  });
  const std::optional<Failure> failure = attempt(assignment);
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
  const Reply reply = reply_to(*failure, assignment);
  sources_.erase(assignment.source_number);
  channel_.send(MessageWriter()(reply, failure->error).bytes);
  return reply == Reply::hand_back;
}

std::optional<ReadRunner::Failure> ReadRunner::attempt(const Assignment& assignment) {
  try {
    pg::subtransaction([&] {
      const pg::RunAs owner(assignment.source.role, namespace_search_path);
      SetUserIdAndSecContext(assignment.source.role, SECURITY_LOCAL_USERID_CHANGE | SECURITY_RESTRICTED_OPERATION);
      pg::LocalSettings settings;
      for (const auto& [name, value] : assignment.settings) {
        settings.set(name.c_str(), value);
      }
      std::optional<fetch::TupleFormer> former;
      former_ = assignment.bulk.form.columns.empty() ? nullptr : &former.emplace(assignment.bulk.form);
      if (assignment.source.kind == fetch::SourceKind::postgres) {
        read_postgres(assignment);
      } else {
        read_foreign(assignment);
      }
      return pg::Outcome::keep;
    });
    return std::nullopt;
  } catch (const fetch::StaleSource& stale) {
    return Failure{Reply::stale, stale.cause};
  } catch (const fetch::Unreachable& error) {
    return Failure{Reply::unreachable, error};
  } catch (const Error& error) {
    return Failure{Reply::failed, error};
  } catch (const pg::CaughtError& caught) {
    return Failure{Reply::failed, caught.to_error()};
  }
}

void ReadRunner::read_postgres(const Assignment& assignment) {
  OpenSource& open = sources_[assignment.source_number];
  if (!open.transaction) {
    open.access = assignment.access;
    open.transaction.emplace(assignment.source, open.access, assignment.snapshot);
  }
  if (assignment.bulk.by_copy) {
    open.transaction->copy(assignment.statement, *this);
  } else {
    open.transaction->read(std::array{&assignment.statement}, *this);
  }
}

void ReadRunner::read_foreign(const Assignment& assignment) {
  pg::LocalSettings settings;
  settings.set("lock_timeout", local_lock_timeout);
  pg::call([]() noexcept { PushActiveSnapshot(GetTransactionSnapshot()); });
  if (!fetch::reads_alike_anywhere(assignment.source, assignment.access, assignment.statement,
                                   assignment.has_private_rows)) {
    throw Error(sqlstate::not_supported, "only the backend sees what it has written to its own tables");
  }
  wrapper_called_ = true;
  fetch::read_locally(assignment.source, assignment.access, assignment.statement, *this);
  pg::call([]() noexcept { PopActiveSnapshot(); });
}

// What fails only because this is another process, or another connection, is left to the backend. If the backend
// fails too, its error is the real one.
Reply ReadRunner::reply_to(const Failure& failure, const Assignment& assignment) const {
  if (rows_ > 0) {
    return failure.kind;
  }
  bool was_set_up = wrapper_called_;
  if (assignment.source.kind == fetch::SourceKind::postgres) {
    const auto open = sources_.find(assignment.source_number);
    was_set_up = open != sources_.end() && open->second.transaction && open->second.transaction->has_started();
  } else if (failure.kind == Reply::unreachable && has_used_wrappers_) {
    return Reply::try_another;
  }
  const bool is_ours = failure.kind == Reply::stale || failure.error.sqlstate == fetch::lock_not_available;
  return !was_set_up || is_ours ? Reply::hand_back : failure.kind;
}

void ReadRunner::receive(size_t /*statement*/, fetch::Fields row) {
  if (batch_.bytes.empty()) {
    batch_(former_ == nullptr ? Reply::rows : Reply::tuples);
  }
  ++rows_;
  pack_row(batch_.bytes, former_ == nullptr ? row : former_->form(row));
  if (batch_.bytes.size() >= packed_batch_bytes || rows_ % bulk_->chunk_rows == 0) {
    send_rows();
  }
}

bool ReadRunner::use_idle_time() {
  backlog_.reduce_to(bulk_->read_ahead_bytes);
  return false;
}

void ReadRunner::send_rows() {
  if (!batch_.bytes.empty()) {
    backlog_.add(batch_.bytes);
    backlog_.reduce_to(bulk_->read_ahead_bytes);
  }
}

}  // namespace lu::pool

// Runs assignments in a worker, and sends their rows and their outcome to its backend.
#include "pool/read_runner.hpp"

namespace lu::pool {

bool ReadRunner::run(const Assignment& assignment) {
  channel_.send(MessageWriter()(Reply::accepted).bytes);
  rows_ = 0;
  bulk_ = &assignment.bulk;

  pg::call([&]() noexcept {
    SetCurrentStatementStartTimestamp();
    // Not the SQL: it may hold keys, and the user who can see this process need not be the one who may know them.
    pgstat_report_activity(STATE_RUNNING, assignment.statement.context.c_str());
    StartTransactionCommand();
  });
  const std::optional<Error> failure = attempt(assignment);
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
  channel_.send(MessageWriter()(reply, *failure).bytes);
  return reply == Reply::hand_back;
}

std::optional<Error> ReadRunner::attempt(const Assignment& assignment) {
  try {
    pg::subtransaction([&] {
      const pg::RunAs owner(assignment.server.role, namespace_search_path);
      SetUserIdAndSecContext(assignment.server.role, SECURITY_LOCAL_USERID_CHANGE | SECURITY_RESTRICTED_OPERATION);
      pg::LocalSettings settings;
      for (const auto& [name, value] : assignment.settings) {
        if (const char* const own = pg::call(GetConfigOption, name.c_str(), true, false);
            own == nullptr || own != value) {
          settings.set(name.c_str(), value);
        }
      }
      std::optional<transform::TupleFormer> former;
      former_ = assignment.bulk.form.columns.empty() ? nullptr : &former.emplace(assignment.bulk.form);
      open(assignment).read(std::array{&assignment.statement}, *this);
      return pg::Outcome::keep;
    });
    return std::nullopt;
  } catch (const Error& error) {
    return error;
  } catch (const pg::CaughtError& caught) {
    return caught.to_error();
  }
}

source::Snapshot& ReadRunner::open(const Assignment& assignment) {
  OpenSource& open = sources_[assignment.source_number];
  if (open.snapshot == nullptr || open.shared != assignment.shared) {
    open.snapshot.reset();
    open.access = assignment.access;
    open.shared = assignment.shared;
    open.snapshot = source::make_source(assignment.server)->open(open.access, open.shared);
  }
  return *open.snapshot;
}

Reply ReadRunner::reply_to(const Error& error, const Assignment& assignment) const {
  if (rows_ > 0) {
    return Reply::failed;
  }
  const auto open = sources_.find(assignment.source_number);
  const bool is_open = open != sources_.end() && open->second.snapshot != nullptr;
  const source::Handover handover =
      is_open ? open->second.snapshot->handover_after(error) : source::Handover::to_caller;
  return handover == source::Handover::none        ? Reply::failed
         : handover == source::Handover::to_caller ? Reply::hand_back
                                                   : Reply::try_another;
}

void ReadRunner::receive(size_t /*statement*/, rows::Fields row) {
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

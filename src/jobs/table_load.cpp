#include "jobs/table_load.hpp"

#include <charconv>

#include "catalog/names.hpp"
#include "catalog/tables.hpp"
#include "jobs/control.hpp"
#include "load/choose.hpp"
#include "load/commits.hpp"
#include "load/load.hpp"

namespace lu::jobs {
namespace {

using load::WhenNotEmpty;

const std::vector<std::string_view> when_not_empty_names{"error", "replace", "append", "merge", "skip"};

// The names of the request's tables, and of those that it excludes, follow these.
enum LoadArgument : size_t {
  stored_schema,
  stored_source_schema,
  stored_when_not_empty,
  stored_readers,
  stored_slices,
  stored_min_slice_rows,
  stored_chunk_rows,
  stored_exact_counts,
  first_stored_table,
};

Names labels_of(const std::vector<Oid>& tables) {
  Names labels;
  std::ranges::transform(tables, std::back_inserter(labels), catalog::table_label);
  return labels;
}

class TableLoad final : public Kind {
 public:
  TableLoad(const Job& job, Order order)
      : job_(job),
        order_(std::move(order)),
        when_not_empty_(static_cast<WhenNotEmpty>(stored_choice(order_, stored_when_not_empty, when_not_empty_names))) {
  }

  void list(ItemList& /*items*/) override {
    throw Error(sqlstate::wrong_state, "the job's list of tables has been altered")
        .with_hint("Remove it with lu.drop_job, and start another.");
  }

  [[nodiscard]] bool is_divisible() const override { return false; }

  // The finished tables came from a snapshot that has gone. They all move to the new one in this one transaction,
  // before any other table is filled, so no commit shows rows of both.
  std::string lead() override {
    check_may_go_on();
    const Names finished = items_in_state(job_, "done");
    Names tables = items_in_state(job_, "waiting");
    if (tables.empty()) {
      return {};
    }
    std::erase_if(tables, [](const std::string& table) { return catalog::find_table(table) == InvalidOid; });
    tables.insert(tables.end(), finished.begin(), finished.end());
    source_.reset();
    source_.emplace(request_for(tables, WhenNotEmpty::append));
    if (!finished.empty()) {
      copy(finished, WhenNotEmpty::replace, source_->snapshot());
    }
    return source_->snapshot();
  }

  // A table that was to be skipped is no item, so one that has rows now has been given them since the start.
  std::vector<Failure> run(const Names& items, const std::string& snapshot) override {
    copy(items, when_not_empty_ == WhenNotEmpty::skip ? WhenNotEmpty::error : when_not_empty_, snapshot);
    return {};
  }

  void check_may_go_on() const override {
    const bool keeps_rows = when_not_empty_ == WhenNotEmpty::append || when_not_empty_ == WhenNotEmpty::merge;
    const Names finished = keeps_rows ? items_in_state(job_, "done") : Names{};
    if (!finished.empty() && has_undone_items(job_)) {
      throw Error(sqlstate::wrong_state, cat("job ", job_.id, " cannot go on without its source snapshot"))
          .with_detail(cat("Its rows in ", short_list(finished),
                           " cannot be told from those that were there before, so they cannot be read again."))
          .with_hint("Load all its tables again with 'merge' or 'replace', or the unfinished ones alone.");
    }
  }

 private:
  void copy(const Names& tables, WhenNotEmpty when_not_empty, const std::string& snapshot) const {
    load::Request request = request_for(tables, when_not_empty);
    request.snapshot = snapshot;
    try {
      load::load(request);
    } catch (const Error& error) {
      // The source's versions give different codes for an unknown snapshot, but all name it.
      if (snapshot.empty() || error.message.find(snapshot) == std::string::npos) {
        throw;
      }
      throw Error(sqlstate::connection_failure, cat("lost the load's snapshot on server ", in_quotes(order_.subject)))
          .with_hint("lu.resume_job takes a new one.");
    }
  }

  [[nodiscard]] int64 number(size_t argument, int64 least, int64 most) const {
    const std::string& text = stored_argument(order_, argument);
    int64 value = 0;
    std::from_chars(text.data(), text.data() + text.size(), value);
    return std::clamp(value, least, most);
  }

  // The job's other tables count as excluded, so that a child of one of these is not read through its parent.
  [[nodiscard]] load::Request request_for(const Names& tables, WhenNotEmpty when_not_empty) const {
    load::Request request;
    request.source = order_.subject;
    const std::string& schema = stored_argument(order_, stored_schema);
    request.schema = schema.empty() ? InvalidOid : load::find_schema(schema);
    if (const std::string& source_schema = stored_argument(order_, stored_source_schema); !source_schema.empty()) {
      request.source_schema = source_schema;
    }
    request.when_not_empty = when_not_empty;
    request.workers = static_cast<int>(number(stored_readers, 0, load::max_workers));
    request.slices = static_cast<int>(number(stored_slices, 1, load::max_slices));
    request.min_slice_rows = number(stored_min_slice_rows, 1, INT64_MAX);
    request.chunk_rows = number(stored_chunk_rows, 1, load::max_chunk_rows);
    request.exact_counts = number(stored_exact_counts, 0, 1) == 1;
    std::set<Oid> chosen;
    for (const std::string& name : tables) {
      if (*chosen.insert(catalog::find_table(name)).first == InvalidOid) {
        throw Error(sqlstate::undefined_table, cat("table ", name, " does not exist"))
            .with_hint("It has been dropped or renamed since the job started.");
      }
    }
    request.tables.assign(chosen.begin(), chosen.end());
    for (size_t i = first_stored_table; i < order_.arguments.size(); ++i) {
      if (const Oid table = catalog::find_table(order_.arguments[i]); table != InvalidOid && !chosen.contains(table)) {
        request.excluded.push_back(table);
      }
    }
    std::ranges::sort(request.excluded);
    return request;
  }

  Job job_;
  Order order_;
  WhenNotEmpty when_not_empty_;
  std::optional<load::HeldSource> source_;  // in the first worker
};

}  // namespace

int64 start_load(const load::Request& request, int writers) {
  const std::vector<load::Commit> commits = load::plan_commits(request);
  Order order{.kind = std::string(load_kind),
              .subject = request.source,
              .arguments = {request.schema == InvalidOid ? "" : pg::call(get_namespace_name, request.schema),
                            request.source_schema.value_or(""),
                            std::string(when_not_empty_names.at(static_cast<size_t>(request.when_not_empty))),
                            cat(request.workers), cat(request.slices), cat(request.min_slice_rows),
                            cat(request.chunk_rows), request.exact_counts ? "1" : "0"},
              .workers = static_cast<int>(std::clamp<int64>(std::ssize(commits), 1, writers))};
  for (const std::vector<Oid>* tables : {&request.tables, &request.excluded}) {
    std::ranges::transform(*tables, std::back_inserter(order.arguments), catalog::table_label);
  }
  return start(order, [&](ItemList& items) {
    for (const load::Commit& commit : commits) {
      items.add_chunk(labels_of(commit.tables), commit.parents);
    }
  });
}

std::unique_ptr<Kind> make_load(const Job& job, const Order& order) { return std::make_unique<TableLoad>(job, order); }

}  // namespace lu::jobs

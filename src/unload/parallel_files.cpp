// Both sides of the slices that parallel workers write: each reads, maps, formats and compresses its own.
#include "unload/phases.hpp"

#include "load/dispatcher.hpp"
#include "pg/parallel_safety.hpp"

namespace lu::target_files {

void visit_members(Series& series, auto& visit) {
  auto& [directory, stem, slice, format] = series;
  auto& [file_rows, gzip_level] = format;
  visit(directory, stem, slice, file_rows, gzip_level);
}

void visit_members(WrittenFile& file, auto& visit) {
  auto& [name, rows, bytes, sha256] = file;
  visit(name, rows, bytes, sha256);
}

}  // namespace lu::target_files

namespace lu::unload {
namespace {

using load::Answer;
using target_files::WrittenFile;

class FileDispatcher final : private load::Dispatcher {
 public:
  FileDispatcher(load::Plan& plan, load::PlanReaders& reads, target_files::FileTarget& target)
      : Dispatcher(plan, reads), tables_(plan.tables), target_(target) {}

  void run(std::span<const size_t> tables) {
    for (const size_t table : tables) {
      add_slices(table);
    }
    start_workers("lu_unload_main");
    dispatch();
    end_workers();
  }

 private:
  std::string message_for(const Task& task) override {
    return pool::message_of(slice_read(task, tables_[task.table]), target_.series(task.table, task.slice));
  }

  void receive(Task& task, Answer answer, std::string_view rest) override {
    if (answer == Answer::slice_done) {
      target_.adopt(task.table, task.slice, pool::take<std::vector<WrittenFile>>(rest));
    }
  }

  const std::vector<TableDef>& tables_;
  target_files::FileTarget& target_;
};

class SliceFiles final : public load::SliceSink {
 public:
  SliceFiles(const load::SliceRead& read, target_files::Series series, pool::Channel& channel)
      : read_(read),
        channel_(channel),
        map_(read.map()),
        mapper_(map_),
        table_(table_in_files(map_)),
        files_(table_, std::move(series)) {}

  std::vector<WrittenFile> finish() {
    const pg::ErrorContext context(read_.assignment.statement.context);
    report_rows();
    return files_.finish();
  }

 private:
  void add(rows::Fields fields) override {
    const pg::UseMemory use(row_memory_);
    const rows::MappedRow row = mapper_.map(fields);
    const pg::ErrorContext context(read_.assignment.statement.context);
    files_.add(row);
    if (++unreported_rows_ == read_.assignment.bulk.chunk_rows) {
      report_rows();
    }
    row_memory_.reset();
  }

  void report_rows() { channel_.send(pool::message_of(Answer::rows, std::exchange(unreported_rows_, 0))); }

  const load::SliceRead& read_;
  pool::Channel& channel_;
  transform::ColumnMap map_;
  transform::RowMapper mapper_;
  TableDef table_;
  target_files::TableFiles files_;
  pg::Memory row_memory_;
  size_t unreported_rows_ = 0;
};

std::string write_slice(std::string_view request, pool::OpenSource& source, pool::Channel& channel) {
  const auto read = pool::take<load::SliceRead>(request);
  SliceFiles files(read, pool::take<target_files::Series>(request), channel);
  return files.read(read, source) ? pool::message_of(Answer::slice_done, files.finish())
                                  : pool::message_of(Answer::handed_back);
}

bool suits_workers(const load::Plan& plan, const load::TablePlan& table_plan) {
  const transform::ColumnMap& map = *table_plan.selection.map;
  const bool is_filtered_here = table_plan.selection.from->dialect != nullptr && !table_plan.selection.filters.empty();
  return !is_small(plan, table_plan) && !is_filtered_here && load::is_mapped_safely(map) &&
         std::ranges::all_of(map.items, [](const auto& item) { return pg::is_parallel_safe_type(item.column->type); });
}

}  // namespace

void write_in_parallel(load::Plan& plan, load::PlanReaders& reads, target_files::FileTarget& target) {
  std::vector<size_t> tables;
  for (size_t table = 0; table < plan.tables.size(); ++table) {
    if (suits_workers(plan, plan.table_plans[table])) {
      tables.push_back(table);
    }
  }
  if (!tables.empty() && std::string_view(obstacle_in_load(plan)).empty()) {
    sort_largest_first(plan, tables);
    FileDispatcher(plan, reads, target).run(tables);
  }
}

void serve_unload(shm_toc* contents) { load::serve_dispatcher(contents, write_slice); }

}  // namespace lu::unload

#include "pg/settings.hpp"

#include <climits>

#include "pg/boundary.hpp"

namespace lu::pg::settings {
namespace {

void define_integer(const char* name, const char* description, int* variable, int min, int max, int flags) {
  call(DefineCustomIntVariable, name, description, nullptr, variable, *variable, min, max, PGC_USERSET, flags, nullptr,
       nullptr, nullptr);
}

}  // namespace

void define() {
  define_integer("lu.max_parallel_sync_same_order", "How many populations of one execution order fetch at once.",
                 &max_parallel_sync_same_order, 1, 64, 0);
  define_integer("lu.source_lock_timeout", "How long a read waits for a lock on a source. Zero waits without limit.",
                 &source_lock_timeout_ms, 0, INT_MAX, GUC_UNIT_MS);
  define_integer("lu.worker_idle_timeout", "How long an idle fetch worker stays.", &worker_idle_timeout_ms, 1, INT_MAX,
                 GUC_UNIT_MS);
  define_integer("lu.progress_interval", "How long a call runs before each progress line.", &progress_interval_ms, 1,
                 INT_MAX, GUC_UNIT_MS);
  static constexpr std::array<config_enum_entry, 4> progress_choices{
      {{"psql", in_psql, false}, {"on", always, false}, {"off", never, false}, {nullptr, 0, false}}};
  call(DefineCustomEnumVariable, "lu.show_progress", "Which clients get a progress line from a long call.", nullptr,
       &show_progress, show_progress, progress_choices.data(), PGC_USERSET, 0, nullptr, nullptr, nullptr);
  call(DefineCustomStringVariable, "lu.pg_dump", "The pg_dump that a clone runs, instead of the one beside the server.",
       nullptr, &pg_dump, "", PGC_SUSET, 0, nullptr, nullptr, nullptr);
  call(MarkGUCPrefixReserved, "lu");
}

}  // namespace lu::pg::settings

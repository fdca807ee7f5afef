// What the server calls by name: the library's start, and the main functions of its background processes.
//
// Each kind of source and of job is added here, so that the folders which use them need not know them.
#include "clone/clone.hpp"
#include "follow/followed.hpp"
#include "jobs/process.hpp"
#include "load/load.hpp"
#include "pg/session.hpp"
#include "pg/settings.hpp"
#include "pool/worker_process.hpp"
#include "source/mysql_module.hpp"
#include "source_fdw/wrapper_source.hpp"
#include "source_pg/postgres_source.hpp"
#include "sync/index_workers.hpp"
#include "sync/sync.hpp"
#include "testdata/task.hpp"
#include "unload/unload.hpp"

extern "C" {
PG_MODULE_MAGIC;

// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming): the name that the server looks for
PGDLLEXPORT void _PG_init() {
  lu::pg::entry([] {
    lu::pg::settings::define();
    lu::pg::watch_catalog_changes();
    lu::source::add_driver(lu::source_pg::driver);
    lu::source::add_driver(lu::source::mysql_driver);
    lu::source::add_driver(lu::source_fdw::driver);
    lu::jobs::resume_jobs_at_start();
    lu::jobs::add_kind(lu::sync::batch_kind, lu::sync::make_batch);
    lu::jobs::add_kind(lu::load::load_kind, lu::load::make_load);
    lu::jobs::add_kind(lu::clone::clone_kind, lu::clone::make_clone);
    lu::jobs::add_kind(lu::testdata::task_kind, lu::testdata::make_task_job);
    lu::jobs::add_kind(lu::follow::follow_kind, lu::follow::make_follow, lu::jobs::Span::endless);
  });
}

PGDLLEXPORT void lu_worker_main(Datum /*channel*/) { lu::pg::entry(lu::pool::serve_backend); }
PGDLLEXPORT void lu_load_main(dsm_segment* /*segment*/, shm_toc* contents) {
  lu::pg::entry([&] { lu::load::serve_load(contents); });
}
PGDLLEXPORT void lu_unload_main(dsm_segment* /*segment*/, shm_toc* contents) {
  lu::pg::entry([&] { lu::unload::serve_unload(contents); });
}
PGDLLEXPORT void lu_index_main(dsm_segment* /*segment*/, shm_toc* contents) {
  lu::pg::entry([&] { lu::sync::serve_index_tasks(contents); });
}
PGDLLEXPORT void lu_job_main(Datum /*unused*/) { lu::pg::entry(lu::jobs::work_on_job); }
PGDLLEXPORT void lu_supervisor_main(Datum /*unused*/) { lu::pg::entry(lu::jobs::supervise_database); }
PGDLLEXPORT void lu_launcher_main(Datum /*unused*/) { lu::pg::entry(lu::jobs::launch_supervisors); }
}

#include "load/load.hpp"

#include "load/fill.hpp"
#include "load/instances.hpp"
#include "load/methods.hpp"
#include "load/reads.hpp"
#include "load/survey.hpp"
#include "pg/progress.hpp"
#include "pool/session.hpp"
#include "write/row_reader.hpp"

namespace lu::load {
namespace {

constexpr int max_stale_sources = 3;

std::vector<TableReport> report(const Plan& plan, const std::vector<Filled>& filled) {
  if (!plan.remarks.empty()) {
    pg::report(NOTICE, Error(sqlstate::success, cat("the load leaves out part of server ", in_quotes(plan.source.name)))
                           .with_detail(join(plan.remarks, "\n")));
  }
  std::vector<size_t> order(plan.tables.size());
  std::iota(order.begin(), order.end(), size_t{0});
  std::ranges::sort(order, {}, [&](size_t table) {
    return std::tie(plan.steps[table].wave, plan.tables[table].schema, plan.tables[table].name);
  });
  std::vector<TableReport> reports;
  for (const size_t table : order) {
    const Step& step = plan.steps[table];
    reports.push_back({plan.tables[table].oid, step.wave, step.method, static_cast<int>(step.slices.size()),
                       step.estimated_rows, filled[table].rows, filled[table].elapsed});
  }
  return reports;
}

std::vector<Filled> copy_rows(const Plan& plan) {
  try {
    pool::Readers readers(plan.request.workers);
    return fill(plan, readers, readers.add_source(plan.source, plan.access, plan.request.snapshot));
  } catch (const Error& error) {
    name_untranslatable_column(plan, error);
    throw;
  }
}

// Last, because no rollback takes it back. The source's are read after its rows, so they are past every one of those.
void advance_sequences(const Plan& plan, const std::vector<Filled>& filled) {
  std::vector<fetch::Statement> statements;
  for (const SequencePair& sequence : plan.sequences) {
    statements.push_back(
        question(cat("SELECT last_value::pg_catalog.text, is_called::pg_catalog.text FROM ", sequence.source_sql), 2,
                 cat("reading sequence ", sequence.source_sql)));
  }
  fetch::Access access;
  access.lifts_timeouts = true;
  const std::vector<TextRows> states = ask(plan.source, access, statements);
  for (size_t i = 0; i < states.size(); ++i) {
    const Names& state = states[i].at(0);
    write::Sequences::catch_up(plan.sequences[i].local, std::stoll(state[0]), state[1] == "true");
  }
  for (const Filled& table : filled) {
    if (table.sequences) {
      table.sequences->advance();
    }
  }
}

void outdate_instances(const Plan& plan) {
  if (plan.request.when_not_empty == WhenNotEmpty::replace) {
    make_instances_due(plan.request.tables);
  }
}

// Each try is a subtransaction, so one that fails leaves neither rows nor locks nor memory.
std::vector<TableReport> with_retries(const Request& request,
                                      const std::function<std::vector<TableReport>(Plan&)>& attempt) {
  for (int tries = 1;; ++tries) {
    try {
      std::vector<TableReport> reports;
      pg::subtransaction([&] {
        const pg::Memory memory(CurTransactionContext);
        const pg::UseMemory use(memory);
        Plan plan(request);
        plan.source = fetch::find_source(request.source);
        if (!request.tables.empty()) {
          reports = attempt(plan);
        }
        return pg::Outcome::keep;
      });
      return reports;
    } catch (fetch::StaleSource& stale) {
      if (tries == max_stale_sources) {
        throw std::move(stale.cause);
      }
    } catch (const write::Conflict& conflict) {
      throw Error(sqlstate::serialization_failure, cat("table ", conflict.table, " was changed while it was loaded"))
          .with_hint("Check what its triggers do.");
    }
  }
}

}  // namespace

std::vector<TableReport> explain(const Request& request, const std::function<void(const Plan&)>& inspect) {
  return with_retries(request, [&](Plan& plan) {
    choose_methods(plan);
    plan_reads(plan);
    if (inspect) {
      inspect(plan);
    }
    return report(plan, std::vector<Filled>(plan.tables.size()));
  });
}

std::vector<TableReport> load(const Request& request) {
  const pool::UnreadCatalogChanges new_files;
  return with_retries(request, [](Plan& plan) {
    const pg::progress::Call progress(pg::progress::Command::load, plan.source.server, plan.source.name);
    plan.workers_see_types = !pool::may_hold_catalog_changes();
    lock_and_choose_methods(plan);
    plan_reads(plan);
    const std::vector<Filled> filled = copy_rows(plan);
    outdate_instances(plan);
    advance_sequences(plan, filled);
    pg::call([]() noexcept { CommandCounterIncrement(); });
    return report(plan, filled);
  });
}

}  // namespace lu::load

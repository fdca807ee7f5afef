// Test-data tasks. The caller has opened the model for writing and acts as the unit's owner.
#pragma once

#include "testdata/request.hpp"
#include "unit/model.hpp"
#include "unit/task_tables.hpp"

namespace lu::testdata {

std::vector<Result> run_task(unit::Model& model, const Request& request);

bool is_generating(const Request& request);

// Makes the checks that the task would begin with, and returns the ids that it is about, unless it generates them.
Names prepare_task(unit::Model& model, const Request& request);

// The rows of lu.tasks.
std::vector<pg::Row> list_tasks(const unit::TaskTables& tables);

}  // namespace lu::testdata

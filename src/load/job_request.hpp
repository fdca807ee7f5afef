// A load's request as a job stores it. Tables are stored by name, so that the job outlasts a dump and a restore.
#pragma once

#include "load/load.hpp"

namespace lu::load {

Names labels_of(const std::vector<Oid>& tables);

jobs::Arguments job_arguments(const Request& request, bool is_whole_schema);

// For some of the job's tables, without when_not_empty. The others count as excluded, so that a child of one of these
// is not read through its parent.
Request stored_request(const jobs::JobSpec& spec, const Names& tables);
std::map<Oid, Part> stored_parts(const jobs::Arguments& stored, const std::set<Oid>& tables);

}  // namespace lu::load

// An environment's large objects as a target. They are written in the transaction of their entities, before the rows.
#pragma once

#include "rows/large_objects.hpp"
#include "target_remote/session.hpp"

namespace lu::target_remote {

// The comment on an object that a task has copied.
inline std::string task_copy_mark() { return cat(rows::copy_mark, " for a task"); }

// Each object takes a lock there, so too many for several entities are an error of class 54.
void copy_objects_there(Session& session, const rows::EntityObjects& objects);

}  // namespace lu::target_remote

// A clone: a source's definitions and contents, in a database that has none of them.
#pragma once

#include "load/load.hpp"

namespace lu::clone {

// Makes a clone without rows add to what is here. It creates what is missing of these tables, of the other objects in
// their schemas, and of what the tables need from any schema. Then the caller fills the tables, before their triggers.
struct Completion {
  std::set<std::pair<std::string, std::string>> tables;  // by schema and name, without their partitions
  std::function<std::vector<load::TableReport>()> fill;
};

struct Request {
  load::Request load;     // with only the source and the tuning
  Names schemas = {"*"};  // as they were typed, like the next
  Names exclude;
  bool rows = true;
  bool privileges = false;
  std::string casts = {};  // the text of a jsonb, or empty
  std::optional<Completion> completion = {};
};

// In clone.cpp.

std::vector<load::TableReport> clone(const Request& request);
// Raises the errors that can be found without pg_dump.
void check(const Request& request);

// In clone_job.cpp.

inline constexpr std::string_view clone_kind = "clone";

int64 start_clone(const Request& request);
std::unique_ptr<jobs::Kind> make_clone(const jobs::Job& job, const jobs::JobSpec& spec);

}  // namespace lu::clone

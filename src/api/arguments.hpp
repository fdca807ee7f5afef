// Decoding the arguments that several SQL functions have in common.
#pragma once

#include "define/edit.hpp"
#include "load/load.hpp"
#include "sync/sync.hpp"

namespace lu::api {

// In definition_arguments.cpp.

std::string unit_argument(FunctionCallInfo fcinfo);
std::string required_text(FunctionCallInfo fcinfo, int number, std::string_view name);
std::optional<std::string> optional_text(FunctionCallInfo fcinfo, int number);
std::optional<bool> optional_boolean(FunctionCallInfo fcinfo, int number);

// In microseconds, with 30 days to a month.
std::optional<std::int64_t> optional_duration(FunctionCallInfo fcinfo, int number, std::string_view name, int max_days);

// A table from its name, its regclass or its OID. `role` says in an error what it is for.
Oid table_from(const pg::Value& value, std::string_view role);
std::optional<std::vector<Oid>> optional_tables(FunctionCallInfo fcinfo, int number, std::string_view role);

// sync_method, max_age and decision, which follow one another.
define::FreshnessChange freshness_arguments(FunctionCallInfo fcinfo, int first);

// In instance_arguments.cpp.

enum class Purpose : bool { read, write };

// The unit named by the first argument, with its tables locked, and with the call acting as its owner.
class OpenUnit {
 public:
  OpenUnit(FunctionCallInfo fcinfo, Purpose purpose, const char* function);

  [[nodiscard]] unit::Model& model() const { return *model_; }

 private:
  pg::Memory memory_;
  pg::UseMemory use_{memory_};
  std::shared_ptr<unit::Model> model_;
  pg::RunAs owner_;
};

sync::OnMissing on_missing_argument(FunctionCallInfo fcinfo, int number);

// One id or an array of them, of any type that converts to the id's. A repeated id counts once.
rows::KeySet ids_argument(FunctionCallInfo fcinfo, int number, std::string_view name, const unit::Model& model);

// The arguments that the functions for starting a job have in common.

// From 1 to `max`.
int count_argument(FunctionCallInfo fcinfo, int number, std::string_view name, int max);

// The arguments of lu.load, with which the functions about a load begin.
load::Request load_arguments(FunctionCallInfo fcinfo);

}  // namespace lu::api

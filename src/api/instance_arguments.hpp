// The arguments that the functions on instances have in common.
#pragma once

#include "rows/key_set.hpp"
#include "sync/attempt.hpp"
#include "unit/model.hpp"

namespace lu::api {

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

}  // namespace lu::api

// A call of lu.run_task, and what comes of it.
#pragma once

#include "pg/base.hpp"

#include "plan/task_policy.hpp"

namespace lu::testdata {

// An empty string or a NULL means "not given".
struct Request {
  plan::TaskShape shape;
  Oid caller = InvalidOid;
  Names ids;  // as unit::id_texts() gives them
  std::string query;
  int64 count = 0;
  std::string condition;
  std::string environment;
  std::string version;
  pg::Value expires_in = pg::Value::null(INTERVALOID);
  pg::Value note = pg::Value::null(TEXTOID);
  int64 seed = 0;  // a random one if none was given
  pg::Value counts = pg::Value::null(JSONBOID);
  pg::Value expressions = pg::Value::null(JSONBOID);
};

struct Result {
  [[nodiscard]] bool is_done() const { return reason.empty(); }

  std::string id;
  bool repopulated = false;
  std::string reason;    // why it was rejected
  std::string triggers;  // what became of the environment's, if it was written
};

}  // namespace lu::testdata
